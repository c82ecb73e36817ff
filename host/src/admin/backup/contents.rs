//! The files that a backup holds beside the database, and whether their users could read them.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::backends::providers::machines::check_inventory;
use crate::backends::providers::sim::check_records;
use crate::backends::vault::check_mask;
use crate::engine::store::NewerFormat;
use crate::manager::logs::check_logs;
use crate::model::file_names::{
    ADMIN_TOKEN, LOCAL_INSTANCES, MACHINES, POOLS, SAVED_LOGS, SECRETS, SIM_CONTAINERS, SIM_INSTANCES, SPARK_KEY,
    SSH_HOST_KEYS, TASK_LOGS,
};
use crate::util::damage::Damaged;
use crate::util::files::if_found;

/// What a fleet needs besides its database. `containers/` is left out: it stands for processes, which no copy brings back.
const ESSENTIALS: [&str; 8] =
    [ADMIN_TOKEN, SPARK_KEY, SECRETS, MACHINES, SSH_HOST_KEYS, LOCAL_INSTANCES, SIM_INSTANCES, SIM_CONTAINERS];

/// These two kinds can take gigabytes.
pub const LOG_DATABASES: [&str; 2] = [SAVED_LOGS, TASK_LOGS];

/// The names of those, whether or not they are there.
pub fn essentials(root: &Path) -> Result<Vec<String>> {
    in_every_pool(root, &ESSENTIALS)
}

pub fn in_every_pool(root: &Path, names: &[&str]) -> Result<Vec<String>> {
    let (path, mut folders) = (root.join(POOLS), vec![String::new()]);
    for entry in
        if_found(fs::read_dir(&path)).with_context(|| format!("cannot read {}", path.display()))?.into_iter().flatten()
    {
        let entry = entry?;
        folders.extend(entry.path().is_dir().then(|| format!("{POOLS}/{}/", entry.file_name().to_string_lossy())));
    }
    Ok(folders.iter().flat_map(|folder| names.iter().map(move |name| format!("{folder}{name}"))).collect())
}

/// Those of `names` that are there, with a folder's files in its place.
pub fn files_among(root: &Path, names: &[impl AsRef<str>]) -> Result<Vec<String>> {
    let mut files = Vec::new();
    for (name, path) in names.iter().map(|name| (name.as_ref(), root.join(name.as_ref()))) {
        let cannot_read = || format!("cannot read {}", path.display());
        if !path.is_dir() {
            files.extend(path.try_exists().with_context(cannot_read)?.then(|| name.to_owned()));
            continue;
        }
        for entry in fs::read_dir(&path).with_context(cannot_read)? {
            let file = entry?.file_name().to_string_lossy().into_owned();
            let is_draft = file.starts_with('.') || file.ends_with(".new");
            if !is_draft {
                files.extend(files_among(root, &[format!("{name}/{file}")])?);
            }
        }
    }
    Ok(files)
}

/// Reads one of those files as the server would. Tokens, hosts' keys and uploads can hold anything.
pub fn check_file(root: &Path, name: &str) -> Result<()> {
    let path = root.join(name);
    match name.split('/').nth(if name.starts_with(POOLS) { 2 } else { 0 }).unwrap_or(name) {
        SECRETS => check_mask(&path),
        MACHINES => check_inventory(&path),
        LOCAL_INSTANCES | SIM_INSTANCES | SIM_CONTAINERS => check_records(&path),
        SAVED_LOGS | TASK_LOGS => check_logs(&path),
        _ => Ok(()),
    }
}

/// Whether it is damaged or a newer version's, and not just out of reach for now.
pub fn is_useless(root: &Path, name: &str) -> bool {
    check_file(root, name).is_err_and(|error| error.is::<Damaged>() || error.is::<NewerFormat>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_is_out_of_reach_is_not_taken_for_missing() {
        let root = tempfile::tempdir().unwrap();
        assert!(files_among(root.path(), &ESSENTIALS).unwrap().is_empty());
        fs::write(root.path().join("ssh"), "not a folder").unwrap();
        assert!(files_among(root.path(), &ESSENTIALS).unwrap_err().to_string().ends_with(SSH_HOST_KEYS));
    }
}
