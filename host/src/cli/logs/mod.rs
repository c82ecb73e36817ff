//! `berth logs`.

mod reader;
mod tasks;

use std::time::Duration;

use anyhow::{Result, bail, ensure};
pub use reader::{Reader, Style};
pub use tasks::TaskReader;

use super::args::clusters::Logs;
use super::client::{Client, ClientError, if_found};
use super::global::{Format, Global};
use super::work::Work;
use super::{discover, print};
use crate::manager::clusters::view::Cluster;
use crate::manager::jobs::Job;
use crate::manager::logs::SavedLog;
use crate::manager::runs::RunSpec;

const POLL: Duration = Duration::from_millis(300);

enum Target {
    Cluster(Box<Cluster>),
    Run(String),
    Job(String),
    /// A container, one of its saved files, or a cluster that the manager has forgotten.
    Other,
}

pub async fn logs(arguments: Logs, global: &Global) -> Result<()> {
    let client = discover::connect(global).await?;
    let (name, group, follow) = (&arguments.target, arguments.group.as_deref(), arguments.follow);
    let target = identify(&client, &arguments).await?;
    let mut reader = Reader::new(client.clone(), if global.output == Format::Json { Style::Json } else { Style::Text });
    reader.has_prefix = matches!(target, Target::Cluster(_));
    let mut tasks = TaskReader::new(reader, arguments.task);
    loop {
        let round = match &target {
            Target::Cluster(_) => tasks.reader.read_cluster(name, group).await,
            Target::Run(name) => tasks.reader.read_run(name).await,
            Target::Job(name) => async { tasks.read(&client.get::<Job>(&["jobs", name], &[]).await?).await }.await,
            Target::Other => tasks.reader.read(name).await,
        };
        match round {
            Ok(true) if follow => {}
            Ok(_) => break,
            Err(error) if follow && error.downcast_ref().is_some_and(ClientError::is_passing) => {}
            Err(error) => return Err(error),
        }
        tokio::time::sleep(POLL).await;
    }
    if let (Target::Job(name), false) = (&target, tasks.has_begun()) {
        let subject = arguments.task.map_or_else(|| "Job".to_owned(), |index| format!("Task {index} of job"));
        print::note(&format!("{subject} {name} has not started."));
    }
    let mut reader = tasks.reader;
    reader.flush_all()?;

    let saved = async |filter| -> Result<Vec<SavedLog>> {
        let logs: Vec<SavedLog> = client.list("logs", &[(filter, name)]).await?;
        Ok(logs.into_iter().filter(|log| log.bytes > 0 && group.is_none_or(|group| log.group == group)).collect())
    };
    let has_read = !reader.tails.is_empty();
    match target {
        Target::Run(_) | Target::Job(_) => Ok(()),
        Target::Cluster(cluster) => {
            let mut logs = saved("cluster").await?;
            // Earlier clusters may have had its name.
            logs.retain(|log| log.saved_at >= cluster.created_at && !reader.tails.contains_key(&log.name()));
            match has_read {
                true => point_out(&logs, global),
                false if logs.is_empty() => reader.explain_silence(&cluster)?,
                false => reader.read_saved(&logs).await?,
            }
            Ok(())
        }
        Target::Other if has_read => {
            point_out(
                &saved("container").await?.into_iter().filter(|log| log.file.is_some()).collect::<Vec<_>>(),
                global,
            );
            Ok(())
        }
        Target::Other => match saved("cluster").await? {
            logs if logs.is_empty() => {
                bail!("there is no cluster or container named {name:?}, nor a run, a job or a saved log")
            }
            logs => reader.read_saved(&logs).await,
        },
    }
}

async fn identify(client: &Client, Logs { target: name, group, task, .. }: &Logs) -> Result<Target> {
    if task.is_some() {
        let name = RunSpec::name_for_key(name.strip_prefix(crate::model::names::CLUSTER_PREFIX).unwrap_or(name));
        return Ok(Target::Job(client.get::<Job>(&["jobs", &name], &[]).await?.name));
    }
    if let Some(cluster) =
        if_found(client.cluster(name).await)?.filter(|_| !name.starts_with(crate::model::names::CLUSTER_PREFIX))
    {
        if let Some(group) = group {
            ensure!(
                cluster.groups.iter().any(|known| known.name == *group),
                "cluster {name} has no group named {group:?}"
            );
        }
        return Ok(Target::Cluster(Box::new(cluster)));
    }
    let work = Work::find(client, name).await?;
    if let (Some(work), Some(_)) = (&work, group) {
        bail!("{name} is a {}, and only a cluster has groups", work.kind());
    }
    Ok(match work {
        Some(Work::Run(run)) => Target::Run(run.name),
        Some(Work::Job(job)) => Target::Job(job.name),
        None => Target::Other,
    })
}

fn point_out(logs: &[SavedLog], global: &Global) {
    if let Some(latest) = logs.last() {
        let (count, command) =
            (print::counted(logs.len() as u32, "more log"), global.command_of(["logs", &latest.name()]));
        print::note(&format!("Berth has saved {count}. Read the latest with `{command}`."));
    }
}
