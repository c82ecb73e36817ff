//! How much one tenant may ask of the server. What is over a limit is refused before the kernel hears of it.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::config::Tenant;
use crate::util::sync::lock;

/// A quarter of the server's.
const MOST_TUNNELS: usize = 64;
const MOST_STREAMS: usize = 32;

/// Nothing tells when one of the others will end.
const CROWDED_PAUSE: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub struct RateLimited {
    pub message: String,
    pub retry_after: Duration,
}

pub struct Limits {
    /// Such as "tenant analytics".
    whose: String,
    settings: Arc<Tenant>,
    bucket: Mutex<Bucket>,
    requests: Arc<Semaphore>,
    tunnels: Arc<Semaphore>,
    streams: Arc<Semaphore>,
    /// Plans, explanations, bills and transactions can each take milliseconds of a batch, so a tenant's take turns.
    pub planning: tokio::sync::Mutex<()>,
    /// Apart from those, since one takes seconds, on another thread.
    pub predicting: tokio::sync::Mutex<()>,
}

impl Limits {
    pub fn new(whose: String, settings: Arc<Tenant>, now: Instant) -> Self {
        let refill = Duration::from_secs(1).div_f64(per_second(&settings));
        let bucket = Bucket { refill, depth: refill * settings.request_burst.get(), full_at: now, latest: now };
        let requests = Semaphore::new(settings.max_requests_in_flight.get().into()).into();
        let tunnels = Semaphore::new(MOST_TUNNELS).into();
        Self {
            whose,
            settings,
            bucket: bucket.into(),
            requests,
            tunnels,
            streams: Semaphore::new(MOST_STREAMS).into(),
            planning: Default::default(),
            predicting: Default::default(),
        }
    }

    /// The request is in flight until the permit is dropped.
    pub fn admit(&self, now: Instant) -> Result<OwnedSemaphorePermit, RateLimited> {
        let (whose, Tenant { request_burst, max_requests_in_flight, .. }) = (&self.whose, &*self.settings);
        let requests_per_second = per_second(&self.settings);
        let permit = self.requests.clone().try_acquire_owned().map_err(|_| RateLimited {
            message: format!("{whose} is at its max_requests_in_flight = {max_requests_in_flight}"),
            retry_after: CROWDED_PAUSE,
        })?;
        let taken = lock(&self.bucket).take(now);
        taken.map(|()| permit).map_err(|retry_after| RateLimited {
            message: format!(
                "{whose} has used its request_burst = {request_burst}, and is held to requests_per_second = {requests_per_second}"
            ),
            retry_after,
        })
    }

    pub fn admit_tunnel(&self) -> Result<OwnedSemaphorePermit, RateLimited> {
        self.take_place(&self.tunnels, MOST_TUNNELS, "tunnels")
    }

    pub fn admit_stream(&self) -> Result<OwnedSemaphorePermit, RateLimited> {
        self.take_place(&self.streams, MOST_STREAMS, "event streams")
    }

    fn take_place(
        &self,
        places: &Arc<Semaphore>,
        most: usize,
        kind: &str,
    ) -> Result<OwnedSemaphorePermit, RateLimited> {
        places.clone().try_acquire_owned().map_err(|_| RateLimited {
            message: format!("{} has {most} {kind} open already", self.whose),
            retry_after: CROWDED_PAUSE,
        })
    }
}

fn per_second(settings: &Tenant) -> f64 {
    settings.requests_per_second.0 as f64 / 1000.0
}

struct Bucket {
    /// How long one token takes to come, and how long all that it holds do.
    refill: Duration,
    depth: Duration,
    /// That one moment tells its level at any other.
    full_at: Instant,
    /// Threads come in another order than they read the clock.
    latest: Instant,
}

impl Bucket {
    /// Takes a token, or says how long it is until there is one.
    fn take(&mut self, now: Instant) -> Result<(), Duration> {
        self.latest = self.latest.max(now);
        let later = self.latest.max(self.full_at) + self.refill;
        let wait = (later - self.latest).saturating_sub(self.depth);
        if !wait.is_zero() {
            return Err(wait);
        }
        self.full_at = later;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limits(settings: &str) -> (Limits, impl Fn(u64) -> Instant + use<>) {
        let start = Instant::now();
        let limits = Limits::new("tenant a".into(), Arc::new(toml::from_str(settings).unwrap()), start);
        (limits, move |millis| start + Duration::from_millis(millis))
    }

    #[test]
    fn a_flood_gets_the_burst_and_then_the_rate() {
        let (limits, at) = limits("requests_per_second = 50\nrequest_burst = 7");
        let admitted = |millis| (0..100).filter(|_| limits.admit(at(millis)).is_ok()).count();
        assert_eq!(admitted(0), 7);
        assert_eq!((1..=10_000).map(admitted).sum::<usize>(), 500, "refusals cost no tokens");
        assert_eq!(admitted(3_600_000), 7, "an hour's rest saves up no more than the burst");
    }

    #[test]
    fn the_wait_that_is_named_is_just_long_enough() {
        let (limits, at) = limits("requests_per_second = 0.25\nrequest_burst = 1");
        assert!(limits.admit(at(0)).is_ok());
        let limited = limits.admit(at(500)).unwrap_err();
        assert_eq!(limited.retry_after, Duration::from_millis(3500));
        assert!(limited.message.contains("requests_per_second = 0.25"), "{}", limited.message);
        assert!(limits.admit(at(3999)).is_err() && limits.admit(at(4000)).is_ok());
    }

    #[test]
    fn a_request_that_read_the_clock_earlier_is_not_refused_for_that() {
        let (limits, at) = limits("requests_per_second = 1000\nrequest_burst = 2");
        assert!(limits.admit(at(50)).is_ok() && limits.admit(at(0)).is_ok());
    }

    #[test]
    fn a_request_holds_its_place_until_it_ends() {
        let (limits, at) = limits("max_requests_in_flight = 1\nrequest_burst = 2");
        let first = limits.admit(at(0)).ok();
        assert!(limits.admit(at(0)).unwrap_err().message.contains("max_requests_in_flight = 1"));
        drop(first);
        assert!(limits.admit(at(0)).is_ok());
    }
}
