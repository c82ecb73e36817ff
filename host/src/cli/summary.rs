//! A cluster in a few lines.

use anyhow::Result;

use super::global::Global;
use super::print;
use crate::manager::clusters::view::Cluster;
use crate::model::views::Endpoint;

/// What `up`, `scale` and `down` end with.
pub fn summary(cluster: &Cluster, global: &Global) -> Result<()> {
    let Cluster { name, state, .. } = cluster;
    let verb = if state == "failed" { "has" } else { "is" };
    print::line(&match &cluster.reason {
        Some(reason) => format!("Cluster {name} {verb} {state}: {reason}"),
        None if state == "running" => {
            format!("Cluster {name} is running, with {}.", print::counted(print::totals(cluster).0, "container"))
        }
        None => format!("Cluster {name} {verb} {state}."),
    })?;
    let Some(spark) = cluster.spark.as_ref().filter(|_| matches!(state.as_str(), "starting" | "running" | "resizing"))
    else {
        return Ok(());
    };
    print::line(&format!("\nSpark Master: {}", spark.master_url))?;
    spark.ui_url.iter().try_for_each(|url| print::line(&format!("Spark UI:     {url}")))?;
    let [forward, secret] = ["forward", "secret"].map(|command| global.command_of([command, name]));
    spark
        .connect_url
        .iter()
        .try_for_each(|url| print::line(&format!("Spark Connect: {url}, or from elsewhere, `{forward}`")))?;
    print::line(&format!("\nTo run an application, add its file to this line:\n  {}", spark.submit_with(name, &secret)))
}

pub fn ports(endpoint: Option<Endpoint>) -> String {
    let Some(Endpoint { address, ports }) = endpoint else { return String::new() };
    ports.iter().map(|(name, port)| format!("{name}={address}:{port}")).collect::<Vec<_>>().join(" ")
}
