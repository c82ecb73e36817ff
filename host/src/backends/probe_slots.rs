//! Limits how many liveness checks are under way, so that a fleet which has gone silent cannot use up the server's
//! file descriptors.

use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};

use crate::model::contract::{CallError, CallResult};

pub struct Slots {
    /// A check needs a permit of each share whose time its timeout exceeds. So long checks leave room for shorter ones.
    shares: [(Duration, Semaphore); 3],
    time_limit: Duration,
}

impl Slots {
    pub const fn new(count: usize, time_limit: Duration) -> Self {
        // The narrowest first, so that a check which waits for it holds nothing of a wider one.
        let shares = [
            (Duration::from_secs(30), Semaphore::const_new(count / 4)),
            (Duration::from_secs(5), Semaphore::const_new(count / 2)),
            (Duration::ZERO, Semaphore::const_new(count)),
        ];
        Self { shares, time_limit }
    }

    /// For a check with this timeout. The error says nothing about the container, so it counts for nothing.
    pub async fn take(&self, timeout: Duration) -> CallResult<Vec<SemaphorePermit<'_>>> {
        let take_each = async {
            let mut permits = Vec::new();
            for (longer_than, share) in &self.shares {
                if timeout > *longer_than {
                    permits.push(share.acquire().await.map_err(CallError::unknown)?);
                }
            }
            Ok(permits)
        };
        let skipped = |_| Err(CallError::unknown("it was skipped, since too many liveness checks are under way"));
        tokio::time::timeout(self.time_limit, take_each).await.unwrap_or_else(skipped)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn long_checks_leave_turns_for_shorter_ones_and_a_check_without_one_is_skipped() {
        let (slots, mut held) = (Slots::new(8, Duration::from_millis(100)), Vec::new());
        for (seconds, room) in [(600, 2), (20, 2), (5, 4)] {
            let timeout = Duration::from_secs(seconds);
            for _ in 0..room {
                held.push(slots.take(timeout).await.unwrap());
            }
            assert!(slots.take(timeout).await.unwrap_err().message.contains("skipped"), "{seconds}");
        }
        held.clear();
        assert!(slots.take(Duration::from_secs(600)).await.is_ok());
    }
}
