//! The arguments of the commands about clusters.

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::description::Description;
use super::service::ServiceFlags;
use crate::cli::exit::WrongUsage;
use crate::manager::clusters::spec::ClusterSpec;
use crate::model::units::Span;

#[derive(Args)]
#[command(mut_arg("name", |name| name.required_unless_present("file")))]
pub struct Up {
    #[command(flatten)]
    pub cluster: Request,
    #[command(flatten)]
    pub wait: Wait,
}

/// What `up` and `plan` take.
#[derive(Args)]
pub struct Request {
    /// The cluster's name; a file can give it instead
    #[arg(index = 1)]
    pub name: Option<String>,
    #[command(flatten)]
    pub description: Description,
    #[command(flatten)]
    service: ServiceFlags,
    /// Replace running containers whose template has changed
    #[arg(long)]
    pub replace: bool,
    /// What each container runs
    #[arg(index = 2, last = true, conflicts_with_all = ["file", "spark", "master", "master_memory"])]
    pub command: Vec<String>,
}

impl Request {
    /// The cluster's name, and its spec.
    pub fn to_spec(&self) -> Result<(String, ClusterSpec)> {
        if let Some(name) = self.name.as_ref().filter(|name| name.ends_with(".toml")) {
            let is_described = self.description.file.is_some() || !self.command.is_empty();
            ensure!(
                is_described,
                WrongUsage(format!("{name} would be the cluster's name; to read that file, write -f {name}"))
            );
        }
        let mut spec = self.description.to_spec(&self.command)?;
        if self.service.are_given() {
            let flags = "--port, --scratch and --liveness";
            ensure!(self.description.file.is_none(), "{flags} do not go with --file; set them in its groups");
            ensure!(spec.spark.is_none(), "{flags} are not for Spark, whose daemons have their own");
            for group in &mut spec.groups {
                (group.ports, group.scratch, group.liveness) =
                    (self.service.ports.clone(), self.service.scratch(), self.service.liveness());
            }
        }
        let name = self.name.clone().or(spec.name.take());
        Ok((name.context("the cluster needs a name: give one as an argument, or as `name` in the file")?, spec))
    }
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
    /// A cluster, a run, a job, a container, or a saved log
    #[arg(value_name = "NAME")]
    pub target: String,
    /// Only this group's containers
    #[arg(short, long)]
    pub group: Option<String>,
    /// Only this task of a job, counted from 0
    #[arg(short, long, conflicts_with = "group", value_name = "INDEX")]
    pub task: Option<u32>,
    /// Keep printing, until it has ended
    #[arg(short, long)]
    pub follow: bool,
}

#[derive(Args)]
pub struct Events {
    /// Only this cluster's or job's events
    #[arg(value_name = "NAME")]
    pub cluster: Option<String>,
    /// How many of the latest to print
    #[arg(short = 'n', long, default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..=1000), value_name = "N")]
    pub last: u32,
    /// Keep printing new ones
    #[arg(short, long)]
    pub follow: bool,
}
