//! A scratch volume: a folder that the containers of a pod share, with a file for each of them that says so.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::tree::remove_tree;
use crate::util::files::{if_found, private_folder};

const SHORTEST_PAUSE: Duration = Duration::from_millis(250);

#[derive(Clone, Serialize, Deserialize)]
pub struct Volume(pub PathBuf);

impl Volume {
    /// What containers see of it.
    pub fn files(&self) -> PathBuf {
        self.0.join("files")
    }

    fn users(&self) -> PathBuf {
        self.0.join("users")
    }

    pub fn join(&self, container_id: &str) -> io::Result<()> {
        private_folder(&self.0)?;
        fs::create_dir_all(self.users())?;
        fs::write(self.users().join(container_id), "")?;
        fs::create_dir_all(self.files())
    }

    /// Returns once it holds more than this many MiB. It spends a twentieth of its time on looking, at most.
    pub fn await_overflow(&self, size: u64) {
        loop {
            let began = Instant::now();
            let entries = WalkDir::new(self.files()).into_iter().flatten().filter_map(|entry| entry.metadata().ok());
            // A file with several names counts once.
            let bytes: u64 =
                entries.filter(|about| about.is_file()).map(|about| about.blocks() * 512 / about.nlink().max(1)).sum();
            if bytes > size.saturating_mul(1 << 20) {
                return;
            }
            std::thread::sleep(SHORTEST_PAUSE.max(20 * began.elapsed()));
        }
    }

    /// The last to leave removes it. Repeating it finishes what a crash has cut short.
    pub fn leave(&self, container_id: &str) -> io::Result<()> {
        if_found(fs::remove_file(self.users().join(container_id)))?;
        match if_found(fs::remove_dir(self.users())) {
            Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => Ok(()),
            emptied => emptied.and_then(|_| remove_tree(&self.0)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_goes_with_its_last_user_even_after_a_crash() {
        let root = tempfile::tempdir().unwrap();
        let volume = Volume(root.path().join("pod"));
        volume.join("main").and(volume.join("sidecar")).unwrap();
        volume.leave("main").and(volume.leave("main")).unwrap();
        assert!(volume.files().exists());

        fs::remove_dir_all(volume.users()).unwrap();
        volume.leave("sidecar").and(volume.leave("sidecar")).unwrap();
        assert!(!volume.0.exists());
    }
}
