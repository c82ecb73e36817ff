//! Copies a data directory into one file, whether or not a server is using it.

mod archive;
mod contents;
pub mod restore;
mod summary;

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use archive::Packer;
pub use contents::{LOG_DATABASES, check_file, essentials, files_among};
pub use restore::{Choices, Restored, TokenSource, restore};
use summary::mark_copy;
pub use summary::{Summary, scratch_in};
use tempfile::NamedTempFile;

use crate::config::data_dir::DataDir;
use crate::engine::store::{SqliteStore, database};
use crate::manager::schedules;
use crate::model::file_names::{DATABASE, UPLOADS};
use crate::util::files::{if_found, sync_folder_of};

/// `target` appears only once it is complete, and has been read back.
pub fn create(data_dir: &DataDir, target: &Path, is_full: bool, may_replace: bool) -> Result<Summary> {
    ensure!(target != Path::new("-"), "a backup is read back once it is written, so it needs a file; name one");
    if target.exists() {
        let shown = target.display();
        ensure!(archive::may_overwrite(target), "{shown} exists, and is not a backup; choose another name");
        ensure!(may_replace, "{shown} exists; choose another name, or pass --replace");
    }
    ensure!(data_dir.database().exists(), "{} holds no database, so there is nothing to back up", data_dir.0.display());
    data_dir.check_format()?;
    let cannot_write = || format!("cannot write {}", target.display());
    // Not in the data directory, whose disk may be the full one.
    let scratch = scratch_in(std::path::absolute(target)?.parent().unwrap_or(target)).with_context(cannot_write)?;
    let draft = NamedTempFile::new_in(&scratch).with_context(cannot_write)?;
    let mut packer = Packer::new(BufWriter::new(draft.as_file()));

    // The database first. Whatever it refers to was written before it, so the other files are new enough.
    let copy = scratch.path().join(DATABASE);
    let marked = mark_copy(&SqliteStore::examine(&data_dir.database())?, &copy)?;
    let (summary, scheduled) = (Summary::of(&marked)?, schedules::uploads_of_all(&marked)?);
    drop(marked);
    pack(&mut packer, scratch.path(), &[DATABASE])?;
    pack(&mut packer, &data_dir.0, &essentials(&data_dir.0)?)?;
    if is_full {
        for name in files_among(&data_dir.0, &LOG_DATABASES)? {
            let copied = database::connect(&data_dir.0.join(&name))
                .and_then(|logs| database::copy(&logs, &scratch.path().join(&name)));
            copied.with_context(|| format!("cannot back up {name}"))?;
        }
        pack(&mut packer, scratch.path(), &LOG_DATABASES)?;
        pack(&mut packer, &data_dir.0, &[UPLOADS])?;
    } else {
        let names: BTreeSet<_> = scheduled.iter().map(|digest| format!("{UPLOADS}/{digest}")).collect();
        pack(&mut packer, &data_dir.0, &Vec::from_iter(names))?;
    }
    packer.finish().and_then(|()| draft.as_file().sync_all()).with_context(cannot_write)?;

    archive::unpack(draft.path(), None).context("the backup cannot be read back")?;
    let kept = if may_replace { draft.persist(target) } else { draft.persist_noclobber(target) };
    kept.map_err(|failure| failure.error).and_then(|_| sync_folder_of(target)).with_context(cannot_write)?;
    Ok(summary)
}

/// The server may remove any of them meanwhile.
fn pack(packer: &mut Packer<impl Write>, root: &Path, names: &[impl AsRef<str>]) -> Result<()> {
    for name in files_among(root, names)? {
        // Or it could take the place of the last good backup.
        check_file(root, &name).context("no backup was written")?;
        let path = root.join(&name);
        let added = if_found(File::open(&path)).and_then(|file| file.map_or(Ok(()), |file| packer.add(&name, file)));
        added.with_context(|| format!("cannot back up {}", path.display()))?;
    }
    Ok(())
}
