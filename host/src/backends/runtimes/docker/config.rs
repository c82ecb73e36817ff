//! The `[runtime]` table.

use std::path::PathBuf;

use serde::Deserialize;

use super::endpoint::EndpointTemplate;
use super::mounts::AllowedMount;
use crate::backends::runtimes::image::Image;
use crate::model::units::{Size, Span};

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub(super) endpoint: Option<EndpointTemplate>,
    pub(super) image: Option<Image>,
    spark_image: Option<Image>,
    pub(super) allowed_mounts: Vec<AllowedMount>,
    pub(super) log_size: Size,
    pub(super) stop_grace: Span,
    pub(super) init: Option<bool>,
    pub(super) cgroup_parent: Option<String>,
    pub(super) connect_timeout: Span,
    pub(super) pull_timeout: Span,
    pub(super) keep_connected: u16,
    pub(super) ssh: SshConfig,
    pub(super) tls: Option<TlsConfig>,
    pub(super) registries: Vec<RegistryConfig>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            endpoint: None,
            image: None,
            spark_image: None,
            allowed_mounts: Vec::new(),
            log_size: Size(8),
            stop_grace: Span::seconds(10),
            init: None,
            cgroup_parent: None,
            connect_timeout: Span::seconds(10),
            pull_timeout: Span::seconds(30 * 60),
            keep_connected: 128,
            ssh: SshConfig::default(),
            tls: None,
            registries: Vec::new(),
        }
    }
}

impl Config {
    /// As it is written, for a provider to give to machines that name none.
    pub fn endpoint(&self) -> Option<&str> {
        self.endpoint.as_ref().map(EndpointTemplate::as_str)
    }

    pub fn spark_image(&self) -> Option<&str> {
        self.spark_image.as_ref().map(Image::as_str)
    }

    /// Engines count in whole seconds.
    pub(super) fn stop_seconds(&self) -> u64 {
        self.stop_grace.millis().div_ceil(1000)
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SshConfig {
    pub identity_file: Option<PathBuf>,
    pub host_keys: HostKeys,
    pub known_hosts_file: Option<PathBuf>,
    pub config_file: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum HostKeys {
    #[default]
    Known,
    FirstUse,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TlsConfig {
    pub ca_file: PathBuf,
    pub cert_file: PathBuf,
    pub key_file: PathBuf,
    pub server_name: Option<String>,
}

/// It says where a password is, and never holds one.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RegistryConfig {
    pub prefix: String,
    pub username: String,
    pub password_file: Option<PathBuf>,
    pub password_env: Option<String>,
    pub password_command: Option<Vec<String>>,
}
