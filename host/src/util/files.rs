//! Small helpers for files.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::damage::Damaged;

pub fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Reads a file that Berth wrote, if it is there. What `parse` refuses is [`Damaged`].
pub fn read_stored<T>(path: &Path, parse: impl FnOnce(Vec<u8>) -> anyhow::Result<T>) -> anyhow::Result<Option<T>> {
    let read = || if_found(fs::read(path))?.map(|bytes| parse(bytes).context(Damaged)).transpose();
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// A path from a configuration file in `folder`. No shell has expanded its `~`.
pub fn locate(folder: &Path, path: impl AsRef<Path>) -> PathBuf {
    match (path.as_ref().strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => folder.join(path),
    }
}

/// The same for a command's first word. A bare name is left to `PATH`.
pub fn locate_program(folder: &Path, program: &str) -> PathBuf {
    if program.contains('/') { locate(folder, program) } else { program.into() }
}

/// A path starts from `folder`, and a bare name is looked up in `PATH`.
pub fn find_program(program: &str, folder: &Path) -> Option<PathBuf> {
    let folders = match program.contains('/') {
        true => vec![folder.to_owned()],
        false => std::env::split_paths(&std::env::var_os("PATH")?).collect(),
    };
    let can_run = |path: &PathBuf| path.is_file() && rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok();
    folders.into_iter().map(|folder| locate(&folder, program)).find(can_run)
}

/// Opens a file for writing, and creates it for its owner's eyes only if it is missing.
pub fn open_private(path: &Path) -> io::Result<File> {
    File::options().write(true).create(true).truncate(false).mode(0o600).open(path)
}

/// Creates a folder that only its owner can enter, or closes one that is there. The data directory may be open to all.
pub fn private_folder(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    fs::set_permissions(path, fs::Permissions::from_mode(0o700))
}

/// After a crash or a loss of power, the file is either as it was or as it is now. Returns it, open at its end.
pub fn replace_durably(path: &Path, bytes: &[u8]) -> io::Result<File> {
    let draft = path.with_added_extension("new");
    let mut file = open_private(&draft)?;
    file.set_len(0)?;
    file.write_all(bytes)?;
    file.sync_all()?;
    fs::rename(&draft, path)?;
    sync_folder_of(path)?;
    Ok(file)
}

/// Makes a file's creation or renaming durable.
pub fn sync_folder_of(path: &Path) -> io::Result<()> {
    File::open(std::path::absolute(path)?.parent().unwrap_or(path))?.sync_all()
}
