//! The namespace that the pods are in, and what the API server's errors mean.

use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::Api;

use super::config::Config;
use super::manifest::{self, OWNER};
use crate::backends::inbox::Reporter;
use crate::backends::runtimes::locks::ContainerLocks;
use crate::model::contract::{CallError, CallResult, ErrorKind, Millis};

const THROTTLE_DELAY: Millis = 1000;

pub struct Namespace {
    pub config: Config,
    pub owner: String,
    pub pods: Api<Pod>,
    pub secrets: Api<Secret>,
    pub locks: ContainerLocks,
    pub reporter: Reporter,
    /// The names of the pods that the watch has seen change.
    pub changes: tokio::sync::broadcast::Sender<String>,
}

impl Namespace {
    pub fn name_of(&self, container_id: &str) -> String {
        manifest::name_of(&self.owner, container_id)
    }

    pub async fn find(&self, container_id: &str) -> CallResult<Option<Pod>> {
        self.pods.get_opt(&self.name_of(container_id)).await.map_err(failed_to("read the pod"))
    }
}

/// A label selector.
pub fn owned_by(owner: &str) -> String {
    format!("{OWNER}={}", manifest::label_value(owner))
}

/// Never `not-found`, which would say that the instance is gone.
pub fn failed_to(action: &str) -> impl Fn(kube::Error) -> CallError {
    move |error| {
        let kube::Error::Api(status) = error else {
            let cause = anyhow::Error::from(error);
            return CallError::unknown(format!("cannot {action}: Kubernetes does not answer ({})", cause.root_cause()));
        };
        let message = format!("cannot {action}: {}", status.message);
        match status.code {
            403 if status.message.contains("exceeded quota") => CallError::new(ErrorKind::NoCapacity, message),
            // A quota that is new has yet to be counted.
            403 if status.message.contains("status unknown for quota") => CallError::unknown(message),
            400 | 403 | 404 | 413 | 422 => CallError::fatal(message),
            429 => CallError::throttled(message, THROTTLE_DELAY),
            _ => CallError::unknown(message),
        }
    }
}

/// `None` if it fails with one of these statuses.
pub fn allow<T>(statuses: &[u16], result: kube::Result<T>) -> kube::Result<Option<T>> {
    match result {
        Err(kube::Error::Api(status)) if statuses.contains(&status.code) => Ok(None),
        other => other.map(Some),
    }
}
