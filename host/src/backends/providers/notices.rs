//! Hands a plugin's interruption notices to the manager, without keeping the plugin waiting.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use tokio::time::{Instant, sleep};

use crate::backends::inbox::Reporter;
use crate::util::sync::lock;

/// What EC2 gives, for a plugin that does not say.
pub const USUAL_NOTICE: Duration = Duration::from_secs(120);

/// A notice can overtake the reply to its instance's launch, so a refused one is repeated, for about two minutes.
const BACKOFF: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(250)).without_max_delay().with_max_times(9);

/// More than a fleet has instances, and a stop to a plugin that makes ids up.
const MOST_UNDER_WAY: usize = 100_000;

#[derive(Clone)]
pub struct Notices {
    reporter: Reporter,
    under_way: Arc<Mutex<HashSet<String>>>,
}

impl Notices {
    pub fn new(reporter: Reporter) -> Self {
        Self { reporter, under_way: Arc::default() }
    }

    pub fn pass_on(&self, id: String, notice: Duration) {
        let mut under_way = lock(&self.under_way);
        if under_way.len() < MOST_UNDER_WAY && under_way.insert(id.clone()) {
            tokio::spawn(self.clone().deliver(id, notice));
        }
    }

    async fn deliver(self, id: String, notice: Duration) {
        let received = Instant::now();
        let mut pauses = BACKOFF.build();
        while !self.reporter.interrupted(id.clone(), notice.saturating_sub(received.elapsed())).await.unwrap_or(false) {
            let Some(pause) = pauses.next() else {
                tracing::warn!("dropped the plugin's interruption notice for {id:?}: the manager does not know it");
                break;
            };
            sleep(pause).await;
        }
        lock(&self.under_way).remove(&id);
    }
}
