//! Pieces of a container's output.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const TAIL_BYTES: u64 = 4096;
const TAIL_LINES: usize = 20;

/// Logs are a courtesy, and must not hold up the news of an exit.
pub(crate) const LOG_TIMEOUT: Duration = Duration::from_secs(2);

/// Where to read a log from.
#[derive(Clone, Copy, Debug)]
pub enum LogStart {
    /// Counted from the first byte ever written. If that part is gone, the oldest that is left.
    Offset(u64),
    /// This many bytes before the end.
    TailBytes(u64),
}

/// A piece of a container's output.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LogChunk {
    /// Empty at the end of the log.
    pub text: String,
    /// The offset to go on from.
    pub next: u64,
}

/// The output that has come since a bookmark.
#[derive(Debug, Default)]
pub struct LogUpdate {
    pub text: String,
    /// Whether the runtime is known to have dropped output that came between.
    pub follows_gap: bool,
    /// Where to go on from. It stays good when the server restarts.
    pub bookmark: String,
}

pub fn last_lines(text: &str) -> String {
    let lines: Vec<&str> = text.lines().collect();
    lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n")
}
