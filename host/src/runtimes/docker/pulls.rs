//! Pulls images onto one engine: each once at a time, and to the end even if nobody waits any more.

use std::collections::HashMap;
use std::sync::Arc;

use http::{Method, StatusCode};
use serde::Deserialize;
use tokio::sync::watch;

use super::client::Request;
use super::credentials::Login;
use super::engine::Engine;
use super::image::Image;
use crate::contract::{CallError, CallResult, ErrorKind};
use crate::lock;

/// A registry's refusal reaches us only as a sentence.
const LASTING_CAUSES: [&str; 12] = [
    "no basic auth credentials",
    "unauthorized",
    "access denied",
    "denied:",
    "is denied",
    "authentication required",
    "invalid username/password",
    "manifest unknown",
    "name unknown",
    ": not found",
    "no matching manifest",
    "invalid reference format",
];

/// Those under way, each with the place where its outcome will appear.
pub type Pulls = HashMap<Image, watch::Receiver<Option<CallResult<()>>>>;

#[derive(Deserialize)]
struct Progress {
    #[serde(rename = "errorDetail")]
    detail: Option<Detail>,
    error: Option<String>,
}

#[derive(Deserialize)]
struct Detail {
    message: Option<String>,
}

impl Engine {
    pub async fn pull(self: &Arc<Self>, image: &Image) -> CallResult<()> {
        let mut outcome = lock(&self.pulls).entry(image.clone()).or_insert_with(|| self.begin_pull(image)).clone();
        let outcome = outcome.wait_for(Option::is_some).await.map_err(CallError::unknown)?;
        outcome.clone().unwrap_or(Ok(()))
    }

    fn begin_pull(self: &Arc<Self>, image: &Image) -> watch::Receiver<Option<CallResult<()>>> {
        let (sender, receiver) = watch::channel(None);
        let (engine, image) = (self.clone(), image.clone());
        tokio::spawn(async move {
            let limit = engine.context.config.pull_timeout;
            let outcome = tokio::time::timeout(limit.0, engine.log_in_and_pull(&image)).await;
            let outcome =
                outcome.unwrap_or_else(|_| Err(CallError::unknown(format!("it took over pull_timeout = {limit}"))));
            let named =
                |error: CallError| CallError::new(error.kind, format!("cannot pull {image}: {}", error.message));
            lock(&engine.pulls).remove(&image);
            sender.send_replace(Some(outcome.map_err(named)));
        });
        receiver
    }

    async fn log_in_and_pull(&self, image: &Image) -> CallResult<()> {
        let login = self.context.credentials.login(image).await;
        let login = login.map_err(|error| CallError::unknown(format!("{error:#}")))?;
        tracing::info!("pulling {image} onto {}", self.endpoint);
        self.download(image, login.as_ref()).await.map_err(|error| match login {
            Some(login) => CallError::new(error.kind, login.conceal(&error.message)),
            None if error.kind == ErrorKind::Fatal => {
                CallError::fatal(format!("{}; if it is private, add it to [[runtime.registries]]", error.message))
            }
            None => error,
        })
    }

    async fn download(&self, image: &Image, login: Option<&Login>) -> CallResult<()> {
        let request = Request::new(Method::POST, "/images/create").query("fromImage", image);
        let mut reply =
            self.client.send(request.header("x-registry-auth", login.map(|login| login.header.clone()))).await?;
        match reply.status() {
            StatusCode::BAD_REQUEST | StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN | StatusCode::NOT_FOUND => {
                return Err(CallError::fatal(reply.message().await));
            }
            status if !status.is_success() => return Err(failure(reply.message().await)),
            _ => {}
        }
        // The status is sent before the work is done, so a failure comes as a line of progress.
        while let Some(Progress { detail, error }) = reply.next_json().await? {
            if let Some(message) = detail.and_then(|detail| detail.message).or(error) {
                return Err(failure(message));
            }
        }
        Ok(())
    }
}

fn failure(message: String) -> CallError {
    let lower_case = message.to_lowercase();
    let is_lasting = LASTING_CAUSES.iter().any(|cause| lower_case.contains(cause));
    if is_lasting { CallError::fatal(message) } else { CallError::unknown(message) }
}
