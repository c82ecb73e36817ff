//! A backup is a tar file, whose last entry lists the others with their digests.

use std::collections::BTreeMap;
use std::fs::{DirBuilder, File};
use std::io::{self, BufReader, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Component, Path};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::config::data_dir::FORMAT;
use crate::engine::store::NewerFormat;
use crate::model::file_names::DATABASE;
use crate::util::digest::Digest;
use crate::util::files::open_private;

const MANIFEST: &str = "manifest.json";

#[derive(Serialize, Deserialize)]
struct Manifest {
    format: u32,
    /// Of the program that made it.
    version: String,
    sha256: BTreeMap<String, Digest>,
}

struct Digesting<R>(R, ring::digest::Context);

impl<R: Read> Read for Digesting<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|length| self.1.update(&buffer[..*length]))
    }
}

pub struct Packer<W: Write> {
    tar: tar::Builder<W>,
    sha256: BTreeMap<String, Digest>,
}

impl<W: Write> Packer<W> {
    pub fn new(out: W) -> Self {
        Self { tar: tar::Builder::new(out), sha256: BTreeMap::new() }
    }

    /// Takes the file as long as it is now.
    pub fn add(&mut self, name: &str, file: File) -> io::Result<()> {
        let bytes = file.metadata()?.len();
        let mut content = Digesting(file.take(bytes), Digest::begin());
        self.append(name, bytes, &mut content)?;
        self.sha256.insert(name.to_owned(), content.1.into());
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        let (version, sha256) = (env!("CARGO_PKG_VERSION").to_owned(), std::mem::take(&mut self.sha256));
        let manifest = serde_json::to_vec_pretty(&Manifest { format: FORMAT, version, sha256 })?;
        self.append(MANIFEST, manifest.len() as u64, &*manifest)?;
        self.tar.into_inner()?.flush()
    }

    fn append(&mut self, name: &str, bytes: u64, content: impl Read) -> io::Result<()> {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes);
        header.set_mode(0o600);
        header.set_mtime(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs());
        self.tar.append_data(&mut header, name, content)
    }
}

/// Enough of it to tell what kind of file it is.
pub fn beginning_of(path: &Path) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    File::open(path)?.take(16).read_to_end(&mut start)?;
    Ok(start)
}

/// Whether it is empty or an earlier backup. A tar file begins with its first entry's name.
pub fn may_overwrite(path: &Path) -> bool {
    let is_backup = |start: &[u8]| start.strip_prefix(DATABASE.as_bytes()).is_some_and(|rest| rest.starts_with(&[0]));
    path.is_file() && beginning_of(path).is_ok_and(|start| start.is_empty() || is_backup(&start))
}

/// Checks every file against the manifest, and returns their names. With a folder, it also writes them there.
pub fn unpack(backup: &Path, folder: Option<&Path>) -> Result<Vec<String>> {
    const DAMAGED: &str = "it is damaged, or not a backup of Berth's";
    let mut tar = tar::Archive::new(BufReader::new(File::open(backup)?));
    let (mut found, mut manifest) = (BTreeMap::new(), None);
    for entry in tar.entries()? {
        // The parser's error could quote any bytes.
        let entry = entry.ok().context(DAMAGED)?;
        let name = String::from_utf8(entry.path_bytes().into_owned()).context(DAMAGED)?;
        if name == MANIFEST {
            manifest = serde_json::from_reader::<_, serde_json::Value>(entry).ok();
            continue;
        }
        ensure!(Path::new(&name).components().all(|part| matches!(part, Component::Normal(_))), DAMAGED);
        let mut content = Digesting(entry, Digest::begin());
        match folder.map(|folder| folder.join(&name)) {
            Some(path) => extract(&mut content, &path).with_context(|| format!("cannot write {}", path.display()))?,
            None => drop(io::copy(&mut content, &mut io::sink())?),
        }
        found.insert(name, Digest::from(content.1));
    }
    let manifest = manifest.context(DAMAGED)?;
    NewerFormat::refuse(manifest["format"].as_u64().context(DAMAGED)?, FORMAT.into())?;
    let Manifest { sha256, .. } = serde_json::from_value(manifest).context(DAMAGED)?;
    let differs = sha256.keys().chain(found.keys()).find(|name| sha256.get(*name) != found.get(*name));
    ensure!(differs.is_none(), "it is damaged: {} does not match its manifest", differs.map_or("", |name| name));
    Ok(found.into_keys().collect())
}

fn extract(content: &mut impl Read, path: &Path) -> io::Result<()> {
    create_folder_of(path)?;
    let mut file = open_private(path)?;
    io::copy(content, &mut file)?;
    file.sync_all()
}

pub fn create_folder_of(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))
}
