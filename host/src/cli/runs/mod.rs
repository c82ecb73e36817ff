//! The commands about runs, and those that take a run or a job alike.

mod args;
mod bundle;
mod ending;
mod link;
mod package;
mod request;
pub mod show;
mod spark_files;
mod watch;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use args::Submit;
use bundle::Bundle;
use clap::builder::NonEmptyStringValueParser;
pub use link::Link;
use reqwest::Method;
use watch::{OnSignal, Watch};

use super::args::clusters::Wait;
use super::client::{Client, ClientError};
use super::executor::block_on;
use super::exit::EXIT_UNFINISHED;
use super::global::Global;
use super::progress::Interrupt;
use super::work::Work;
use super::{change, discover, print, schedules, spark};
use crate::manager::output::ClientFolder;
use crate::manager::runs::{Run, RunSpec};
use crate::model::units::Span;
use crate::model::views::Status;

/// After a signal, a request gets this long to be answered, so that its run can be cancelled.
const LAST_WAIT: Duration = Duration::from_secs(2);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run a Spark application in a cluster, and print its output
    #[command(after_help = "Whatever follows the application is passed to it. Ctrl-C cancels the run.
The exit status is the application's.

Examples:
  berth submit etl --py-files helpers.zip app.py 2026-01-01
  berth submit nightly --ephemeral --workers 4 --memory 8g --key nightly-2026-01-01 app.py
  berth submit nightly --ephemeral --schedule \"0 2 * * *\" --retries 2 --requirements requirements.txt app.py
  berth submit nightly --workload nightly-etl --within 20m app.py
  berth submit etl --class com.example.Main --no-wait s3a://bucket/app.jar
  berth submit etl --command --files check.sh sh check.sh")]
    Submit(Box<Submit>),
    /// List the runs, or show one in detail
    Runs {
        /// The run to show: its name or key
        #[arg(value_parser = super::args::names::name)]
        run: Option<String>,
        /// Only this cluster's runs
        #[arg(long, conflicts_with = "run")]
        cluster: Option<String>,
        /// Only this outside scheduler's placements, which are otherwise just counted
        #[arg(long, conflicts_with_all = ["run", "cluster"], value_name = "NAME")]
        scheduler: Option<String>,
    },
    /// Wait for a run or a job to end, and exit with its status
    Wait {
        /// Its name or key
        #[arg(value_parser = NonEmptyStringValueParser::new())]
        name: String,
        /// Print its output meanwhile, from the start
        #[arg(long)]
        logs: bool,
        /// Stop waiting after this long; the run or job goes on
        #[arg(long, value_name = "TIME")]
        timeout: Option<Span>,
    },
    /// End a run or a job
    Cancel {
        /// Its name or key
        #[arg(value_parser = NonEmptyStringValueParser::new())]
        name: String,
        #[command(flatten)]
        wait: Wait,
    },
}

pub fn run(command: Command, global: &Global) -> Result<ExitCode> {
    block_on(async {
        match command {
            Command::Submit(arguments) => submit(*arguments, global).await,
            Command::Runs { run, cluster, scheduler } => {
                show::runs(run, cluster, scheduler, global).await.map(|()| ExitCode::SUCCESS)
            }
            Command::Wait { name, logs, timeout } => wait(&name, logs, timeout, global).await,
            Command::Cancel { name, wait } => cancel(&name, &wait, global).await,
        }
    })
}

async fn submit(arguments: Submit, global: &Global) -> Result<ExitCode> {
    // A scheduler sends SIGTERM also when it moves a task, whose retry should then find the run going on.
    let on_signal = if arguments.key.is_some() { OnSignal::CancelAtCtrlC } else { OnSignal::Cancel };
    let (no_wait, schedule) = (arguments.no_wait, arguments.schedule.clone());
    let (mut spec, mut bundle) = request::build(arguments)?;
    let (client, is_new_server) = match spec.ephemeral {
        Some(_) => discover::connect_or_start(global).await?,
        None => (discover::connect(global).await?, false),
    };
    let mut link = Link::new(client, global);
    if schedule.are_given() {
        let stored = async {
            prepare(link.client(), &mut spec, &mut bundle).await?;
            bundle.upload(&mut link).await?;
            let name = spec.name.take().unwrap_or_default();
            anyhow::Ok(
                link.persist(async |client: &Client| schedule.store(client, &name, Some(spec.clone()), None).await)
                    .await?,
            )
        };
        let stored = stored.await;
        if is_new_server {
            discover::keep_or_stop_new_server(link.client(), stored.is_ok(), global).await?;
        }
        return schedules::stored(&stored?, global).map(|()| ExitCode::SUCCESS);
    }
    let submitted = async {
        prepare(link.client(), &mut spec, &mut bundle).await?;
        bundle.upload(&mut link).await?;
        // From here on there may be a run to cancel.
        let mut interrupt = Interrupt::listen()?;
        let post = async |client: &Client| client.call(Method::POST, &["runs"], |request| request.json(&spec)).await;
        let given_up = async {
            interrupt.peek().await;
            tokio::time::sleep(LAST_WAIT).await;
        };
        let run: Option<Run> = tokio::select! {
            run = link.persist(post) => Some(run?),
            () = given_up => None,
        };
        anyhow::Ok(run.map(|run| (run, interrupt)))
    };
    let Some(submitted) = submitted.await.transpose() else {
        let name = spec.name.unwrap_or_default();
        let cancel = global.command(&format!("cancel {name}"));
        print::note(&format!(
            "Interrupted before the server answered. If it has stored run {name}, `{cancel}` ends it."
        ));
        return Ok(ExitCode::from(EXIT_UNFINISHED));
    };
    if is_new_server {
        discover::keep_or_stop_new_server(link.client(), submitted.is_ok(), global).await?;
    }
    let (run, interrupt) = submitted?;
    run.sizing.iter().for_each(|chosen| print::note(&format!("berth: chose {chosen}")));
    if no_wait {
        return show::accepted(&Work::Run(run), global).map(|()| ExitCode::SUCCESS);
    }
    Watch::new(link, Work::Run(run), true).until_ended(None, interrupt, on_signal).await?.pass_on().await
}

async fn prepare(client: &Client, spec: &mut RunSpec, bundle: &mut Bundle) -> Result<()> {
    // A server that has never answered is not waited for.
    spec.folder = folder_for(&client.get(&["status"], &[]).await?);
    let settings = match &mut spec.ephemeral {
        Some(cluster) => {
            change::locate_spark(client, cluster).await?;
            cluster.spark.as_ref().map(|spark| spark.conf.clone())
        }
        None if spec.spark.is_none() => None,
        None => match spark::cluster_settings(client, &spec.cluster).await {
            // The request itself gets the better message, or finds its earlier run.
            Err(error @ ClientError::Refused { .. }) if !error.is_passing() => None,
            settings => Some(settings?),
        },
    };
    settings.filter(|_| spec.spark.is_some()).map_or(Ok(()), |settings| spark_files::inherit(spec, bundle, &settings))
}

/// The folder that this command runs in, for a server that may be able to keep output there.
pub(super) fn folder_for(server: &Status) -> Option<ClientFolder> {
    ClientFolder::current().filter(|_| server.runtime == "process")
}

async fn wait(key: &str, prints_output: bool, timeout: Option<Span>, global: &Global) -> Result<ExitCode> {
    let client = discover::connect(global).await?;
    let work = Work::get(&client, key).await?;
    wait_for(Link::new(client, global), work, prints_output, timeout).await
}

/// A signal ends only the waiting.
pub(super) async fn wait_for(
    link: Link<'_>,
    work: Work,
    prints_output: bool,
    timeout: Option<Span>,
) -> Result<ExitCode> {
    let watch = Watch::new(link, work, prints_output);
    watch.until_ended(timeout, Interrupt::listen()?, OnSignal::Leave).await?.pass_on().await
}

async fn cancel(key: &str, wait: &Wait, global: &Global) -> Result<ExitCode> {
    let client = discover::connect(global).await?;
    let work = Work::get(&client, key).await?;
    let mut work: Work = client.call(Method::DELETE, &work.route(), |request| request).await?;
    if !wait.no_wait {
        let watch = Watch::new(Link::new(client, global), work, false);
        let ending = watch.until_ended(Some(wait.timeout), Interrupt::listen()?, OnSignal::Leave).await?;
        if !ending.work.has_ended() {
            return ending.pass_on().await;
        }
        work = ending.work;
    }
    show::state(&work, global).map(|()| ExitCode::SUCCESS)
}
