//! Waits for a cluster: with a live bar on a terminal, and with plain lines elsewhere.

use std::io;
use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::client::Client;
use super::print;
use crate::manager::clusters::view::Cluster;

const POLL: &str = "250ms";

/// A command that fails at once runs for a moment first. `running` must hold for this long to be believed.
const HOLD: &str = "400ms";

/// So that a log does not get a line for each of ten thousand containers.
const BETWEEN_COUNT_LINES: Duration = Duration::from_secs(2);

pub enum Outcome {
    Reached,
    /// It has come to rest in another state.
    Ended,
    TimedOut,
    Interrupted,
}

/// Ctrl-C, a plain `kill`, or a terminal that closes.
pub struct Interrupt {
    interrupt: Signal,
    terminate: Signal,
    /// `None` under `nohup`.
    hangup: Option<Signal>,
    pending: Option<Interruption>,
}

#[derive(Clone, Copy)]
pub enum Interruption {
    CtrlC,
    Kill,
    Hangup,
}

impl Interrupt {
    pub fn listen() -> io::Result<Self> {
        let hangup = (!is_ignored(SignalKind::hangup())).then(|| signal(SignalKind::hangup())).transpose()?;
        let (interrupt, terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        Ok(Self { interrupt, terminate, hangup, pending: None })
    }

    pub async fn arrived(&mut self) {
        self.next().await;
    }

    /// Waits for one, and leaves it for `next`.
    pub async fn peek(&mut self) {
        self.pending = Some(self.next().await);
    }

    pub async fn next(&mut self) -> Interruption {
        if let Some(pending) = self.pending.take() {
            return pending;
        }
        tokio::select! {
            _ = self.interrupt.recv() => Interruption::CtrlC,
            _ = self.terminate.recv() => Interruption::Kill,
            Some(()) = async { self.hangup.as_mut()?.recv().await } => Interruption::Hangup,
        }
    }
}

fn is_ignored(kind: SignalKind) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask & (1 << (kind.as_raw_value() - 1)) != 0)
}

/// Keeps `cluster` up to date. A server that restarts meanwhile is waited for.
pub async fn follow(
    client: &Client,
    cluster: &mut Cluster,
    goal: &str,
    timeout: Duration,
    mut interrupt: Interrupt,
) -> Result<Outcome> {
    let mut display = Display::new()?;
    let watch = async {
        // Found running by the very request, so nothing has just been started.
        let mut has_held = true;
        loop {
            let was_revived = goal == "stopped" && cluster.state != "stopping";
            let (awaited, timeout) = match cluster.state == goal {
                true if has_held || goal != "running" => return Ok(Outcome::Reached),
                true => ("resizing", HOLD),
                false if cluster.has_ended() || was_revived => return Ok(Outcome::Ended),
                false => {
                    display.show(cluster);
                    (goal, POLL)
                }
            };
            match client.get::<Cluster>(&["clusters", &cluster.name], &[("wait", awaited), ("timeout", timeout)]).await
            {
                Ok(current) => {
                    has_held = cluster.state == current.state && cluster.last_death == current.last_death;
                    *cluster = current;
                }
                Err(error) if error.is_passing() => {
                    cluster.reason = Some(format!("{error}; trying again"));
                    cluster.reason_code = None;
                    tokio::time::sleep(Duration::from_millis(250)).await;
                }
                Err(error) => return Err(error.into()),
            }
        }
    };
    let outcome = tokio::select! {
        biased;
        outcome = watch => outcome,
        () = tokio::time::sleep(timeout) => Ok(Outcome::TimedOut),
        () = interrupt.arrived() => Ok(Outcome::Interrupted),
    };
    display.bar.finish_and_clear();
    outcome
}

struct Display {
    /// Hidden unless stderr is a terminal.
    bar: ProgressBar,
    last_stage: (String, Option<String>),
    last_line: String,
    printed_at: Instant,
}

impl Display {
    fn new() -> Result<Self> {
        let style =
            ProgressStyle::with_template("{spinner} {prefix} {bar:20} {pos}/{len} running  {elapsed}\n  {wide_msg}")?;
        let bar = ProgressBar::new(0).with_style(style);
        Ok(Self { bar, last_stage: Default::default(), last_line: String::new(), printed_at: Instant::now() })
    }

    fn show(&mut self, cluster: &Cluster) {
        let (running, count) = print::totals(cluster);
        let reason = print::first_line(cluster.reason.as_deref().unwrap_or_default());
        if !self.bar.is_hidden() {
            self.bar.set_length(count.into());
            self.bar.set_position(running.into());
            self.bar.set_prefix(print::first_line(&format!("{} {}", cluster.name, cluster.state)));
            self.bar.set_message(reason);
            return self.bar.enable_steady_tick(Duration::from_millis(100));
        }
        let stage = (cluster.state.clone(), cluster.reason_code.clone());
        let line = format!("{}: {}, {running}/{count} running: {reason}", cluster.name, cluster.state);
        if stage != self.last_stage || line != self.last_line && self.printed_at.elapsed() >= BETWEEN_COUNT_LINES {
            print::note(&line);
            (self.last_stage, self.last_line, self.printed_at) = (stage, line, Instant::now());
        }
    }
}
