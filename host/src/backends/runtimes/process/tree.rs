//! Removes a folder that a container has written to.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{fs, io};

use crate::util::files::if_found;

pub fn remove_tree(folder: &Path) -> io::Result<()> {
    if if_found(fs::remove_dir_all(folder)).is_err() {
        make_writable(folder);
        fs::remove_dir_all(folder)?;
    }
    Ok(())
}

/// Some programs leave read-only folders, which cannot be emptied as they are.
fn make_writable(folder: &Path) {
    if fs::symlink_metadata(folder).is_ok_and(|found| found.is_dir()) {
        let _ = fs::set_permissions(folder, fs::Permissions::from_mode(0o700));
        fs::read_dir(folder).into_iter().flatten().flatten().for_each(|entry| make_writable(&entry.path()));
    }
}
