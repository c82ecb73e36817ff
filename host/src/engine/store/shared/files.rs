//! A replica's other files as items.
//!
//! Those that have changed go along with the next commit. So whatever a record relies on has been shared by the time that
//! it is, and a provider or a runtime need not know that its files are.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, ensure};

use super::item::{FILE, Item};
use super::watcher::Watcher;
use crate::model::file_names::{DATABASES, FORMAT, SSH_SOCKETS, UPLOADS};
use crate::util::files::{if_found, open_private, private_folder};

const PART_BYTES: u64 = 4 << 20;

pub struct Files {
    root: PathBuf,
    watcher: Watcher,
    /// Those that the database has. A log is kept open, so that no other file can be taken for it, and read on.
    known: HashMap<PathBuf, Option<File>>,
}

impl Files {
    /// The database must have all that is there.
    pub fn watch(root: &Path) -> Result<Self> {
        let (mut files, mut found) =
            (Self { root: root.to_owned(), watcher: Watcher::new()?, known: HashMap::new() }, BTreeSet::new());
        files.gather(root.to_owned(), &mut found)?;
        for path in found {
            let mut log = is_log(&path).then(|| File::open(&path)).transpose()?;
            log.iter_mut().try_for_each(|log| io::Seek::seek(log, io::SeekFrom::End(0)).map(drop))?;
            files.known.insert(path, log);
        }
        Ok(files)
    }

    pub fn key_of(&self, path: &Path) -> String {
        format!("{FILE}{}", path.strip_prefix(&self.root).unwrap_or(path).display())
    }

    pub fn is_known(&self, path: &Path) -> bool {
        self.known.contains_key(path)
    }

    pub fn add_known(&mut self, path: &Path) {
        self.known.insert(path.to_owned(), None);
    }

    /// If they are not stored then, this is of no more use.
    pub fn take_changes(&mut self) -> Result<Vec<Item>> {
        let all = |known: &HashMap<PathBuf, _>| known.keys().chain([&self.root]).cloned().collect();
        let (changed, mut paths) = (self.watcher.take()?.unwrap_or_else(|| all(&self.known)), BTreeSet::new());
        BTreeSet::from_iter(changed).into_iter().try_for_each(|path| self.gather(path, &mut paths))?;
        paths.into_iter().filter_map(|path| self.change_of(path).transpose()).collect()
    }

    /// A folder is watched before it is read, so that nothing falls between.
    fn gather(&mut self, path: PathBuf, found: &mut BTreeSet<PathBuf>) -> io::Result<()> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_own = path.parent() == Some(&self.root)
            && (DATABASES.iter().any(|database| name.starts_with(database))
                || [FORMAT, "lock", "reserve"].contains(&&*name));
        let is_own = is_own || path == self.root.join(SSH_SOCKETS);
        if path != self.root && (is_own || name.starts_with('.') || name.ends_with(".new")) {
            return Ok(());
        }
        match if_found(fs::symlink_metadata(&path))?.map(|about| about.file_type()) {
            Some(kind) if kind.is_dir() => {
                let entries = if_found(self.watcher.add(&path).and_then(|()| fs::read_dir(&path)))?;
                entries.into_iter().flatten().try_for_each(|entry| self.gather(entry?.path(), found))?;
            }
            Some(kind) if !kind.is_file() => {}
            _ => _ = found.insert(path),
        }
        Ok(())
    }

    fn change_of(&mut self, path: PathBuf) -> Result<Option<Item>> {
        let key = self.key_of(&path);
        let Some(mut file) = if_found(File::open(&path))? else {
            return Ok(self.known.remove(&path).map(|_| Item { key, part: 0, value: None }));
        };
        let mut content = Vec::new();
        match self.known.get_mut(&path) {
            // Its name stands for its content.
            Some(_) if path.starts_with(self.root.join(UPLOADS)) => return Ok(None),
            Some(Some(log)) if log.metadata()?.ino() == file.metadata()?.ino() => {
                let part = io::Seek::stream_position(log)?.try_into()?;
                return Ok((log.read_to_end(&mut content)? > 0).then_some(Item { key, part, value: Some(content) }));
            }
            _ => file.read_to_end(&mut content)?,
        };
        let log = is_log(&path).then_some(file);
        self.known.insert(path, log);
        Ok(Some(Item { key, part: 0, value: Some(content) }))
    }
}

/// One that is only ever added to, or replaced.
fn is_log(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "jsonl")
}

pub fn read_in_parts(key: &str, path: &Path, mut take: impl FnMut(Item) -> Result<()>) -> Result<()> {
    let file = File::open(path)?;
    for part in (0..file.metadata()?.len().max(1)).step_by(PART_BYTES as usize) {
        let mut content = Vec::new();
        (&file).take(PART_BYTES).read_to_end(&mut content)?;
        take(Item { key: key.to_owned(), part: part.try_into()?, value: Some(content) })?;
    }
    Ok(())
}

/// A file's parts must come in order.
pub fn apply(root: &Path, name: &str, part: i64, content: Option<&[u8]>) -> Result<()> {
    ensure!(Path::new(name).components().all(|step| matches!(step, Component::Normal(_))), "it is no file's name");
    let (path, offset) = (root.join(name), u64::try_from(part)?);
    let Some(content) = content else { return Ok(if_found(fs::remove_file(path)).map(drop)?) };
    path.parent().filter(|folder| !folder.exists()).map(private_folder).transpose()?;
    let file = open_private(&path)?;
    file.set_len(offset)?;
    Ok(file.write_all_at(content, offset)?)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;
    use crate::util::files::replace_durably;

    #[test]
    fn a_follower_gets_new_folders_deletions_and_only_the_new_end_of_a_log() {
        let [leader, follower] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let (mut files, path) = (Files::watch(leader.path()).unwrap(), |name| leader.path().join(name));
        let mut follow = || {
            let items = files.take_changes().unwrap();
            let applied =
                |item: &Item| apply(follower.path(), &item.key[FILE.len()..], item.part, item.value.as_deref());
            items.iter().try_for_each(applied).unwrap();
            Vec::from_iter(items.iter().map(|item| format!("{}@{}", item.key, item.part))).join(" ")
        };
        let followed = |name| fs::read_to_string(follower.path().join(name)).ok();

        fs::create_dir_all(path("ssh/keys")).unwrap();
        ["ssh/keys/a", "berth.db-wal", "ssh/.draft"].into_iter().for_each(|name| fs::write(path(name), "key").unwrap());
        let _socket = std::os::unix::net::UnixListener::bind(path("ssh/engine")).unwrap();
        let mut log = replace_durably(&path("sim.jsonl"), b"one ").unwrap();
        assert_eq!(follow(), "file/sim.jsonl@0 file/ssh/keys/a@0");
        log.write_all(b"two").unwrap();
        assert_eq!(
            (follow(), follow(), followed("sim.jsonl").unwrap()),
            ("file/sim.jsonl@4".into(), "".into(), "one two".into())
        );

        replace_durably(&path("sim.jsonl"), b"new").unwrap();
        fs::remove_file(path("ssh/keys/a")).unwrap();
        follow();
        assert_eq!((followed("sim.jsonl").unwrap(), followed("ssh/keys/a")), ("new".into(), None));
        assert!(apply(follower.path(), "../a", 0, None).is_err());
    }
}
