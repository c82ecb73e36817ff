//! Scratch volumes. The engine creates one with its first container, and knows when its last is gone.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bollard::query_parameters::{ListVolumesOptionsBuilder, RemoveVolumeOptions};
use serde_json::Value;

use super::client::Client;
use super::containers::{Phase, label};
use super::engine::Engine;
use super::errors::{allow, failed_to, status};
use crate::model::calls::within;
use crate::model::contract::CallResult;
use crate::util::digest::Digest;
use crate::util::sync::lock;

const MEASURE_TIMEOUT: Duration = Duration::from_secs(300);

/// Podman gives no labels to a volume that comes with a container, so its name tells whose it is.
fn prefix(owner: &str) -> String {
    format!("berth-scratch-{:.12}-", Digest::of(owner.as_bytes()).to_string())
}

pub fn name(owner: &str, id: &str) -> String {
    prefix(owner) + id
}

impl Engine {
    /// Kills the containers whose volume has passed its size. Engines cannot limit a volume, and are slow to measure one,
    /// so this goes on in the background and then rests for ten times as long.
    pub fn check_volumes(self: Arc<Self>) {
        let Ok(permit) = self.measuring_volumes.clone().try_acquire_owned() else { return };
        tokio::spawn(async move {
            let (_permit, began) = (permit, Instant::now());
            if let Err(error) = within(MEASURE_TIMEOUT, self.kill_overflowing()).await {
                self.context.note_warnings(vec![format!("scratch sizes are not enforced: {}", error.message)]);
            }
            tokio::time::sleep(10 * began.elapsed()).await;
        });
    }

    async fn kill_overflowing(&self) -> CallResult<()> {
        // bollard's model has only the form that came with API 1.52.
        let usage: Value = self.client.get_json("/system/df?type=volume", "measure its volumes").await?;
        let volumes = usage["Volumes"].as_array().into_iter().flatten();
        let bytes: HashMap<_, _> = volumes
            .filter_map(|volume| Some((volume["Name"].as_str()?, volume["UsageData"]["Size"].as_u64()?)))
            .collect();
        for container in self.client.list(&[(label::OWNER, &self.context.owner)]).await? {
            let Ok(size) = container.label(label::SCRATCH_SIZE).parse::<u64>() else { continue };
            let used = bytes.get(container.label(label::SCRATCH));
            if container.phase() == Phase::Running && used.is_some_and(|used| *used > size.saturating_mul(1 << 20)) {
                lock(&self.context.overflows).insert(container.id.clone(), size);
                self.client.kill(&container.id, "KILL").await?;
            }
        }
        Ok(())
    }
}

impl Client {
    /// Removes every scratch volume of this owner that no container has, so also those that a crash has left.
    pub async fn remove_unused_volumes(&self, owner: &str) -> CallResult<()> {
        let (api, prefix) = (self.api().await?, prefix(owner));
        let options = ListVolumesOptionsBuilder::new().filters(&[("dangling", vec!["true"])].into()).build();
        let volumes = match api.list_volumes(Some(options)).await {
            // A proxy may keep volumes from us altogether, which must not keep containers from being unplaced.
            Err(error) if matches!(status(&error), Some(400..500)) => return Ok(()),
            listing => listing.map_err(failed_to("list its volumes"))?.volumes.unwrap_or_default(),
        };
        for volume in volumes.into_iter().filter(|volume| volume.name.starts_with(&prefix)) {
            let removed = api.remove_volume(&volume.name, None::<RemoveVolumeOptions>).await;
            allow(&[404, 409], removed).map_err(failed_to("remove a scratch volume"))?;
        }
        Ok(())
    }
}
