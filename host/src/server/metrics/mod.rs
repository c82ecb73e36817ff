//! Prometheus metrics: what this process has counted, and the state as it is at a scrape.

mod state;

use std::time::Duration;

use crate::manager::Manager;
use crate::manager::service::counters::COUNTED;
use crate::model::views::Server;
use crate::util::metrics::MetricSet;

/// Well within Prometheus' default of 10 s, so that a server in trouble still says so.
const TIMEOUT: Duration = Duration::from_secs(5);

/// In the text format. `build` is the version, the provider and the runtime.
pub async fn scrape(manager: &Manager, build: [&str; 3], servers: &[Server]) -> prometheus::Result<String> {
    let metrics = MetricSet::default();
    metrics.gauges("build_info", "Always 1.", ["version", "provider", "runtime"], [(build, 1.0)])?;
    let is_refusing = manager.handle.trouble().is_some();
    metrics.gauge("refusing_changes", "1 while changes are refused, as when the disk is full.", is_refusing.into())?;
    let waiting = manager.handle.queue_lengths().map(|(queue, length)| ([queue], length as f64));
    metrics.gauges(
        "inbox_length",
        "Requests, and reports from the provider and runtime, not yet taken up.",
        ["queue"],
        waiting,
    )?;

    let by_server =
        |figure: fn(&Server) -> f64| servers.iter().map(move |server| ([server.url.as_str()], figure(server)));
    metrics.gauges(
        "server_leads",
        "1 for the leader, and 0 for a standby.",
        ["url"],
        by_server(|own| own.leads.into()),
    )?;
    metrics.gauges("server_lag_seconds", "How far it is behind the leader.", ["url"], by_server(|own| own.lag_s))?;

    let state = tokio::time::timeout(TIMEOUT, state::State::read(manager)).await.ok().and_then(Result::ok);
    metrics.gauge(
        "state_readable",
        "0 if this scrape lacks the fleet, the work and the tenants.",
        state.is_some().into(),
    )?;
    state.map(|state| state.write(&metrics)).transpose()?;
    prometheus::TextEncoder::new().encode_to_string(&[metrics.gather(), COUNTED.gather()].concat())
}
