//! A cluster in a few lines.

use anyhow::Result;

use super::client::Client;
use super::global::Global;
use super::print;
use crate::manager::clusters::view::Cluster;
use crate::model::views::Endpoint;
use crate::server::api::ConnectLink;

/// What `up`, `scale` and `down` end with.
pub async fn summary(client: &Client, cluster: &Cluster, global: &Global) -> Result<()> {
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
    let [ui, secret] = ["ui", "secret"].map(|command| global.command_of([command, name]));
    spark.ui_url.iter().try_for_each(|_| print::line(&format!("Spark UI:     `{ui}` opens it")))?;
    if spark.connect_url.is_some() {
        // A read-only token gets none.
        let link = client.get::<ConnectLink>(&["clusters", name, "connect"], &[]).await;
        print::line(&format!(
            "Spark Connect: {}",
            link.map_or_else(|error| format!("no URL, since {error}"), |link| link.url)
        ))?;
    }
    print::line(&format!("\nTo run an application, add its file to this line:\n  {}", spark.submit_with(name, &secret)))
}

pub fn ports(endpoint: Option<Endpoint>) -> String {
    let Some(Endpoint { address, ports }) = endpoint else { return String::new() };
    ports.iter().map(|(name, port)| format!("{name}={address}:{port}")).collect::<Vec<_>>().join(" ")
}
