//! What the instances have cost.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::fields::money;
use crate::model::contract;
use crate::model::contract::integer_of;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Bill {
    /// Dearest first.
    pub clusters: Vec<ClusterSpend>,
    /// By clusters that are no longer listed.
    pub earlier: f64,
    /// Room that no container held.
    pub idle: Spend,
    pub total: Spend,
    /// How many of the present instances have no price, and so are left out.
    pub unpriced_instances: u32,
    /// No fleet could hold the present containers for less. It is null for a tenant's token, as `saved` is.
    #[serde(default)]
    pub lower_bound_per_hour: Option<f64>,
    /// A cautious estimate of what consolidation has saved.
    #[serde(default)]
    pub saved: Option<Spend>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ClusterSpend {
    pub name: String,
    pub tenant: String,
    #[serde(flatten)]
    pub spend: Spend,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Spend {
    pub spent: f64,
    pub price_per_hour: f64,
}

impl From<contract::Spend> for Spend {
    fn from(spend: contract::Spend) -> Self {
        Self { spent: money(spend.amount), price_per_hour: money(spend.per_hour) }
    }
}

impl From<contract::Bill> for Bill {
    fn from(mut bill: contract::Bill) -> Self {
        bill.clusters.sort_by_key(|cluster| std::cmp::Reverse(cluster.spend.amount));
        let mut total = contract::Spend { amount: bill.earlier, per_hour: 0 };
        for spend in bill.clusters.iter().map(|cluster| cluster.spend).chain([bill.idle]) {
            total.amount = total.amount.saturating_add(spend.amount);
            total.per_hour = total.per_hour.saturating_add(spend.per_hour);
        }
        let clusters = bill.clusters.into_iter().map(|entry| ClusterSpend {
            name: entry.cluster,
            tenant: entry.tenant,
            spend: entry.spend.into(),
        });
        let figure = |name| integer_of(&bill.extensions, name);
        let saved = figure("saved").zip(figure("saved-per-hour"));
        Self {
            clusters: clusters.collect(),
            lower_bound_per_hour: figure("bound-per-hour").map(money),
            saved: saved.map(|(amount, per_hour)| contract::Spend { amount, per_hour }.into()),
            earlier: money(bill.earlier),
            idle: bill.idle.into(),
            total: total.into(),
            unpriced_instances: bill.unpriced_instances,
        }
    }
}
