//! The arguments of the commands about the server, its provider and its instances.

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand};

use crate::backends::providers::sim::behaviour::SimConfig;
use crate::cli::global::variable;
use crate::config::file::{ExecConfig, LocalConfig, ProviderConfig, parse_listen_address};
use crate::model::units::{Quantity, Resources, Size, Span};
use crate::util::logging::{LogFormat, LogLevel};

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
    /// Say that the cloud is about to take an instance back
    Interrupt {
        /// Berth's id or the provider's
        id: String,
        /// How long it has left
        #[arg(long, default_value = "2m", value_name = "TIME")]
        notice: Span,
    },
    /// Forget the boot failures that have halted a type, and the smaller sizes that instances have reported
    ResumeLaunches,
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
    /// The zone that it is in
    #[arg(long)]
    pub zone: Option<String>,
    /// Its CPU architecture, such as x86_64 or arm64
    #[arg(long)]
    pub arch: Option<String>,
    /// Its price for an hour
    #[arg(long, value_name = "AMOUNT")]
    pub price: Option<f64>,
    /// Keep off it the containers that do not tolerate this
    #[arg(long)]
    pub taint: Vec<String>,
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
    /// Also remove what `berth init` has created in the cloud
    #[arg(long)]
    pub purge: bool,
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
    /// The pool to check, if there are several
    #[arg(long, value_name = "NAME")]
    pub pool: Option<String>,
    /// The type to launch, also as TYPE/ZONE or TYPE/ZONE/MARKET [default: the cheapest]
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
pub enum ConfigCommand {
    /// Read it as the server would, without starting or contacting anything
    Check {
        /// The file to check [default: the one that --config names]
        file: Option<PathBuf>,
    },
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
#[derive(Args, Default)]
pub struct Setup {
    /// Where instances come from: local, sim, or exec:COMMAND [default: local]
    #[arg(long, value_name = "KIND", value_parser = parse_provider)]
    pub provider: Option<ProviderConfig>,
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
    #[arg(long, env = LISTEN_VARIABLE, value_name = "ADDRESS", value_parser = parse_listen_address)]
    pub listen: Option<SocketAddr>,
    /// Serve HTTPS with this certificate chain, in PEM form
    #[arg(long, value_name = "FILE", requires = "tls_key_file")]
    pub tls_cert_file: Option<PathBuf>,
    /// That certificate's private key
    #[arg(long, value_name = "FILE", requires = "tls_cert_file")]
    pub tls_key_file: Option<PathBuf>,
    /// Listen beyond loopback without TLS, as behind a proxy that adds it
    #[arg(long, conflicts_with = "tls_cert_file")]
    pub allow_plain_http: bool,
    /// How the log's lines are written [default: text]
    #[arg(long, value_name = "FORMAT")]
    pub log_format: Option<LogFormat>,
    /// The least that is worth a line in the log [default: info]
    #[arg(long, value_name = "LEVEL")]
    pub log_level: Option<LogLevel>,
    /// Use this placement component in place of the embedded one
    #[arg(long, value_name = "FILE")]
    pub component: Option<PathBuf>,
    /// Believe a system clock that is over a year ahead of the last change
    #[arg(long)]
    pub trust_clock: bool,
    /// Leave the terminal's session, as a server that `up` starts does
    #[arg(long, hide = true)]
    pub detach: bool,
}

pub const LISTEN_VARIABLE: &str = "BERTH_LISTEN";

pub fn parse_provider(text: &str) -> Result<ProviderConfig, &'static str> {
    match (text, text.strip_prefix("exec:").and_then(shlex::split)) {
        ("local", _) => Ok(ProviderConfig::Local(LocalConfig::default())),
        ("sim", _) => Ok(ProviderConfig::Sim(SimConfig::default())),
        (_, Some(command)) if !command.is_empty() => Ok(ProviderConfig::Exec(ExecConfig { command })),
        _ => Err("use local, sim, or exec: and a command, such as \"exec:python3 my_cloud.py\""),
    }
}
