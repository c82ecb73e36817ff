//! A database that is opened when it is first needed, and used off the async threads.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use tokio::sync::Mutex;

use super::database::{Durability, LogDatabase};

pub struct LazyDatabase {
    path: PathBuf,
    durability: Durability,
    database: Arc<Mutex<Option<LogDatabase>>>,
}

impl LazyDatabase {
    pub fn new(path: PathBuf, durability: Durability) -> Self {
        Self { path, durability, database: Arc::default() }
    }

    pub async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut LogDatabase) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (mut slot, path, durability) =
            (self.database.clone().lock_owned().await, self.path.clone(), self.durability);
        let work = move || {
            let database = slot.take().map_or_else(|| LogDatabase::open(&path, durability), Ok)?;
            work(slot.insert(database))
        };
        tokio::task::spawn_blocking(work).await?
    }

    pub async fn with_existing<T: Default + Send + 'static>(
        &self,
        work: impl FnOnce(&mut LogDatabase) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if self.path.exists() { self.with(work).await } else { Ok(T::default()) }
    }
}
