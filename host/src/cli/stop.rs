//! `berth stop`.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::json;

use super::discover::{self, stop_server};
use super::global::{Format, Global};
use super::print;
use super::work::Unlisted;
use crate::manager::clusters::view::Cluster;
use crate::model::views::{Instance, Status};

pub async fn stop(global: &Global) -> Result<()> {
    let Some(client) = discover::find(global).await? else {
        return match global.output {
            Format::Json => print::json(&json!({"stopped": false})),
            Format::Text => print::line("No server is running."),
        };
    };
    anyhow::ensure!(!client.has_several(), "name only the server that is to stop, and not several");
    // A server whose component is broken cannot say, and must still be stoppable.
    let status = client.get::<Status>(&["status"], &[]).await.ok();
    let clusters: Vec<Cluster> = client.list("clusters", &[]).await.unwrap_or_default();
    let instances: Vec<Instance> = client.list("instances", &[]).await.unwrap_or_default();
    let unlisted = Unlisted::read(&client).await.unwrap_or_default();
    stop_server(&client, global).await?;

    let jobs: Vec<_> = unlisted.jobs.iter().map(|job| job.name.clone()).collect();
    let clusters: Vec<_> =
        clusters.into_iter().filter(|cluster| !cluster.has_ended()).map(|cluster| cluster.name).collect();
    if global.output == Format::Json {
        let (instances, containers) = status.as_ref().map(|status| (status.instances, status.containers)).unzip();
        let orphans = status.map(|status| status.orphans);
        return print::json(&json!({
            "stopped": true, "clusters": clusters, "jobs": jobs, "placements": unlisted.placements,
            "instances": instances, "containers": containers, "orphans": orphans,
        }));
    }
    print::line("The server has stopped.")?;
    let Some(status) = status else { return print::line("It could not say what is still running.") };
    if status.servers.len() > 1 {
        return print::line(if status.leader {
            "A standby takes over."
        } else {
            "It was a standby, and the leader carries on."
        });
    }
    // The user's own machines cost nothing more, so only their containers are worth a word.
    let may_bill = status.provider.split('+').any(|kind| !matches!(kind, "local" | "static" | "kubernetes"))
        && status.instances as usize + status.orphans.len() > 0;
    if status.containers == 0 && jobs.is_empty() && !may_bill {
        return Ok(());
    }

    let mut by_type: BTreeMap<String, u32> = BTreeMap::new();
    instances.into_iter().for_each(|instance| *by_type.entry(instance.instance_type).or_default() += 1);
    let types = by_type.into_iter().map(|(name, count)| format!("{count} of type {name}")).collect();
    let (containers, instances) =
        (print::counted(status.containers, "container"), print::counted(status.instances, "instance"));
    print::line(&format!("Still running: {containers} on {instances}."))?;
    for (label, items) in [
        ("Clusters", clusters),
        ("Jobs, which start no more tasks until a server runs", jobs),
        ("Placed by outside schedulers", unlisted.placed_by()),
        ("Instances", types),
        ("Orphans", status.orphans),
    ] {
        if !items.is_empty() {
            print::line(&format!("  {label}: {}", items.join(", ")))?;
        }
    }
    print::line(&format!(
        "The next server on this data directory takes them over. `{}` ends them.",
        global.command("destroy")
    ))
}
