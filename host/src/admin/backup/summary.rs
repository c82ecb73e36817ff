//! What a backup says of itself, and what making and restoring one have in common.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;
use tempfile::TempDir;

use crate::config::data_dir::{OWNER, RESTORE};
use crate::engine::store::SqliteStore;
use crate::model::units::timestamp;
use crate::util::random;

#[derive(Serialize)]
pub struct Summary {
    pub owner: Option<String>,
    /// The latest change that it holds.
    pub changed_at: Option<String>,
}

impl Summary {
    pub(super) fn of(store: &SqliteStore) -> Result<Self> {
        let changed_at = Some(store.last_commit()?).filter(|at| *at > 0).map(timestamp);
        Ok(Self { owner: store.fact(OWNER)?, changed_at })
    }
}

/// Copies the database, checks the copy, and marks it as one.
pub fn mark_copy(original: &SqliteStore, target: &Path) -> Result<SqliteStore> {
    original.copy_to(target)?;
    let mut copy = SqliteStore::examine(target)?;
    copy.set_fact(RESTORE, &random::hex::<8>()?)?;
    Ok(copy)
}

pub fn scratch_in(folder: &Path) -> std::io::Result<TempDir> {
    tempfile::Builder::new().prefix(".berth-backup-").permissions(fs::Permissions::from_mode(0o700)).tempdir_in(folder)
}
