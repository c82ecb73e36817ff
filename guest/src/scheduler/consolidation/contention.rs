//! What requests are waiting for. Moves leave that alone.

use std::collections::BTreeSet;

use crate::base::Name;
use crate::model::{Obstacle, Tenant};
use crate::scheduler::{catalog, needs};
use crate::state::State;

#[derive(Default)]
pub struct Contention {
    /// By name.
    pub offerings: BTreeSet<Name>,
    /// Those whose quotas are short.
    pub tenants: BTreeSet<Tenant>,
    /// Places under `max_instances` are short.
    pub forbids_launch: bool,
}

impl Contention {
    pub fn of(state: &State) -> Self {
        let (mut contention, mut asks) = (Self::default(), BTreeSet::new());
        for (name, obstacle) in state.queue().blocked().filter(|(name, _)| state.lacks_capacity(name)) {
            match obstacle {
                Obstacle::Quota => _ = contention.tenants.insert(state.tenant_of(name).clone()),
                Obstacle::MaxInstances | Obstacle::Unavailable | Obstacle::Reserved => {
                    contention.forbids_launch |= obstacle == Obstacle::MaxInstances;
                    asks.extend(needs::needs_in(state, name, state.zone_of(name)).into_iter().map(|need| need.ask));
                }
                Obstacle::Unsuitable | Obstacle::JobLimit | Obstacle::Memory => {}
            }
        }
        let catalog = catalog::catalog(state);
        let usable = asks.iter().flat_map(|ask| catalog.holding(ask));
        contention.offerings = usable.map(|(offering, _)| catalog.offerings[offering].name.clone()).collect();
        contention
    }
}
