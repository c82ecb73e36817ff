//! Gives clusters that a cycle has turned away a longer search, one at a time, while no plan is under way.

use std::collections::VecDeque;

use super::plans::{FIRST_TURN, LATER_TURN, Plans, Progress};
use crate::base::Name;
use crate::scheduler::{AdmissionSearch, Demand};
use crate::state::{ClusterChange, Phase, State};

/// Of a longer queue, only the front is searched for.
const MOST_SEARCHES: usize = 16;

#[derive(Default)]
pub struct Searches {
    /// The minimums of each cluster.
    queue: VecDeque<Vec<Demand>>,
    current: Option<AdmissionSearch>,
    pub has_had_turn: bool,
}

impl Searches {
    pub fn add(&mut self, minimums: &[Demand]) {
        if self.queue.len() < MOST_SEARCHES {
            self.queue.push_back(minimums.to_vec());
        }
    }

    /// Every cluster that waits is about to be scheduled again.
    pub fn forget_queue(&mut self) {
        self.queue.clear();
    }

    pub fn has(&self, cluster: &Name) -> bool {
        let mut all = self.queue.iter().chain(self.current.as_ref().map(|search| &search.demands));
        all.any(|demands| demands.first().is_some_and(|demand| demand.cluster == *cluster))
    }

    pub fn is_pending(&self) -> bool {
        self.current.is_some() || !self.queue.is_empty()
    }

    /// Returns whether there was anything to do.
    pub fn give_turn(&mut self, state: &mut State, plans: &mut Plans) -> bool {
        if !self.is_pending() || !plans.is_empty() || std::mem::replace(&mut self.has_had_turn, true) {
            return false;
        }
        let (mut search, steps) = match self.current.take() {
            Some(search) => (search, LATER_TURN),
            None => (AdmissionSearch::new(state, self.queue.pop_front().unwrap_or_default()), FIRST_TURN),
        };
        let Some(Demand { cluster, revision, .. }) = search.demands.first().cloned() else { return true };
        if !state.is_current(&cluster, revision) || state.clusters()[&cluster].phase != Phase::Queued {
            return true;
        }
        if !search.run(steps) {
            self.current = Some(search);
        } else if let Some(proposal) = search.propose(state) {
            state.change_cluster(&cluster, ClusterChange::Admitted);
            state.queue_mut().forget(&cluster);
            plans.start(state, vec![(cluster, revision)], Progress::Applying(proposal));
        }
        true
    }
}
