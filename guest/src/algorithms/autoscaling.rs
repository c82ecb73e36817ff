//! From one sample to the count that it asks for.

use std::collections::BTreeMap;

use crate::model::Autoscale;

/// A consumer that a container of the group can serve.
pub struct Consumer {
    pub name: String,
    pub wanted: u64,
    pub granted: Option<u64>,
}

impl Consumer {
    /// It has nothing, or less than it wants.
    pub fn is_short(&self) -> bool {
        self.granted.is_some_and(|granted| granted == 0 || granted < self.wanted)
    }
}

/// A group, as far as the policy cares.
pub struct Situation<'a> {
    pub count: u32,
    /// The last growth has arrived, and consumers have had the time to get their share of it.
    pub has_settled: bool,
    /// The consumers that have got nothing since the group grew for them.
    pub grown_for: &'a BTreeMap<String, u64>,
}

pub fn recommend_count(policy: &Autoscale, consumers: &[Consumer], situation: Situation) -> u32 {
    let Situation { count, has_settled, grown_for } = situation;
    let (mut load, mut newly_waiting, mut least) = (0_u128, 0, 0);
    for consumer in consumers {
        let has_been_tried = grown_for.contains_key(&consumer.name);
        // What growth has not brought it, more growth will not.
        let ceiling = consumer.granted.filter(|_| has_been_tried).unwrap_or(u64::MAX);
        load += u128::from(consumer.wanted.min(ceiling));
        newly_waiting += u32::from(consumer.granted == Some(0) && !has_been_tried);
        // With no container at all, it would be waiting again.
        least = least.max(u32::from(consumer.granted.is_some()));
        if has_been_tried && !has_settled && consumer.is_short() {
            least = least.max(count);
        }
    }
    let capacity = u128::from(count) * u128::from(policy.target);
    let is_near_enough = load.abs_diff(capacity) * 1000 <= capacity * u128::from(policy.tolerance);
    let by_load =
        if is_near_enough { count } else { load.div_ceil(policy.target.into()).try_into().unwrap_or(u32::MAX) };
    let for_waiting = if newly_waiting > 0 { count.saturating_add(newly_waiting) } else { 0 };
    by_load.max(for_waiting).max(least).clamp(policy.min, policy.max)
}

#[cfg(test)]
mod tests {
    use super::*;

    const POLICY: Autoscale = Autoscale { min: 0, max: 20, target: 100, tolerance: 100, up_window: 0, down_window: 0 };

    fn recommend(count: u32, consumers: &[(u64, Option<u64>)], tried: bool, has_settled: bool) -> u32 {
        let consumer = |&(wanted, granted)| Consumer { name: "app".into(), wanted, granted };
        let grown_for = tried.then(|| ("app".to_owned(), 0)).into_iter().collect();
        recommend_count(
            &POLICY,
            &consumers.iter().map(consumer).collect::<Vec<_>>(),
            Situation { count, has_settled, grown_for: &grown_for },
        )
    }

    #[test]
    fn the_count_follows_the_load_outside_the_tolerance() {
        let counts = [0, 899, 900, 1100, 1101, u64::MAX].map(|load| recommend(10, &[(load, None)], false, true));
        assert_eq!(counts, [0, 9, 10, 10, 12, 20]);
    }

    #[test]
    fn a_consumer_with_nothing_gets_one_container_once() {
        let waiting = [(0, Some(0))];
        assert_eq!(recommend(3, &waiting, false, true), 4);
        assert_eq!(recommend(4, &waiting, true, false), 4);
        assert_eq!(recommend(4, &waiting, true, true), 1);
    }

    #[test]
    fn a_backlog_that_growth_did_not_help_counts_only_for_what_it_has() {
        let capped = [(1000, Some(200))];
        assert_eq!([false, true].map(|has_settled| recommend(5, &capped, true, has_settled)), [5, 2]);
    }
}
