//! Which runs and jobs are under way, and how long those that are over stay readable.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::{Millis, Name};

const KEEP_ENDED: Millis = 7 * 24 * 3_600_000;

/// Each has a limit of its own, so that many small placements cannot push the other runs out.
#[derive(Clone, Copy)]
pub enum Retained {
    Run,
    Placement,
    Job,
}

impl Retained {
    pub const ALL: [Self; 3] = [Self::Run, Self::Placement, Self::Job];

    /// A run weighs 1, and a job as much as it has tasks.
    fn most_weight(self) -> u64 {
        match self {
            Self::Run | Self::Placement => 100_000,
            Self::Job => 500_000,
        }
    }
}

/// What is over, oldest first, with its weight.
#[derive(Default)]
pub struct Ended {
    ended: BTreeMap<(Millis, Name), u32>,
    weight: u64,
}

#[derive(Default)]
pub struct Retention {
    pub runs_under_way: BTreeSet<Name>,
    pub jobs_under_way: BTreeSet<Name>,
    ended: [Ended; 3],
}

impl Retention {
    /// When the oldest of the kind is to be forgotten.
    pub fn next_due(&self, kind: Retained) -> Option<Millis> {
        let ended = &self.ended[kind as usize];
        let ((ended_at, _), _) = ended.ended.first_key_value()?;
        Some(if ended.weight > kind.most_weight() { 0 } else { ended_at + KEEP_ENDED })
    }

    pub fn add(&mut self, kind: Retained, name: Name, ended_at: Millis, weight: u32) {
        match kind {
            Retained::Run | Retained::Placement => self.runs_under_way.remove(&name),
            Retained::Job => self.jobs_under_way.remove(&name),
        };
        let ended = &mut self.ended[kind as usize];
        ended.ended.insert((ended_at, name), weight);
        ended.weight += u64::from(weight);
    }

    pub fn pop_due(&mut self, now: Millis) -> Option<(Retained, Name)> {
        let kind = Retained::ALL.into_iter().find(|kind| self.next_due(*kind).is_some_and(|due| due <= now))?;
        let ended = &mut self.ended[kind as usize];
        let ((_, name), weight) = ended.ended.pop_first()?;
        ended.weight -= u64::from(weight);
        Some((kind, name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn placements_push_out_only_placements_and_age_ends_all() {
        let mut retention = Retention::default();
        retention.add(Retained::Run, "spark".into(), 1, 1);
        retention.add(Retained::Placement, "old".into(), 2, 1);
        retention.add(Retained::Placement, "many".into(), 3, 100_000);
        let mut due =
            |now| Vec::from_iter(std::iter::from_fn(|| retention.pop_due(now)).map(|(_, name)| name.to_string()));
        assert_eq!([due(3), due(KEEP_ENDED + 1), due(KEEP_ENDED + 3)], [["old"], ["spark"], ["many"]]);
    }
}
