//! The configuration as it is written. Every key is optional, and an unknown one is refused.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use super::catalog::Catalog;
use super::store::StoreConfig;
use super::tenants::Tenant;
use super::{catalog, toml_file};
use crate::backends::pair::Implementations;
use crate::backends::providers::kubernetes;
use crate::backends::providers::sim::behaviour::SimConfig;
use crate::backends::providers::{ec2, machines, wasm};
use crate::backends::runtimes::docker;
use crate::model::fleet::{Fleet, InstanceType};
use crate::model::ranking::Ranking;
use crate::model::units::{Size, Span};
use crate::model::webhook::Webhook;
use crate::util::logging::LogConfig;

/// The tables whose `kind` says which other keys they have.
const TAGGED: &[&str] = &["provider", "runtime"];

/// Only [`Self::read`] and [`Self::parse`] understand `kind`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ConfigFile {
    #[serde(deserialize_with = "listen_address")]
    pub listen: Option<SocketAddr>,
    #[serde(deserialize_with = "listen_address")]
    pub ui_listen: Option<SocketAddr>,
    pub ui_url: Option<String>,
    pub tls: Option<TlsFiles>,
    pub allow_plain_http: bool,
    pub data_dir: Option<PathBuf>,
    pub store: Option<StoreConfig>,
    pub owner: Option<String>,
    pub log: LogConfig,
    pub container: ContainerDefaults,
    pub provider: Option<ProviderConfig>,
    pub runtime: Option<RuntimeConfig>,
    pub pools: BTreeMap<String, PoolConfig>,
    pub instance_types: Vec<InstanceType>,
    #[serde(deserialize_with = "catalog::path_or_table")]
    pub catalog: Option<Catalog>,
    pub fleet: Fleet,
    pub jobs: JobDefaults,
    pub spark: SparkConfig,
    pub tenants: BTreeMap<String, Tenant>,
    pub webhooks: Vec<Webhook>,
    pub component: Component,
    /// What relative paths start from.
    #[serde(skip)]
    pub folder: PathBuf,
}

impl ConfigFile {
    pub fn read(path: &Path) -> Result<Self> {
        let folder = std::path::absolute(path)?.parent().map(Path::to_owned).unwrap_or_default();
        Ok(Self { folder, ..toml_file::read_with_kinds(path, TAGGED)? })
    }

    pub fn parse(text: &str) -> Result<Self> {
        toml_file::parse(text, TAGGED).map_err(anyhow::Error::msg)
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PoolConfig {
    /// The higher is launched into first.
    pub priority: i32,
    pub max_instances: Option<u32>,
    pub provider: Option<ProviderConfig>,
    pub runtime: Option<RuntimeConfig>,
}

/// What the API identifies itself with, in PEM form.
#[derive(Clone, Debug, Deserialize)]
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
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum ProviderConfig {
    Local(LocalConfig),
    Sim(SimConfig),
    Exec(ExecConfig),
    Static(machines::Config),
    Ec2(Box<ec2::Config>),
    Kubernetes(Box<kubernetes::Config>),
    Wasm(wasm::Config),
    /// Supplied by a program that embeds Berth.
    #[serde(skip)]
    Embedded(Implementations),
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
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

/// The configuration's `[jobs]`, for a job that names no ranking.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct JobDefaults {
    pub ranking: Ranking,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SparkConfig {
    /// Where every Spark cluster keeps its tables.
    pub warehouse: Option<String>,
    pub metastore: Option<Metastore>,
    /// How long a history server stays after the last request for its pages.
    pub history_idle: Option<Span>,
}

/// Hive's, as a service or as its database.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub enum Metastore {
    Thrift(String),
    Database { url: String, driver: String },
}

impl TryFrom<String> for Metastore {
    type Error = &'static str;

    fn try_from(url: String) -> Result<Self, Self::Error> {
        let driver = match url.split(':').collect::<Vec<_>>()[..] {
            ["thrift", _, _, ..] => return Ok(Self::Thrift(url)),
            ["jdbc", "postgresql", ..] => "org.postgresql.Driver",
            ["jdbc", "mysql", ..] => "com.mysql.cj.jdbc.Driver",
            ["jdbc", "mariadb", ..] => "org.mariadb.jdbc.Driver",
            _ => return Err("write thrift://HOST:PORT, or a JDBC URL of PostgreSQL, MySQL or MariaDB"),
        };
        Ok(Self::Database { url, driver: driver.to_owned() })
    }
}

/// A URL may hold a password.
impl std::fmt::Debug for Metastore {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("Metastore")
    }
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
            ("[spark]\nmetastore = \"hive:9083\"", "thrift://HOST:PORT"),
        ] {
            let error = ConfigFile::parse(text).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
