//! bollard over our own transport, in the API version that the engine speaks.

use std::fmt;
use std::sync::{Arc, Mutex};

use bollard::errors::Error;
use bollard::{BollardRequest, ClientVersion, Docker};
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Request, Response, StatusCode};
use http_body_util::BodyExt;
use hyper::body::{Bytes, Incoming};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::OnceCell;

use super::errors::{failed_to, from_transport};
use super::transport::Transport;
use crate::model::contract::{CallError, CallResult};
use crate::util::sync::lock;

/// The first with requests for GPUs.
const OLDEST_API: ClientVersion = version(1, 40);
const NEWEST_API: ClientVersion = version(1, 52);

pub const fn version(major_version: usize, minor_version: usize) -> ClientVersion {
    ClientVersion { major_version, minor_version }
}

/// What is known of an engine, until the next ping or failure to reach it.
pub struct EngineInfo {
    api: ClientVersion,
    /// `None` for Docker.
    pub podman: Option<ClientVersion>,
    /// Its machine's, filled in on first use.
    pub milli_cpus: OnceCell<Option<u64>>,
}

#[derive(Clone)]
pub struct Client {
    pub transport: Arc<Transport>,
    info: Arc<Mutex<Option<Arc<EngineInfo>>>>,
}

impl Client {
    pub fn new(transport: Transport) -> Self {
        Self { transport: Arc::new(transport), info: Arc::default() }
    }

    /// Only connecting has a timeout: the rest is the caller's to bound.
    pub async fn api(&self) -> CallResult<Docker> {
        let (client, api) = (self.clone(), self.info().await?.api);
        let transport = move |request| {
            let client = client.clone();
            async move { client.send(request, api).await.map_err(from_transport) }
        };
        Docker::connect_with_custom_transport(transport, Some("http://localhost"), u64::MAX, &api)
            .map_err(CallError::fatal)
    }

    /// For answers that bollard's models cannot hold. `target` is a path and a query, already escaped.
    pub async fn get_json<T: DeserializeOwned>(&self, target: &str, action: &str) -> CallResult<T> {
        let api = self.info().await?.api;
        let response = self.send(get(&format!("/v{api}{target}"))?, api).await?;
        let body = read_body(response).await.map_err(failed_to(action))?;
        serde_json::from_slice(&body).map_err(|error| failed_to(action)(error.into()))
    }

    /// Returns all its lines of progress. bollard's model of them drops the `error` that older Podmans send alone.
    pub async fn create_image(&self, image: &str, login: Option<&str>) -> CallResult<Result<Bytes, Error>> {
        let api = self.info().await?.api;
        let query = form_urlencoded::Serializer::new(String::new()).append_pair("fromImage", image).finish();
        let request = Request::post(format!("/v{api}/images/create?{query}"));
        let request = login.into_iter().fold(request, |request, login| request.header("x-registry-auth", login));
        let request = request.body(bollard::body_full(Bytes::new())).map_err(CallError::fatal)?;
        Ok(read_body(self.send(request, api).await?).await)
    }

    /// bollard's own ping drops the headers, which are all that tells the versions.
    pub async fn ping(&self) -> CallResult<Arc<EngineInfo>> {
        let response = self.transport.with_timeout(self.transport.send(get("/_ping")?)).await;
        let response = response.map_err(|error| self.unreachable(error))?;
        let header = |name| {
            let mut numbers = response.headers().get(name)?.to_str().ok()?.split('.').map(|part| part.parse().ok());
            Some(version(numbers.next()??, numbers.next()??))
        };
        let Some(api) = header("api-version").filter(|_| response.status().is_success()) else {
            return Err(self.unreachable(format!("it answers {}, and not as a working engine", response.status())));
        };
        if api < OLDEST_API {
            let endpoint = &self.transport.route.endpoint;
            return Err(CallError::fatal(format!(
                "the engine at {endpoint} speaks API {api}; upgrade it to one that speaks {OLDEST_API} or newer"
            )));
        }
        let api = if api < NEWEST_API { api } else { NEWEST_API };
        let info = EngineInfo { api, podman: header("libpod-api-version"), milli_cpus: OnceCell::new() };
        Ok(lock(&self.info).insert(Arc::new(info)).clone())
    }

    pub async fn info(&self) -> CallResult<Arc<EngineInfo>> {
        let known = lock(&self.info).clone();
        match known {
            Some(info) => Ok(info),
            None => self.ping().await,
        }
    }

    async fn send(&self, request: BollardRequest, api: ClientVersion) -> CallResult<Response<Incoming>> {
        let is_log = request.uri().path().ends_with("/logs");
        let mut response = self.transport.send(request).await.map_err(|error| self.unreachable(error))?;
        // The engine may have been upgraded, and the request is then not at fault.
        if response.status() == StatusCode::BAD_REQUEST
            && let current = self.ping().await?.api
            && current != api
        {
            return Err(CallError::unknown(format!("the engine has changed to API {current}")));
        }
        // Our containers have no terminal. Before API 1.42, bollard would inspect one on each read to find that out.
        if is_log {
            let multiplexed = HeaderValue::from_static("application/vnd.docker.multiplexed-stream");
            response.headers_mut().insert(CONTENT_TYPE, multiplexed);
        }
        Ok(response)
    }

    /// What answers there next may be another engine, so nothing that was learned is kept.
    fn unreachable(&self, cause: impl fmt::Display) -> CallError {
        *lock(&self.info) = None;
        self.transport.reset();
        CallError::unknown(format!("cannot reach the engine at {}: {cause}", self.transport.route.endpoint))
    }
}

fn get(target: &str) -> CallResult<BollardRequest> {
    Request::get(target).body(bollard::body_full(Default::default())).map_err(CallError::fatal)
}

async fn read_body(response: Response<Incoming>) -> Result<Bytes, Error> {
    let status = response.status();
    let body = response.into_body().collect().await;
    let body = body.map_err(std::io::Error::other)?.to_bytes();
    if status.is_success() {
        return Ok(body);
    }
    let failure: Value = serde_json::from_slice(&body).unwrap_or_default();
    let message = failure["message"].as_str().unwrap_or_default().to_owned();
    Err(Error::DockerResponseServerError { status_code: status.as_u16(), message })
}
