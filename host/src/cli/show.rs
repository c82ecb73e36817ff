//! `berth status`.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::json;

use super::client::{Client, if_found};
use super::global::{Format, Global};
use super::summary::{ports, summary};
use super::wording::{price, resources};
use super::work::Unlisted;
use super::{discover, jobs, print};
use crate::manager::clusters::view::Cluster;
use crate::manager::jobs::Job;
use crate::model::contract::DEFAULT_TENANT;
use crate::model::names::CLUSTER_PREFIX;
use crate::model::views::{Container, Group, Page, PoolStatus, Server, Status};

/// A cluster's page shows this many containers; JSON has all of them.
const CONTAINERS_SHOWN: &str = "50";

pub async fn status(cluster: Option<String>, global: &Global) -> Result<()> {
    let client = discover::connect(global).await?;
    let status: Status = client.get(&["status"], &[]).await?;
    if let Some(name) = &cluster
        && cluster_of_job(&client, name).await?.is_some()
    {
        return jobs::one(name, None, global).await;
    }
    match (cluster, global.output) {
        (Some(name), Format::Json) => {
            let mut cluster = serde_json::to_value(client.cluster(&name).await?)?;
            cluster["containers"] = json!(client.list::<Container>("containers", &[("cluster", &name)]).await?);
            return print::json(&cluster);
        }
        (None, Format::Json) => {
            let mut status = serde_json::to_value(status)?;
            status["clusters"] = json!(client.list::<Cluster>("clusters", &[]).await?);
            let Unlisted { jobs, placements } = Unlisted::read(&client).await?;
            (status["jobs"], status["placements"]) = (json!(jobs), json!(placements));
            return print::json(&status);
        }
        (Some(name), Format::Text) => one_cluster(&client, &name, global).await?,
        (None, Format::Text) => {
            overview(&client, &status).await?;
            if !status.servers.is_empty() {
                print::line("")?;
                let row =
                    |server: &Server| [server.url.clone(), server.version.clone(), super::wording::standing(server)];
                print::table(["SERVER", "VERSION", "STATE"], status.servers.iter().map(row))?;
            }
        }
    }
    let orphans = (!status.orphans.is_empty()).then(|| {
        format!(
            "these orphans carry our owner but are not in the journal, and are left alone until you release them: {}",
            status.orphans.join(", ")
        )
    });
    let warnings: Vec<_> =
        status.warnings.into_iter().chain(orphans).map(|warning| format!("Warning: {warning}")).collect();
    if warnings.is_empty() { Ok(()) } else { print::line(&format!("\n{}", warnings.join("\n"))) }
}

pub(super) fn pool_table(pools: &[PoolStatus]) -> Result<()> {
    let row = |PoolStatus { name, priority, provider, instances, max_instances, price_per_hour, .. }: &PoolStatus| {
        let limit = max_instances.map(|limit| format!(" of {limit}")).unwrap_or_default();
        [name.clone(), priority.to_string(), provider.clone(), format!("{instances}{limit}"), price(*price_per_hour)]
    };
    print::table(["POOL", "PRIORITY", "PROVIDER", "INSTANCES", "AN HOUR"], pools.iter().map(row))
}

async fn overview(client: &Client, status: &Status) -> Result<()> {
    let limit = status.max_instances.map(|limit| format!(", at most {limit}")).unwrap_or_default();
    let is_priced = status.price_per_hour > 0.0;
    let hourly = if is_priced { format!(", for {} an hour", price(status.price_per_hour)) } else { String::new() };
    let of_tenant = status.tenant.as_ref().map(|tenant| format!("\nTenant {tenant}")).unwrap_or_default();
    print::line(&format!(
        "Server {}, provider {}, runtime {}: {} on {} ({} ready{limit}){of_tenant}{hourly}\n",
        client.url(),
        status.provider,
        status.runtime,
        print::counted(status.containers, "container"),
        print::counted(status.instances, "instance"),
        status.ready_instances,
    ))?;
    if status.pools.len() > 1 {
        pool_table(&status.pools)?;
        print::line("")?;
    }
    cluster_table(client.list("clusters", &[]).await?, is_priced)?;
    let unlisted = Unlisted::read(client).await?;
    if !unlisted.jobs.is_empty() {
        print::line("")?;
        jobs::table(&unlisted.jobs)?;
    }
    if !unlisted.placements.is_empty() {
        print::line(&format!("\nContainers placed by outside schedulers: {}.", unlisted.placed_by().join(", ")))?;
    }
    Ok(())
}

fn cluster_table(clusters: Vec<Cluster>, is_priced: bool) -> Result<()> {
    if clusters.is_empty() {
        return print::line("No clusters. Create one with `berth up`.");
    }
    let oversized: Vec<_> = clusters.iter().flat_map(oversized_groups).collect();
    let rows = clusters.into_iter().map(|cluster| {
        let (running, count) = print::totals(&cluster);
        let hourly = if is_priced { price(cluster.price_per_hour) } else { String::new() };
        let classes: BTreeSet<_> = cluster.groups.iter().map(|group| group.class.as_str()).collect();
        let classes = Vec::from_iter(classes).join(", ");
        let Cluster { name, tenant, priority, state, reason, .. } = cluster;
        let running = format!("{running}/{count}");
        [name, tenant, priority.to_string(), classes, state, running, hourly, reason.unwrap_or_default()]
    });
    let header = ["CLUSTER", "TENANT", "PRIORITY", "CLASS", "STATE", "RUNNING", "AN HOUR", "REASON"];
    print::terse_table(header, &[&print::UNSHARED[..], &[("AN HOUR", "")]].concat(), rows)?;
    if oversized.is_empty() { Ok(()) } else { print::line(&format!("\n{}", oversized.join("\n"))) }
}

fn oversized_groups(cluster: &Cluster) -> impl Iterator<Item = String> {
    cluster.groups.iter().filter_map(|Group { name, oversized, .. }| {
        Some(format!("Oversized: group {name} of {} {}.", cluster.name, oversized.as_ref()?))
    })
}

async fn one_cluster(client: &Client, name: &str, global: &Global) -> Result<()> {
    let cluster = client.cluster(name).await?;
    summary(client, &cluster, global).await?;
    if let Some(death) = cluster.last_death.as_ref().filter(|_| cluster.reason_code.as_deref() != Some("crash-loop")) {
        print::line(&format!("\nLast death, at {}: container {} {}", death.at, death.container, death.cause))?;
        death.log_tail.lines().try_for_each(|line| print::line(&format!("  {line}")))?;
    }

    let zone = cluster.zone.iter().map(|zone| format!("It is in zone {zone}."));
    let hourly = Some(cluster.price_per_hour).filter(|hourly| *hourly > 0.0);
    let hourly = hourly.map(|hourly| format!("Its share of its instances costs {} an hour.", price(hourly)));
    let tenant = (cluster.tenant != DEFAULT_TENANT).then(|| format!("It belongs to tenant {}.", cluster.tenant));
    let priority = (cluster.priority != 0).then(|| format!("Its priority is {}.", cluster.priority));
    let facts: Vec<_> = tenant.into_iter().chain(priority).chain(zone).chain(hourly).collect();
    print::line(&if facts.is_empty() { String::new() } else { format!("\n{}\n", facts.join(" ")) })?;
    let row = |group: &Group| {
        let draining = if group.draining > 0 { format!(", and {} draining", group.draining) } else { String::new() };
        let running = format!("{}/{}{draining}", group.running, group.count);
        [group.name.clone(), running, group.class.clone(), resources(&group.resources)]
    };
    print::terse_table(["GROUP", "RUNNING", "CLASS", "EACH"], &print::UNSHARED, cluster.groups.iter().map(row))?;
    for (name, scaling) in cluster.groups.iter().filter_map(|group| Some((&group.name, group.autoscale.as_ref()?))) {
        let reason = scaling.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        print::line(&format!("\nGroup {name} autoscales from {} to {}{reason}.", scaling.min, scaling.max))?;
    }

    oversized_groups(&cluster).try_for_each(|advice| print::line(&format!("\n{advice}")))?;

    let page: Page<Container> = client.get(&["containers"], &[("cluster", name), ("limit", CONTAINERS_SHOWN)]).await?;
    if !page.items.is_empty() {
        print::line("")?;
        let row = |Container { id, state, instance, class, limits, endpoint, .. }| {
            let limits = if class == "burstable" { resources(&limits) } else { String::new() };
            [id, state, instance, limits, ports(endpoint)]
        };
        let header = ["CONTAINER", "STATE", "INSTANCE", "LIMITS", "PORTS"];
        print::terse_table(header, &[("LIMITS", "")], page.items.into_iter().map(row))?;
    }
    page.next.map_or(Ok(()), |_| print::line("… and more; -o json lists them all."))
}

/// What a job's events and containers go under, if `name` is a job's and no cluster's.
pub async fn cluster_of_job(client: &Client, name: &str) -> Result<Option<String>> {
    if name.is_empty() || if_found(client.cluster(name).await)?.is_some() {
        return Ok(None);
    }
    Ok(if_found(client.get::<Job>(&["jobs", name], &[]).await)?.map(|_| format!("{CLUSTER_PREFIX}{name}")))
}
