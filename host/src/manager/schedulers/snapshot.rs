//! The fleet's capacity, and its changes.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use tokio::time::{Instant, timeout_at};

use crate::manager::Manager;
use crate::model::contract::{Changes, DEFAULT_TENANT, InstanceRoom, from_properties};
use crate::model::error::Error;
use crate::model::units::Resources;

#[derive(Serialize, JsonSchema)]
pub struct Snapshot {
    /// The next `since`.
    version: String,
    /// Forget what you knew first.
    reset: bool,
    instances: Vec<InstanceCapacity>,
    /// Ids of instances to forget.
    removed: Vec<String>,
    /// Whether `limit` has cut it short.
    more: bool,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "InstanceCapacity")]
pub struct InstanceCapacity {
    id: String,
    labels: BTreeMap<String, String>,
    taints: Vec<String>,
    /// Whether it takes new containers of the tenant.
    open: bool,
    ready: bool,
    capacity: Resources,
    /// What is on offer counts as free.
    free: Resources,
}

impl From<InstanceRoom> for InstanceCapacity {
    fn from(capacity: InstanceRoom) -> Self {
        Self {
            id: capacity.id,
            labels: from_properties(capacity.labels),
            taints: capacity.taints,
            open: capacity.is_open,
            ready: capacity.is_ready,
            capacity: capacity.capacity.into(),
            free: capacity.free.into(),
        }
    }
}

impl Manager {
    /// Up to `limit` changes after the version `since`. While there are none, it waits for as long as `time_limit`.
    pub(crate) async fn snapshot(
        &self,
        tenant: Option<String>,
        mut since: Option<String>,
        limit: u32,
        time_limit: Duration,
    ) -> Result<Snapshot, Error> {
        // As in a transaction, so that what is open here is open there.
        let tenant = self.caller.claim(tenant)?.unwrap_or_else(|| DEFAULT_TENANT.to_owned());
        let deadline = Instant::now() + time_limit;
        loop {
            let (whose, known) = (tenant.clone(), since.clone());
            let read = self.handle.read(move |session| session.read_changes(Some(&whose), known.as_deref(), limit));
            let changes = read.await??;
            let has_news = changes.is_reset || !changes.instances.is_empty() || !changes.removed.is_empty();
            if has_news || Instant::now() >= deadline {
                return Ok(self.show(changes));
            }
            let version = since.insert(changes.version.clone()).clone();
            let news = self.handle.until(move |session| {
                Ok(!session
                    .read_changes(None, Some(&version), 0)?
                    .is_ok_and(|changes| !changes.is_reset && !changes.has_more))
            });
            match timeout_at(deadline, news).await {
                Ok(woken) => woken?,
                Err(_) => return Ok(self.show(changes)),
            }
        }
    }

    /// A tenant's token learns nothing of an instance that it cannot use: to it, that is gone.
    fn show(&self, Changes { version, is_reset, instances, mut removed, has_more, .. }: Changes) -> Snapshot {
        let (shown, hidden): (Vec<_>, Vec<_>) =
            instances.into_iter().partition(|capacity| capacity.is_open || self.caller.tenant().is_none());
        removed.extend(hidden.into_iter().filter(|_| !is_reset).map(|capacity| capacity.id));
        let instances = shown.into_iter().map(InstanceCapacity::from).collect();
        Snapshot { version, reset: is_reset, instances, removed, more: has_more }
    }
}
