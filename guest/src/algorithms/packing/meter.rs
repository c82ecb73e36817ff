//! Counts work, and suspends whoever has used up their share.
//!
//! A tick is about a nanosecond in WebAssembly. The charges throughout the packer were fitted to measured times.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

pub const TICKS_PER_STEP: u64 = 1000;
pub const MILLISECOND: u64 = 1_000_000;

#[derive(Default)]
pub struct Meter {
    used: Cell<u64>,
    pause_at: Cell<u64>,
}

impl Meter {
    pub fn used(&self) -> u64 {
        self.used.get()
    }

    /// Counts work from code that cannot pause.
    pub fn charge(&self, ticks: usize) {
        self.used.set(self.used().saturating_add(ticks as u64));
    }

    /// Counts work, and pauses if it is time to.
    pub async fn spend(&self, ticks: usize) {
        self.charge(ticks);
        let mut must_pause = self.used() >= self.pause_at.get();
        poll_fn(|_| if std::mem::take(&mut must_pause) { Poll::Pending } else { Poll::Ready(()) }).await
    }

    /// Runs `task` until it ends or the meter reads `end`.
    pub fn run_until<F: Future + ?Sized>(&self, end: u64, task: Pin<&mut F>) -> Option<F::Output> {
        let outer = self.pause_at.replace(end);
        let poll = task.poll(&mut Context::from_waker(Waker::noop()));
        self.pause_at.set(outer);
        match poll {
            Poll::Ready(output) => Some(output),
            Poll::Pending => None,
        }
    }

    /// Gives `task` a turn of `ticks`. Unless it has ended, it can be given another.
    pub async fn turn<F: Future>(&self, ticks: u64, mut task: Pin<&mut F>) -> Option<F::Output> {
        let end = self.used().saturating_add(ticks);
        loop {
            if let Some(output) = self.run_until(end.min(self.pause_at.get()), task.as_mut()) {
                return Some(output);
            }
            self.spend(0).await;
            if self.used() >= end {
                return None;
            }
        }
    }

    /// Abandons `task` if it takes more than `ticks`.
    pub async fn within<F: Future>(&self, ticks: u64, task: F) -> Option<F::Output> {
        self.turn(ticks, pin!(task)).await
    }
}
