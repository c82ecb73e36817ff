//! Which zones an instance type can be launched in, and through which subnets.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::cache::Cache;
use super::client::Client;
use super::query::{Action, Items, Query};
use crate::model::fleet::InstanceType;

type Subnets = BTreeSet<String>;

/// Without subnets or a zone of its own, EC2 chooses, and the zone is not known.
pub async fn subnets_by_zone(
    client: &Client,
    cache: &Cache,
    given: &InstanceType,
    subnets: &Subnets,
) -> Result<Vec<(Option<String>, Subnets)>> {
    let region = &client.region;
    if let Some(zone) = &given.zone {
        let is_in_region = zone.strip_prefix(region).is_some_and(|rest| !rest.is_empty());
        ensure!(is_in_region, "{zone:?} is not the name of a zone in {region}, such as \"{region}a\"");
    }
    if subnets.is_empty() {
        return Ok(vec![(given.zone.clone(), Subnets::new())]);
    }

    let mut by_zone = BTreeMap::<String, Subnets>::new();
    for subnet in subnets {
        let zone = cache.get_or_fetch(&format!("zone of {subnet}"), fetch_zone(client, subnet)).await?;
        by_zone.entry(zone).or_default().insert(subnet.clone());
    }
    let all = by_zone.keys().cloned().collect::<Vec<_>>().join(", ");
    if let Some(zone) = &given.zone {
        by_zone.retain(|found, _| found == zone);
        ensure!(!by_zone.is_empty(), "none of its subnets is in {zone}; they are in {all}");
    }
    // Copied to each zone it would allow more than was meant, and shared out, less than a cluster may need.
    ensure!(
        given.max_instances.is_none() || by_zone.len() == 1,
        "a type's `max_instances` counts in one zone, and its subnets are in {all}; list the type once for each zone, with a `zone`"
    );
    Ok(by_zone.into_iter().map(|(zone, subnets)| (Some(zone), subnets)).collect())
}

async fn fetch_zone(client: &Client, id: &str) -> Result<String> {
    let advice = || format!("cannot look up {id} in {}", client.region);
    let query = Query::new(Action::DescribeSubnets).list("SubnetId", [id]);
    let reply: Reply = client.call_with_retry(&query).await.with_context(advice)?;
    let found = reply.subnet_set.item.into_iter().find(|found| found.subnet_id == id);
    Ok(found.with_context(advice)?.availability_zone)
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reply {
    subnet_set: Items<Subnet>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Subnet {
    subnet_id: String,
    availability_zone: String,
}
