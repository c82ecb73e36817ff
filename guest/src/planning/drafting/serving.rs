//! Serves the tenants' turns, within their quotas and the holds.

use super::{Bid, Drafting, Terms};
use crate::ledger::Obstacle;
use crate::manager::Manager;
use crate::planning::Demand;
use crate::planning::hold::{self, Hold, Restriction};
use crate::planning::turns::{Offer, Precedence, Turn};
use crate::work::Budget;

/// A turn that is being served.
pub(super) struct Service {
    pub turn: Turn,
    /// How many it may place. A probe has one, and gives it back.
    pub count: u32,
    pub is_probe: bool,
    pub restriction: Restriction,
    pub placed: u32,
    pub obstacle: Option<Obstacle>,
}

impl Drafting {
    /// Settles the turns that need no look at the room, up to the next that does.
    pub(super) fn next_turn(&mut self, manager: &Manager, budget: &mut Budget) -> Option<Bid> {
        loop {
            let (turn, offer) = self.turns.next()?;
            budget.spend(1);
            if self.outcomes[turn.applicant].is_turned_away || self.would_wait_in_vain(manager, &turn) {
                self.turns.settle(turn, 0, false);
                continue;
            }
            let restriction = hold::restriction(&self.holds, manager, &self.turns, &turn);
            let (count, is_probe, obstacle) = match offer {
                Offer::OverQuota => (0, false, Some(Obstacle::Quota)),
                _ if restriction.forbids_all => (0, false, Some(Obstacle::Held)),
                Offer::Probe => (1, true, None),
                Offer::Place(count) => (count, false, None),
            };
            let (applicant, demands) = (turn.applicant, turn.demands.clone());
            let service = Service { turn, count, is_probe, restriction, placed: 0, obstacle };
            if obstacle.is_none() {
                return Some(Bid::new(Terms::Turn(service.into()), applicant, demands, &self.ranks));
            }
            self.end_service(manager, service, true);
        }
    }

    /// A run must not take the room that the group which it needs is waiting for.
    fn would_wait_in_vain(&self, manager: &Manager, turn: &Turn) -> bool {
        turn.precedence == Precedence::Run && {
            let Demand { cluster, group, .. } = &self.demands[turn.demands.start];
            let needed =
                manager.records.clusters.get(cluster).and_then(|known| known.groups.get(group)?.needs.as_ref());
            needed.is_some_and(|needed| {
                self.outcomes[turn.applicant].left_out.contains(needed)
                    && manager.rosters[cluster].members(needed).count() == 0
            })
        }
    }

    /// `is_undone` if the draft has kept nothing of it.
    pub(super) fn end_service(&mut self, manager: &Manager, service: Service, is_undone: bool) {
        let Service { turn, placed, obstacle, restriction, .. } = service;
        let placed = if is_undone { 0 } else { placed.min(turn.left) };
        if placed > 0 {
            // The packer must keep out of what is held too, but cannot be forbidden what the draft has done.
            for demand in &mut self.demands[turn.demands.clone()] {
                let is_first = turn.is_admission || turn.left == demand.count;
                let held = &mut demand.want.rule.scope.held;
                *held = restriction.offerings.clone().filter(|offerings| is_first || held.as_ref() == Some(offerings));
            }
        }
        let Some(obstacle) = obstacle else { return self.turns.settle(turn, placed, true) };
        let demands = &self.demands[turn.demands.clone()];
        if turn.precedence == Precedence::Overdue && !restriction.forbids_all {
            self.holds.extend(Hold::new(manager, &turn, demands, &restriction, obstacle));
        }
        let is_held = obstacle == Obstacle::MaxInstances && restriction.forbids_launch
            || obstacle != Obstacle::Quota && demands.iter().any(|demand| is_kept_out(manager, demand, &restriction));
        let outcome = &mut self.outcomes[turn.applicant];
        outcome.obstacle.get_or_insert(if is_held { Obstacle::Held } else { obstacle });
        outcome.is_turned_away |= turn.is_admission;
        if turn.precedence < Precedence::Run && placed == 0 && turn.left == demands[0].count {
            outcome.left_out.push(demands[0].group.clone());
        }
        self.turns.settle(turn, placed, false);
    }
}

/// Whether a hold has closed an offering that it could otherwise use.
fn is_kept_out(manager: &Manager, demand: &Demand, restriction: &Restriction) -> bool {
    restriction.offerings.as_ref().is_some_and(|held| {
        let mut want = demand.want.clone();
        want.rule.scope.held = None;
        manager.market().holding(&want).any(|(offering, _)| held.contains(&manager.config.offerings[offering].name))
    })
}
