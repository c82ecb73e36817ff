//! The commands about jobs. `wait`, `cancel` and `logs` are those of runs.

mod args;
mod show;

use std::process::ExitCode;

use anyhow::Result;
use args::Run;
use clap::builder::PossibleValuesParser;
use reqwest::Method;
pub use show::{one, table};

use super::client::Client;
use super::global::Global;
use super::runs::{self, Link};
use super::work::Work;
use super::{discover, schedules};
use crate::manager::jobs::Task;
use crate::model::views::Status;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Queue a job: tasks that each run to completion
    #[command(after_help = "It returns once the job is stored. A task finds its number, from 0, in BERTH_TASK_INDEX.

Examples:
  berth run --logs -- echo hello
  berth run --tasks 100 --memory 1g -- sh -c 'render --frame $BERTH_TASK_INDEX'
  berth run --name nightly-2026-01-01 --retries 0 --timeout 2h --wait -- /opt/etl/load.sh")]
    Run(Box<Run>),
    /// List the jobs, or show one with its tasks
    Jobs {
        /// The job to show: its name or key
        #[arg(value_parser = super::args::names::name)]
        job: Option<String>,
        /// Show all of its tasks that are in this state
        #[arg(long, requires = "job", value_parser = PossibleValuesParser::new(Task::STATES))]
        state: Option<String>,
    },
}

pub async fn run(command: Command, global: &Global) -> Result<ExitCode> {
    match command {
        Command::Run(arguments) => return submit(*arguments, global).await,
        Command::Jobs { job: None, .. } => show::all(global).await?,
        Command::Jobs { job: Some(name), state } => show::one(&name, state.as_deref(), global).await?,
    }
    Ok(ExitCode::SUCCESS)
}

async fn submit(arguments: Run, global: &Global) -> Result<ExitCode> {
    let mut spec = arguments.to_spec()?;
    let (client, is_new_server) = discover::connect_or_start(global).await?;
    // A server that has never answered is not waited for.
    spec.folder = runs::folder_for(&client.get::<Status>(&["status"], &[]).await?);
    let mut link = Link::new(client, global);
    if arguments.schedule.are_given() {
        let name = spec.name.take().unwrap_or_default();
        let put = async |client: &Client| arguments.schedule.store(client, &name, None, Some(spec.clone())).await;
        let stored = link.persist(put).await;
        if is_new_server {
            discover::keep_or_stop_new_server(link.client(), stored.is_ok(), global).await?;
        }
        return schedules::stored(&stored?, global).map(|()| ExitCode::SUCCESS);
    }
    let post = async |client: &Client| client.call(Method::POST, &["jobs"], |request| request.json(&spec)).await;
    let submitted = link.persist(post).await;
    if is_new_server {
        discover::keep_or_stop_new_server(link.client(), submitted.is_ok(), global).await?;
    }
    let job = Work::Job(submitted?);
    if arguments.wait || arguments.logs {
        return runs::wait_for(link, job, arguments.logs, None).await;
    }
    super::runs::show::accepted(&job, global).map(|()| ExitCode::SUCCESS)
}
