//! What is observed of a cluster.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::failures::FailureTracker;
use crate::algorithms::Window;
use crate::base::{ContainerId, Millis, Name};
use crate::model::Zone;
use crate::model::wit::Reason;
use crate::model::{Autoscale, Resources};

#[derive(Default)]
pub struct ClusterTransient {
    /// By group: the surplus that is still to go, the next one last.
    pub surplus: BTreeMap<Name, Vec<ContainerId>>,
    pub failures: FailureTracker,
    /// The zones that have sold out under it.
    pub zones_left: Vec<Zone>,
    /// By group.
    pub samples: BTreeMap<Name, Samples>,
    /// By group.
    pub peaks: BTreeMap<Name, Peak>,
    /// The state that the last event told of.
    pub announced: &'static str,
    /// The containers that would lose work in a move, and when the host last said so.
    pub pinned: Option<(Millis, BTreeSet<ContainerId>)>,
}

/// After a silence longer than this, and than its window, a group's samples start afresh.
const LONGEST_SILENCE: Millis = 60_000;

/// What the autoscaler's samples have shown of a group. After a restart, each window must fill again.
pub struct Samples {
    pub highest: Window<u32>,
    pub lowest: Window<Reverse<u32>>,
    pub sampled_at: Millis,
    pub was_at_count: bool,
    pub idle: BTreeSet<ContainerId>,
    pub idle_since: Option<Millis>,
    pub reason: Option<Reason>,
}

impl Samples {
    pub fn new(count: u32, now: Millis) -> Self {
        Self {
            highest: Window::new(count),
            lowest: Window::new(Reverse(count)),
            sampled_at: now,
            was_at_count: false,
            idle: BTreeSet::new(),
            idle_since: None,
            reason: None,
        }
    }

    pub fn is_fresh(&self, now: Millis, autoscale: Option<&Autoscale>) -> bool {
        now <= self.sampled_at + LONGEST_SILENCE.max(autoscale.map_or(0, |autoscale| autoscale.down_window))
    }
}

/// The most that any container of a group has used.
#[derive(Default)]
pub struct Peak {
    /// What it holds for: the cluster's time of creation, and the size of a container.
    pub subject: (Millis, Resources),
    pub highest: Resources,
    pub first_at: Millis,
    pub last_at: Millis,
    pub measurements: usize,
}
