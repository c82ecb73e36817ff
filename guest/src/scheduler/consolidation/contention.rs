//! What requests are waiting for. Moves leave that alone.
//!
//! A move within the fleet is seldom in the way, since it gives back all that it takes, in one piece.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::Name;
use crate::model::{Ask, Obstacle, Tenant};
use crate::scheduler::preemption::preemptor;
use crate::scheduler::{catalog, needs};
use crate::state::State;

#[derive(Default)]
pub struct Contention {
    /// Places under `max_instances` are short.
    pub forbids_launch: bool,
    /// The offerings of which more are wanted, by name.
    pub wanted: BTreeSet<Name>,
    /// Those among them on which a request would preempt, with its priority.
    pub fought_over: BTreeMap<Name, i32>,
    /// Those whose quotas are short, with the highest priority that waits.
    pub tenants: BTreeMap<Tenant, i32>,
}

impl Contention {
    pub fn of(state: &State) -> Self {
        // With the highest priority among those that may preempt.
        let (mut contention, mut asks) = (Self::default(), BTreeMap::<Ask, Option<i32>>::new());
        for (name, obstacle) in state.queue().blocked().filter(|(name, _)| state.lacks_capacity(name)) {
            let settings = &state.clusters()[name].settings;
            match obstacle {
                Obstacle::Quota => raise(&mut contention.tenants, &settings.tenant, settings.priority),
                Obstacle::MaxInstances | Obstacle::Unavailable | Obstacle::Reserved => {
                    contention.forbids_launch |= obstacle == Obstacle::MaxInstances;
                    let priority = preemptor::may_preempt(state, settings).then_some(settings.priority);
                    for need in needs::needs_in(state, name, state.zone_of(name)) {
                        asks.entry(need.ask)
                            .and_modify(|highest| *highest = priority.max(*highest))
                            .or_insert(priority);
                    }
                }
                Obstacle::Unsuitable | Obstacle::JobLimit | Obstacle::Memory => {}
            }
        }
        let catalog = catalog::catalog(state);
        for (ask, priority) in &asks {
            for name in catalog.holding(ask).map(|(offering, _)| &catalog.offerings[offering].name) {
                contention.wanted.insert(name.clone());
                priority.iter().for_each(|priority| raise(&mut contention.fought_over, name, *priority));
            }
        }
        contention
    }

    pub fn is_empty(&self) -> bool {
        self.wanted.is_empty() && self.tenants.is_empty()
    }
}

fn raise<K: Ord + Clone>(highest: &mut BTreeMap<K, i32>, key: &K, priority: i32) {
    highest.entry(key.clone()).and_modify(|known| *known = priority.max(*known)).or_insert(priority);
}
