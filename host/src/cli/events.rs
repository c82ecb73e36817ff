//! `berth events`.

use std::time::Duration;

use anyhow::{Context, Result};
use reqwest::Response;
use tokio::time::timeout;

use super::args::clusters::Events;
use super::global::{Format, Global};
use super::show::cluster_of_job;
use super::{discover, print};
use crate::model::views::{Event, Page};

/// The server writes at least every 15 s, so a connection that is silent for this long is dead.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);
const RECONNECT_AFTER: Duration = Duration::from_millis(500);

pub async fn events(arguments: Events, global: &Global) -> Result<()> {
    let client = discover::connect(global).await?;
    let name = arguments.cluster.as_deref().unwrap_or_default();
    let of_job = cluster_of_job(&client, name).await?;
    let cluster = ("cluster", of_job.as_deref().unwrap_or(name));
    let page: Page<Event> =
        client.get(&["events"], &[cluster, ("latest", "true"), ("limit", &arguments.last.to_string())]).await?;
    if let Some(name) =
        arguments.cluster.as_ref().filter(|_| page.items.is_empty() && !arguments.follow && of_job.is_none())
    {
        // Tells a misspelt name from a quiet cluster.
        client.cluster(name).await?;
    }
    if global.output == Format::Json && !arguments.follow {
        return print::json(&page);
    }
    let mut printer = Printer { format: global.output, last_number: 0 };
    page.items.iter().try_for_each(|event| printer.print(event))?;
    if !arguments.follow {
        return Ok(());
    }
    loop {
        let cursor = printer.last_number.to_string();
        match timeout(LONGEST_SILENCE, client.stream(&["events", "stream"], &[cluster, ("cursor", &cursor)])).await {
            Ok(Ok(stream)) => printer.follow(stream).await?,
            Ok(Err(error)) if !error.is_passing() => return Err(error.into()),
            _ => {}
        }
        tokio::time::sleep(RECONNECT_AFTER).await;
    }
}

struct Printer {
    format: Format,
    last_number: u64,
}

impl Printer {
    fn print(&mut self, event: &Event) -> Result<()> {
        self.last_number = event.number;
        match self.format {
            Format::Json => print::json_line(event),
            Format::Text => print::line(&format!("{}  {}", event.at, event.message.replace('\n', "\n    "))),
        }
    }

    /// Until the stream ends or breaks.
    async fn follow(&mut self, mut stream: Response) -> Result<()> {
        let mut unread = Vec::new();
        while let Ok(Ok(Some(chunk))) = timeout(LONGEST_SILENCE, stream.chunk()).await {
            unread.extend(chunk);
            let whole_lines = unread.iter().rposition(|byte| *byte == b'\n').map_or(0, |last| last + 1);
            for data in
                unread[..whole_lines].split(|byte| *byte == b'\n').filter_map(|line| line.strip_prefix(b"data:"))
            {
                self.print(&serde_json::from_slice(data).context("the server sent something that is no event")?)?;
            }
            unread.drain(..whole_lines);
        }
        Ok(())
    }
}
