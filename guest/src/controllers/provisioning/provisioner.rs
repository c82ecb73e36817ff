//! Gathers the clusters that lack capacity into a cycle, and turns its result into admissions and a plan.

use super::plans::{Plans, Progress};
use super::preemptors::Preemptors;
use super::reservations;
use super::searches::Searches;
use crate::base::{Budget, Name};
use crate::controllers::availability;
use crate::controllers::consolidation::yielding;
use crate::controllers::stopping::pods;
use crate::model::{Objective, Obstacle};
use crate::scheduler::{Cycle, Decision, Demand, InFlight, Pending, Repacking, new_instances, plan_of, zones};
use crate::state::{ClusterChange, Phase, State};

#[derive(Default)]
pub struct Provisioner {
    cycle: Option<Cycle>,
    plans: Plans,
    searches: Searches,
    preemptors: Preemptors,
}

impl Provisioner {
    /// Each plan gets one turn in an `advance`.
    pub fn begin_round(&mut self) {
        self.plans.begin_round();
        self.searches.has_had_turn = false;
        self.preemptors.begin_round();
    }

    /// Whether capacity that looks free may be about to be claimed.
    pub fn is_busy(&self) -> bool {
        self.cycle.is_some() || !self.plans.is_empty()
    }

    pub fn has_work(&self, state: &State) -> bool {
        let (queue, gains) = (state.queue(), &state.ledger().gains);
        self.is_busy()
            || self.searches.is_pending()
            || self.preemptors.is_pending()
            || queue.has_news(gains.any)
            || gains.ready && !queue.movable().is_empty()
    }

    pub fn in_flight(&self) -> InFlight {
        self.plans.in_flight()
    }

    /// Takes scheduling further. Returns whether there was anything to do.
    pub fn schedule(&mut self, state: &mut State, budget: &mut Budget) -> bool {
        self.advance_cycle(state, budget)
            || self.plans.give_turn(state, budget, false)
            || self.searches.give_turn(state, &mut self.plans)
    }

    /// The same, but long plans wait: they would only add to the backlog.
    pub fn schedule_new_requests(&mut self, state: &mut State, budget: &mut Budget) -> bool {
        self.advance_cycle(state, budget) || self.plans.give_turn(state, budget, true)
    }

    /// Returns whether there was anything to do.
    pub fn preempt(&mut self, state: &mut State) -> bool {
        !self.is_busy() && self.preemptors.try_next(state, &self.searches)
    }

    fn advance_cycle(&mut self, state: &mut State, budget: &mut Budget) -> bool {
        let Some(mut cycle) = self.cycle.take().or_else(|| self.begin_cycle(state, budget)) else { return false };
        if cycle.advance(state, budget) {
            self.end_cycle(state, cycle)
        } else {
            self.cycle = Some(cycle)
        }
        true
    }

    fn begin_cycle(&mut self, state: &mut State, budget: &mut Budget) -> Option<Cycle> {
        let mut clusters = self.take_pending(state);
        if state.is_memory_full() {
            clusters.drain(..).for_each(|name| state.queue_mut().set_obstacle(&name, Some(Obstacle::Memory)));
        }
        if clusters.is_empty() {
            return None;
        }
        // Zones are chosen in this order too.
        clusters
            .sort_by_cached_key(|name| (state.clusters()[name].phase == Phase::Queued, state.clusters()[name].arrival));
        let pending = clusters.into_iter().map(|name| Pending::of(state, name)).collect();
        let cycle = Cycle::new(state, pending, self.in_flight());
        budget.spend(cycle.demands.len());
        Some(cycle)
    }

    fn take_pending(&mut self, state: &mut State) -> Vec<Name> {
        if state.queue().should_wait_for_a_plan() {
            return Vec::new();
        }
        let has_gained = std::mem::take(&mut state.gains_mut().any);
        let (names, has_blocked) = state.queue_mut().take_pending(has_gained);
        if has_blocked {
            self.searches.forget_queue();
        }
        let is_due = |name: &Name| {
            if !state.lacks_capacity(name) {
                state.queue_mut().forget(name);
                self.plans.hasty.remove(name);
                return false;
            }
            let revision = state.index(name).revision;
            !state.queue_mut().pass_over(name, revision)
        };
        names.into_iter().filter(is_due).collect()
    }

    fn end_cycle(&mut self, state: &mut State, mut cycle: Cycle) {
        let (mut admitted, mut stuck) = (Vec::new(), Vec::new());
        for decision in &cycle.decisions {
            let Decision { name, revision, obstacle, .. } = decision;
            if !state.is_current(name, *revision) {
                continue;
            }
            state.queue_mut().set_obstacle(name, *obstacle);
            if matches!(obstacle, Some(Obstacle::MaxInstances | Obstacle::Unavailable)) {
                availability::stop_avoiding_for(state, name);
            }

            if decision.is_turned_away {
                cycle.minimums_to_search(decision).into_iter().for_each(|minimums| self.searches.add(minimums));
                continue;
            }
            state.change_cluster(name, ClusterChange::Admitted);
            admitted.push((name.clone(), *revision));
            stuck.extend(obstacle.map(|_| name.clone()));
        }
        if cycle.decisions.iter().any(|decision| decision.obstacle.is_some()) {
            yielding::yield_to_requests(state);
            let may_preempt = |decision: &&Decision| {
                decision.obstacle.is_some_and(Obstacle::allows_preemption)
                    && state.is_current(&decision.name, decision.revision)
            };
            // The place that a move gives back may be all that they need.
            if !state.is_giving_back() {
                cycle
                    .decisions
                    .iter()
                    .filter(may_preempt)
                    .for_each(|decision| self.preemptors.add(state, &decision.name));
            }
        }
        cycle.reservations.retain(|reservation| state.queue().obstacle(&reservation.cluster).is_some());
        reservations::set(state, std::mem::take(&mut cycle.reservations));

        let catalog = cycle.catalog(state);
        let bins = cycle.take_bins(&catalog);
        let was_misled = !bins.is_empty() && cycle.decisions.iter().any(Decision::was_misled);
        // A cheaper packing may need more instances than a job allows.
        let is_limited = |demand: &Demand| demand.count > 0 && state.launch_allowance(&demand.cluster).is_some();
        let must_stand = state.config().objective == Objective::Cost && cycle.demands.iter().any(is_limited);
        let progress = if new_instances(&bins) == 0 || must_stand {
            Progress::Applying(plan_of(cycle.demands, bins))
        } else {
            let steps = self.plans.search_steps(state, &admitted);
            let packing = Repacking::improve(state, &catalog, &cycle.simulation, &cycle.demands, bins, steps);
            Progress::Packing(cycle.demands, packing.into())
        };
        if was_misled {
            state.queue_mut().retry_blocked();
        }
        self.plans.start(state, admitted, progress);
        stuck.iter().for_each(|name| leave_sold_out_zone(state, name));
    }
}

fn leave_sold_out_zone(state: &mut State, name: &Name) {
    let Some(zone) = zones::zone_to_leave(state, name) else { return };
    state.index(name).all.clone().iter().for_each(|id| pods::stop(state, id));
    state.log_event(
        "zone-left",
        Some(name),
        format!("cluster {name} leaves {} {zone}, which has sold out", zone.kind()),
    );
    state.cluster_transient(name).zones_left.push(zone);
    state.revise(name);
}
