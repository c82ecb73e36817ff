//! Turns a container's count of CPU time into a rate.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::backends::runtime::Usage;
use crate::model::contract::CallResult;
use crate::util::sync::lock;

/// The kernel counts in hundredths of a second, so a shorter span would be mostly noise.
const SHORTEST_SPAN: Duration = Duration::from_millis(500);

/// An older reading says little about the present, and is forgotten. Routine measurements are 30 s apart.
const LONGEST_SPAN: Duration = Duration::from_secs(45);

#[derive(Clone, Copy, Debug, Default)]
pub struct Reading {
    /// Since the container started.
    pub cpu_time: Duration,
    pub memory_bytes: u64,
}

/// Remembers each container's latest reading, so that a regular caller never waits for a second one.
#[derive(Default)]
pub struct Meter(Mutex<Readings>);

#[derive(Default)]
struct Readings {
    latest: HashMap<String, (Instant, Reading)>,
    swept_at: Option<Instant>,
}

impl Meter {
    pub async fn usage<F>(&self, container_id: &str, read: impl Fn() -> F) -> CallResult<Usage>
    where
        F: Future<Output = CallResult<Reading>>,
    {
        let known = lock(&self.0).latest.get(container_id).copied().filter(|(at, _)| at.elapsed() < LONGEST_SPAN);
        let (then, earlier) = match known {
            Some(known) => known,
            None => read().await.map(|reading| (Instant::now(), reading))?,
        };
        tokio::time::sleep(SHORTEST_SPAN.saturating_sub(then.elapsed())).await;
        let (reading, now) = (read().await?, Instant::now());

        let mut readings = lock(&self.0);
        if readings.swept_at.is_none_or(|at| at.elapsed() >= LONGEST_SPAN) {
            readings.swept_at = Some(now);
            readings.latest.retain(|_, (at, _)| at.elapsed() < LONGEST_SPAN);
        }
        readings.latest.insert(container_id.to_owned(), (now, reading));
        let cores = reading.cpu_time.saturating_sub(earlier.cpu_time).div_duration_f64(now - then);
        Ok(Usage { cpus: (cores * 1000.0).round() as u64, memory: reading.memory_bytes.div_ceil(1 << 20) })
    }
}
