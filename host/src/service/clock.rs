//! The time that the component is told.

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use crate::contract::Millis;

/// Starts at the wall clock and then counts steadily, so that it neither jumps nor goes back.
#[derive(Clone, Copy)]
pub struct Clock {
    start: Millis,
    started: Instant,
}

impl Clock {
    /// `not_before` is the latest time that an earlier run is known to have seen.
    pub fn start(not_before: Millis) -> Self {
        let wall = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        Self { start: (wall.as_millis() as Millis).max(not_before), started: Instant::now() }
    }

    pub fn now(&self) -> Millis {
        self.start.saturating_add(self.started.elapsed().as_millis() as Millis)
    }

    pub fn until(&self, deadline: Millis) -> Duration {
        Duration::from_millis(deadline.saturating_sub(self.now()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wall_clock_that_was_set_back_does_not_turn_time_back() {
        let next_year = Clock::start(0).now() + 365 * 24 * 3_600_000;
        assert!(Clock::start(next_year).now() >= next_year);
    }
}
