//! A database that is opened when it is first needed, and used off the async threads.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use tokio::sync::Mutex;

use super::database::{Durability, LogDatabase};
use crate::engine::store::shared::Term;

pub struct LazyDatabase {
    path: PathBuf,
    durability: Durability,
    term: Option<Arc<Term>>,
    database: Arc<Mutex<Option<LogDatabase>>>,
}

impl LazyDatabase {
    pub fn new(path: PathBuf, durability: Durability, term: Option<Arc<Term>>) -> Self {
        Self { path, durability, term, database: Arc::default() }
    }

    pub async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut LogDatabase) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (mut slot, path, durability) =
            (self.database.clone().lock_owned().await, self.path.clone(), self.durability);
        let term = self.term.clone();
        let open = move || match (LogDatabase::open(&path, durability)?, term) {
            (database, Some(term)) => database.shared(&path.file_name().unwrap_or_default().to_string_lossy(), term),
            (database, None) => Ok(database),
        };
        let work = move || {
            let database = slot.take().map_or_else(open, Ok)?;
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
