//! An instance's console, which is all that tells why it did not boot.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use tokio::time::Instant;

use super::client::Client;
use super::query::{Action, Query};
use crate::util::sync::lock;

/// Each reading takes a call of its own, and most instances are usable before the first is due.
const READ_EVERY: Duration = Duration::from_secs(120);
const FORGOTTEN_AFTER: Duration = Duration::from_secs(600);
const LINES: usize = 5;
const LONGEST_LINE: usize = 160;

#[derive(Deserialize)]
struct Reply {
    #[serde(default)]
    output: String,
}

#[derive(Default)]
pub struct Consoles(Mutex<HashMap<String, (Instant, Option<String>)>>);

impl Consoles {
    /// For an instance that is asked about again and again.
    pub async fn latest(&self, client: &Client, id: &str) -> Option<String> {
        let (at, known) = lock(&self.0).entry(id.to_owned()).or_insert_with(|| (Instant::now(), None)).clone();
        if at.elapsed() < READ_EVERY {
            return known;
        }
        let lines = last_lines(client, id).await.or(known);
        let mut all = lock(&self.0);
        all.retain(|_, (at, _)| at.elapsed() < FORGOTTEN_AFTER);
        all.insert(id.to_owned(), (Instant::now(), lines.clone()));
        lines
    }
}

/// Those that tell of trouble, if there are any: cloud-init ends by printing keys.
pub async fn last_lines(client: &Client, id: &str) -> Option<String> {
    let reply: Reply = client.call(&Query::new(Action::GetConsoleOutput).set("InstanceId", id)).await.ok()?;
    let text = BASE64_STANDARD.decode(reply.output.split_whitespace().collect::<String>()).ok()?;
    let text = String::from_utf8_lossy(&text).replace(|letter: char| letter.is_control() && letter != '\n', "");
    let all: Vec<_> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let is_trouble = |line: &&str| ["error", "fail", "panic"].iter().any(|word| line.to_lowercase().contains(word));
    let lines = Some(all.iter().copied().filter(is_trouble).collect::<Vec<_>>())
        .filter(|lines| !lines.is_empty())
        .unwrap_or(all);
    let last = lines[lines.len().saturating_sub(LINES)..].iter().map(|line| format!("{line:.LONGEST_LINE$}"));
    last.reduce(|all, line| format!("{all} | {line}"))
}
