//! Readiness and liveness checks over TCP and HTTP.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use http::header::{AUTHORIZATION, CONNECTION, HOST};
use http_body_util::{BodyExt, Empty};
use hyper::body::Bytes;
use hyper_util::rt::TokioIo;
use reqwest::Url;
use rustix::io::Errno;
use tokio::net::{TcpStream, lookup_host};
use tokio::time::{Instant, sleep, timeout_at};

use super::probe_slots::Slots;
use crate::model::contract::{CallError, CallResult, CheckResult, Probe};

const BETWEEN_TRIES: Duration = Duration::from_millis(250);
const ONE_TRY: Duration = Duration::from_secs(5);

/// Then the latest failure goes back to the manager, which shows it as a reason and calls again.
const ONE_CALL: Duration = Duration::from_secs(20);
const LONGEST_BODY: usize = 4 << 20;

/// The manager waits 5 s longer than a check's timeout. One that began any later would be cut off before its verdict.
const LONGEST_WAIT_FOR_SLOT: Duration = Duration::from_secs(3);
static LIVENESS_SLOTS: Slots = Slots::new(256, LONGEST_WAIT_FOR_SLOT);

pub async fn await_passing(probe: &Probe) -> CallResult<()> {
    let give_up_at = Instant::now() + ONE_CALL;
    loop {
        match try_once(probe, ONE_TRY).await? {
            CheckResult::Passed => return Ok(()),
            CheckResult::Failed(cause) | CheckResult::Silent(cause) if Instant::now() >= give_up_at => {
                return Err(CallError::unknown(cause));
            }
            _ => sleep(BETWEEN_TRIES).await,
        }
    }
}

pub async fn check(probe: &Probe, timeout: Duration) -> CallResult<CheckResult> {
    let _permit = LIVENESS_SLOTS.take(timeout).await?;
    try_once(probe, timeout).await
}

/// Goes straight to the container: through no proxy, and after no redirect.
async fn try_once(probe: &Probe, timeout: Duration) -> CallResult<CheckResult> {
    let deadline = Instant::now() + timeout;
    // The fragment may hold a token.
    let about = |cause: &dyn std::fmt::Display| format!("{}: {cause}", probe.url.split('#').next().unwrap_or_default());
    let lacks = |what: &str| about(&format_args!("no {what} within {}", humantime::format_duration(timeout)));
    let url = Url::parse(&probe.url).map_err(|error| CallError::unknown(about(&error)))?;
    let mut is_local = false;
    let stream = match timeout_at(deadline, connect(&url, &mut is_local)).await {
        Ok(Ok(stream)) => stream,
        Ok(Err(error)) => {
            return match Errno::from_io_error(&error) {
                Some(Errno::CONNREFUSED | Errno::CONNRESET) => Ok(CheckResult::Failed(about(&error))),
                Some(Errno::MFILE | Errno::NFILE | Errno::NOBUFS | Errno::NOMEM | Errno::ADDRNOTAVAIL) => {
                    Err(CallError::unknown(about(&error)))
                }
                _ => Ok(CheckResult::Silent(about(&error))),
            };
        }
        // No network lies between, so its queue of connections is full.
        Err(_) if is_local => return Ok(CheckResult::Failed(lacks("connection"))),
        Err(_) => return Ok(CheckResult::Silent(lacks("connection"))),
    };
    if url.scheme() == "tcp" {
        return Ok(CheckResult::Passed);
    }
    Ok(match timeout_at(deadline, get(stream, &url, probe.contains.as_deref())).await {
        Ok(Ok(())) => CheckResult::Passed,
        Ok(Err(error)) => CheckResult::Failed(about(&error.root_cause())),
        Err(_) => CheckResult::Failed(lacks("answer")),
    })
}

async fn connect(url: &Url, is_local: &mut bool) -> io::Result<TcpStream> {
    let port = url.port_or_known_default().ok_or_else(|| io::Error::other("it names no port"))?;
    let addresses: Vec<SocketAddr> =
        lookup_host(format!("{}:{port}", url.host_str().unwrap_or_default())).await?.collect();
    *is_local = addresses.iter().all(|address| address.ip().is_loopback());
    TcpStream::connect(&*addresses).await
}

async fn get(stream: TcpStream, url: &Url, wanted: Option<&str>) -> Result<()> {
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    let target = url.query().map_or_else(|| url.path().to_owned(), |query| format!("{}?{query}", url.path()));
    let host = url.authority().rsplit('@').next().context("it names no host")?;
    let mut request = http::Request::get(target).header(HOST, host).header(CONNECTION, "close");
    if let Some(token) = url.fragment().and_then(|fragment| fragment.strip_prefix("bearer=")) {
        request = request.header(AUTHORIZATION, format!("Bearer {token}"));
    }
    let request = request.body(Empty::<Bytes>::new())?;
    let exchange = async {
        let mut response = sender.send_request(request).await?;
        ensure!(response.status().is_success(), "it answered {}", response.status());
        let Some(wanted) = wanted else { return Ok(()) };
        let mut body = Vec::new();
        while body.len() < LONGEST_BODY
            && let Some(frame) = response.frame().await
        {
            body.extend(frame?.into_data().unwrap_or_default());
        }
        ensure!(String::from_utf8_lossy(&body).contains(wanted), "its answer does not contain {wanted:?}");
        Ok(())
    };
    // The exchange reports whatever goes wrong with the connection.
    tokio::select! {
        outcome = exchange => outcome,
        never = async { drop(connection.await); std::future::pending().await } => never,
    }
}

#[cfg(test)]
mod tests {
    use axum::routing::get;
    use tokio::net::{TcpListener, TcpSocket};

    use super::*;

    fn probe(url: String, contains: Option<&str>) -> Probe {
        Probe { url, contains: contains.map(Into::into), extensions: Vec::new() }
    }

    #[tokio::test]
    async fn a_probe_passes_only_on_the_right_status_and_text() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(axum::serve(listener, axum::Router::new().route("/", get(|| async { "ALIVE" }))).into_future());

        for (url, contains, passes) in [
            (format!("tcp://{address}"), None, true),
            (format!("http://{address}/?a=b"), Some("ALIVE"), true),
            (format!("http://{address}/"), Some("STANDBY"), false),
            (format!("http://{address}/missing#bearer=sesame"), None, false),
        ] {
            let probe = probe(url, contains);
            let result = check(&probe, ONE_CALL).await;
            assert_eq!(result == Ok(CheckResult::Passed), passes, "{probe:?}");
            assert!(!format!("{result:?}").contains("sesame"));
        }
    }

    #[tokio::test]
    async fn a_refusal_and_a_connection_that_stays_mute_are_failures_and_not_silence() {
        let (closed, mute) = (TcpSocket::new_v4().unwrap(), TcpListener::bind("127.0.0.1:0").await.unwrap());
        closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
        for (address, timeout, cause) in
            [(closed.local_addr(), ONE_CALL, "refused"), (mute.local_addr(), BETWEEN_TRIES, "within 250ms")]
        {
            let result = check(&probe(format!("http://{}/", address.unwrap()), None), timeout).await;
            assert!(matches!(&result, Ok(CheckResult::Failed(text)) if text.contains(cause)), "{result:?}");
        }
    }
}
