//! Works out reservations, and what they leave to others.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::queues::{Item, Precedence, TenantQueues};
use crate::base::Name;
use crate::model::{Obstacle, Resources};
use crate::scheduler::catalog::{Catalog, Stock};
use crate::scheduler::proposal::Demand;
use crate::scheduler::{catalog, feasibility};
use crate::state::{Reservation, State};

/// What the reservations leave to one item of the queue.
#[derive(Default)]
pub struct Restriction {
    pub offerings: Option<Rc<BTreeSet<Name>>>,
    pub forbids_launch: bool,
    pub forbids_all: bool,
}

/// The instances that there are, and those that can be launched, as if all were to be had empty.
struct WholeFleet<'a>(&'a State);

impl Stock for WholeFleet<'_> {
    fn available(&self, offering: usize) -> u32 {
        self.0.instances_of(offering).saturating_add(catalog::catalog(self.0).launchable(offering))
    }
}

/// `None` if waiting would not get the cluster its capacity.
pub fn reserve(
    state: &State,
    item: &Item,
    demands: &[Demand],
    earlier: &Restriction,
    obstacle: Obstacle,
) -> Option<Reservation> {
    (obstacle != Obstacle::JobLimit).then_some(())?;
    let present = catalog::catalog(state);
    let catalog = Catalog { stock: &WholeFleet(state), headroom: usize::MAX, ..present };
    let most = state.instances().len().saturating_add(present.headroom);
    let mut demands = demands.to_vec();
    demands.iter_mut().for_each(|demand| demand.ask.constraints.scope.reserved = earlier.offerings.clone());
    feasibility::instances_for(state, &catalog, &mut demands).filter(|needed| *needed <= most)?;
    let quota = &state.config().tenants.of(&item.position.tenant).quota;
    quota.lack(&Resources::default(), &item.size).is_none().then_some(())?;
    let usable = demands.iter().flat_map(|demand| catalog.holding(&demand.ask)).filter(|_| obstacle != Obstacle::Quota);
    Some(Reservation {
        cluster: demands.first()?.cluster.clone(),
        position: item.position.clone(),
        size: item.size.clone(),
        began_at: item.position.since + state.config().hold_after?,
        obstacle,
        offerings: usable.map(|(offering, _)| catalog.offerings[offering].name.clone()).collect(),
    })
}

pub fn restriction(state: &State, reservations: &[Reservation], queues: &TenantQueues, item: &Item) -> Restriction {
    let (mut restriction, mut offerings) = (Restriction::default(), BTreeSet::new());
    for reservation in reservations.iter().filter(|reservation| applies(state, reservation, queues, item)) {
        offerings.extend(reservation.offerings.iter().cloned());
        restriction.forbids_launch |= reservation.obstacle == Obstacle::MaxInstances;
        restriction.forbids_all |= reservation.obstacle == Obstacle::Quota;
    }
    Restriction { offerings: (!offerings.is_empty()).then(|| offerings.into()), ..restriction }
}

fn applies(state: &State, reservation: &Reservation, queues: &TenantQueues, item: &Item) -> bool {
    let (ours, theirs) = (&reservation.position, &item.position);
    // The clusters that it waits for must be able to finish what they had begun.
    let had_begun = item.precedence < Precedence::Overdue && theirs.since < reservation.began_at;
    if had_begun || theirs.priority > ours.priority && theirs.tenant == ours.tenant {
        return false;
    }
    let is_for_quota = reservation.obstacle == Obstacle::Quota;
    if theirs.tenant != ours.tenant {
        return !is_for_quota && queues.standing_of(item, 1) > queues.standing(ours, &reservation.size, false);
    }
    let competes = !is_for_quota || state.config().tenants.of(&ours.tenant).quota.bounds(&item.size);
    let is_ahead =
        item.precedence == Precedence::Overdue && theirs.priority == ours.priority && theirs.arrival < ours.arrival;
    competes && !is_ahead
}

/// Whether a reservation has closed an offering that the demand could otherwise use.
pub fn is_kept_out(state: &State, demand: &Demand, restriction: &Restriction) -> bool {
    restriction.offerings.as_ref().is_some_and(|reserved| {
        let (mut ask, catalog) = (demand.ask.clone(), catalog::catalog(state));
        ask.constraints.scope.reserved = None;
        catalog.holding(&ask).any(|(offering, _)| reserved.contains(&catalog.offerings[offering].name))
    })
}
