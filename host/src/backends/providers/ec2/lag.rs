//! Tells an instance that is gone from one that EC2 does not show yet.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// How long past the lag a miss is remembered: far longer than the manager waits between attempts.
const RETENTION: Duration = Duration::from_secs(3600);

pub struct Lag {
    max_lag: Duration,
    /// Until there is one, the start: an earlier server may have launched just before it.
    last_launch: Instant,
    first_missed: BTreeMap<String, Instant>,
}

impl Lag {
    pub fn new(max_lag: Duration, now: Instant) -> Self {
        Self { max_lag, last_launch: now, first_missed: BTreeMap::new() }
    }

    pub fn note_launch(&mut self, now: Instant) {
        self.last_launch = now;
        self.first_missed.retain(|_, missed| now.duration_since(*missed) < self.max_lag + RETENTION);
    }

    /// For an id that a describe, asked for at `asked_at`, did not show. The instance is no younger than
    /// the last launch, nor than the first time that we looked for it.
    pub fn is_gone(&mut self, id: &str, requested_at: Instant) -> bool {
        let has_settled = |since: Instant| requested_at.duration_since(since) >= self.max_lag;
        has_settled(self.last_launch) || has_settled(*self.first_missed.entry(id.to_owned()).or_insert(requested_at))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_instance_is_gone_once_it_can_no_longer_be_new() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let mut lag = Lag::new(Duration::from_secs(300), start);
        assert!(!lag.is_gone("i-1", at(299)), "an earlier server may have launched it");
        assert!(lag.is_gone("i-2", at(300)));

        lag.note_launch(at(1000));
        assert!(!lag.is_gone("i-3", at(1001)));
        lag.note_launch(at(1200));
        assert!(!lag.is_gone("i-3", at(1300)));
        assert!(lag.is_gone("i-3", at(1301)), "later launches do not put it off for ever");
    }
}
