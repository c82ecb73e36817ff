//! What long polls wait for. The kernel's thread checks it after its steps, so a wait needs no steps of its own.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use crate::engine::component::{Session, Trap};
use crate::engine::kernel::Kernel;
use crate::model::contract::Millis;
use crate::util::sync::lock;

/// After a check they rest for this many times as long as it took, so that a crowd of them slows nothing else.
const REST: u32 = 50;
const LONGEST_REST: Duration = Duration::from_millis(500);

type Condition = Box<dyn Fn(&mut Session) -> Result<bool, Trap> + Send>;

type Watch = (Condition, oneshot::Sender<()>);

/// One for each request that is waiting, so the open connections bound them.
#[derive(Clone, Default)]
pub struct Watches(Arc<Mutex<Vec<Watch>>>);

impl Watches {
    /// What it returns is closed once the condition has held, or could not be checked.
    pub fn post(&self, condition: Condition) -> oneshot::Receiver<()> {
        let (waiter, woken) = oneshot::channel();
        lock(&self.0).push((condition, waiter));
        woken
    }
}

/// The kernel's thread's side.
pub struct Watcher {
    watches: Watches,
    /// Apart from the new ones, so that no request waits for the lock while the guest runs.
    posted: Vec<Watch>,
    rests_until: Instant,
}

impl Watcher {
    pub fn new(watches: Watches) -> Self {
        Self { watches, posted: Vec::new(), rests_until: Instant::now() }
    }

    /// Call it after every step. If it puts the check off, it says how soon to call it again.
    pub fn check(&mut self, kernel: &mut Kernel, now: Millis) -> Option<Duration> {
        self.posted.append(&mut lock(&self.watches.0));
        if self.posted.is_empty() {
            return None;
        }
        let began = Instant::now();
        if began < self.rests_until {
            return Some(self.rests_until - began);
        }
        self.posted.retain(|(_, waiter)| !waiter.is_closed());
        // In an outage nothing changes, and to look would rebuild the guest.
        if kernel.trouble(now).is_none() {
            self.posted.retain(|(condition, _)| matches!(kernel.inspect(now, condition), Ok(false)));
        }
        self.rests_until = Instant::now() + (REST * began.elapsed()).min(LONGEST_REST);
        None
    }
}
