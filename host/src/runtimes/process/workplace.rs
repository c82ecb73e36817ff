//! The folder that a container works in, and what it leaves there.

use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use walkdir::WalkDir;

use super::folder::{Folder, Launch};
use crate::runtimes::output::{self, Output};

pub struct Workplace<'a> {
    output: Option<&'a Output>,
    path: PathBuf,
    /// The uploads that were copied there, each with its time of change.
    copies: Vec<(PathBuf, SystemTime)>,
}

impl Launch {
    pub fn working_folder(&self, folder: &Folder) -> PathBuf {
        match &self.output {
            Some(Output::InFolder(path)) => path.clone(),
            Some(Output::InSubfolder { parent, name }) => parent.join(name),
            Some(Output::Forbidden(_)) | None => folder.work(),
        }
    }
}

impl<'a> Workplace<'a> {
    pub fn prepare(launch: &'a Launch, folder: &Folder) -> io::Result<Self> {
        let mut place =
            Self { output: launch.output.as_ref(), path: launch.working_folder(folder), copies: Vec::new() };
        if let Some(Output::InSubfolder { .. }) = place.output {
            // Another task may be removing the empty folders above it.
            (1..5)
                .fold(fs::create_dir_all(&place.path), |made, _| made.or_else(|_| fs::create_dir_all(&place.path)))?;
            for upload in fs::read_dir(folder.work())? {
                let upload = upload?;
                let copy = place.path.join(upload.file_name());
                fs::copy(upload.path(), &copy)?;
                place.copies.push((copy.clone(), changed_at(&copy)?));
            }
        }
        fs::metadata(&place.path).map(|_| place)
    }

    /// Removes what was put there for the container.
    pub fn clear(&self) {
        let Some(Output::InSubfolder { parent, .. }) = self.output else { return };
        for (copy, _) in self.copies.iter().filter(|(copy, at)| changed_at(copy).is_ok_and(|now| now == *at)) {
            let _ = fs::remove_file(copy);
        }
        let _ = self.path.ancestors().take_while(|path| path != parent).try_for_each(fs::remove_dir);
    }

    /// Why the container has failed, if it has left output that will go with it.
    pub fn loss(&self) -> Option<String> {
        let Some(Output::Forbidden(leftovers)) = self.output else { return None };
        let relative = |path: &Path| path.strip_prefix(&self.path).unwrap_or(path).to_string_lossy().into_owned();
        let entries = WalkDir::new(&self.path).min_depth(1).sort_by_file_name().into_iter();
        let mut entries = entries.filter_entry(|entry| !leftovers.is_expected(&relative(entry.path()))).flatten();
        let found = entries.find(|entry| leftovers.is_output(&relative(entry.path()), entry.file_type().is_dir()))?;
        Some(output::lost(&relative(found.path())))
    }
}

fn changed_at(path: &Path) -> io::Result<SystemTime> {
    fs::metadata(path)?.modified()
}
