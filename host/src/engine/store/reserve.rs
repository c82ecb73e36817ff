//! Disk space that is set aside, so that the bill can be stopped when the disk is full.
//!
//! It is given up a little at a time, since whatever has filled the disk may still be writing. While any is missing, no
//! new work is taken on.

use std::io;
use std::io::ErrorKind::{QuotaExceeded, StorageFull};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use rustix::fs::{FallocateFlags, fallocate, statvfs};

use crate::util::files::open_private;
use crate::util::sync::lock;

const WHOLE: u64 = 16 << 20;
const STEP: u64 = 1 << 20;

pub struct Reserve {
    path: PathBuf,
    state: Mutex<State>,
}

struct State {
    size: u64,
    /// What the manager does by itself must leave this much for the next command that ends something.
    floor: u64,
}

impl Reserve {
    pub fn in_folder(folder: &Path) -> Self {
        let path = folder.join("reserve");
        let size = path.metadata().map_or(0, |about| about.len());
        Self { path, state: Mutex::new(State { size, floor: size / 2 }) }
    }

    /// Why no new work can be taken on, if the reserve cannot be made whole.
    pub fn shortage(&self) -> Option<String> {
        let mut state = lock(&self.state);
        if state.size < WHOLE && self.free_bytes() >= WHOLE - state.size + STEP {
            // Any other failure, as on a file system that cannot do this, is no reason to refuse work.
            if !self.allocate().is_err_and(|error| matches!(error.kind(), StorageFull | QuotaExceeded)) {
                *state = State { size: WHOLE, floor: WHOLE / 2 };
            }
        }
        (state.size < WHOLE).then(|| {
            let needed = (WHOLE - state.size + STEP).saturating_sub(self.free_bytes()).div_ceil(STEP);
            format!("the disk is full: free {needed} MiB or more for the data directory. `down`, `cancel` and `release` still work")
        })
    }

    /// For a command that ends something. Others than the database may have to write for it too.
    pub fn make_room(&self) {
        {
            let mut state = lock(&self.state);
            state.floor = state.floor.min(state.size / 2);
        }
        if self.free_bytes() < STEP {
            self.give_up_some();
        }
    }

    /// Returns whether there was any to give.
    pub fn give_up_some(&self) -> bool {
        let mut state = lock(&self.state);
        let size = state.size.saturating_sub(STEP).max(state.floor);
        let has_shrunk = size < state.size && open_private(&self.path).and_then(|file| file.set_len(size)).is_ok();
        state.size = if has_shrunk { size } else { state.size };
        has_shrunk
    }

    fn allocate(&self) -> io::Result<()> {
        Ok(fallocate(open_private(&self.path)?, FallocateFlags::empty(), 0, WHOLE)?)
    }

    fn free_bytes(&self) -> u64 {
        let about = statvfs(self.path.parent().unwrap_or(&self.path));
        about.map_or(u64::MAX, |about| about.f_bavail.saturating_mul(about.f_frsize))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manager_s_own_writes_leave_half_for_each_next_command() {
        let folder = tempfile::tempdir().unwrap();
        let reserve = Reserve::in_folder(folder.path());
        assert_eq!(reserve.shortage(), None);
        let use_up = || {
            while reserve.give_up_some() {}
            reserve.path.metadata().unwrap().len() >> 20
        };
        assert_eq!(use_up(), 8);
        reserve.make_room();
        assert_eq!(use_up(), 4);
        assert_eq!((reserve.shortage(), use_up()), (None, 8));
    }
}
