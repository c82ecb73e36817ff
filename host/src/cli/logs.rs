//! `berth logs`.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use serde_json::json;

use super::args::{Format, Global, Logs};
use super::client::{Client, ClientError};
use super::{discover, print};
use crate::runtimes::LogChunk;
use crate::views::{Cluster, Container};

const POLL: Duration = Duration::from_millis(300);

/// A line that never ends is printed in pieces of this size.
const LONGEST_LINE: usize = 64 << 10;

pub async fn logs(arguments: Logs, global: &Global) -> Result<()> {
    let client = discover::connect(global).await?;
    let Logs { target, group, follow } = &arguments;
    let cluster = match client.cluster(target).await {
        Ok(cluster) => Some(cluster),
        Err(error) if error.is_not_found() => None,
        Err(error) => return Err(error.into()),
    };
    if let Some((cluster, group)) = cluster.as_ref().zip(group.as_ref()) {
        ensure!(
            cluster.groups.iter().any(|known| known.name == *group),
            "cluster {target} has no group named {group:?}"
        );
    }

    let mut reader =
        Reader { client: &client, format: global.output, has_prefix: cluster.is_some(), tails: BTreeMap::new() };
    loop {
        let round = match &cluster {
            Some(_) => reader.read_cluster(target, group.as_deref()).await,
            None => reader.read_container(target).await,
        };
        match round {
            Ok(true) if *follow => {}
            Ok(_) => break,
            Err(error) if *follow && error.downcast_ref().is_some_and(ClientError::is_passing) => {}
            Err(error) => return Err(error),
        }
        tokio::time::sleep(POLL).await;
    }

    match cluster {
        _ if !reader.tails.is_empty() => {
            reader.tails.keys().cloned().collect::<Vec<_>>().iter().try_for_each(|id| reader.flush(id))
        }
        Some(cluster) => reader.explain_silence(&cluster),
        None => bail!("there is no cluster or container named {target:?}"),
    }
}

#[derive(Default)]
struct Tail {
    offset: u64,
    /// The start of a line whose end has not come yet.
    unfinished: String,
}

struct Reader<'a> {
    client: &'a Client,
    format: Format,
    has_prefix: bool,
    tails: BTreeMap<String, Tail>,
}

impl Reader<'_> {
    /// Returns whether more may come.
    async fn read_cluster(&mut self, name: &str, group: Option<&str>) -> Result<bool> {
        let containers: Vec<Container> = self.client.list("containers", &[("cluster", name)]).await?;
        for container in containers.iter().filter(|container| group.is_none_or(|group| container.group == group)) {
            self.read_container(&container.id).await?;
        }
        Ok(!self.client.cluster(name).await?.has_ended())
    }

    /// Returns whether the container still exists.
    async fn read_container(&mut self, id: &str) -> Result<bool> {
        // A round ends even if the container writes faster than we read.
        for _ in 0..256 {
            let offset = self.tails.get(id).map_or(0, |tail| tail.offset);
            let chunk: LogChunk =
                match self.client.get(&["containers", id, "logs"], &[("offset", &offset.to_string())]).await {
                    Err(error) if error.is_not_found() => return self.flush(id).map(|()| false),
                    chunk => chunk?,
                };
            let tail = self.tails.entry(id.to_owned()).or_default();
            if chunk.text.is_empty() || chunk.next <= offset {
                break;
            }
            tail.offset = chunk.next;
            tail.unfinished += &chunk.text;
            let whole_lines = tail.unfinished.rfind('\n').map_or(0, |end| end + 1);
            let end =
                if tail.unfinished.len() - whole_lines > LONGEST_LINE { tail.unfinished.len() } else { whole_lines };
            let ready: String = tail.unfinished.drain(..end).collect();
            self.print(id, &ready)?;
        }
        Ok(true)
    }

    fn flush(&mut self, id: &str) -> Result<()> {
        let rest = self.tails.get_mut(id).map(|tail| std::mem::take(&mut tail.unfinished));
        self.print(id, &rest.unwrap_or_default())
    }

    fn print(&self, id: &str, text: &str) -> Result<()> {
        text.lines().try_for_each(|line| match self.format {
            Format::Json => print::json_line(&json!({"container": id, "line": line})),
            Format::Text if self.has_prefix => print::raw(&format!("{id} | {line}\n")),
            Format::Text => print::raw(&format!("{line}\n")),
        })
    }

    fn explain_silence(&self, cluster: &Cluster) -> Result<()> {
        let state = format!("Cluster {} ({}) has no containers to read from.", cluster.name, cluster.state);
        let Some(death) = &cluster.last_death else {
            print::note(&state);
            return Ok(());
        };
        print::note(&format!("{state} These were the last lines of the one that died last:"));
        self.print(&death.container, &death.log_tail)
    }
}
