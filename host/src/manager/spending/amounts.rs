//! Readings of the bill, and what was spent between two of them. Amounts are in millionths.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::contract::Millis;
use crate::model::names::CLUSTER_PREFIX;

/// By tenant, cluster and workload. What no run has caused has the empty workload.
pub type Shares = BTreeMap<String, BTreeMap<String, BTreeMap<String, u64>>>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Amounts {
    pub shares: Shares,
    pub idle: u64,
    pub saved: u64,
}

/// Running totals.
#[derive(Default, Serialize, Deserialize)]
pub struct Reading {
    pub at: Millis,
    /// By tenant and name.
    pub clusters: BTreeMap<String, BTreeMap<String, u64>>,
    /// Of clusters that the bill no longer lists.
    pub earlier: u64,
    pub idle: u64,
    pub saved: u64,
    /// By name: those that were under way at some time since the reading before.
    pub runs: BTreeMap<String, RunCost>,
}

#[derive(Serialize, Deserialize)]
pub struct RunCost {
    pub created_at: Millis,
    pub tenant: String,
    pub cluster: String,
    pub workload: String,
    pub amount: u64,
}

impl Amounts {
    pub fn entries(&self) -> impl Iterator<Item = ([&String; 3], u64)> {
        self.shares.iter().flat_map(|(tenant, clusters)| {
            clusters.iter().flat_map(move |(cluster, workloads)| {
                workloads.iter().map(move |(workload, amount)| ([tenant, cluster, workload], *amount))
            })
        })
    }

    fn charge(&mut self, [tenant, cluster, workload]: [&str; 3], amount: u64) {
        if amount > 0 {
            let workloads = self.shares.entry(tenant.to_owned()).or_default().entry(cluster.to_owned()).or_default();
            *workloads.entry(workload.to_owned()).or_default() += amount;
        }
    }

    /// Adds what was spent from `since` to `until`, evenly, to the periods of `length` that this touches.
    pub fn spread(&self, (since, until): (Millis, Millis), length: Millis, periods: &mut BTreeMap<Millis, Amounts>) {
        let until = until.max(since + 1);
        // By differences, so that rounding loses nothing.
        let by = |amount: u64, at: Millis| {
            (u128::from(amount) * u128::from(at.clamp(since, until) - since) / u128::from(until - since)) as u64
        };
        for start in (since - since % length..until).step_by(length as usize) {
            let (period, part) =
                (periods.entry(start).or_default(), |amount| by(amount, start + length) - by(amount, start));
            self.entries().for_each(|(payer, amount)| period.charge(payer.map(String::as_str), part(amount)));
            period.idle += part(self.idle);
            period.saved += part(self.saved);
        }
    }
}

impl Reading {
    fn of(&self, tenant: &str, cluster: &str) -> u64 {
        self.clusters.get(tenant).and_then(|own| own.get(cluster)).copied().unwrap_or(0)
    }

    fn total(&self) -> u64 {
        self.earlier + self.clusters.values().flat_map(BTreeMap::values).sum::<u64>()
    }

    pub fn since(&self, before: &Self) -> Amounts {
        let (idle, saved) = (self.idle.saturating_sub(before.idle), self.saved.saturating_sub(before.saved));
        let (mut spent, mut rests) = (Amounts { idle, saved, ..Amounts::default() }, BTreeMap::new());
        for (tenant, own) in &self.clusters {
            rests.extend(
                own.iter().map(|(name, amount)| ((tenant, name), amount.saturating_sub(before.of(tenant, name)))),
            );
        }
        // Of clusters that came and left the bill between the two.
        let unlisted = self.total().saturating_sub(before.total() + rests.values().sum::<u64>());
        spent.charge(["", "", ""], unlisted);
        for (name, RunCost { created_at, tenant, cluster, workload, amount }) in &self.runs {
            let known = before.runs.get(name).filter(|known| known.created_at == *created_at);
            if let Some(rest) = rests.get_mut(&(tenant, cluster)) {
                let own = amount.saturating_sub(known.map_or(0, |known| known.amount)).min(*rest);
                *rest -= own;
                spent.charge([tenant, cluster, workload], own);
            }
        }
        for ((tenant, cluster), rest) in rests {
            spent.charge([tenant, cluster, if cluster.starts_with(CLUSTER_PREFIX) { cluster } else { "" }], rest);
        }
        spent
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reading(earlier: u64, clusters: &[(&str, u64)], runs: &[(&str, Millis, u64)]) -> Reading {
        let run = |&(name, created_at, amount): &(&str, Millis, u64)| {
            (
                name.to_owned(),
                RunCost { created_at, tenant: "t".into(), cluster: "etl".into(), workload: name.into(), amount },
            )
        };
        let own = clusters.iter().map(|(name, amount)| (name.to_string(), *amount)).collect();
        Reading {
            earlier,
            clusters: [("t".to_owned(), own)].into(),
            runs: runs.iter().map(run).collect(),
            ..Reading::default()
        }
    }

    fn lines(amounts: &Amounts) -> Vec<String> {
        amounts.entries().map(|([_, cluster, workload], amount)| format!("{cluster}/{workload} {amount}")).collect()
    }

    #[test]
    fn runs_take_their_part_of_a_cluster_and_nothing_is_counted_twice_or_lost() {
        let before = reading(5, &[("etl", 100), ("old", 7)], &[("long", 1, 30), ("reused", 1, 50)]);
        let now = reading(15, &[("etl", 200), ("job.sweep", 9)], &[("long", 1, 70), ("reused", 2, 20)]);
        assert_eq!(
            lines(&now.since(&before)),
            ["/ 3", "etl/ 40", "etl/long 40", "etl/reused 20", "job.sweep/job.sweep 9"]
        );
    }

    #[test]
    fn a_stretch_is_divided_among_its_periods_by_time() {
        let mut periods = BTreeMap::new();
        let spent = Amounts { idle: 10, ..reading(0, &[("etl", 100)], &[]).since(&Reading::default()) };
        spent.spread((15, 45), 10, &mut periods);
        spent.spread((45, 45), 10, &mut periods);
        let found: Vec<_> =
            periods.iter().map(|(start, period)| format!("{start}: {} {}", lines(period)[0], period.idle)).collect();
        assert_eq!(found, ["10: etl/ 16 1", "20: etl/ 34 4", "30: etl/ 33 3", "40: etl/ 117 12"]);
    }
}
