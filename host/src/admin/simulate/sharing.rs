//! A fleet of fixed size, as one pool or cut into a part for each tenant.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};

use super::scenario::{Scenario, Sharing};
use crate::model::contract::{Config, Offering};

const DEFAULT_WEIGHT: u64 = 1000;

/// How many instances each offering has when the fleet is full, if the settings leave no choice in that.
pub(super) fn fixed_counts(config: &Config) -> Option<Vec<u32>> {
    if let [only] = &config.offerings[..] {
        return Some(vec![only.max_instances.into_iter().chain(config.max_instances).min()?]);
    }
    let counts: Vec<u32> = config.offerings.iter().map(|offering| offering.max_instances).collect::<Option<_>>()?;
    let total: u64 = counts.iter().copied().map(u64::from).sum();
    config.max_instances.is_none_or(|most| total <= most.into()).then_some(counts)
}

impl Scenario {
    /// Either way the fleet is the same, and what the configuration sets aside counts for nothing.
    pub fn shared(mut self, sharing: Sharing, tenants: &BTreeSet<&str>) -> Result<Self> {
        let counts = fixed_counts(&self.config).filter(|_| self.cloud.stock.is_empty()).context(
            "--sharing needs a fleet of fixed size: --max-instances with one instance type (choose it with --types), \
             or one on every type; and no provider.stock",
        )?;
        self.config.offerings.iter_mut().for_each(|offering| offering.tenant = None);
        if sharing == Sharing::Static {
            self.partition(&counts, tenants)?;
        }
        self.sharing = Some(sharing);
        Ok(self)
    }

    fn partition(&mut self, counts: &[u32], tenants: &BTreeSet<&str>) -> Result<()> {
        let weight_of = |name: &&str| {
            self.config
                .tenants
                .iter()
                .find(|tenant| tenant.name == *name)
                .map_or(DEFAULT_WEIGHT, |tenant| tenant.weight)
        };
        let mut dealer = Dealer(tenants.iter().map(|name| (weight_of(name), 0)).collect());
        for (whole, count) in std::mem::take(&mut self.config.offerings).into_iter().zip(counts) {
            for (tenant, part) in tenants.iter().zip(dealer.deal(*count)).filter(|(_, part)| *part > 0) {
                let instance_type = format!("{} of {tenant}", whole.instance_type);
                if let Some(measured) = self.cloud.measured.get(&whole.instance_type).cloned() {
                    self.cloud.measured.insert(instance_type.clone(), measured);
                }
                let tenant = Some((*tenant).to_owned());
                self.config.offerings.push(Offering {
                    instance_type,
                    tenant,
                    max_instances: Some(part),
                    ..whole.clone()
                });
            }
        }
        self.config.warm_type = None;
        ensure!(
            dealer.0.iter().all(|(_, held)| *held > 0),
            "static partitions need an instance for each of the trace's {} tenants, and the fleet has fewer",
            tenants.len()
        );
        Ok(())
    }
}

/// Each tenant's weight, and how many instances it has been dealt.
struct Dealer(Vec<(u64, u64)>);

impl Dealer {
    /// One at a time, to whoever has the fewest for its weight, so that each has one before any has two.
    fn deal(&mut self, count: u32) -> Vec<u32> {
        let by_need = |(weight, held): (u64, u64), (other_weight, other_held): (u64, u64)| -> Ordering {
            let [one, other] = [(held, other_weight), (other_held, weight)].map(|(a, b)| u128::from(a) * u128::from(b));
            one.cmp(&other).then(other_weight.cmp(&weight))
        };
        let mut parts = vec![0; self.0.len()];
        for _ in 0..count {
            let Some(next) = (0..parts.len()).min_by(|one, other| by_need(self.0[*one], self.0[*other])) else { break };
            self.0[next].1 += 1;
            parts[next] += 1;
        }
        parts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn instances_are_dealt_by_weight_across_types_and_nobody_goes_without() {
        assert_eq!(Dealer(vec![(1, 0), (3, 0)]).deal(8), [2, 6]);
        assert_eq!(Dealer(vec![(1, 0), (99, 0)]).deal(3), [1, 2]);
        let mut dealer = Dealer(vec![(1, 0), (1, 0)]);
        assert_eq!([1, 1, 3].map(|count| dealer.deal(count)), [[1, 0], [0, 1], [2, 1]]);
    }
}
