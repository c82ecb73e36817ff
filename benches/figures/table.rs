//! Samples, and the Markdown table that they are printed in.

use std::fmt;
use std::time::{Duration, Instant};

pub const RUNS: usize = 5;

pub fn timed(work: impl FnOnce()) -> Duration {
    let began = Instant::now();
    work();
    began.elapsed()
}

/// In milliseconds, sorted.
pub struct Times(Vec<f64>);

impl FromIterator<Duration> for Times {
    fn from_iter<I: IntoIterator<Item = Duration>>(times: I) -> Self {
        let mut millis: Vec<_> = times.into_iter().map(|time| time.as_secs_f64() * 1000.0).collect();
        assert!(!millis.is_empty(), "nothing was measured");
        millis.sort_by(f64::total_cmp);
        Self(millis)
    }
}

impl Times {
    pub fn of(measure: impl FnMut() -> Duration) -> Self {
        std::iter::repeat_with(measure).take(RUNS).collect()
    }

    pub fn median(&self) -> f64 {
        self.0[self.0.len() / 2]
    }

    pub fn worst(&self) -> f64 {
        self.0[self.0.len() - 1]
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }
}

impl fmt::Display for Times {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let places = if self.median() < 10.0 { 2 } else { 0 };
        write!(out, "{:.places$} ms ({:.places$} to {:.places$})", self.median(), self.0[0], self.worst())
    }
}

pub fn header() {
    println!("| What | Measured | Goal | Holds |\n|---|---|---|---|");
}

pub fn fact(what: &str, measured: impl fmt::Display) {
    println!("| {what} | {measured} | | |");
}

pub fn goal(what: &str, measured: impl fmt::Display, goal: &str, holds: bool) {
    println!("| {what} | {measured} | {goal} | {} |", if holds { "yes" } else { "**no**" });
}

/// `peer` is the faster peer's name, and its time in seconds.
pub fn race(what: &str, times: &Times, factor: u32, peer: Option<(&str, f64)>) {
    let Some((name, seconds)) = peer else {
        return println!("| {what} | {times} | {factor} times faster than a peer | needs `--peer` |");
    };
    let ratio = seconds * 1000.0 / times.median();
    let measured = format!("{times}: {ratio:.1} times faster than {name}'s {seconds:.1} s");
    goal(what, measured, &format!("{factor} times"), ratio >= factor.into());
}

pub fn each_within(millis: u32, what: &str, times: &Times) {
    let measured = format!("{:.1} ms; the worst of {} took {:.0} ms", times.median(), times.count(), times.worst());
    goal(what, measured, &format!("each within {millis} ms"), times.worst() <= millis.into());
}
