//! Files for runs, each stored once for each tenant, under a SHA-256. A file's time of change is that of its last use.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use ring::digest::Context;
use tempfile::NamedTempFile;

use crate::engine::store::shared::Term;
use crate::util::digest::Digest;
use crate::util::sync::lock;

pub const LARGEST_BYTES: u64 = 1 << 30;
pub const TOTAL_BYTES: u64 = 20 << 30;

/// After its last use, unless a run that has not ended needs it.
pub const KEPT_FOR: Duration = Duration::from_secs(24 * 3600);

/// The same when room is short: long enough for a client to upload the rest and submit.
pub const KEPT_AT_LEAST: Duration = Duration::from_secs(1800);

#[derive(Debug, thiserror::Error)]
pub(crate) enum UploadError {
    #[error("the file is larger than {} GiB; put it in object storage, and name it by URL", LARGEST_BYTES >> 30)]
    TooLarge,
    #[error("uploads that are in use fill the {} GiB that is set aside for them; try again later", TOTAL_BYTES >> 30)]
    Full,
    #[error("what arrived has the SHA-256 {0}, and not the one in the URL; did the file change meanwhile?")]
    Mismatch(Digest),
    #[error("cannot store the file: {0}")]
    Disk(#[from] io::Error),
    #[error("cannot store the file for now: {0:#}")]
    Unshared(anyhow::Error),
}

pub(crate) struct Uploads {
    folder: PathBuf,
    term: Option<Arc<Term>>,
    /// So that a file is never both renewed and removed.
    turn: Mutex<()>,
    /// Those that are kept however old they are, by the schedule that needs them.
    pinned: Mutex<HashMap<String, Vec<Digest>>>,
    /// How many bytes all drafts together have ever written.
    written: Arc<AtomicU64>,
}

/// An upload under way. Dropping it leaves nothing.
pub(crate) struct Draft {
    file: NamedTempFile,
    digest: Context,
    bytes: u64,
    written: Arc<AtomicU64>,
    /// What that may come to, by the room that there was when this one began.
    most_written: u64,
}

impl Uploads {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, term: None, turn: Mutex::default(), pinned: Mutex::default(), written: Arc::default() }
    }

    /// In a replica. Their times of use are not shared, so the term's beginning counts as one.
    pub fn shared(self, term: Option<Arc<Term>>) -> Self {
        for (path, _) in self.files().filter(|_| term.is_some()) {
            let _ = File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
        }
        Self { term, ..self }
    }

    pub fn path(&self, digest: &Digest) -> PathBuf {
        self.folder.join(digest.to_string())
    }

    /// Counts as a use. Returns the size of the file, if there is one.
    pub fn renew(&self, digest: &Digest) -> Option<u64> {
        let (_permit, file) = (lock(&self.turn), File::open(self.path(digest)).ok()?);
        file.set_modified(SystemTime::now()).and_then(|()| file.metadata()).ok().map(|about| about.len())
    }

    /// Takes the place of what the holder has pinned before.
    pub fn pin(&self, holder: &str, digests: Vec<Digest>) {
        let mut pinned = lock(&self.pinned);
        pinned.insert(holder.to_owned(), digests);
        pinned.retain(|_, digests| !digests.is_empty());
    }

    pub fn room(&self) -> u64 {
        TOTAL_BYTES.saturating_sub(self.files().map(|(_, about)| about.len()).sum())
    }

    pub fn begin(&self) -> io::Result<Draft> {
        crate::util::files::private_folder(&self.folder)?;
        let (written, most_written) = (self.written.clone(), self.written.load(Ordering::Relaxed) + self.room());
        Ok(Draft {
            file: NamedTempFile::new_in(&self.folder)?,
            digest: Digest::begin(),
            bytes: 0,
            written,
            most_written,
        })
    }

    /// Returns its size, once it would survive a loss of power.
    pub fn finish(&self, draft: Draft, expected: &Digest, key: &Digest) -> Result<u64, UploadError> {
        let digest = Digest::from(draft.digest);
        if digest != *expected {
            return Err(UploadError::Mismatch(digest));
        }
        match &self.term {
            Some(term) => term.share_large_file(draft.file.path(), &self.path(key)).map_err(UploadError::Unshared)?,
            None => draft.file.as_file().sync_all()?,
        }
        let _permit = lock(&self.turn);
        draft.file.persist(self.path(key)).map_err(io::Error::from)?;
        // The folder may be new itself.
        self.folder.ancestors().take(2).try_for_each(|folder| File::open(folder)?.sync_all())?;
        Ok(draft.bytes)
    }

    /// For a file of the host's own. Returns what it is stored under, which no tenant can name.
    pub fn store(&self, content: &[u8]) -> Result<Digest, UploadError> {
        let (mut draft, digest) = (self.begin()?, Digest::of(content));
        draft.write(content)?;
        self.finish(draft, &digest, &digest).map(|_| digest)
    }

    /// The drafts that a crash has left are among them.
    pub fn older_than(&self, age: Duration) -> Vec<PathBuf> {
        let is_old = |changed: SystemTime| changed.elapsed().is_ok_and(|elapsed| elapsed >= age);
        self.files().filter(|(_, about)| about.modified().is_ok_and(is_old)).map(|(path, _)| path).collect()
    }

    pub fn remove_older_than(&self, age: Duration, needed: &HashSet<Digest>) {
        let needed: HashSet<_> =
            needed.iter().chain(lock(&self.pinned).values().flatten()).map(|digest| self.path(digest)).collect();
        let _permit = lock(&self.turn);
        for path in self.older_than(age).into_iter().filter(|path| !needed.contains(path)) {
            if let Err(error) = fs::remove_file(&path) {
                tracing::warn!("cannot remove the upload {}: {error}", path.display());
            }
        }
    }

    fn files(&self) -> impl Iterator<Item = (PathBuf, fs::Metadata)> {
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        entries.filter_map(|entry| Some((entry.path(), entry.metadata().ok()?)))
    }
}

impl Draft {
    /// Refuses this many more bytes, if they could not be kept.
    pub fn admit(&self, bytes: u64) -> Result<(), UploadError> {
        match bytes {
            _ if self.bytes.saturating_add(bytes) > LARGEST_BYTES => Err(UploadError::TooLarge),
            _ if self.written.load(Ordering::Relaxed) + bytes > self.most_written => Err(UploadError::Full),
            _ => Ok(()),
        }
    }

    pub fn write(&mut self, piece: &[u8]) -> Result<(), UploadError> {
        self.admit(piece.len() as u64)?;
        self.bytes += piece.len() as u64;
        self.written.fetch_add(piece.len() as u64, Ordering::Relaxed);
        self.digest.update(piece);
        Ok(self.file.write_all(piece)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn upload(uploads: &Uploads, bytes: &[u8], expected: &Digest) -> Result<u64, UploadError> {
        let mut draft = uploads.begin()?;
        draft.write(bytes)?;
        uploads.finish(draft, expected, expected)
    }

    #[test]
    fn a_file_that_is_refused_leaves_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let uploads = Uploads::new(folder.path().into());
        assert!(matches!(upload(&uploads, b"ab", &Digest::of(b"a")), Err(UploadError::Mismatch(_))));
        let mut endless = Draft { bytes: LARGEST_BYTES, ..uploads.begin().unwrap() };
        assert!(matches!(endless.write(b"a"), Err(UploadError::TooLarge)));
        drop(endless);
        assert_eq!(uploads.files().count(), 0);

        File::create(folder.path().join("sparse")).unwrap().set_len(TOTAL_BYTES - 1).unwrap();
        assert!(matches!(upload(&uploads, b"ab", &Digest::of(b"ab")), Err(UploadError::Full)));
        let mut together = [(); 2].map(|()| uploads.begin().unwrap());
        assert_eq!(together.each_mut().map(|draft| draft.write(b"a").is_ok()), [true, false]);
    }

    #[test]
    fn only_what_is_old_unused_and_not_needed_is_removed() {
        let folder = tempfile::tempdir().unwrap();
        let uploads = Uploads::new(folder.path().into());
        let digests = [&b"old"[..], b"renewed", b"needed"].map(|bytes| {
            let digest = Digest::of(bytes);
            upload(&uploads, bytes, &digest).unwrap();
            File::open(uploads.path(&digest)).unwrap().set_modified(SystemTime::now() - 2 * KEPT_FOR).unwrap();
            digest
        });
        uploads.renew(&digests[1]);
        uploads.remove_older_than(KEPT_FOR, &[digests[2].clone()].into());
        assert_eq!(digests.map(|digest| uploads.renew(&digest)), [None, Some(7), Some(6)]);
    }
}
