//! Changes to runs.

use crate::base::Name;
use crate::model::Outcome;
use crate::state::indexes::Retained;
use crate::state::queues::Work;
use crate::state::records::{Run, task_key};
use crate::state::store::State;

pub enum RunChange {
    /// It has an instance for the first time.
    Bound,
    /// Its attempt has ended, and another will follow.
    Retried {
        is_own_fault: bool,
    },
    /// What it costs an hour from now on, or `None` if that cannot be known.
    Priced(Option<u64>),
    /// The container with this name is being placed.
    Started(String),
    /// That container has found no room, and never ran.
    Unstarted,
    Ended(Outcome),
    /// It has ended, and its container is gone.
    Over,
    /// An event has told of this state.
    Announced(&'static str),
}

impl State {
    pub fn add_run(&mut self, name: Name, run: Run) {
        self.records.runs.insert(name.clone(), run);
        self.index_run(name);
    }

    pub fn change_run(&mut self, name: &Name, change: RunChange) {
        match change {
            RunChange::Started(container) => {
                let run = self.records.runs.edit(name);
                (run.started, run.bound_at) = (Some((container, self.now)), run.bound_at.or(Some(self.now)));
            }
            RunChange::Unstarted => self.records.runs.edit(name).started = None,
            RunChange::Bound => self.records.runs.edit(name).bound_at = Some(self.now),
            RunChange::Retried { is_own_fault } => {
                let Run { retries: Some(retries), started, .. } = self.records.runs.edit(name) else { return };
                *(if is_own_fault { &mut retries.failures } else { &mut retries.interruptions }) += 1;
                retries.earlier.extend(started.take());
                self.wake(Work::Run(name.clone()));
            }
            RunChange::Priced(rate) => {
                let cost = &mut self.records.runs.edit(name).cost;
                *cost = cost.as_ref().zip(rate).map(|(cost, rate)| cost.at_rate(rate, self.now));
            }
            RunChange::Ended(outcome) => {
                self.change_run(name, RunChange::Priced(Some(0)));
                self.records.runs.edit(name).ended = Some((outcome, self.now));
                self.wake(Work::Run(name.clone()));
            }
            RunChange::Over => {
                self.records.runs.edit(name).is_over = true;
                self.cancel_wake(&Work::Run(name.clone()));
                self.index_run(name.clone());
            }
            RunChange::Announced(state) => self.records.runs.edit_unstored(name).announced = state,
        }
    }

    /// Removes the next run or job that has been kept for long enough. Returns how many records that took.
    pub fn remove_expired(&mut self) -> Option<usize> {
        match self.retention.pop_due(self.now)? {
            (Retained::Run | Retained::Placement, name) => {
                self.records.runs.remove(&name);
                Some(1)
            }
            (Retained::Job, name) => {
                let job = self.records.jobs.remove(&name);
                (0..job.begun).for_each(|index| drop(self.records.tasks.remove(&task_key(&name, index))));
                Some(1 + job.begun as usize)
            }
        }
    }

    pub(in crate::state) fn index_run(&mut self, name: Name) {
        match &self.records.runs[&name] {
            Run { is_over: true, ended: Some((_, at)), is_placement, .. } => {
                self.retention.add(if *is_placement { Retained::Placement } else { Retained::Run }, name, *at, 1);
                self.wake(Work::OldRunsAndJobs);
            }
            _ => {
                self.retention.runs_under_way.insert(name.clone());
                self.wake(Work::Run(name));
            }
        }
    }
}
