//! The clusters that may preempt, which get a try each, highest priority first.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Bound;

use super::searches::Searches;
use crate::base::{Budget, Name, counted};
use crate::controllers::applier;
use crate::model::Obstacle;
use crate::scheduler::preemption::{choice, preemptor};
use crate::scheduler::{Preemptor, Proposal};
use crate::state::{ClusterChange, State};

const STEPS_PER_ADVANCE: usize = 8000;

type Place = (Reverse<i32>, u64, Name);

#[derive(Default)]
pub struct Preemptors {
    queue: BTreeSet<Place>,
    /// How far this pass over the queue has come. Whoever joins before that waits for the next, so all get their turn.
    reached: Option<Place>,
    /// What have failed in this pass. It saves trying a long queue of the same.
    hopeless: BTreeSet<Preemptor>,
    /// Apart from the other work's, which a long queue must not hold up.
    steps_left: usize,
}

impl Preemptors {
    pub fn is_pending(&self) -> bool {
        !self.queue.is_empty()
    }

    pub fn begin_round(&mut self) {
        self.steps_left = STEPS_PER_ADVANCE;
    }

    pub fn add(&mut self, state: &State, name: &Name) {
        let cluster = &state.clusters()[name];
        if preemptor::may_preempt(state, &cluster.settings) {
            self.queue.insert((Reverse(cluster.settings.priority), cluster.arrival, name.clone()));
        }
    }

    /// Returns whether there was anything to do.
    pub fn try_next(&mut self, state: &mut State, searches: &Searches) -> bool {
        // An instance or a cluster that is still to be reconciled may free capacity.
        let may_free_capacity = state.work().has_more_than_containers();
        if !self.is_pending() || self.steps_left == 0 || may_free_capacity {
            return false;
        }
        // One that is being searched for may yet fit without a victim.
        let Some(place) = self.next().filter(|(_, _, name)| !searches.has(name)) else { return false };
        let (name, mut budget) = (&place.2, Budget::new(self.steps_left - 1));
        if state.queue().obstacle(name).is_some_and(Obstacle::allows_preemption) && state.lacks_capacity(name) {
            self.preempt_for(state, name, &mut budget);
        }
        self.queue.remove(&place);
        (self.reached, self.steps_left) = (self.is_pending().then_some(place), budget.left());
        true
    }

    fn preempt_for(&mut self, state: &mut State, name: &Name, budget: &mut Budget) {
        // Capacity that has just come free is the next cycle's to divide. That asks again if the cluster gets too little.
        let is_due = |proposal: &Proposal| !proposal.evictions.is_empty() || !state.ledger().gains.any;
        let Some(proposal) = choice::propose_preemption(state, name, &mut self.hopeless, budget).filter(is_due) else {
            return;
        };
        let evicted: u32 = proposal.evictions.iter().map(|eviction| eviction.containers).sum();
        state.change_cluster(name, ClusterChange::Admitted);
        applier::apply(state, proposal);
        if evicted > 0 {
            state.log_event(
                "preempting",
                Some(name),
                format!("cluster {name} preempts {}", counted(evicted as usize, "container")),
            );
        }
        state.requeue(name);
        self.hopeless.clear();
    }

    fn next(&mut self) -> Option<Place> {
        if self.reached.as_ref().is_none_or(|reached| self.queue.last().is_none_or(|last| last <= reached)) {
            self.reached = None;
            self.hopeless.clear();
        }
        let after = self.reached.as_ref().map_or(Bound::Unbounded, Bound::Excluded);
        self.queue.range((after, Bound::Unbounded)).next().cloned()
    }
}
