//! The command line's grammar.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::{ArgGroup, Args, Parser, Subcommand, ValueEnum};

use crate::config::parse_listen_address;
use crate::runtimes::process::SUPERVISE_COMMAND;
use crate::units::{Quantity, Resources, Size, Span};

/// Berth places clusters of containers, such as Spark's, on as few instances as it can.
#[derive(Parser)]
#[command(name = "berth", version, max_term_width = 110)]
#[command(after_help = "Exit status: 0 done, 1 error, 2 wrong usage, 3 accepted but not finished in time.")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Global {
    /// The server's configuration file
    #[arg(long, global = true, env = "BERTH_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The server's data directory [default: ~/.local/state/berth]
    #[arg(long, global = true, env = "BERTH_DATA_DIR", value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
    /// The URL of a server elsewhere; BERTH_TOKEN gives its token
    #[arg(long, global = true, env = "BERTH_SERVER", value_name = "URL")]
    pub server: Option<String>,
    /// How to print the result
    #[arg(short, long, global = true, value_enum, default_value_t = Format::Text, value_name = "FORMAT")]
    pub output: Format,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Text,
    Json,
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
    /// Show all clusters, or one in detail
    Status {
        /// The cluster to show
        cluster: Option<String>,
    },
    /// List the instances, or drain, release, add or remove one
    Instances {
        #[command(subcommand)]
        command: Option<InstancesCommand>,
    },
    /// Print the output of a cluster's containers, or of one container
    Logs(Logs),
    /// Print what has happened lately
    Events(Events),
    /// Run the server
    Serve(Serve),
    /// Stop the server, and leave containers and instances running
    Stop,
    /// End every cluster and instance, and wait until the provider confirms it
    Destroy(Destroy),
    /// Check a provider
    #[command(subcommand)]
    Provider(ProviderCommand),
    /// Get the placement component, for another host
    #[command(subcommand)]
    Component(ComponentCommand),
    #[command(name = SUPERVISE_COMMAND, hide = true)]
    Supervise { folder: PathBuf },
}

#[derive(Args)]
#[command(group = ArgGroup::new("flags").multiple(true).conflicts_with("file"))]
pub struct Up {
    /// The cluster's name; a file can give it instead
    #[arg(required_unless_present = "file")]
    pub name: Option<String>,
    /// Read the cluster from a TOML file
    #[arg(short, long, value_name = "FILE")]
    pub file: Option<PathBuf>,
    /// How many containers, or Spark Workers [default: 1]
    #[arg(short = 'n', long, visible_alias = "workers", group = "flags", value_name = "N")]
    pub count: Option<u32>,
    /// Start once this many fit [default: all]
    #[arg(long, visible_alias = "min-workers", group = "flags", value_name = "N")]
    pub min_count: Option<u32>,
    /// Memory of each, such as 2g [default: the server's setting]
    #[arg(short, long, group = "flags", value_name = "SIZE")]
    pub memory: Option<Size>,
    /// CPUs of each
    #[arg(long, group = "flags", value_name = "N")]
    pub cpus: Option<Quantity>,
    /// Another resource of each, such as gpus=1 or disk=100g
    #[arg(long, group = "flags", value_name = "NAME=AMOUNT", value_parser = Resources::parse_entry)]
    pub resource: Vec<(String, u64)>,
    /// Set an environment variable
    #[arg(short, long, group = "flags", value_name = "NAME=VALUE", value_parser = variable)]
    pub env: Vec<(String, String)>,
    /// The container image, for a runtime that has images
    #[arg(long, group = "flags")]
    pub image: Option<String>,
    /// Set an option of the runtime, such as mounts=/data:/data:ro
    #[arg(long, group = "flags", value_name = "NAME=VALUE", value_parser = variable)]
    pub option: Vec<(String, String)>,
    /// Run a standalone Spark Master and Workers
    #[arg(long, group = "flags", conflicts_with = "command")]
    pub spark: bool,
    /// Add Spark Workers to this existing Master
    #[arg(long, group = "flags", conflicts_with = "command", value_name = "URL")]
    pub master: Option<String>,
    /// Give the Spark Master room of its own
    #[arg(long, group = "flags", requires = "spark", conflicts_with_all = ["master", "command"], value_name = "SIZE")]
    pub master_memory: Option<Size>,
    /// Replace running containers whose template has changed
    #[arg(long)]
    pub replace: bool,
    #[command(flatten)]
    pub wait: Wait,
    /// What each container runs
    #[arg(last = true, group = "flags")]
    pub command: Vec<String>,
}

#[derive(Args)]
pub struct Wait {
    /// Return as soon as the request is stored
    #[arg(long)]
    pub no_wait: bool,
    /// Stop waiting after this long; the request still stands
    #[arg(long, default_value = "10m", conflicts_with = "no_wait", value_name = "TIME")]
    pub timeout: Span,
}

#[derive(Args)]
pub struct Scale {
    /// The cluster to resize
    pub cluster: String,
    /// The new count
    pub count: u32,
    /// The group to resize [default: the only one, or "worker"]
    #[arg(short, long)]
    pub group: Option<String>,
    #[command(flatten)]
    pub wait: Wait,
}

#[derive(Args)]
pub struct Down {
    /// The cluster to stop
    pub cluster: String,
    #[command(flatten)]
    pub wait: Wait,
}

#[derive(Args)]
pub struct Logs {
    /// A cluster's name or a container's id
    pub target: String,
    /// Only this group's containers
    #[arg(short, long)]
    pub group: Option<String>,
    /// Keep printing, until the cluster or container has ended
    #[arg(short, long)]
    pub follow: bool,
}

#[derive(Args)]
pub struct Events {
    /// Only this cluster's events
    pub cluster: Option<String>,
    /// How many of the latest to print
    #[arg(short = 'n', long, default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..=1000), value_name = "N")]
    pub last: u32,
    /// Keep printing new ones
    #[arg(short, long)]
    pub follow: bool,
}

#[derive(Subcommand)]
pub enum InstancesCommand {
    /// Move an instance's containers elsewhere, and place no more on it
    Drain {
        /// Berth's id or the provider's
        id: String,
        /// Let it take containers again
        #[arg(long)]
        undo: bool,
    },
    /// Terminate an instance or an orphan
    Release {
        /// Berth's id or the provider's
        id: String,
        /// Move its containers elsewhere first
        #[arg(long)]
        drain: bool,
    },
    /// Launch again after repeated boot failures have halted it
    Resume,
    /// Give the static provider another machine, or change one
    Add(Box<AddMachine>),
    /// Take a machine away from the static provider
    Remove {
        /// The machine's name
        name: String,
        /// Move its containers elsewhere first
        #[arg(long)]
        drain: bool,
    },
}

#[derive(Args)]
pub struct AddMachine {
    /// The machine's name
    pub name: String,
    /// Its host name or IP address [default: its name]
    #[arg(long)]
    pub address: Option<String>,
    /// The memory that containers may use
    #[arg(short, long, value_name = "SIZE")]
    pub memory: Size,
    /// The CPUs that containers may use [default: no limit]
    #[arg(long, value_name = "N")]
    pub cpus: Option<Quantity>,
    /// Another resource, such as gpus=2
    #[arg(long, value_name = "NAME=AMOUNT", value_parser = Resources::parse_entry)]
    pub resource: Vec<(String, u64)>,
    /// Its container engine [default: the runtime's endpoint]
    #[arg(long, value_name = "URL")]
    pub endpoint: Option<String>,
    /// Give it a label
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable)]
    pub label: Vec<(String, String)>,
}

#[derive(Args)]
pub struct Destroy {
    /// The owner that the instances carry; needed only when the data directory is gone
    #[arg(long)]
    pub owner: Option<String>,
    /// Do not ask first
    #[arg(short, long)]
    pub yes: bool,
    /// How long listings must stay empty; make it longer than the provider's lag
    #[arg(long, default_value = "5s", value_name = "TIME")]
    pub settle: Span,
    /// Fail if the provider has not confirmed within this time
    #[arg(long, default_value = "10m", value_name = "TIME")]
    pub timeout: Span,
    #[command(flatten)]
    pub setup: Setup,
}

#[derive(Subcommand)]
pub enum ProviderCommand {
    /// Launch one instance, check the provider's and the runtime's promises on it, and terminate it
    Check(Box<Check>),
}

#[derive(Args)]
pub struct Check {
    /// The type to launch [default: the cheapest]
    #[arg(long = "type", value_name = "NAME")]
    pub instance_type: Option<String>,
    /// The container's image, for a runtime that has images
    #[arg(long)]
    pub image: Option<String>,
    /// Do not ask first
    #[arg(short, long)]
    pub yes: bool,
    #[command(flatten)]
    pub setup: Setup,
    /// What the container runs; it must keep running
    #[arg(last = true, default_values = ["sleep", "600"])]
    pub command: Vec<String>,
}

#[derive(Subcommand)]
pub enum ComponentCommand {
    /// Write manager.wasm and its WIT into a folder
    Export {
        /// It is created if need be
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
}

/// The flags that can stand in for a configuration file.
#[derive(Args)]
pub struct Setup {
    /// Where instances come from: local, sim, or exec:COMMAND [default: local]
    #[arg(long, value_name = "KIND", value_parser = super::serve::parse_provider)]
    pub provider: Option<crate::config::ProviderConfig>,
    /// Memory of each instance, such as 60g
    #[arg(long, value_name = "SIZE")]
    pub instance_memory: Option<Size>,
    /// Memory of a container that names none, such as 30g
    #[arg(long, value_name = "SIZE")]
    pub container_memory: Option<Size>,
    /// The most instances to have at once
    #[arg(long, value_name = "N")]
    pub max_instances: Option<u32>,
}

#[derive(Args)]
pub struct Serve {
    #[command(flatten)]
    pub setup: Setup,
    /// The API's address [default: 127.0.0.1:7410]
    #[arg(long, env = super::serve::LISTEN_VARIABLE, value_name = "ADDRESS", value_parser = parse_listen_address)]
    pub listen: Option<SocketAddr>,
    /// Use this placement component in place of the embedded one
    #[arg(long, value_name = "FILE")]
    pub component: Option<PathBuf>,
    /// Leave the terminal's session, as a server that `up` starts does
    #[arg(long, hide = true)]
    pub detach: bool,
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_grammar_is_consistent() {
        super::Cli::command().debug_assert();
    }
}
