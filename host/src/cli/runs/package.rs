//! Packs a Python package's folder into a zip file that Spark can put on Python's path.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use walkdir::{DirEntry, WalkDir};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::manager::uploads::LARGEST_BYTES;

/// Returns the file's path, within `target`. It holds no times, so the same code gives the same upload.
pub fn pack(folder: &Path, target: &Path) -> Result<PathBuf> {
    let folder = std::path::absolute(folder)?;
    let name = folder.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let is_importable = !name.is_empty() && name.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
    ensure!(is_importable, "Python cannot import a package named {name:?}; name the package's own folder");
    let path = target.join(format!("{name}.zip"));
    let (mut zip, options, mut bytes) = (ZipWriter::new(File::create(&path)?), SimpleFileOptions::DEFAULT, 0);
    let is_source = |entry: &DirEntry| {
        entry.file_name() != "__pycache__" && !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    for entry in WalkDir::new(&folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_source) {
        let entry = entry?;
        let inner =
            entry.path().strip_prefix(&folder)?.to_str().with_context(|| format!("{:?} is not UTF-8", entry.path()))?;
        if entry.file_type().is_dir() {
            zip.add_directory(format!("{name}/{inner}"), options)?;
        } else if entry.file_type().is_file() {
            bytes += entry.metadata()?.len();
            ensure!(bytes <= LARGEST_BYTES, "it holds more than {} GiB", LARGEST_BYTES >> 30);
            zip.start_file(format!("{name}/{inner}"), options)?;
            io::copy(&mut File::open(entry.path())?, &mut zip)?;
        }
    }
    zip.finish()?;
    Ok(path)
}
