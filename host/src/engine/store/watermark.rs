//! A small file beside the database, with the time of the last commit.
//!
//! A database that has lost its write-ahead log, or the end of it, is a sound database of an earlier moment. Only
//! something outside it can tell. The file is written after the commit and never synced, so it may lag but never lead.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::database::companion;
use crate::model::contract::Millis;
use crate::util::files::open_private;

pub const SUFFIX: &str = "-mark";

pub struct Watermark {
    pub path: PathBuf,
    file: Option<File>,
}

impl Watermark {
    pub fn of(database: &Path) -> Self {
        Self { path: companion(database, SUFFIX), file: None }
    }

    pub fn read(&self) -> Option<Millis> {
        fs::read_to_string(&self.path).ok()?.trim().parse().ok()
    }

    /// The commit stands whether or not this succeeds.
    pub fn raise(&mut self, to: Millis) {
        self.file = self.file.take().or_else(|| open_private(&self.path).ok());
        self.file.iter().for_each(|file| drop(file.write_all_at(format!("{to:020}\n").as_bytes(), 0)));
    }
}
