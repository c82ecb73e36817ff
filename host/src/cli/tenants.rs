//! `berth tenants`.

use anyhow::Result;

use super::global::{Format, Global};
use super::wording::{price, resources};
use super::{discover, print};
use crate::model::units::Resources;
use crate::model::views::Tenant;

const HEADER: [&str; 12] = [
    "TENANT",
    "WEIGHT",
    "USE",
    "SHARE",
    "DOMINANT",
    "QUOTA",
    "GUARANTEE",
    "BEST-EFFORT",
    "SPENT",
    "AN HOUR",
    "CLUSTERS",
    "WAITING",
];

pub async fn tenants(global: &Global) -> Result<()> {
    let items: Vec<Tenant> = discover::connect(global).await?.list("tenants", &[]).await?;
    if global.output == Format::Json {
        return print::json_list(items);
    }
    if items.is_empty() {
        return print::line("No tenants. Add a [tenants.NAME] table to the configuration, or use `berth up --tenant`.");
    }
    let free = price(0.0);
    let usual = [("QUOTA", "-"), ("GUARANTEE", "-"), ("BEST-EFFORT", "-"), ("SPENT", &free), ("AN HOUR", &free)];
    print::terse_table(HEADER, &usual, items.into_iter().map(row))
}

fn row(tenant: Tenant) -> [String; HEADER.len()] {
    let bounds = |amounts: &Resources| if amounts.0.is_empty() { "-".to_owned() } else { resources(amounts) };
    let held = |amounts: Resources| bounds(&Resources(amounts.0.into_iter().filter(|(_, value)| *value > 0).collect()));
    let clusters = match (tenant.admitted_clusters, tenant.queued_clusters) {
        (admitted, 0) => admitted.to_string(),
        (admitted, queued) => format!("{admitted}, and {queued} queued"),
    };
    [
        tenant.name,
        (tenant.weight.0 as f64 / 1000.0).to_string(),
        held(tenant.used),
        format!("{:.1}%", tenant.share * 100.0),
        tenant.dominant_resource.unwrap_or_else(|| "-".to_owned()),
        bounds(&tenant.quota),
        bounds(&tenant.guarantee),
        held(tenant.best_effort),
        price(tenant.spend.spent),
        price(tenant.spend.price_per_hour),
        clusters,
        match tenant.waiting_containers {
            0 => "-".to_owned(),
            waiting => print::counted(waiting.try_into().unwrap_or(u32::MAX), "container"),
        },
    ]
}
