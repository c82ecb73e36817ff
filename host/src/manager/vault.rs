//! Drops the secrets of containers that are gone, whether they were unplaced or lost.

use std::sync::Arc;
use std::time::Duration;

use super::service::Handle;
use crate::backends::vault::Vault;

const SWEEP_EVERY: Duration = Duration::from_secs(60);
const SWEPT_AT_ONCE: usize = 200;

/// Runs until it is dropped.
pub async fn keep_sweeping(vault: Arc<Vault>, handle: Handle) {
    loop {
        for ids in vault.container_ids().chunks(SWEPT_AT_ONCE).map(<[_]>::to_vec) {
            let gone = handle.read(move |session| {
                let mut gone = Vec::new();
                for id in &ids {
                    gone.extend(session.get_container(id)?.is_none().then(|| id.clone()));
                }
                Ok(gone)
            });
            // If the manager cannot answer now, the next round will do.
            for id in gone.await.unwrap_or_default() {
                vault.forget(&id).await;
            }
        }
        tokio::time::sleep(SWEEP_EVERY).await;
    }
}
