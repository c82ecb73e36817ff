//! Scratch volumes. The engine creates one with its first container, and knows when its last is gone.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use http::{Method, StatusCode};
use serde_json::{Value, json};

use super::client::{Client, Request, escape};
use super::containers::{Phase, label};
use super::engine::Engine;
use crate::contract::CallResult;
use crate::lock;
use crate::runs::Digest;
use crate::service::within;

const LONGEST_MEASUREMENT: Duration = Duration::from_secs(300);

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
        let Ok(turn) = self.measuring_volumes.clone().try_acquire_owned() else { return };
        tokio::spawn(async move {
            let (_turn, began) = (turn, Instant::now());
            if let Err(error) = within(LONGEST_MEASUREMENT, self.kill_overflowing()).await {
                self.context.note_warnings(vec![format!("scratch sizes are not enforced: {}", error.message)]);
            }
            tokio::time::sleep(10 * began.elapsed()).await;
        });
    }

    async fn kill_overflowing(&self) -> CallResult<()> {
        let reply = self.client.send(Request::new(Method::GET, "/system/df").query("type", "volume")).await?;
        let usage: Value = reply.successful("measure its volumes").await?.json().await?;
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
        let request = Request::new(Method::GET, "/volumes").query("filters", json!({"dangling": ["true"]}));
        let reply = self.send(request).await?;
        // A proxy may keep volumes from us altogether, which must not keep containers from being unplaced.
        if reply.status().is_client_error() {
            return Ok(());
        }
        let (listing, prefix): (Value, _) = (reply.successful("list its volumes").await?.json().await?, prefix(owner));
        let names = listing["Volumes"].as_array().into_iter().flatten().filter_map(|volume| volume["Name"].as_str());
        for name in Vec::from_iter(names.filter(|name| name.starts_with(&prefix))) {
            let reply = self.send(Request::new(Method::DELETE, &format!("/volumes/{}", escape(name)))).await?;
            if !matches!(reply.status(), StatusCode::NOT_FOUND | StatusCode::CONFLICT) {
                reply.successful("remove a scratch volume").await?;
            }
        }
        Ok(())
    }
}
