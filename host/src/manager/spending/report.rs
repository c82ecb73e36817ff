//! Spending over time, as the HTTP API answers and the command line prints it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::amounts::Amounts;
use crate::model::contract::Millis;
use crate::model::units::timestamp;
use crate::model::views::money;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Breakdown {
    Tenant,
    #[default]
    Cluster,
    Workload,
    Day,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct CostHistory {
    pub by: Breakdown,
    /// When each begins. They are hours for up to two days, and otherwise days in UTC. The last one goes on.
    pub periods: Vec<String>,
    /// The dearest first. Days are in order, and include what was idle.
    pub items: Vec<CostItem>,
    /// The items beyond the limit.
    pub others: Series,
    /// Room that no container held. It is null for a tenant's token, as `saved` is.
    pub idle: Option<Series>,
    pub total: Series,
    /// A cautious estimate of what consolidation has saved.
    pub saved: Option<Series>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct CostItem {
    /// Empty for what belongs to none, such as a cluster's time between runs.
    pub name: String,
    /// Of a cluster or a workload.
    pub tenant: Option<String>,
    #[serde(flatten)]
    pub series: Series,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Series {
    pub spent: f64,
    /// One for each of `periods`.
    pub by_period: Vec<f64>,
}

impl From<Vec<u64>> for Series {
    fn from(amounts: Vec<u64>) -> Self {
        Self { spent: money(amounts.iter().sum()), by_period: amounts.into_iter().map(money).collect() }
    }
}

impl CostHistory {
    pub(super) fn of(periods: &[(Millis, Amounts)], only: Option<&str>, by: Breakdown, limit: usize) -> Self {
        let starts: Vec<_> = periods.iter().map(|(start, _)| timestamp(*start)).collect();
        let of_fleet = |figure: fn(&Amounts) -> u64| {
            only.is_none().then(|| Vec::from_iter(periods.iter().map(|it| figure(&it.1))))
        };
        let (idle, zeros) = (of_fleet(|period| period.idle), vec![0; periods.len()]);
        let (mut total, mut items) = (idle.clone().unwrap_or(zeros.clone()), BTreeMap::<_, Vec<u64>>::new());
        for (at, (_, period)) in periods.iter().enumerate() {
            let seen = period.entries().filter(|([tenant, ..], _)| only.is_none_or(|only| only == *tenant));
            for ([tenant, cluster, workload], amount) in seen {
                total[at] += amount;
                let key = match by {
                    Breakdown::Tenant => (tenant.as_str(), None),
                    Breakdown::Cluster => (cluster.as_str(), Some(tenant)),
                    Breakdown::Workload => (workload.as_str(), Some(tenant)),
                    Breakdown::Day => continue,
                };
                items.entry(key).or_insert_with(|| zeros.clone())[at] += amount;
            }
            if by == Breakdown::Day {
                let date = starts[at].split('T').next().unwrap_or_default();
                items.entry((date, None)).or_insert_with(|| zeros.clone())[at] = total[at];
            }
        }
        let (mut items, mut others) = (Vec::from_iter(items), zeros);
        if by != Breakdown::Day {
            items.sort_by_cached_key(|(_, amounts)| Reverse(amounts.iter().sum::<u64>()));
        }
        for (_, amounts) in items.split_off(limit.min(items.len())) {
            others.iter_mut().zip(amounts).for_each(|(sum, amount)| *sum += amount);
        }
        let item = |((name, tenant), amounts): ((&str, Option<&String>), Vec<u64>)| CostItem {
            name: name.to_owned(),
            tenant: tenant.cloned(),
            series: amounts.into(),
        };
        Self {
            by,
            items: items.into_iter().map(item).collect(),
            others: others.into(),
            idle: idle.map(Series::from),
            total: total.into(),
            saved: of_fleet(|period| period.saved).map(Series::from),
            periods: starts,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_breakdown_adds_up_and_a_tenant_sees_only_its_own() {
        let day = |a: u64| {
            let shares =
                serde_json::json!({"a": {"etl": {"": a, "load": 1_000_000}}, "b": {"ml": {"load": 5_000_000}}});
            Amounts { shares: serde_json::from_value(shares).unwrap(), idle: 500_000, saved: 1 }
        };
        let periods = [(0, day(2_000_000)), (86_400_000, day(0))];
        let told = |only, by, limit| {
            let CostHistory { items, others, idle, total, .. } = CostHistory::of(&periods, only, by, limit);
            let items: Vec<_> = items.iter().map(|item| format!("{}={}", item.name, item.series.spent)).collect();
            format!("{} +{} {:?} {:?}", items.join(" "), others.spent, idle.map(|idle| idle.spent), total.by_period)
        };
        assert_eq!(told(None, Breakdown::Tenant, 9), "b=10 a=4 +0 Some(1.0) [8.5, 6.5]");
        assert_eq!(told(None, Breakdown::Cluster, 1), "ml=10 +4 Some(1.0) [8.5, 6.5]");
        assert_eq!(told(None, Breakdown::Day, 9), "1970-01-01=8.5 1970-01-02=6.5 +0 Some(1.0) [8.5, 6.5]");
        assert_eq!(told(Some("a"), Breakdown::Workload, 9), "=2 load=2 +0 None [3.0, 1.0]");
    }
}
