//! The folder that a container works in, and what it leaves there.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fs, io};

use walkdir::WalkDir;

use super::folder::{Folder, Launch};
use crate::model::output::{self, Output};

pub struct WorkFolder<'a> {
    output: Option<&'a Output>,
    path: PathBuf,
    uploads: Vec<PathBuf>,
}

impl Launch {
    pub fn working_folder(&self, folder: &Folder) -> PathBuf {
        match &self.output {
            Some(Output::InFolder(path)) => path.clone(),
            Some(Output::InSubfolder { parent, name, .. }) => parent.join(name),
            Some(Output::Forbidden(_)) | None => folder.work(),
        }
    }
}

impl<'a> WorkFolder<'a> {
    pub fn prepare(launch: &'a Launch, folder: &Folder) -> io::Result<Self> {
        let (output, path) = (launch.output.as_ref(), launch.working_folder(folder));
        let has_subfolder = matches!(output, Some(Output::InSubfolder { .. }));
        if has_subfolder && path.exists() {
            // It is an earlier attempt's, which must neither be lost nor get in the way.
            let mut names = (1..).map(|number| path.with_added_extension(format!("earlier-{number}")));
            names.find(|name| !name.exists()).map_or(Ok(()), |name| fs::rename(&path, name))?;
        }
        // Another task may be removing the empty folders above it.
        (1..5).fold(fs::create_dir_all(&path), |made, _| made.or_else(|_| fs::create_dir_all(&path)))?;
        let mut uploads = Vec::new();
        for upload in fs::read_dir(folder.work())? {
            let upload = upload?;
            let mut place = upload.path();
            if has_subfolder {
                place = path.join(upload.file_name());
                fs::copy(upload.path(), &place)?;
            }
            fs::File::open(&place)?.set_modified(upload_time())?;
            uploads.push(place);
        }
        Ok(Self { output, path, uploads })
    }

    /// Those that are still there.
    fn uploads_that(&self, have_changed: bool) -> impl Iterator<Item = &PathBuf> {
        let changed_at = |path: &Path| fs::metadata(path)?.modified();
        self.uploads.iter().filter(move |path| changed_at(path).is_ok_and(|at| (at != upload_time()) == have_changed))
    }

    /// Removes what was put there for the container.
    pub fn clear(&self) {
        let Some(Output::InSubfolder { parent, moves_up, .. }) = self.output else { return };
        self.uploads_that(false).for_each(|copy| _ = fs::remove_file(copy));
        if *moves_up {
            // What cannot move stays where it is.
            let _ = move_new_entries(&self.path, parent);
        }
        let _ = self.path.ancestors().take_while(|path| path != parent).try_for_each(fs::remove_dir);
    }

    /// Why the container has failed, if it has left output that will go with it.
    pub fn loss(&self) -> Option<String> {
        let Some(Output::Forbidden(leftovers)) = self.output else { return None };
        let relative = |path: &Path| path.strip_prefix(&self.path).unwrap_or(path).to_string_lossy().into_owned();
        if let Some(upload) = self.uploads_that(true).next() {
            return Some(output::lost(&relative(upload)));
        }
        let entries = WalkDir::new(&self.path).min_depth(1).sort_by_file_name().into_iter();
        let mut entries = entries.filter_entry(|entry| !leftovers.is_expected(&relative(entry.path()))).flatten();
        let found = entries.find(|entry| leftovers.is_output(&relative(entry.path()), entry.file_type().is_dir()))?;
        Some(output::lost(&relative(found.path())))
    }
}

fn move_new_entries(from: &Path, to: &Path) -> io::Result<()> {
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (source, target) = (entry.path(), to.join(entry.file_name()));
        if target.symlink_metadata().is_err() {
            fs::rename(source, target)?;
        } else if entry.file_type()?.is_dir() && target.is_dir() {
            move_new_entries(&source, &target)?;
            let _ = fs::remove_dir(source);
        }
    }
    Ok(())
}

fn upload_time() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(output::UPLOADED_AT)
}
