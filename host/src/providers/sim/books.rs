//! Keeps a [`Cloud`] in a file, as a log with one line for each call that changed it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::cloud::{Change, Cloud};
use crate::contract::{CallError, CallResult, Millis};
use crate::files;

/// The log is rewritten when it has grown by this much, or by its compact size if that is more.
const SLACK_BYTES: usize = 4 << 20;

pub struct Books {
    pub cloud: Cloud,
    path: PathBuf,
    /// `None` after a failed write, when the file is behind the cloud.
    log: Option<File>,
    bytes_until_compaction: usize,
}

impl Books {
    pub fn open(path: &Path, mut cloud: Cloud, now: Millis) -> Result<Self> {
        let text = files::if_found(fs::read(path))
            .with_context(|| format!("cannot read {}", path.display()))?
            .unwrap_or_default();
        // A last line without its end belongs to a call that was never answered.
        for (line, number) in text.split_inclusive(|byte| *byte == b'\n').filter(|line| line.ends_with(b"\n")).zip(1..)
        {
            let changes: Vec<Change> = serde_json::from_slice(line)
                .with_context(|| format!("line {number} of {} is damaged", path.display()))?;
            changes.into_iter().for_each(|change| cloud.apply(change));
        }
        cloud.take_changes();
        let mut books = Self { cloud, path: path.to_owned(), log: None, bytes_until_compaction: 0 };
        books.rewrite(now).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(books)
    }

    /// Makes a call, and answers only once its changes are in the file.
    pub fn call<T>(&mut self, now: Millis, call: impl FnOnce(&mut Cloud) -> CallResult<T>) -> CallResult<T> {
        let result = call(&mut self.cloud);
        self.save(now).map_err(|error| CallError::unknown(format!("cannot write {}: {error}", self.path.display())))?;
        result
    }

    fn save(&mut self, now: Millis) -> io::Result<()> {
        let changes = self.cloud.take_changes();
        let Some(mut log) = self.log.take().filter(|_| self.bytes_until_compaction > 0) else {
            return self.rewrite(now);
        };
        if !changes.is_empty() {
            let line = line_of(&changes)?;
            log.write_all(&line)?;
            self.bytes_until_compaction = self.bytes_until_compaction.saturating_sub(line.len());
        }
        self.log = Some(log);
        Ok(())
    }

    fn rewrite(&mut self, now: Millis) -> io::Result<()> {
        let line = line_of(&self.cloud.compact(now))?;
        let log = files::replace_durably(&self.path, &line)?;
        self.bytes_until_compaction = line.len().max(SLACK_BYTES);
        self.log = Some(log);
        Ok(())
    }
}

fn line_of(changes: &[Change]) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(changes)?;
    line.push(b'\n');
    Ok(line)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::providers::sim::cloud::tests::request;

    #[test]
    fn the_cloud_survives_restarts_and_a_torn_last_line() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("sim.log");
        let open = || Books::open(&path, Cloud::new("vm", Default::default()), 0).unwrap();
        let mut books = open();
        books.call(0, |cloud| cloud.launch(0, &request("a", 2))).unwrap();
        books.call(0, |cloud| cloud.place("vm-1", "kept").and(cloud.place("vm-1", "gone"))).unwrap();
        books.call(0, |cloud| cloud.terminate(0, "vm-2").map(|()| cloud.unplace(0, "vm-1", "gone"))).unwrap();
        books.log.unwrap().write_all(b"[{\"serial\"").unwrap();

        // The second time it reads what the first one compacted.
        for mut cloud in [open().cloud, open().cloud] {
            assert_eq!(cloud.launch(0, &request("a", 2)).unwrap(), ["vm-1", "vm-2"]);
            assert_eq!(cloud.launch(0, &request("b", 1)).unwrap(), ["vm-3"]);
            assert!(cloud.find("vm-2").is_err() && cloud.place("vm-1", "gone").is_err());
            assert_eq!(cloud.list_containers("vm-1").into_iter().map(|c| c.id).collect::<Vec<_>>(), ["kept"]);
        }
    }
}
