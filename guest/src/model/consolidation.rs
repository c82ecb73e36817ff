//! The settings of consolidation.

use std::collections::BTreeMap;
use std::ops::Range;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::extensions::{self, MOVABLE, MOVABLE_UNLESS_PINNED};
use super::refusal::invalid;
use super::wit::{Extension, Refusal};
use crate::base::{LONGEST_DURATION, Millis};

const MINUTE: i64 = 60_000;
const MINUTES_A_DAY: i64 = 24 * 60;

/// Whether a group's containers may be replaced elsewhere.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mobility {
    #[default]
    Fixed,
    Movable,
    /// The host reports which of them would lose work, and the others get as long to drain as they need.
    UnlessPinned,
}

impl Mobility {
    pub fn take(given: &mut Vec<Extension>) -> Self {
        match [MOVABLE, MOVABLE_UNLESS_PINNED].map(|name| extensions::take_flag(given, name)) {
            [_, true] => Self::UnlessPinned,
            [true, false] => Self::Movable,
            [false, false] => Self::Fixed,
        }
    }
}

pub struct ConsolidationSettings {
    /// How long an instance is left alone after a change. It is also how much of its time one move is taken to cost.
    pub after: Millis,
    budget: DisruptionBudget,
    /// In minutes from Monday, in local time.
    quiet_hours: Vec<Range<i64>>,
    /// In seconds, by when each begins to hold.
    utc_offsets: BTreeMap<Millis, i32>,
}

enum DisruptionBudget {
    Instances(u64),
    Percent(u64),
}

impl ConsolidationSettings {
    pub fn take(given: &mut Vec<Extension>) -> Result<Self, Refusal> {
        let after = extensions::take_count(given, "consolidate-after").unwrap_or(20 * MINUTE as u64);
        let percent = DisruptionBudget::Percent(extensions::take_count(given, "disruption-percent").unwrap_or(10));
        Ok(Self {
            after: after.min(LONGEST_DURATION),
            budget: extensions::take_count(given, "disruption-budget").map_or(percent, DisruptionBudget::Instances),
            quiet_hours: take_numbers(given, "quiet-hours")?.into_iter().map(|(from, until)| from..until).collect(),
            utc_offsets: take_numbers(given, "utc-offsets")?.into_iter().collect(),
        })
    }

    /// How many of this many instances may be emptied at once.
    pub fn budget(&self, instances: usize) -> usize {
        let most = match self.budget {
            DisruptionBudget::Instances(most) => most,
            DisruptionBudget::Percent(percent) => percent.saturating_mul(instances as u64).div_ceil(100),
        };
        most.try_into().unwrap_or(usize::MAX)
    }

    pub fn is_off(&self) -> bool {
        self.budget(1) == 0
    }

    pub fn is_quiet(&self, now: Millis) -> bool {
        let offset = self.utc_offsets.range(..=now).next_back().map_or(0, |(_, seconds)| i64::from(*seconds) * 1000);
        // The epoch began on a Thursday.
        let minute = (now as i64).saturating_add(offset).div_euclid(MINUTE) + 3 * MINUTES_A_DAY;
        self.quiet_hours.iter().any(|quiet| quiet.contains(&minute.rem_euclid(7 * MINUTES_A_DAY)))
    }
}

fn take_numbers<A: FromStr, B: FromStr>(given: &mut Vec<Extension>, name: &str) -> Result<Vec<(A, B)>, Refusal> {
    let pairs = extensions::take_properties(given, name).into_iter();
    let numbers: Option<_> = pairs.map(|(first, second)| first.parse().ok().zip(second.parse().ok())).collect();
    numbers.ok_or_else(|| invalid(format!("the names and values of the extension {name} must be whole numbers")))
}
