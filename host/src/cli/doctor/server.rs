//! Whether the server answers, takes the token, and has anything to complain of.

use std::net::TcpListener;
use std::time::Duration;

use reqwest::StatusCode;

use super::finding::Finding;
use crate::cli::client::ClientError;
use crate::cli::discover;
use crate::cli::global::Global;
use crate::cli::wording;
use crate::config::Settings;
use crate::model::names::TOKEN_VARIABLE;
use crate::model::views::Status;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const TIMEOUT: Duration = Duration::from_secs(20);
const LONGEST_LAG_S: f64 = 2.0;
const SEE_LOG: &str = "Look at the server's log.";

/// `settings` are those that a server would start with here.
pub async fn examine(global: &Global, settings: Option<&Settings>) -> (Vec<Finding>, Option<Status>) {
    let asked = async {
        let Some(client) = discover::find_named(global).await? else { return Ok(None) };
        let status: Status = client.get(&["status"], &[]).await?;
        anyhow::Ok(Some((client.url().to_owned(), status)))
    };
    match tokio::time::timeout(TIMEOUT, asked).await {
        Ok(Ok(Some((url, status)))) => (running(&url, &status, global), Some(status)),
        Ok(Ok(None)) => (Vec::from_iter(settings.map(|settings| not_running(settings, global))), None),
        Ok(Err(error)) => (vec![failure(&error)], None),
        Err(_) => (vec![Finding::problem("server", "it does not answer", SEE_LOG)], None),
    }
}

fn running(url: &str, status: &Status, global: &Global) -> Vec<Finding> {
    let Status { version, provider, runtime, tenant, orphans, warnings, .. } = status;
    let holder = tenant.as_ref().map(|tenant| format!(", for tenant {tenant}")).unwrap_or_default();
    let mut findings = vec![
        Finding::ok("server", format!("{url}: version {version}, provider {provider}, runtime {runtime}")),
        Finding::ok("token", format!("the server takes it{holder}")),
    ];
    for server in status.servers.iter() {
        let detail = format!("{}: {}", server.url, wording::standing(server));
        findings.push(if server.lag_s > LONGEST_LAG_S {
            Finding::warning("failover", detail, SEE_LOG)
        } else {
            Finding::ok("failover", detail)
        });
    }
    if status.servers.len() == 1 {
        findings.push(Finding::warning(
            "failover",
            "there is no standby",
            "Start another server with the same [store].",
        ));
    }
    if version != VERSION {
        let detail = format!("the server has version {version}, and this program {VERSION}");
        findings.push(Finding::warning(
            "version",
            detail,
            "Upgrade the older one. Restarting a server ends no container.",
        ));
    }
    let advice = format!("See `{}` and the server's log.", global.command("events"));
    findings.extend(warnings.iter().map(|warning| Finding::warning("server", warning, &advice)));
    if !orphans.is_empty() {
        let advice = format!("End each with `{}`.", global.command("instances release ID"));
        findings.push(Finding::warning("server", format!("orphans are running: {}", orphans.join(", ")), advice));
    }
    findings
}

fn not_running(settings: &Settings, global: &Global) -> Finding {
    let address = settings.listen;
    match (TcpListener::bind(address), &global.config) {
        (Ok(_), None) => Finding::ok("server", "none is running; `berth up` starts one"),
        (Ok(_), Some(_)) => {
            Finding::warning("server", "none is running", format!("Start it with `{}`.", global.command("serve")))
        }
        (Err(error), config) => {
            let detail = format!("none runs on this data directory, and none can listen on {address}: {error}");
            let advice = "If that is a server with another data directory, name it with --config or --data-dir. \
                Otherwise choose another address with `listen` or BERTH_LISTEN.";
            // A server that `up` starts takes any free port.
            if config.is_some() {
                Finding::problem("server", detail, advice)
            } else {
                Finding::warning("server", detail, advice)
            }
        }
    }
}

fn failure(error: &anyhow::Error) -> Finding {
    let detail = format!("{error:#}");
    let token = format!(
        "Set {TOKEN_VARIABLE} to the server's: the one that it was started with, or else the file `token` in its data \
         directory. One from `berth tokens create` will do too."
    );
    match error.downcast_ref() {
        Some(ClientError::Refused { status: StatusCode::UNAUTHORIZED, .. }) => Finding::problem("token", detail, token),
        Some(ClientError::Refused { .. }) => Finding::problem("server", detail, SEE_LOG),
        Some(_) => {
            Finding::problem("server", detail, "Check that it runs, and that --server or BERTH_SERVER has its URL.")
        }
        // Finding a server can fail in no other way, short of a wait that is longer than ours.
        None => Finding::problem("token", detail, token),
    }
}
