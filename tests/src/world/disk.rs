//! The real SQLite store, normally in memory, behind a switch that makes commits go wrong.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::{Result, bail};
use berth_host::internals::contract::{Millis, StoredRecord};
use berth_host::internals::engine::{SqliteStore, Store, Writes};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DiskMode {
    Healthy,
    /// A commit fails, and stores nothing.
    Full,
    /// A commit is stored, and then reported as failed, as when the process dies right after it.
    Unconfirmed,
    /// A commit is reported as stored, and is not. No manager can keep its promises on this.
    Lying,
}

/// Clones share one store, so it outlives any kernel.
#[derive(Clone)]
pub struct Disk(Arc<Mutex<(SqliteStore, DiskMode)>>, Arc<AtomicU64>);

impl Default for Disk {
    fn default() -> Self {
        Self::of(SqliteStore::in_memory().unwrap())
    }
}

impl Disk {
    pub fn of(store: SqliteStore) -> Self {
        Self(Arc::new(Mutex::new((store, DiskMode::Healthy))), Arc::default())
    }

    /// Failed ones included.
    pub fn commits(&self) -> u64 {
        self.1.load(Ordering::Relaxed)
    }

    pub fn set_mode(&self, mode: DiskMode) {
        self.0.lock().unwrap().1 = mode;
    }
}

impl Store for Disk {
    fn load(&mut self, take: &mut dyn FnMut(&[StoredRecord]) -> Result<()>) -> Result<()> {
        self.0.lock().unwrap().0.load(take)
    }

    fn commit(&mut self, now: Millis, writes: &Writes) -> Result<()> {
        self.1.fetch_add(1, Ordering::Relaxed);
        let (store, mode) = &mut *self.0.lock().unwrap();
        if matches!(mode, DiskMode::Healthy | DiskMode::Unconfirmed) {
            store.commit(now, writes)?;
        }
        if matches!(mode, DiskMode::Full | DiskMode::Unconfirmed) {
            bail!("the disk is full");
        }
        Ok(())
    }
}
