//! The latest commit that this server has seen. A database that has lost commits is a sound one, so only this can tell.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use crate::util::files::open_private;
use crate::util::sync::lock;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    pub epoch: i64,
    pub holder: String,
    pub version: i64,
    pub origin: String,
    /// Tells another fleet from an older state of this one.
    pub owner: Option<String>,
}

/// Its file is never synced, so it may lag but never lead.
#[derive(Default)]
pub struct Seen(Mutex<Mark>, Option<File>);

impl Seen {
    pub fn in_file(path: &Path) -> std::io::Result<Self> {
        let mark = fs::read(path).ok().and_then(|json| serde_json::from_slice(&json).ok());
        Ok(Self(Mutex::new(mark.unwrap_or_default()), Some(open_private(path)?)))
    }

    pub fn get(&self) -> Mark {
        lock(&self.0).clone()
    }

    pub fn change(&self, change: impl FnOnce(&mut Mark)) {
        let mut mark = lock(&self.0);
        change(&mut mark);
        let json = format!("{:511}\n", serde_json::json!(*mark).to_string());
        self.1.iter().for_each(|file| drop(file.write_all_at(json.as_bytes(), 0)));
    }

    pub fn raise(&self, epoch: i64, holder: &str, version: i64) {
        self.change(|mark| (mark.epoch, mark.holder, mark.version) = (epoch, holder.to_owned(), version));
    }
}
