//! Lends best-effort containers the capacity that others have not requested, or have been measured not to use.
//!
//! They claim nothing in the ledger: measured capacity changes all the time, and would break its classes apart.

use std::collections::BTreeMap;

use super::filter::Candidate;
use super::proposal::Proposal;
use super::rank::Rank;
use super::{devices, filter};
use crate::algorithms::{Member, ShareOrder};
use crate::base::{InstanceId, Millis, Name};
use crate::model::{Ask, MEASURED, Resources, Tenant};
use crate::state::{Choice, Cluster, State};

/// An instance that ran short of memory lends none for this long, or the same container would come and go.
const REST_AFTER_PRESSURE: Millis = 300_000;

/// A container is expected to need a quarter more than its recent peak.
const MARGIN: u64 = 4;

/// One pass over the clusters that wait. It goes by priority, and then to the tenant that has borrowed the least
/// memory for its weight.
pub struct Lending {
    /// Best first.
    spares: Vec<(InstanceId, Resources)>,
    /// Spare capacity only shrinks during a pass, so no ask needs to look at an instance twice.
    cursors: BTreeMap<Ask, usize>,
    /// By priority.
    levels: BTreeMap<i32, Level>,
}

#[derive(Default)]
struct Level {
    /// By tenant and arrival.
    clusters: BTreeMap<Tenant, BTreeMap<u64, Name>>,
    /// Made when the level is reached, since higher ones add to what a tenant has borrowed.
    shares: Option<ShareOrder<Tenant>>,
}

impl Lending {
    pub fn new(state: &State) -> Self {
        let mut levels = BTreeMap::<_, Level>::new();
        for name in
            state.queue().best_effort.iter().filter(|name| state.short_best_effort_groups(name).next().is_some())
        {
            let Cluster { settings, arrival, .. } = &state.clusters()[name];
            let level = levels.entry(settings.priority).or_default();
            level.clusters.entry(settings.tenant.clone()).or_default().insert(*arrival, name.clone());
        }
        let mut spares: Vec<_> =
            state.ready_instances().iter().filter_map(|id| Some((id, spare_on(state, id)?))).collect();
        spares.sort_by_cached_key(|(id, spare)| Rank::most_spare(state, *id, spare));
        Self { spares, cursors: BTreeMap::new(), levels }
    }

    /// The next container. It must be applied before the one after it is asked for.
    pub fn next(&mut self, state: &State) -> Option<Proposal> {
        loop {
            let (priority, mut level) = self.levels.pop_last()?;
            if let Some(proposal) = self.next_in(state, &mut level) {
                self.levels.insert(priority, level);
                return Some(proposal);
            }
        }
    }

    fn next_in(&mut self, state: &State, level: &mut Level) -> Option<Proposal> {
        let shares = level.shares.get_or_insert_with(|| borrowed_shares(state, level.clusters.keys()));
        loop {
            let (number, _, tenant) = shares.iter().next()?;
            let clusters = level.clusters.get_mut(tenant)?;
            let Some((_, name)) = clusters.first_key_value() else {
                shares.pop();
                continue;
            };
            let found = state.short_best_effort_groups(name).find_map(|group| self.lend(state, name, group));
            match found {
                Some(proposal) => {
                    shares.charge(number, &proposal.demands[0].ask.size);
                    return Some(proposal);
                }
                None => drop(clusters.pop_first()),
            }
        }
    }

    fn lend(&mut self, state: &State, cluster: &Name, group: &Name) -> Option<Proposal> {
        let ask = state.ask_of_group(cluster, group);
        if state.lack_of_best_effort_quota(state.tenant_of(cluster), &ask.size).is_some() || state.is_memory_full() {
            return None;
        }
        let can_lend = |(instance, spare): &(InstanceId, Resources)| {
            let passes = |candidate| filter::check(&ask, &Candidate { free: spare.clone(), ..candidate }).is_ok();
            Candidate::instance(state, *instance).is_ok_and(passes)
                && devices::has_ports_for(state, *instance, &ask, |_| true)
        };
        let cursor = self.cursors.entry(ask.clone()).or_default();
        *cursor += self.spares[*cursor..].iter().take_while(|spare| !can_lend(spare)).count();
        let (instance, spare) = self.spares.get_mut(*cursor)?;
        spare.subtract(&ask.size, 1);
        Some(Proposal::bind_one(state, cluster, group, *instance, Choice::Spare))
    }
}

fn borrowed_shares<'a>(state: &State, tenants: impl Iterator<Item = &'a Tenant>) -> ShareOrder<Tenant> {
    let members = tenants.map(|tenant| {
        let used = state.tenants().usage(tenant).map(|usage| usage.borrowed.clone()).unwrap_or_default();
        (Member { policy: state.config().tenants.of(tenant).clone(), used }, tenant.clone())
    });
    ShareOrder::new(Resources::of_memory(state.ledger().capacity.memory), members)
}

fn spare_on(state: &State, id: InstanceId) -> Option<Resources> {
    let is_resting =
        state.instances()[&id].transient.pressed_at.is_some_and(|at| state.now() < at + REST_AFTER_PRESSURE);
    filter::open_offering(state, id).filter(|_| !is_resting && !state.emptying().contains(&id))?;
    let mut spare = state.ledger().info(id)?.capacity.clone();
    for (_, container) in state.containers_at(id) {
        let expected = container.expected_use(state.now(), |usage| {
            let mut expected = Resources::default();
            for (name, peak) in MEASURED.map(|name| (name, usage.recent_peak.get(name))) {
                expected.set(name, (peak + peak / MARGIN).min(peak.max(container.size.get(name))));
            }
            expected
        });
        spare.subtract(&expected, 1);
    }
    (spare.memory > 0).then_some(spare)
}
