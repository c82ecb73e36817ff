//! Prints logs line by line, and remembers how far it has come in each.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use anyhow::Result;
use serde_json::json;

use crate::backends::logs::LogChunk;
use crate::cli::client::{Client, if_found};
use crate::cli::print;
use crate::manager::clusters::view::Cluster;
use crate::manager::logs::{LogPage, SavedLog};
use crate::manager::runs::Run;
use crate::model::views::Container;

/// A line that never ends is printed in pieces of this size.
const LONGEST_LINE: usize = 64 << 10;

#[derive(Clone, Copy)]
pub enum Style {
    Text,
    Json,
    /// Text on stderr, since stdout is for the command's own JSON.
    Aside,
}

#[derive(Default)]
pub(super) struct Tail {
    offset: u64,
    /// The index of the task that writes it.
    task: Option<u32>,
    /// The start of a line whose end has not come yet.
    unfinished: String,
    is_finished: bool,
}

pub struct Reader {
    pub client: Client,
    style: Style,
    pub(super) has_prefix: bool,
    /// By container's id, with `/` and a path for a saved file.
    pub(super) tails: BTreeMap<String, Tail>,
}

impl Reader {
    pub fn new(client: Client, style: Style) -> Self {
        Self { client, style, has_prefix: false, tails: BTreeMap::new() }
    }

    /// Returns whether more may come.
    pub(super) async fn read_cluster(&mut self, name: &str, group: Option<&str>) -> Result<bool> {
        let has_ended = self.client.cluster(name).await?.has_ended();
        let mut containers: Vec<Container> = self.client.list("containers", &[("cluster", name)]).await?;
        containers.retain(|container| group.is_none_or(|group| container.group == group));
        let mut gone =
            self.tails.iter().filter(|(_, tail)| !tail.is_finished).map(|(id, _)| id.clone()).collect::<BTreeSet<_>>();
        for container in containers {
            gone.remove(&container.id);
            self.read(&container.id).await?;
        }
        for id in gone {
            self.read(&id).await?;
            self.flush(&id)?;
        }
        Ok(!has_ended)
    }

    pub(super) async fn read_run(&mut self, name: &str) -> Result<bool> {
        let run: Run = self.client.get(&["runs", name], &[]).await?;
        match &run.container {
            Some(id) => _ = self.read(id).await?,
            None if run.has_ended() => print::note(&format!("Run {name} ({}) never started.", run.state)),
            None => {}
        }
        if run.has_ended() {
            self.flush_all()?;
            run.missing_output().iter().for_each(|notice| print::note(notice));
            self.read_saved(&run.logs).await?;
        }
        Ok(!run.has_ended())
    }

    pub(super) async fn read_saved(&mut self, logs: &[SavedLog]) -> Result<()> {
        self.has_prefix = true;
        for name in logs.iter().map(SavedLog::name) {
            self.read(&name).await?;
            self.flush(&name)?;
        }
        Ok(())
    }

    /// Returns whether more may come.
    pub(super) async fn read(&mut self, name: &str) -> Result<bool> {
        self.read_as(name, None).await
    }

    /// The same, for what may be a task's container.
    pub(super) async fn read_as(&mut self, name: &str, task: Option<u32>) -> Result<bool> {
        let (id, file) = name.split_once('/').unwrap_or((name, ""));
        // A round ends even if the container writes faster than we read.
        for _ in 0..256 {
            let offset = self.tails.get(name).map_or(0, |tail| tail.offset);
            let query = [("offset", &*offset.to_string()), ("file", file)];
            let Some(LogPage { chunk: LogChunk { text, next }, is_final }) =
                if_found(self.client.get(&["containers", id, "logs"], &query).await)?
            else {
                return Ok(false);
            };
            let tail = self.tails.entry(name.to_owned()).or_insert_with(|| Tail { task, ..Tail::default() });
            if text.is_empty() || next <= offset {
                return Ok(!is_final);
            }
            if let (Some(index), missed @ 1..) = (task, (next - offset).saturating_sub(text.len() as u64)) {
                print::note(&format!("berth: {missed} bytes of the output of task {index} are no longer kept"));
            }
            tail.offset = next;
            tail.unfinished += &text;
            let whole_lines = tail.unfinished.rfind('\n').map_or(0, |end| end + 1);
            let end =
                if tail.unfinished.len() - whole_lines > LONGEST_LINE { tail.unfinished.len() } else { whole_lines };
            let ready: String = tail.unfinished.drain(..end).collect();
            self.print(name, task, &ready)?;
        }
        Ok(true)
    }

    pub(super) fn flush(&mut self, name: &str) -> Result<()> {
        let Some(tail) = self.tails.get_mut(name) else { return Ok(()) };
        tail.is_finished = true;
        let (task, rest) = (tail.task, std::mem::take(&mut tail.unfinished));
        self.print(name, task, &rest)
    }

    pub(super) fn flush_all(&mut self) -> Result<()> {
        self.tails.keys().cloned().collect::<Vec<_>>().iter().try_for_each(|name| self.flush(name))
    }

    pub(super) fn print(&self, id: &str, task: Option<u32>, text: &str) -> Result<()> {
        let source = task.map_or_else(|| id.to_owned(), |index| index.to_string());
        let prefix = if self.has_prefix { format!("{source} | ") } else { String::new() };
        text.lines().try_for_each(|line| match (self.style, task) {
            (Style::Json, None) => print::json_line(&json!({"container": id, "line": line})),
            (Style::Json, Some(index)) => print::json_line(&json!({"container": id, "task": index, "line": line})),
            (Style::Text, _) => print::output(io::stdout(), &format!("{prefix}{line}\n")),
            (Style::Aside, _) => print::output(io::stderr(), &format!("{prefix}{line}\n")),
        })
    }

    pub(super) fn explain_silence(&self, cluster: &Cluster) -> Result<()> {
        let state = format!("Cluster {} ({}) has no containers to read from.", cluster.name, cluster.state);
        let Some(death) = &cluster.last_death else {
            print::note(&state);
            return Ok(());
        };
        print::note(&format!("{state} These were the last lines of the one that died last:"));
        self.print(&death.container, None, &death.log_tail)
    }
}
