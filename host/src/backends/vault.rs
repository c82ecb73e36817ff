//! Each container's secrets, for as long as it may have output. Its template will not do: that may have been replaced.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};

use crate::model::mask::Mask;
use crate::util::digest::Digest;
use crate::util::files::{if_found, private_folder, read_stored, replace_durably};
use crate::util::sync::lock;

/// A file for each container that has any, since containers outlive the server.
#[derive(Default)]
pub struct Vault {
    folder: PathBuf,
    masks: Mutex<HashMap<String, Arc<Mask>>>,
}

impl Vault {
    pub fn open(folder: PathBuf) -> Result<Self> {
        let mut masks = HashMap::new();
        let entries = if_found(fs::read_dir(&folder)).with_context(|| format!("cannot read {}", folder.display()))?;
        for entry in entries.into_iter().flatten() {
            let path = entry?.path();
            if path.extension().is_some() {
                // A draft that a crash has left.
                let _ = fs::remove_file(path);
                continue;
            }
            masks.extend(read_mask(&path)?);
        }
        Ok(Self { folder, masks: masks.into() })
    }

    pub fn mask(&self, container_id: &str) -> Arc<Mask> {
        lock(&self.masks).get(container_id).cloned().unwrap_or_default()
    }

    /// Blocks until it would survive a loss of power.
    pub fn keep(&self, container_id: &str, mask: Mask) -> Result<()> {
        if *self.mask(container_id) != mask {
            private_folder(&self.folder)?;
            replace_durably(&self.path(container_id), &serde_json::to_vec(&(container_id, &mask))?)?;
            lock(&self.masks).insert(container_id.to_owned(), mask.into());
        }
        Ok(())
    }

    pub fn container_ids(&self) -> Vec<String> {
        lock(&self.masks).keys().cloned().collect()
    }

    pub async fn forget(&self, container_id: &str) {
        if if_found(tokio::fs::remove_file(self.path(container_id)).await).is_ok() {
            lock(&self.masks).remove(container_id);
        }
    }

    fn path(&self, container_id: &str) -> PathBuf {
        self.folder.join(Digest::of(container_id.as_bytes()).to_string())
    }
}

pub(crate) fn check_mask(path: &Path) -> Result<()> {
    read_mask(path).map(drop)
}

/// With its container's id.
fn read_mask(path: &Path) -> Result<Option<(String, Arc<Mask>)>> {
    // The parser's error could quote a value.
    read_stored(path, |bytes| {
        serde_json::from_slice(&bytes).ok().context("delete it, and one container's secrets are no longer hidden")
    })
}
