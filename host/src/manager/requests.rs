//! The requests of runs and jobs, kept for as long as those are, so that they can be run again.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Manager;
use super::fingerprint::Fingerprint;
use crate::engine::store::EventReader;
use crate::model::error::{Error, Unanswered, refused};
use crate::spark::looks_secret;

const PREFIX: &str = "request/";
const SWEEP_EVERY: Duration = Duration::from_secs(3600);
const SWEPT_AT_ONCE: usize = 500;

/// The fact to store with a new run or job. Secrets must not outlast their containers, so a request with any is not kept.
pub(super) fn fact(kind: &str, name: &str, request: &impl Serialize) -> (String, Option<String>) {
    let kept = serde_json::to_value(request).ok();
    let kept = kept.filter(|request| !names_secret(request) && !Fingerprint::of(request.clone()).has_secrets());
    (format!("{PREFIX}{kind}/{name}"), kept.map(|request| request.to_string()))
}

/// Errs towards yes, which only costs the chance to run it again.
fn names_secret(value: &Value) -> bool {
    let is_set = |value: &Value| !value.is_null() && value.as_object().is_none_or(|fields| !fields.is_empty());
    match value {
        Value::Object(fields) => fields
            .iter()
            .any(|(name, field)| name != "files" && (looks_secret(name) && is_set(field) || names_secret(field))),
        Value::Array(items) => items.iter().any(names_secret),
        Value::String(text) => text.split_whitespace().any(|word| {
            let names = word.rsplit_once('=').map_or(word.strip_prefix('-').unwrap_or_default(), |(names, _)| names);
            names.split('=').any(|name| looks_secret(name) || name.ends_with("sig") || name.ends_with("Signature"))
        }),
        _ => false,
    }
}

pub(super) async fn find<T: for<'a> Deserialize<'a>>(store: &EventReader, kind: &str, name: &str) -> Result<T, Error> {
    let text = store
        .fact(format!("{PREFIX}{kind}/{name}"))
        .await
        .map_err(|error| Unanswered::Unavailable(format!("{error:#}")))?;
    text.and_then(|text| serde_json::from_str(&text).ok()).ok_or_else(|| {
        let causes = "it seemed to hold secrets, or came from an outside scheduler or an older Berth";
        refused("not-found", format!("the request of {kind} {name} is not kept, since {causes}; submit it anew"))
    })
}

/// Until it is dropped.
pub(crate) async fn keep_sweeping(manager: Manager, store: EventReader) {
    loop {
        let kept = store.facts_under(PREFIX.to_owned()).await.unwrap_or_default();
        let names: Vec<_> = kept.into_iter().map(|(name, _)| name).collect();
        for names in names.chunks(SWEPT_AT_ONCE).map(<[_]>::to_vec) {
            // In one step with the check, since a name may be used again. After a failure, the next round will do.
            let swept = manager.handle.write(move |session| {
                for key in &names {
                    let is_gone = match key.split_once('/') {
                        Some(("run", name)) => session.get_run(name)?.is_none(),
                        Some(("job", name)) => session.get_job(name)?.is_none(),
                        _ => false,
                    };
                    if is_gone {
                        session.set_fact(format!("{PREFIX}{key}"), None);
                    }
                }
                Ok(())
            });
            let _ = swept.await;
        }
        tokio::time::sleep(SWEEP_EVERY).await;
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_request_is_kept_unless_it_may_hold_a_secret() {
        let is_kept = |request: &Value| fact("run", "a", request).1.is_some();
        for secret in [
            json!({"secret_env": {"A": "b"}}),
            json!({"env": {"PGPASSWORD": "b"}}),
            json!({"inherited": {"settings": {"spark.jars": "https://ann:sesame@maven.example/a.jar"}}}),
            json!({"options": ["--conf", "spark.executorEnv.PGPASSWORD=sesame"]}),
            json!({"arguments": ["jdbc:postgresql://db/sales?user=ann&password=sesame"]}),
            json!({"arguments": ["--api-token", "sesame"]}),
            json!({"command": ["sh", "-c", "curl https://lake.example/a?sv=1&sig=sesame"]}),
        ] {
            assert!(!is_kept(&secret), "{secret}");
        }
        assert!(is_kept(&json!({"secret_env": {}, "command": ["tokenize.py", "a=b"], "files": {"tokenize.py": "1"}})));
    }
}
