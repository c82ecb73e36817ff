//! Calls the HTTP API.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use reqwest::header::{CONNECTION, RETRY_AFTER, UPGRADE};
use reqwest::{Method, RequestBuilder, Response, StatusCode, Upgraded, Url};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::print;
use crate::manager::clusters::view::Cluster;
use crate::model::views::Page;

const TIMEOUT: Duration = Duration::from_secs(120);

/// With several servers: how long one may be silent, and how long a call goes on looking for a leader.
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);
const TAKEOVER_TIMEOUT: Duration = Duration::from_secs(10);

/// How long one call goes on waiting for its tenant's limits.
const LIMIT_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error("cannot reach the server at {url}: {cause}")]
    Unreachable { url: String, cause: String },
    #[error("{detail}")]
    Refused { status: StatusCode, detail: String },
    #[error("{0}")]
    Other(String),
}

impl ClientError {
    /// Whether the server may just be restarting, or busy.
    pub fn is_passing(&self) -> bool {
        matches!(
            self,
            Self::Unreachable { .. }
                | Self::Refused { status: StatusCode::SERVICE_UNAVAILABLE | StatusCode::TOO_MANY_REQUESTS, .. }
        )
    }

    /// The server is there, and an instance is not.
    pub fn is_beyond_the_server(&self) -> bool {
        matches!(self, Self::Refused { status: StatusCode::BAD_GATEWAY | StatusCode::GATEWAY_TIMEOUT, .. })
    }

    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Refused { status: StatusCode::NOT_FOUND, .. })
    }
}

type Result<T> = std::result::Result<T, ClientError>;

pub fn if_found<T>(answer: Result<T>) -> Result<Option<T>> {
    match answer {
        Err(error) if error.is_not_found() => Ok(None),
        answer => answer.map(Some),
    }
}

/// Without a scheme it is `https`, except on loopback: a token travels in the clear only if the user has typed `http://`.
pub fn server_url(text: &str) -> Result<Url> {
    let with_scheme = |scheme: &str| Url::parse(&format!("{scheme}://{text}")).ok();
    let url = match text.contains("://") {
        true => Url::parse(text).ok(),
        false => with_scheme("http").filter(is_loopback).or_else(|| with_scheme("https")),
    };
    let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| ClientError::Other(format!("{text:?} is not a server's URL, such as http://127.0.0.1:7410")))
}

pub fn server_urls(text: &str) -> Result<Vec<Url>> {
    text.split(',').map(|url| server_url(url.trim())).collect()
}

pub fn is_loopback(url: &Url) -> bool {
    url.host_str().is_some_and(|host| crate::util::http::loopback_address(host.trim_matches(['[', ']'])).is_some())
}

#[derive(Deserialize)]
struct Problem {
    detail: String,
}

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    /// Servers that share a store, any of which answers.
    bases: Arc<[Url]>,
    /// The one that is asked, until it fails.
    current: Arc<AtomicUsize>,
    token: String,
}

impl Client {
    /// For https, the file `trusted` takes the place of the system's authorities.
    /// Several URLs have commas between them.
    pub fn new(urls: &str, token: String, trusted: Option<&Path>) -> Result<Self> {
        let bases = server_urls(urls)?;
        let builder = match (bases.iter().all(|base| base.scheme() == "http"), trusted) {
            (true, _) => crate::util::http::direct_client(),
            (_, None) => crate::util::http::client(),
            (_, Some(path)) => crate::util::http::client().tls_backend_preconfigured(
                crate::util::tls::trusting(path).map_err(|error| ClientError::Other(format!("{error:#}")))?,
            ),
        };
        // A proxy would see the token.
        let http = builder
            .no_proxy()
            .timeout(TIMEOUT)
            .connect_timeout(if bases.len() > 1 { PROBE_TIMEOUT } else { Duration::from_secs(10) })
            .build();
        Ok(Self {
            http: http.map_err(|error| ClientError::Other(error.to_string()))?,
            bases: bases.into(),
            current: Arc::default(),
            token,
        })
    }

    fn base(&self) -> &Url {
        &self.bases[self.current.load(Ordering::Relaxed)]
    }

    pub fn has_several(&self) -> bool {
        self.bases.len() > 1
    }

    pub fn url(&self) -> &str {
        self.base().as_str().trim_end_matches('/')
    }

    pub fn is_local(&self) -> bool {
        is_loopback(self.base())
    }

    /// Whether a Berth server answers there. It sends no token.
    pub async fn answers_as_berth(&self) -> bool {
        let request = || Ok(self.http.get(format!("{}/healthz", self.url())).timeout(Duration::from_secs(2)));
        self.send::<serde_json::Value>(request).await.is_ok_and(|health| health.get("berth").is_some())
    }

    /// `path` follows `/v1`; each part is escaped.
    pub async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &[&str],
        complete: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<T> {
        self.send(|| Ok(complete(self.request(method.clone(), path)?))).await
    }

    /// A connection that the server relays into a container.
    pub async fn upgrade(
        &self,
        method: Method,
        path: &[&str],
        protocol: &str,
        complete: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Upgraded> {
        let request = || {
            Ok(complete(self.request(method.clone(), path)?).header(CONNECTION, "upgrade").header(UPGRADE, protocol))
        };
        let response = self.within_limits(request).await?;
        if response.status() != StatusCode::SWITCHING_PROTOCOLS {
            self.read::<IgnoredAny>(response).await?;
            return Err(ClientError::Other(format!("{} opened no tunnel", self.url())));
        }
        response.upgrade().await.map_err(|error| self.unreachable(error))
    }

    /// An answer that is read as it comes, for as long as it lasts.
    pub async fn stream(&self, path: &[&str], query: &[(&str, &str)]) -> Result<Response> {
        let request = || Ok(self.request(Method::GET, path)?.query(query).timeout(Duration::MAX));
        let response = self.within_limits(request).await?;
        if response.status().is_success() {
            return Ok(response);
        }
        self.read::<IgnoredAny>(response).await?;
        Err(ClientError::Other(format!("{} opened no stream", self.url())))
    }

    pub fn request(&self, method: Method, path: &[&str]) -> Result<RequestBuilder> {
        // A URL cannot carry these, so the server would never see them to refuse them.
        if let Some(name) = path.iter().find(|part| matches!(**part, "" | "." | "..")) {
            return Err(ClientError::Other(format!("{name:?} is not a valid name: start it with a letter or digit")));
        }
        let mut url = self.base().clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().push("v1").extend(path);
        }
        Ok(self.http.request(method, url).bearer_auth(&self.token))
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &[&str], query: &[(&str, &str)]) -> Result<T> {
        self.call(Method::GET, path, |request| request.query(query)).await
    }

    pub async fn cluster(&self, name: &str) -> Result<Cluster> {
        self.get(&["clusters", name], &[]).await
    }

    /// Every page of a list.
    pub async fn list<T: DeserializeOwned>(&self, kind: &str, query: &[(&str, &str)]) -> Result<Vec<T>> {
        self.list_at(&[kind], query).await
    }

    pub async fn list_at<T: DeserializeOwned>(&self, path: &[&str], query: &[(&str, &str)]) -> Result<Vec<T>> {
        let mut page: Page<T> = self.get(path, query).await?;
        while let Some(cursor) = page.next {
            let rest: Page<T> = self.get(path, &[query, &[("cursor", &cursor)]].concat()).await?;
            page.items.extend(rest.items);
            page.next = rest.next;
        }
        Ok(page.items)
    }

    pub async fn send<T: DeserializeOwned>(&self, request: impl Fn() -> Result<RequestBuilder>) -> Result<T> {
        self.read(self.within_limits(request).await?).await
    }

    /// After a 429, waits as long as it says and makes the request again.
    async fn within_limits(&self, request: impl Fn() -> Result<RequestBuilder>) -> Result<Response> {
        static NOTICE: Once = Once::new();
        let began = Instant::now();
        loop {
            let response = self.ask_any(&request).await?;
            let seconds = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
            let pause = Duration::from_secs(seconds.unwrap_or(1).max(1));
            if response.status() != StatusCode::TOO_MANY_REQUESTS
                || pause > LIMIT_TIMEOUT.saturating_sub(began.elapsed())
            {
                return Ok(response);
            }
            NOTICE.call_once(|| print::note("berth: slowing down, to keep to the server's limit on requests"));
            tokio::time::sleep(pause).await;
        }
    }

    /// With several servers, a failure leads to the next. A `POST` that may have arrived is for its caller to repeat.
    async fn ask_any(&self, request: impl Fn() -> Result<RequestBuilder>) -> Result<Response> {
        if !self.has_several() {
            return request()?.send().await.map_err(|error| self.unreachable(error));
        }
        let mut give_up_at = None;
        loop {
            let (asked, request) =
                (self.current.load(Ordering::Relaxed), request()?.build().map_err(|error| self.unreachable(error))?);
            let mut can_repeat = request.method() != Method::POST;
            let answer = tokio::select! {
                answer = self.http.execute(request) => answer.map_err(|error| {
                    can_repeat |= error.is_connect();
                    self.unreachable(error)
                }),
                () = self.hangs(asked) => Err(ClientError::Unreachable { url: self.url().to_owned(), cause: "it has stopped answering".to_owned() }),
            };
            if !answer
                .as_ref()
                .map_or_else(ClientError::is_passing, |answer| answer.status() == StatusCode::SERVICE_UNAVAILABLE)
            {
                return answer;
            }
            self.current.store((asked + 1) % self.bases.len(), Ordering::Relaxed);
            if !can_repeat || Instant::now() > *give_up_at.get_or_insert(Instant::now() + TAKEOVER_TIMEOUT) {
                return answer;
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    /// Resolves once that server is silent while another is well. An answer that merely takes long goes on.
    async fn hangs(&self, asked: usize) {
        let probe = |base: &Url| {
            self.http.get(format!("{}/healthz", base.as_str().trim_end_matches('/'))).timeout(PROBE_TIMEOUT).send()
        };
        loop {
            tokio::time::sleep(PROBE_TIMEOUT / 2).await;
            if probe(&self.bases[asked]).await.is_ok() {
                continue;
            }
            let others = self.bases.iter().filter(|base| **base != self.bases[asked]).map(probe);
            if futures_util::future::join_all(others)
                .await
                .into_iter()
                .flatten()
                .any(|answer| answer.status().is_success())
            {
                return;
            }
        }
    }

    fn unreachable(&self, error: reqwest::Error) -> ClientError {
        let cause = anyhow::Error::from(error).root_cause().to_string();
        if cause.contains("invalid peer certificate") {
            let advice = "check the name in the URL, and pass the certificate or its authority's with --ca-file";
            return ClientError::Other(format!("cannot trust the server at {}: {cause}; {advice}", self.url()));
        }
        if cause.contains("corrupt message") {
            let advice = "give the server a certificate, or write http:// to send the token in the clear";
            return ClientError::Other(format!("the server at {} does not speak TLS; {advice}", self.url()));
        }
        ClientError::Unreachable { url: self.url().to_owned(), cause }
    }

    async fn read<T: DeserializeOwned>(&self, response: Response) -> Result<T> {
        let status = response.status();
        let body = response.bytes().await.map_err(|error| self.unreachable(error))?;
        let not_ours =
            |_| ClientError::Other(format!("{} answered {status}, but not as a Berth server does", self.url()));
        if status.is_success() {
            return serde_json::from_slice(&body).map_err(not_ours);
        }
        Err(ClientError::Refused { status, detail: serde_json::from_slice::<Problem>(&body).map_err(not_ours)?.detail })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_travels_in_the_clear_only_on_loopback_or_on_request() {
        let scheme = |text| server_url(text).unwrap().scheme().to_owned();
        assert_eq!(["127.0.0.1:7410", "localhost:1", "[::1]:1", "http://berth.example:1"].map(scheme), ["http"; 4]);
        assert_eq!(
            ["berth.example:7410", "27.0.0.1:7410", "localhost.example", "https://[::1]"].map(scheme),
            ["https"; 4]
        );
    }
}
