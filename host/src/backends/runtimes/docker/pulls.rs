//! Pulls images onto one engine: each once at a time, and to the end even if nobody waits any more.

use std::sync::Arc;

use bollard::errors::Error;
use serde_json::Value;
use tokio::sync::watch;

use super::credentials::Login;
use super::engine::Engine;
use super::errors::{classify, convert, status};
use crate::backends::runtimes::image::Image;
use crate::model::contract::{CallError, CallResult, ErrorKind};
use crate::util::sync::lock;

/// A registry's refusal reaches us only as a sentence.
const PERMANENT_ERRORS: [&str; 12] = [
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
        tracing::info!("pulling {image} onto {}", self.client.transport.route.endpoint);
        self.pull_as(image, login.as_ref()).await.map_err(|error| match login {
            Some(login) => CallError::new(error.kind, login.conceal(&error.message)),
            None if error.kind == ErrorKind::Fatal => {
                CallError::fatal(format!("{}; if it is private, add it to [[runtime.registries]]", error.message))
            }
            None => error,
        })
    }

    async fn pull_as(&self, image: &Image, login: Option<&Login>) -> CallResult<()> {
        let header = login.map(|login| login.header.as_str());
        let progress = self.client.create_image(&image.to_string(), header).await?.map_err(pull_error)?;
        // The status is sent before the work is done, so a failure may also come as a line of progress.
        for line in serde_json::Deserializer::from_slice(&progress).into_iter::<Value>() {
            let line = line.map_err(|error| convert(error.into()))?;
            if let Some(message) = line["errorDetail"]["message"].as_str().or(line["error"].as_str()) {
                return Err(classify(CallError::unknown(message), false, &PERMANENT_ERRORS));
            }
        }
        Ok(())
    }
}

fn pull_error(error: Error) -> CallError {
    if status(&error).is_none() {
        return convert(error);
    }
    let is_rejected = matches!(status(&error), Some(400 | 401 | 403 | 404));
    classify(convert(error), is_rejected, &PERMANENT_ERRORS)
}
