//! Files that go into a container before it starts, and parts of files that it has written.

use std::path::PathBuf;

use crate::model::contract::Millis;
use crate::model::output::Output;

/// What a container gets besides its request.
#[derive(Clone, Debug, Default)]
pub struct PlaceOptions {
    /// Each goes into the working folder, under a name that holds no `/`, for anybody there to read and run.
    pub files: Vec<(String, PathBuf)>,
    /// Keep at least this much of its output, whatever the runtime's own setting.
    pub log_bytes: u64,
    pub output: Option<Output>,
}

/// A search for the files of some names, wherever they are beneath a folder. It keeps the latest to have changed.
#[derive(Clone, Debug)]
pub struct FileSearch {
    /// Relative to the container's working folder.
    pub folder: String,
    /// With none, any will do.
    pub names: &'static [&'static str],
    pub most_files: usize,
    pub part: Part,
    /// Complete as far as it goes, so a search can be dropped at any time.
    pub found: Vec<FoundFile>,
}

/// How many bytes of each file are read.
#[derive(Clone, Copy, Debug)]
pub enum Part {
    /// Of any file, as it is.
    Head(u64),
    /// Of a text, in which secrets are hidden.
    Tail(u64),
}

impl Part {
    /// Its offset and its length, in a file of this size.
    pub(super) fn within(self, size: u64) -> (u64, u64) {
        match self {
            Self::Head(bytes) => (0, size.min(bytes)),
            Self::Tail(bytes) => (size.saturating_sub(bytes), size.min(bytes)),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct FoundFile {
    /// Relative to the container's working folder.
    pub path: String,
    pub modified: Millis,
    pub size: u64,
    pub content: Vec<u8>,
}

impl FileSearch {
    pub(super) fn wants(&self, path: &str, size: u64) -> bool {
        size > 0 && path.rsplit('/').next().is_some_and(|name| self.names.is_empty() || self.names.contains(&name))
    }

    pub(super) fn add(&mut self, file: FoundFile) {
        self.found.retain(|other| other.path != file.path);
        self.found.insert(self.found.partition_point(|other| other.modified > file.modified), file);
        self.found.truncate(self.most_files);
    }
}
