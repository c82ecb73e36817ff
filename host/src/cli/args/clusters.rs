//! The arguments of the commands about clusters.

use std::path::PathBuf;

use clap::{ArgGroup, Args};

use super::variable;
use crate::units::{Quantity, Resources, Size, Span};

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
