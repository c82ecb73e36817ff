//! Moves checked files into the data directory, and what is in their way into a new folder there.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::admin::backup::archive::create_folder_of;
use crate::admin::backup::contents::{LOG_DATABASES, essentials, is_useless};
use crate::engine::store::watermark;
use crate::model::file_names::{ADMIN_TOKEN, DATABASE, FORMAT, UPLOADS};
use crate::util::files::sync_folder_of;

/// Why the files beside the database may be of no use to the restored one.
pub struct Leftovers {
    pub are_another_fleets: bool,
    pub are_of_newer_format: bool,
}

/// Of `names`, only those that are missing or useless are filled in. Returns the new folder, if anything has gone there.
pub fn swap_in(root: &Path, staged: &Path, names: &[String], leftovers: Leftovers) -> Result<Option<PathBuf>> {
    let mut swap = Swap { root, staged, aside: None };
    swap.clear(&leftovers)?;
    let is_sound = |name: &str| root.join(name).exists() && !is_useless(root, name);
    for name in names.iter().filter(|name| *name != DATABASE && !is_sound(name)) {
        swap.replace(name)?;
    }
    swap.replace(DATABASE)?;
    // These go last, so that after a crash on the way no server starts.
    swap.set_aside(&[DATABASE, watermark::SUFFIX].concat())?;
    if leftovers.are_of_newer_format {
        swap.set_aside(FORMAT)?;
    }
    Ok(swap.aside)
}

struct Swap<'a> {
    root: &'a Path,
    staged: &'a Path,
    aside: Option<PathBuf>,
}

impl Swap<'_> {
    fn clear(&mut self, leftovers: &Leftovers) -> Result<()> {
        let clears_all = leftovers.are_another_fleets || leftovers.are_of_newer_format;
        // The same fleet's clients still hold the admin's token.
        let goes = |name: &String| if name == ADMIN_TOKEN { leftovers.are_another_fleets } else { clears_all };
        essentials(self.root)?
            .into_iter()
            .chain([UPLOADS.to_owned()])
            .filter(goes)
            .try_for_each(|name| self.set_aside(&name))?;
        // These have formats of their own, and a fleet can do without them.
        for name in LOG_DATABASES {
            if leftovers.are_another_fleets || is_useless(self.root, name) {
                self.set_aside_with_log(name)?;
            }
        }
        Ok(())
    }

    fn replace(&mut self, name: &str) -> Result<()> {
        self.set_aside_with_log(name)?;
        move_durably(&self.staged.join(name), &self.root.join(name))
    }

    /// A write-ahead log that has lost its database must not be applied to another.
    fn set_aside_with_log(&mut self, name: &str) -> Result<()> {
        ["", "-wal", "-shm"].iter().try_for_each(|suffix| self.set_aside(&[name, suffix].concat()))
    }

    fn set_aside(&mut self, name: &str) -> Result<()> {
        let path = self.root.join(name);
        if !path.exists() {
            return Ok(());
        }
        let mut candidates = (1..u32::MAX).map(|number| self.root.join(format!("replaced-{number}")));
        self.aside = self.aside.take().or_else(|| candidates.find(|folder| !folder.exists()));
        move_durably(&path, &self.aside.as_ref().context("there are too many folders named replaced-N")?.join(name))
    }
}

fn move_durably(from: &Path, to: &Path) -> Result<()> {
    let moved = create_folder_of(to).and_then(|()| fs::rename(from, to)).and_then(|()| sync_folder_of(to));
    moved.with_context(|| format!("cannot move {} to {}", from.display(), to.display()))
}
