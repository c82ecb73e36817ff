//! Every command.

use std::path::PathBuf;

use clap::{Parser, Subcommand};

use crate::backends::runtimes::process::{EXEC_COMMAND, SUPERVISE_COMMAND};
pub use crate::cli::args::clusters::*;
use crate::cli::args::fleet::{ComponentCommand, ConfigCommand, Destroy, InstancesCommand, ProviderCommand, Serve};
use crate::cli::global::Global;
use crate::cli::{backup, frameworks, jobs, runs, schedules, simulate, sizing, spark, tokens, ui};

/// Berth places clusters of containers, such as Spark's, on as few instances as it can.
#[derive(Parser)]
#[command(name = "berth", version, max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

#[derive(Subcommand)]
pub enum Command {
    /// Create or resize a cluster, and wait until it runs
    #[command(after_help = "Examples:
  berth up demo --count 2 -- sleep 600
  berth up etl --spark --workers 2 --memory 2g
  berth up -f cluster.toml")]
    Up(Box<Up>),
    /// Change how many containers a group has
    Scale(Scale),
    /// Stop a cluster's containers, and keep the instances
    Down(Down),
    #[command(flatten)]
    Runs(Box<runs::Command>),
    #[command(flatten)]
    Jobs(Box<jobs::Command>),
    /// List the schedules, or pause, resume, trigger or remove one
    Schedules {
        #[command(subcommand)]
        command: Option<schedules::Command>,
    },
    /// Show the clusters and the jobs under way, or one in detail
    Status {
        /// The cluster or job to show
        #[arg(value_name = "NAME")]
        cluster: Option<String>,
    },
    /// Open the dashboard, or the Spark UI of a run or a cluster, in a browser
    Ui(ui::Ui),
    /// Show what `up` would reuse and launch, and change nothing
    Plan(Box<Request>),
    /// Say why containers are where they are, or why they wait
    Explain {
        /// A cluster's or a job's name, or a container's id
        name: String,
    },
    /// Show what each cluster has cost, what is wasted, and what consolidation has saved
    #[command(after_help = "Examples:
  berth cost
  berth cost --since 30d --by workload")]
    Cost(crate::cli::cost::Cost),
    /// Move containers now, so that instances can be given up
    #[command(
        after_help = "Berth does this by itself, once a saving has lasted for long enough. This command does not wait
for that, nor for quiet hours to end. Only Spark Workers and groups that are movable are moved."
    )]
    Consolidate {
        /// List the moves, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Show each tenant's use, share, spend and queue
    Tenants,
    /// List the instances, or drain, release, add or remove one
    Instances {
        #[command(subcommand)]
        command: Option<InstancesCommand>,
    },
    /// Print the output of a cluster, a run, a job or a container
    Logs(Logs),
    /// Print what has happened lately
    Events(Events),
    /// Run a command, or a shell, in a running container
    Exec(crate::cli::exec::Exec),
    #[command(flatten)]
    Spark(Box<spark::Command>),
    #[command(flatten)]
    Simulate(Box<simulate::Command>),
    #[command(flatten)]
    Sizing(Box<sizing::Command>),
    /// List the outside schedulers that take offers, or remove one
    Frameworks {
        #[command(subcommand)]
        command: Option<frameworks::Command>,
    },
    /// List the API's tokens, or create or revoke one
    Tokens {
        #[command(subcommand)]
        command: Option<tokens::Command>,
    },
    /// Run the server
    Serve(Serve),
    /// Stop the server, and leave containers and instances running
    Stop,
    #[command(flatten)]
    Backup(backup::Command),
    /// Move a fleet between SQLite and PostgreSQL
    #[command(subcommand)]
    Store(crate::cli::store::Command),
    /// End every cluster, job, schedule and instance
    Destroy(Destroy),
    /// Set a cloud up for a first fleet
    #[command(subcommand)]
    Init(crate::cli::init::Init),
    /// Check this machine, the configuration and the server
    #[command(
        after_help = "It changes nothing, and contacts only the server, provider and runtime that are configured.
The exit status is 1 if it finds a problem; warnings leave it at 0."
    )]
    Doctor,
    /// Check a configuration file, and show what it puts in force
    #[command(subcommand)]
    Config(ConfigCommand),
    /// Print a script that makes a shell complete Berth's commands
    #[command(after_help = "To install it:
  bash  berth completions bash > ~/.local/share/bash-completion/completions/berth
  zsh   berth completions zsh > ~/.zfunc/_berth, with ~/.zfunc in $fpath
  fish  berth completions fish > ~/.config/fish/completions/berth.fish")]
    Completions {
        /// The shell to write it for
        shell: clap_complete::Shell,
    },
    /// Test a provider by launching one instance
    #[command(subcommand)]
    Provider(ProviderCommand),
    /// Export the placement component, for another host
    #[command(subcommand)]
    Component(ComponentCommand),
    #[command(name = SUPERVISE_COMMAND, hide = true)]
    Supervise { folder: PathBuf },
    #[command(name = EXEC_COMMAND, hide = true)]
    ExecInContainer { folder: PathBuf, spec: String },
}
