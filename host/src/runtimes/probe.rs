//! Readiness checks over TCP and HTTP.

use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use tokio::time::{Instant, sleep, timeout};

use crate::contract::{CallError, CallResult, Probe};

const BETWEEN_TRIES: Duration = Duration::from_millis(250);
const ONE_TRY: Duration = Duration::from_secs(5);

/// Then the latest failure goes back to the manager, which shows it as a reason and calls again.
const ONE_CALL: Duration = Duration::from_secs(20);

const LONGEST_BODY: usize = 4 << 20;

/// Straight to the container: no proxy, and no redirect to anywhere else.
static CLIENT: LazyLock<reqwest::Result<reqwest::Client>> = LazyLock::new(|| {
    crate::http::direct_client().redirect(reqwest::redirect::Policy::none()).pool_max_idle_per_host(0).build()
});

pub async fn await_passing(probe: &Probe) -> CallResult<()> {
    let give_up_at = Instant::now() + ONE_CALL;
    loop {
        match timeout(ONE_TRY, try_once(probe)).await.unwrap_or_else(|_| Err(anyhow!("no answer"))) {
            Ok(()) => return Ok(()),
            Err(error) if Instant::now() >= give_up_at => {
                return Err(CallError::unknown(format!("{}: {}", probe.url, error.root_cause())));
            }
            Err(_) => sleep(BETWEEN_TRIES).await,
        }
    }
}

async fn try_once(probe: &Probe) -> Result<()> {
    if let Some(address) = probe.url.strip_prefix("tcp://") {
        tokio::net::TcpStream::connect(address.trim_end_matches('/')).await?;
        return Ok(());
    }
    let mut response = CLIENT.as_ref()?.get(&probe.url).send().await?;
    ensure!(response.status().is_success(), "it answered {}", response.status());
    let Some(wanted) = &probe.contains else { return Ok(()) };
    let mut body = Vec::new();
    while body.len() < LONGEST_BODY
        && let Some(chunk) = response.chunk().await?
    {
        body.extend(chunk);
    }
    ensure!(String::from_utf8_lossy(&body).contains(wanted), "its answer does not contain {wanted:?}");
    Ok(())
}

#[cfg(test)]
mod tests {
    use axum::routing::get;

    use super::*;

    #[tokio::test]
    async fn a_probe_passes_only_on_the_right_status_and_text() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(axum::serve(listener, axum::Router::new().route("/", get(|| async { "ALIVE" }))).into_future());

        for (url, contains, passes) in [
            (format!("tcp://{address}"), None, true),
            (format!("http://{address}/"), Some("ALIVE"), true),
            (format!("http://{address}/"), Some("STANDBY"), false),
            (format!("http://{address}/missing"), None, false),
        ] {
            let probe = Probe { url, contains: contains.map(Into::into) };
            assert_eq!(try_once(&probe).await.is_ok(), passes, "{probe:?}");
        }
    }
}
