//! A plugin's settings, as they are written.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::path::PathBuf;

use serde::Deserialize;

use super::origin::OriginPattern;
use crate::model::units::{Size, Span};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub path: PathBuf,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// Names of the server's own variables. Their values are hidden in whatever the plugin says.
    #[serde(default)]
    pub secret_env: Vec<String>,
    #[serde(default)]
    pub folders: Vec<Folder>,
    #[serde(default)]
    pub http_hosts: Vec<OriginPattern>,
    /// For each call in flight.
    #[serde(default = "default_memory")]
    pub memory: Size,
    /// For one call, waiting included.
    #[serde(default = "default_deadline")]
    pub deadline: Span,
    /// How many calls run at once.
    #[serde(default = "default_concurrency")]
    pub concurrency: NonZeroU16,
    /// The pause between looks at booting instances.
    #[serde(default = "default_poll_every")]
    pub poll_every: Span,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Folder {
    pub path: PathBuf,
    /// Where the plugin sees it.
    pub at: String,
    #[serde(default)]
    pub writable: bool,
}

fn default_memory() -> Size {
    Size(128)
}

/// Below the default `call_timeout`, so that it is the plugin's deadline that gets named.
fn default_deadline() -> Span {
    Span::seconds(30)
}

fn default_concurrency() -> NonZeroU16 {
    const { NonZeroU16::new(128).unwrap() }
}

fn default_poll_every() -> Span {
    Span::seconds(1)
}
