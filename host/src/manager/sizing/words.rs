//! Predictions in words, for the command line and for the server's messages.

use std::fmt;

use super::view::{Advice, Estimate, Setup};

impl Advice {
    /// For one with no choice.
    pub fn why_not(&self) -> String {
        let reason = self.reason.as_deref().unwrap_or_default();
        match (self.fastest().first(), &self.next_runs[..]) {
            (Some(fastest), _) => format!("{reason}; the fastest is {fastest}"),
            (None, []) => reason.to_owned(),
            (None, _) => format!("{reason}. These would teach most: {}", self.listed_next_runs()),
        }
    }

    /// Those that are not likely to fail, the fastest first.
    pub fn fastest(&self) -> Vec<&Estimate> {
        let mut all: Vec<_> = self.candidates.iter().filter(|candidate| !candidate.may_fail).collect();
        all.sort_by(|one, other| one.runtime_s.total_cmp(&other.runtime_s));
        all
    }

    pub fn listed_next_runs(&self) -> String {
        self.next_runs.iter().map(Setup::to_string).collect::<Vec<_>>().join(", ")
    }
}

impl Estimate {
    pub fn range(&self) -> String {
        format!("{} to {}", time(self.runtime_low_s), time(self.runtime_high_s))
    }

    pub fn money(&self) -> Option<String> {
        self.cost.map(|amount| format!("{amount:.*}", if amount < 1.0 { 3 } else { 2 }))
    }

    /// Never 100%, since no prediction is certain.
    pub fn percent_in_time(&self) -> Option<String> {
        self.chance.map(|chance| format!("{:.0}%", (100.0 * chance).min(99.0)))
    }
}

impl fmt::Display for Estimate {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}: about {} (likely {})", self.setup, time(self.runtime_s), self.range())?;
        self.money().map_or(Ok(()), |cost| write!(out, ", costing {cost}"))
    }
}

/// In its two largest units.
pub fn time(seconds: f64) -> String {
    match seconds.round() as u64 {
        ..10 => format!("{seconds:.1}s"),
        whole @ ..60 => format!("{whole}s"),
        whole @ ..3600 => format!("{}m{:02}s", whole / 60, whole % 60),
        whole => format!("{}h{:02}m", whole / 3600, whole / 60 % 60),
    }
}
