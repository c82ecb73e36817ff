//! What a plugin says without being asked.

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use crate::backends::inbox::Reporter;
use crate::backends::providers::notices::{Notices, USUAL_NOTICE};
use crate::model::contract::Exit;

#[derive(Deserialize)]
struct Exited {
    id: String,
    exit_code: Option<i32>,
    #[serde(default)]
    log_tail: String,
}

#[derive(Deserialize)]
struct Interrupted {
    id: String,
    /// A plugin that subtracts two times may well get a fraction, or less than zero.
    notice_ms: Option<f64>,
}

#[derive(Clone)]
pub struct News {
    reporter: Reporter,
    notices: Notices,
}

impl News {
    pub fn new(reporter: Reporter) -> Self {
        Self { notices: Notices::new(reporter.clone()), reporter }
    }

    pub async fn take(&self, method: &str, params: Value) {
        if let Err(error) = self.report(method, params).await {
            tracing::warn!("the plugin sent a malformed {method}: {error}");
        }
    }

    async fn report(&self, method: &str, params: Value) -> serde_json::Result<()> {
        match method {
            "container_exited" => {
                let Exited { id, exit_code, log_tail } = serde_json::from_value(params)?;
                self.reporter.container_exited(id, Exit { code: exit_code, log_tail, extensions: Vec::new() }).await;
            }
            "instance_interrupted" => {
                let Interrupted { id, notice_ms } = serde_json::from_value(params)?;
                self.notices.pass_on(id, notice_ms.map_or(USUAL_NOTICE, |millis| Duration::from_millis(millis as u64)));
            }
            // Ignored, like unknown fields.
            _ => {}
        }
        Ok(())
    }
}
