//! Keeps a [`Cloud`] in a file, as a log in which each line holds the changes of whole calls.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::cloud::{Change, Cloud};
use crate::model::contract::{CallError, CallResult, Millis};
use crate::util::files;

/// The log is rewritten once it has twice as many changes as it needs, and this many more.
const SLACK: usize = 20_000;

/// In a rewritten log, so that reading it never holds all of them.
const CHANGES_PER_LINE: usize = 1000;

pub struct Records {
    pub cloud: Cloud,
    path: PathBuf,
    /// `None` after a failed write, when the file is behind the cloud.
    log: Option<File>,
    /// How long the log may get before it is looked at for waste.
    next_review: usize,
    /// How many saves have succeeded.
    saves: u64,
}

impl Records {
    pub fn open(path: &Path, mut cloud: Cloud, now: Millis) -> Result<Self> {
        let is_whole = replay(path, |change| cloud.apply(change))?;
        cloud.unsaved = Some(Vec::new());
        let mut records = Self { cloud, path: path.to_owned(), log: None, next_review: 0, saves: 0 };
        let mut open = || {
            records.log = is_whole.then(|| File::options().append(true).open(path)).transpose()?;
            records.append(now)
        };
        open().with_context(|| format!("cannot write {}", path.display()))?;
        Ok(records)
    }

    /// The number of the save that will bring the file level with the cloud, unless it is level already.
    pub fn due_save(&self) -> Option<u64> {
        let is_behind = self.log.is_none() || self.cloud.unsaved.as_ref().is_some_and(|unsaved| !unsaved.is_empty());
        is_behind.then_some(self.saves + 1)
    }

    /// Makes that save, unless another call has.
    pub fn save(&mut self, number: u64, now: Millis) -> CallResult<()> {
        if self.saves < number {
            self.append(now)
                .map_err(|error| CallError::unknown(format!("cannot write {}: {error}", self.path.display())))?;
            self.saves = number;
        }
        Ok(())
    }

    fn append(&mut self, now: Millis) -> io::Result<()> {
        let mut line = self.cloud.unsaved.replace(Vec::new()).unwrap_or_default();
        let Some(mut log) = self.log.take().filter(|_| !self.is_wasteful(now)) else {
            return self.rewrite(now);
        };
        if let Some(first_comma) = line.first_mut() {
            *first_comma = b'[';
            line.extend(b"]\n");
            log.write_all(&line)?;
        }
        self.log = Some(log);
        Ok(())
    }

    fn is_wasteful(&mut self, now: Millis) -> bool {
        self.cloud.logged >= self.next_review && {
            let most = 2 * self.cloud.forget_expired(now) + SLACK;
            self.next_review = most.max(self.cloud.logged + SLACK);
            self.cloud.logged >= most
        }
    }

    fn rewrite(&mut self, now: Millis) -> io::Result<()> {
        let (needed, mut text) = (self.cloud.forget_expired(now), Vec::new());
        let mut changes = self.cloud.changes().peekable();
        while changes.peek().is_some() {
            serde_json::to_writer(&mut text, &Vec::from_iter(changes.by_ref().take(CHANGES_PER_LINE)))?;
            text.push(b'\n');
        }
        drop(changes);
        self.log = Some(files::replace_durably(&self.path, &text)?);
        (self.cloud.logged, self.next_review) = (needed, 2 * needed + SLACK);
        Ok(())
    }
}

pub(crate) fn check_records(path: &Path) -> Result<()> {
    replay(path, drop).map(drop)
}

/// Returns whether the file is there, and ends in a whole line.
fn replay(path: &Path, mut apply: impl FnMut(Change)) -> Result<bool> {
    let read = files::read_stored(path, |text| {
        // The first line is written whole. A later one without its end belongs to a call that was never answered.
        ensure!(text.contains(&b'\n'), "line 1 is incomplete");
        let lines = text.split_inclusive(|byte| *byte == b'\n').filter(|line| line.ends_with(b"\n"));
        for (line, number) in lines.zip(1..) {
            let changes: Vec<Change> = serde_json::from_slice(line).with_context(|| format!("line {number}"))?;
            changes.into_iter().for_each(&mut apply);
        }
        Ok(text.ends_with(b"\n"))
    });
    Ok(read? == Some(true))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backends::providers::sim::tests::request;

    #[test]
    fn the_cloud_survives_restarts_and_a_torn_last_line() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("sim.log");
        let open = || Records::open(&path, Cloud::new("vm", Default::default()), 0).unwrap();
        let mut records = open();
        records.cloud.launch(0, &request("a", 2)).unwrap();
        records.cloud.place("vm-1", "kept").and(records.cloud.place("vm-1", "gone")).unwrap();
        records.save(records.due_save().unwrap(), 0).unwrap();
        records.cloud.terminate(0, "vm-2").unwrap();
        records.cloud.unplace(0, "vm-1", "gone");
        records.save(records.due_save().unwrap(), 0).unwrap();
        assert_eq!(records.due_save(), None);
        records.log.unwrap().write_all(b"[{\"serial\"").unwrap();

        // The second time it reads what the first one compacted.
        for mut cloud in [open().cloud, open().cloud] {
            assert_eq!(cloud.launch(0, &request("a", 2)).unwrap(), ["vm-1", "vm-2"]);
            assert_eq!(cloud.launch(0, &request("b", 1)).unwrap(), ["vm-3"]);
            assert!(cloud.find("vm-2").is_err() && cloud.place("vm-1", "gone").is_err());
            assert_eq!(cloud.list_containers("vm-1").into_iter().map(|c| c.id).collect::<Vec<_>>(), ["kept"]);
        }
    }

    #[test]
    fn the_log_is_rewritten_only_once_most_of_it_has_expired() {
        const DAY: Millis = 24 * 3_600_000;
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("sim.log");
        let open = |now| Records::open(&path, Cloud::new("vm", Default::default()), now).unwrap();
        let size = || path.metadata().unwrap().len();
        let mut records = open(0);
        records.cloud.launch(0, &request("a", 1)).and(records.cloud.place("vm-1", "kept")).unwrap();
        for id in (0..SLACK).map(|number| number.to_string()) {
            records.cloud.place("vm-1", &id).unwrap();
            records.cloud.unplace(0, "vm-1", &id);
        }
        records.save(records.due_save().unwrap(), 0).unwrap();
        let before = size();
        assert!(open(DAY - 1).cloud.place("vm-1", "7").is_err() && size() == before);
        drop(open(DAY));
        let mut cloud = open(DAY).cloud;
        assert!(size() < 500 && cloud.list_containers("vm-1").len() == 1);
        assert_eq!(cloud.launch(DAY, &request("a", 1)).unwrap(), ["vm-1"]);
    }
}
