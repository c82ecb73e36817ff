//! The time that the component is told.

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use super::contract::Millis;
use super::units::timestamp;

/// A longer time since the last commit is more likely a wrong clock than a long rest.
const LONGEST_REST: Millis = 366 * 24 * 3_600_000;
const NOTICEABLE: Millis = 5 * 60_000;

/// Starts at the wall clock and then counts steadily, so that it neither jumps nor goes back.
#[derive(Clone, Copy)]
pub struct Clock {
    start: Millis,
    started: Instant,
}

pub(crate) fn wall_time() -> Millis {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as Millis
}

impl Clock {
    /// `not_before` is the latest time that an earlier run is known to have seen.
    pub fn start(not_before: Millis) -> Self {
        Self { start: wall_time().max(not_before), started: Instant::now() }
    }

    /// The same, but it does not follow a leap of over a year. That could never be taken back, and everything that
    /// expires would do so at once.
    pub(crate) fn start_warily(not_before: Millis) -> Self {
        let clock = Self::start(not_before);
        if not_before > 0 && clock.start - not_before > LONGEST_REST {
            Self { start: not_before, ..clock }
        } else {
            clock
        }
    }

    pub fn now(&self) -> Millis {
        self.start.saturating_add(self.started.elapsed().as_millis() as Millis)
    }

    pub fn until(&self, deadline: Millis) -> Duration {
        Duration::from_millis(deadline.saturating_sub(self.now()))
    }

    /// For a time that the wall clock gave, such as a file's.
    pub(crate) fn own_time_of(&self, wall: Millis) -> Millis {
        wall.saturating_add(self.now()).saturating_sub(wall_time())
    }

    /// If it and the wall clock disagree.
    pub(crate) fn warning(&self) -> Option<String> {
        let (own, wall) = (self.now(), wall_time());
        let advice = match wall.checked_sub(own) {
            _ if own.abs_diff(wall) < NOTICEABLE => return None,
            Some(..=LONGEST_REST) => "if the system's is right, restart the server",
            Some(_) => {
                "if the system's is right, restart the server once with --trust-clock, \
                 which expires all ended runs and jobs, and saved logs"
            }
            None => "Berth's never goes back",
        };
        Some(format!(
            "Berth's clock says {}, and the system's {}. Timeouts are right, but the times shown are Berth's; {advice}",
            timestamp(own),
            timestamp(wall)
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wall_clock_that_was_set_back_does_not_turn_time_back() {
        let next_year = wall_time() + LONGEST_REST;
        assert!(Clock::start_warily(next_year).now() >= next_year);
    }

    #[test]
    fn a_time_by_the_wall_clock_is_as_long_ago_by_a_clock_that_differs() {
        for start in [wall_time() - LONGEST_REST, wall_time() + LONGEST_REST] {
            let clock = Clock { start, started: Instant::now() };
            assert!(clock.own_time_of(wall_time() - 10 * NOTICEABLE).abs_diff(start - 10 * NOTICEABLE) < NOTICEABLE);
        }
    }

    #[test]
    fn only_a_leap_of_over_a_year_is_doubted() {
        let warning = |last_commit| Clock::start_warily(last_commit).warning();
        assert_eq!([warning(0), warning(wall_time() - LONGEST_REST + NOTICEABLE)], [None, None]);
        assert!(warning(wall_time() - LONGEST_REST - NOTICEABLE).unwrap().contains("--trust-clock"));
    }
}
