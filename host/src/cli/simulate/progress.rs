//! Shows how far the replays are: with a live bar on a terminal, and with a plain line now and then elsewhere.

use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::cli::print;

const BETWEEN_LINES: Duration = Duration::from_secs(10);

pub struct Progress {
    /// Hidden unless stderr is a terminal.
    bar: ProgressBar,
    printed_at: Instant,
}

impl Progress {
    pub fn new(containers: usize) -> Result<Self> {
        let style = ProgressStyle::with_template("replaying {bar:20} {human_pos}/{human_len} containers  {eta} left")?;
        let bar = ProgressBar::new(containers as u64).with_style(style).with_finish(ProgressFinish::AndClear);
        Ok(Self { bar, printed_at: Instant::now() })
    }

    pub fn add(&mut self, containers: usize) {
        self.bar.inc(containers as u64);
        if self.bar.is_hidden() && self.printed_at.elapsed() >= BETWEEN_LINES {
            print::note(&format!("replayed {} of {} containers", self.bar.position(), self.bar.length().unwrap_or(0)));
            self.printed_at = Instant::now();
        }
    }
}
