//! What became of the clusters of a trace.

use serde::Serialize;

use super::figures::rounded;
use super::trace::Job;
use crate::model::contract::{Millis, Reason};

/// What became of one job.
#[derive(Clone, Default)]
pub(super) struct Outcome {
    pub is_refused: bool,
    /// From the moment it arrived, if only on an instance that was booting.
    pub was_bound: bool,
    pub started_at: Option<Millis>,
    /// In all, since it may be preempted and come back.
    pub ran_for: Millis,
    /// Why it was never bound.
    pub unplaced: Option<Reason>,
    /// How often a second container has been started beside its first, even if that was given up.
    pub moves: u32,
    /// How many containers it has, and since when it has had any.
    pub running: (u32, Millis),
}

impl Outcome {
    pub fn placed(&mut self, now: Millis) {
        let (count, since) = self.running;
        self.started_at.get_or_insert(now);
        self.moves += u32::from(count > 0);
        self.running = (count + 1, if count > 0 { since } else { now });
    }

    pub fn unplaced(&mut self, now: Millis) {
        self.running.0 -= 1;
        self.ran_for += if self.running.0 == 0 { now - self.running.1 } else { 0 };
    }
}

#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Waits {
    pub mean: f64,
    pub median: f64,
    pub p95: f64,
    pub max: f64,
}

impl Waits {
    pub(super) fn of(jobs: &[(&Job, &Outcome)]) -> Self {
        let accepted = jobs.iter().filter(|(_, outcome)| !outcome.is_refused);
        let mut waits: Vec<_> =
            accepted.map(|(job, outcome)| outcome.started_at.unwrap_or(job.depart) - job.arrive).collect();
        if waits.is_empty() {
            return Self::default();
        }
        waits.sort_unstable();
        let percentile = |percent: usize| waits[(waits.len() * percent).div_ceil(100) - 1] as f64 / 1000.0;
        let mean = waits.iter().map(|wait| *wait as f64).sum::<f64>() / waits.len() as f64;
        Self { mean: rounded(mean / 1000.0), median: percentile(50), p95: percentile(95), max: percentile(100) }
    }
}
