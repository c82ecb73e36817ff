//! What an account pays, and what it may launch.

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use super::client::Client;
use super::run_query;
use crate::model::contract::{LaunchRequest, to_properties};
use crate::model::fleet::InstanceType;

/// Each takes a call from the small budget for launches.
const MOST_DRY_RUNS: usize = 3;

/// Dollars an hour, on demand, with Linux.
pub async fn price(client: &Client, instance_type: &str) -> Result<f64> {
    let wanted = [
        ("instanceType", instance_type),
        ("regionCode", &client.region),
        ("operatingSystem", "Linux"),
        ("tenancy", "Shared"),
        ("preInstalledSw", "NA"),
        ("capacitystatus", "Used"),
        ("marketoption", "OnDemand"),
    ];
    let filters = wanted.map(|(field, value)| json!({"Type": "TERM_MATCH", "Field": field, "Value": value}));
    // Only a few regions have the service, and each knows all.
    let query = json!({"ServiceCode": "AmazonEC2", "Filters": filters});
    let reply = client.call_json("pricing", "us-east-1", "AWSPriceListService.GetProducts", &query).await?;
    let first = |map: &Value| map.as_object()?.values().next().cloned();
    let price = || {
        let product: Value = serde_json::from_str(reply["PriceList"][0].as_str()?).ok()?;
        let dimension = first(&first(&product["terms"]["OnDemand"])?["priceDimensions"])?;
        dimension["pricePerUnit"]["USD"].as_str()?.parse().ok().filter(|price: &f64| price.is_finite() && *price > 0.0)
    };
    price().with_context(|| format!("AWS lists no price for {instance_type}"))
}

/// The name and the code of the quota that counts its vCPUs.
fn quota_for(instance_type: &str, is_spot: bool) -> Option<(&'static str, &'static str)> {
    let family = instance_type.split(|letter: char| letter.is_ascii_digit()).next()?;
    Some(match (family, is_spot) {
        ("g" | "vt", false) => ("on-demand G and VT", "L-DB2E81BA"),
        ("g" | "vt", true) => ("spot G and VT", "L-3819A6DF"),
        ("p", false) => ("on-demand P", "L-417A185B"),
        ("p", true) => ("spot P", "L-7212CCBC"),
        ("a" | "c" | "d" | "h" | "i" | "m" | "r" | "t" | "z", false) => ("on-demand standard", "L-1216C47A"),
        ("a" | "c" | "d" | "h" | "i" | "m" | "r" | "t" | "z", true) => ("spot standard", "L-34B43A08"),
        _ => return None,
    })
}

/// `None` if the credentials may not ask.
pub async fn vcpu_quota(client: &Client, instance_type: &str, is_spot: bool) -> Option<u64> {
    let query = json!({"ServiceCode": "ec2", "QuotaCode": quota_for(instance_type, is_spot)?.1});
    let reply =
        client.call_json("servicequotas", &client.region, "ServiceQuotasV20190624.GetServiceQuota", &query).await;
    Some(reply.ok()?["Quota"]["Value"].as_f64()? as u64)
}

/// Fails if EC2 would refuse a launch, and returns warnings about quotas. The types must be complete.
pub async fn foresee(
    client: &Client,
    owner: &str,
    types: &[InstanceType],
    max_instances: Option<u32>,
) -> Result<Vec<String>> {
    let mut seen = std::collections::BTreeSet::new();
    for given in types.iter().filter(|given| seen.insert((&given.name, &given.market))).take(MOST_DRY_RUNS) {
        let request = LaunchRequest {
            zone: given.zone.clone(),
            parameters: to_properties(&given.parameters),
            ..LaunchRequest::new("dry-run", owner, &given.name, 1)
        };
        match client.call::<serde::de::IgnoredAny>(&run_query::build(&request)?.set("DryRun", true)).await {
            Err(failure) if !failure.is("DryRunOperation") => bail!("type {}: {}", given.name, failure.error.message),
            _ => {}
        }
    }
    let mut needs = std::collections::BTreeMap::new();
    for given in types {
        let (name, is_spot) =
            (given.parameters.get("instance_type").unwrap_or(&given.name), given.market.as_deref() == Some("spot"));
        let count = given.max_instances.into_iter().chain(max_instances).min().unwrap_or(1);
        let vcpus = given.resources.0.get("cpus").map_or(0, |milli| milli / 1000) * u64::from(count);
        if let Some(quota) = quota_for(name, is_spot) {
            let need = needs.entry(quota).or_insert((0, count, name, is_spot));
            *need = (vcpus, count, name, is_spot).max(*need);
        }
    }
    let mut warnings = Vec::new();
    for ((kind, code), (vcpus, count, name, is_spot)) in needs {
        let quota = vcpu_quota(client, name, is_spot).await.filter(|quota| *quota < vcpus);
        warnings.extend(quota.map(|quota| {
            format!(
                "the quota {code} allows {quota} vCPUs of {kind} instances, and {count} of {name} would take {vcpus}"
            )
        }));
    }
    Ok(warnings)
}
