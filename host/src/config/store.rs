//! The `[store]` table: a PostgreSQL database that several servers share.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde::Deserialize;

use crate::engine::store::shared::Access;
use crate::model::units::Span;

const LEASE: Duration = Duration::from_secs(2);
const SHORTEST_LEASE: Duration = Duration::from_millis(500);
const LONGEST_LEASE: Duration = Duration::from_secs(600);

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StoreConfig {
    url: String,
    pub(super) ca_file: Option<PathBuf>,
    lease: Option<Span>,
    /// The host name or address by which the other servers reach this one.
    pub advertise: Option<String>,
}

impl StoreConfig {
    pub fn access(&self) -> Result<Arc<Access>> {
        let lease = self.lease.map_or(LEASE, |lease| lease.0);
        ensure!((SHORTEST_LEASE..=LONGEST_LEASE).contains(&lease), "store.lease must be from 500ms to 10m");
        let is_host = |host: &String| {
            host.parse::<std::net::IpAddr>().is_ok() || !host.is_empty() && !host.contains([':', '/', ' '])
        };
        ensure!(
            self.advertise.iter().all(is_host),
            "store.advertise must be a host name or an address, with no scheme or port"
        );
        Ok(Access::new(&self.url, self.ca_file.as_deref(), lease)?.into())
    }
}

/// The URL may hold a password.
impl fmt::Debug for StoreConfig {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("StoreConfig").finish_non_exhaustive()
    }
}
