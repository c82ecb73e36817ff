//! Sends a plugin's HTTP requests, to the hosts that it was granted and no others.

use std::sync::{Arc, LazyLock};

use anyhow::{Result, anyhow};
use http_body_util::{BodyExt, Limited};
use reqwest::{Client, ClientBuilder, Url};
use tokio::sync::Semaphore;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

use super::grants::Grants;

/// A request is held in the server's memory until it is whole.
const LARGEST_BODY: usize = 4 << 20;

/// Of one call. Their bodies are outside its memory cap, so their number needs one of its own.
const REQUESTS_AT_ONCE: usize = 8;

type Pending<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

/// Shared by all of a plugin's calls, so that they reuse connections.
pub struct Clients {
    plain: LazyLock<reqwest::Result<Client>>,
    tls: LazyLock<reqwest::Result<Client>>,
}

impl Default for Clients {
    fn default() -> Self {
        fn build(builder: ClientBuilder) -> reqwest::Result<Client> {
            // A redirect could lead anywhere. The plugin can follow it with a request that is checked.
            builder.redirect(reqwest::redirect::Policy::none()).build()
        }
        Self {
            plain: LazyLock::new(|| build(crate::util::http::direct_client())),
            tls: LazyLock::new(|| build(crate::util::http::client())),
        }
    }
}

impl Clients {
    async fn send(
        &self,
        url: Url,
        request: http::Request<WasiBody>,
        options: RequestOptions,
    ) -> Result<reqwest::Response> {
        let client = if url.scheme() == "https" { &self.tls } else { &self.plain };
        let client = client.as_ref().map_err(|error| anyhow!("cannot set up an HTTP client: {error}"))?;
        let (head, body) = request.into_parts();
        let body = Limited::new(body, LARGEST_BODY).collect().await;
        let body = body.map_err(|error| anyhow!("the body is broken, or above {} MiB: {error}", LARGEST_BODY >> 20))?;
        let response = client.request(head.method, url).headers(head.headers).body(body.to_bytes()).send();
        let Some(first_byte) = options.first_byte_timeout else { return Ok(response.await?) };
        let time_limit = first_byte.saturating_add(options.connect_timeout.unwrap_or_default());
        Ok(tokio::time::timeout(time_limit, response).await.map_err(|_| anyhow!("no response in time"))??)
    }
}

/// One instance's way out.
pub struct Gate {
    grants: Arc<Grants>,
    clients: Arc<Clients>,
    turns: Arc<Semaphore>,
    /// The origin of a request that was not sent.
    pub refused: Option<String>,
}

impl Gate {
    pub fn new(grants: Arc<Grants>, clients: Arc<Clients>) -> Self {
        Self { grants, clients, turns: Arc::new(Semaphore::new(REQUESTS_AT_ONCE)), refused: None }
    }
}

impl WasiHttpHooks for Gate {
    /// The client sets it, from the URL that was checked.
    fn set_host_header(&mut self) -> bool {
        false
    }

    fn send_request(
        &mut self,
        request: http::Request<WasiBody>,
        options: Option<RequestOptions>,
        _response_outcome: Pending<()>,
    ) -> Pending<(http::Response<WasiBody>, Pending<()>)> {
        // Parsed once, so that the check and the client cannot read it differently.
        let Ok(url) = Url::parse(&request.uri().to_string()) else {
            return Box::new(async { Err(Error::HttpRequestUriInvalid) });
        };
        if !self.grants.http_hosts.iter().any(|pattern| pattern.allows(&url)) {
            self.refused = Some(url.origin().ascii_serialization());
            return Box::new(async { Err(Error::HttpRequestDenied) });
        }
        let (clients, turns) = (self.clients.clone(), self.turns.clone());
        Box::new(async move {
            let _permit = turns.acquire().await;
            let response = clients.send(url, request, options.unwrap_or_default()).await.map_err(explain)?;
            let response = http::Response::from(response);
            let response = response.map(|body| body.map_err(|error| explain(error.into())).boxed_unsync());
            // The client drives the connection by itself.
            Ok((response, Box::new(async { Ok(()) }) as Pending<()>))
        })
    }
}

/// Words say more than WASI's codes do. Only the root cause, since the layers above it quote the URL.
fn explain(error: anyhow::Error) -> Error {
    Error::InternalError(Some(error.root_cause().to_string()))
}
