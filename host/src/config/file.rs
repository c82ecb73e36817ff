//! The configuration as it is written. Every key is optional, and an unknown one is refused.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::Result;
use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use super::catalog::{self, Catalog};
use super::{Tenant, read_toml};
use crate::jobs::JobDefaults;
pub use crate::logging::{LogConfig, LogFormat, LogLevel};
use crate::providers::{ec2, machines, wasm};
use crate::runtimes::docker;
use crate::service::Backends;
use crate::spec::Arch;
use crate::units::{Resources, Size, Span, SpanOrNever};

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ConfigFile {
    #[serde(deserialize_with = "listen_address")]
    pub listen: Option<SocketAddr>,
    pub tls: Option<TlsFiles>,
    pub allow_plain_http: bool,
    pub data_dir: Option<PathBuf>,
    pub owner: Option<String>,
    pub log: LogConfig,
    pub container: ContainerDefaults,
    pub provider: Option<ProviderConfig>,
    pub runtime: Option<RuntimeConfig>,
    pub instance_types: Vec<InstanceType>,
    #[serde(deserialize_with = "catalog::path_or_table")]
    pub catalog: Option<Catalog>,
    pub fleet: Fleet,
    pub jobs: JobDefaults,
    pub tenants: BTreeMap<String, Tenant>,
    pub component: Component,
    /// What relative paths start from.
    #[serde(skip)]
    pub folder: PathBuf,
}

impl ConfigFile {
    pub fn read(path: &Path) -> Result<Self> {
        let folder = std::path::absolute(path)?.parent().map(Path::to_owned).unwrap_or_default();
        Ok(Self { folder, ..read_toml(path)? })
    }

    pub fn parse(text: &str) -> Result<Self> {
        super::toml_file::parse(text).map_err(anyhow::Error::msg)
    }
}

/// What the API identifies itself with, in PEM form.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TlsFiles {
    pub cert_file: PathBuf,
    pub key_file: PathBuf,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ContainerDefaults {
    pub memory: Option<Size>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum ProviderConfig {
    Local(LocalConfig),
    Sim(SimConfig),
    Exec(ExecConfig),
    Static(machines::Config),
    Ec2(Box<ec2::Config>),
    Wasm(wasm::Config),
    /// Supplied by a program that embeds Berth.
    #[serde(skip)]
    Embedded(Backends),
}

impl ProviderConfig {
    /// Whether its instances are slices of this machine, with real containers.
    pub(crate) fn is_this_machine(&self, runtime: Option<&RuntimeConfig>) -> bool {
        matches!(self, Self::Local(_) | Self::Sim(_)) && !matches!(runtime, None | Some(RuntimeConfig::Sim {}))
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum RuntimeConfig {
    Process(ProcessConfig),
    Sim {},
    Exec(ExecConfig),
    Docker(Box<docker::Config>),
    Wasm(wasm::Config),
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LocalConfig {
    /// Where containers listen, and are reached.
    pub address: String,
}

impl Default for LocalConfig {
    fn default() -> Self {
        Self { address: "127.0.0.1".to_owned() }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SimConfig {
    pub boot_time: Option<Span>,
    pub boot_jitter: Option<Span>,
    pub list_lag: Option<Span>,
    pub calls_per_second: Option<std::num::NonZeroU32>,
    pub stock: BTreeMap<String, u32>,
    /// By type: what its instances report once they have booted.
    pub measured: BTreeMap<String, Resources>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExecConfig {
    pub command: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProcessConfig {
    pub enforce_limits: bool,
    pub log_size: Size,
    pub stop_grace: Span,
}

impl Default for ProcessConfig {
    fn default() -> Self {
        Self { enforce_limits: true, log_size: Size(8), stop_grace: Span::seconds(10) }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct InstanceType {
    pub name: String,
    pub zone: Option<String>,
    /// Stands for one entry in each of these.
    #[serde(default)]
    pub zones: Vec<String>,
    pub market: Option<String>,
    pub arch: Option<Arch>,
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    #[serde(default)]
    pub taints: Vec<String>,
    /// In place of the fleet's.
    pub reserve: Option<Resources>,
    /// A provider that knows the type can fill these in.
    #[serde(default)]
    pub resources: Resources,
    pub price: Option<f64>,
    #[serde(default)]
    pub parameters: BTreeMap<String, String>,
    /// In each zone and market.
    pub max_instances: Option<u32>,
    /// Whom it is set aside for.
    pub tenant: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Fleet {
    pub reconcile_every: Span,
    pub missing_grace: Span,
    pub boot_timeout: Span,
    pub call_timeout: Span,
    pub objective: Objective,
    /// Counted in steps, so it is only roughly a time.
    pub search_budget: Span,
    pub reserve: Resources,
    pub warm_instances: u32,
    pub warm_type: Option<String>,
    pub max_instances: Option<u32>,
    /// Without it, only instances that cost money are released.
    pub release_idle_after: Option<SpanOrNever>,
    pub hold_after: SpanOrNever,
    #[serde(deserialize_with = "port_range")]
    pub ports: RangeInclusive<u16>,
}

impl Default for Fleet {
    fn default() -> Self {
        Self {
            reconcile_every: Span::seconds(10),
            missing_grace: Span::seconds(5 * 60),
            boot_timeout: Span::seconds(10 * 60),
            call_timeout: Span::seconds(60),
            objective: Objective::Count,
            search_budget: Span::seconds(1),
            reserve: Resources::default(),
            warm_instances: 0,
            warm_type: None,
            max_instances: None,
            release_idle_after: None,
            hold_after: SpanOrNever(Some(Span::seconds(15 * 60))),
            // Below the ports that Linux and macOS hand out to outgoing connections.
            ports: 20_000..=29_999,
        }
    }
}

/// What placement minimises.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Objective {
    Count,
    Cost,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Component {
    pub path: Option<PathBuf>,
    pub memory: Option<Size>,
    pub deadline: Option<Span>,
    pub cache_dir: Option<PathBuf>,
}

pub fn parse_listen_address(text: &str) -> Result<SocketAddr, String> {
    let numeric = text.strip_prefix("localhost:").map_or_else(|| text.to_owned(), |port| format!("127.0.0.1:{port}"));
    numeric.parse().map_err(|_| format!("{text:?} is not an address with a port, such as \"127.0.0.1:7410\""))
}

fn listen_address<'de, D: Deserializer<'de>>(input: D) -> Result<Option<SocketAddr>, D::Error> {
    parse_listen_address(&String::deserialize(input)?).map(Some).map_err(D::Error::custom)
}

fn port_range<'de, D: Deserializer<'de>>(input: D) -> Result<RangeInclusive<u16>, D::Error> {
    let text = String::deserialize(input)?;
    let range =
        text.split_once('-').and_then(|(first, last)| Some(first.trim().parse().ok()?..=last.trim().parse().ok()?));
    let range = range.filter(|range| !range.is_empty() && *range.start() > 0);
    range.ok_or_else(|| D::Error::custom(format!("{text:?} is not a range of ports, such as \"20000-29999\"")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistake_is_named_wherever_it_is() {
        for (text, cause) in [
            ("lisen = 1", "lisen"),
            ("listen = \"7410\"", "127.0.0.1:7410"),
            ("[fleet]\nmax_instance = 1", "max_instance`"),
            ("[fleet]\nboot_timeout = 600", "unit"),
            ("[fleet]\nports = \"9-1\"", "range of ports"),
            ("[container]\nmemory = 30", "no unit"),
            ("[provider]\nkind = \"cloud\"", "`local`"),
            ("[provider]\nkind = \"sim\"\nboot = \"1s\"", "boot_time"),
            ("[runtime]\nkind = \"sim\"\ncommand = []", "command"),
            ("[provider]\nkind = \"exec\"", "command"),
        ] {
            let error = toml::from_str::<ConfigFile>(text).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
