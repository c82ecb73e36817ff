//! Our copy of EC2's token buckets, so that we slow down before EC2 makes us.
//!
//! Rate-limiting crates such as `governor` cannot refund the tokens of a refused call.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::model::contract::{CallError, CallResult, Millis};
use crate::util::sync::lock;

/// A longer wait is left to the manager, where it counts against no call's timeout.
const MAX_WAIT: Duration = Duration::from_secs(1);

pub struct TokenBucket {
    /// What it limits, for messages.
    name: &'static str,
    size: u32,
    per_second: u32,
    /// When it will be full again. That one moment tells its level at any other.
    full_at: Mutex<Instant>,
}

impl TokenBucket {
    pub fn new(name: &'static str, size: u32, per_second: u32) -> Self {
        Self { name, size, per_second, full_at: Mutex::new(Instant::now()) }
    }

    /// Waits briefly for the tokens, or takes none and answers `throttled`.
    pub async fn take(&self, tokens: u32) -> CallResult<()> {
        let wait = self.reserve(tokens, Instant::now()).map_err(|wait| {
            let Self { name, size, per_second, .. } = self;
            let message = format!("keeping to EC2's limit on {name}: {size} at once, then {per_second} a second");
            CallError::throttled(message, wait.as_millis() as Millis + 1)
        })?;
        tokio::time::sleep(wait).await;
        Ok(())
    }

    pub fn refund(&self, tokens: u32) {
        let mut full_at = lock(&self.full_at);
        *full_at = full_at.checked_sub(self.refill_time(tokens)).unwrap_or(*full_at);
    }

    /// Either way, how long it is until the tokens are there.
    fn reserve(&self, tokens: u32, now: Instant) -> Result<Duration, Duration> {
        let mut full_at = lock(&self.full_at);
        let later = now.max(*full_at) + self.refill_time(tokens);
        let wait = (later - now).saturating_sub(self.refill_time(self.size));
        if wait > MAX_WAIT {
            return Err(wait);
        }
        *full_at = later;
        Ok(wait)
    }

    fn refill_time(&self, tokens: u32) -> Duration {
        Duration::from_secs(tokens.into()) / self.per_second
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn millis(count: u64) -> Duration {
        Duration::from_millis(count)
    }

    #[test]
    fn a_burst_passes_then_callers_queue_then_they_are_sent_away() {
        let (bucket, now) = (TokenBucket::new("calls", 5, 2), Instant::now());
        assert!((0..5).all(|_| bucket.reserve(1, now) == Ok(Duration::ZERO)));
        let later = [(); 4].map(|()| bucket.reserve(1, now));
        assert_eq!(later, [Ok(millis(500)), Ok(millis(1000)), Err(millis(1500)), Err(millis(1500))]);
        assert_eq!(bucket.reserve(1, now + millis(1500)), Ok(Duration::ZERO));
    }

    #[test]
    fn neither_rest_nor_tokens_given_back_fill_it_beyond_its_size() {
        let (bucket, now) = (TokenBucket::new("instances", 1000, 2), Instant::now() + Duration::from_secs(9999));
        bucket.refund(10);
        assert_eq!(bucket.reserve(1000, now), Ok(Duration::ZERO));
        assert_eq!(bucket.reserve(200, now), Err(millis(100_000)));
        bucket.refund(200);
        assert_eq!(bucket.reserve(200, now), Ok(Duration::ZERO));
    }
}
