//! Answers that never change, kept in the data directory so that a restart does not need AWS.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::util::sync::lock;

pub struct Cache {
    path: PathBuf,
    /// Part of every key, so that one region never answers for another.
    scope: String,
    entries: Mutex<BTreeMap<String, Value>>,
}

impl Cache {
    /// A file that is missing or damaged only costs the calls that fill it again.
    pub fn open(data_dir: &Path, scope: String) -> Self {
        let path = data_dir.join("ec2-cache.json");
        let entries = fs::read(&path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        Self { path, scope, entries: Mutex::new(entries.unwrap_or_default()) }
    }

    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        T::deserialize(lock(&self.entries).get(&self.key(name))?).ok()
    }

    pub fn put(&self, name: &str, value: &impl Serialize) {
        let save = || {
            let mut entries = lock(&self.entries);
            entries.insert(self.key(name), serde_json::to_value(value)?);
            let temporary = self.path.with_extension("new");
            fs::write(&temporary, serde_json::to_vec_pretty(&*entries)?)?;
            fs::rename(temporary, &self.path)
        };
        // Some commands work without a data directory.
        if let Some(error) = save().err().filter(|error| error.kind() != std::io::ErrorKind::NotFound) {
            tracing::warn!("cannot write {}, so the next start needs AWS: {error}", self.path.display());
        }
    }

    pub async fn get_or_fetch<T: Serialize + DeserializeOwned>(
        &self,
        name: &str,
        fetch: impl Future<Output = anyhow::Result<T>>,
    ) -> anyhow::Result<T> {
        if let Some(value) = self.get(name) {
            return Ok(value);
        }
        fetch.await.inspect(|value| self.put(name, value))
    }

    fn key(&self, name: &str) -> String {
        format!("{name} in {}", self.scope)
    }
}
