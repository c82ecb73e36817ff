//! The local files that a run needs.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytes::Bytes;
use futures_util::stream;
use http_body_util::StreamBody;
use hyper::body::Frame;
use reqwest::header::CONTENT_LENGTH;
use reqwest::{Body, Method, Url};
use serde_json::Value;
use tempfile::TempDir;

use super::link::Link;
use super::package;
use crate::cli::client::{Client, ClientError};
use crate::cli::print;
use crate::manager::uploads::LARGEST_BYTES;
use crate::model::file_name::FileName;
use crate::util::digest::Digest;

const PIECE_BYTES: u64 = 256 << 10;
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(3600);

/// A smaller file is sent without a word.
const NOTICEABLE_BYTES: u64 = 8 << 20;

#[derive(Default)]
pub struct Bundle(BTreeMap<FileName, LocalFile>);

struct LocalFile {
    path: PathBuf,
    digest: Digest,
    bytes: u64,
    /// Keeps a file that was made for the upload.
    _made: Option<TempDir>,
}

impl Bundle {
    /// Returns what the driver should call it.
    pub fn add_application(&mut self, application: &str) -> Result<String> {
        local_path(application)?
            .map_or_else(|| Ok(application.to_owned()), |path| for_spark(self.add(Path::new(&path))?))
    }

    /// Takes paths, patterns and URLs, separated by commas, each perhaps with `#ALIAS`. Returns the driver's list.
    pub fn add_list(&mut self, list: &str) -> Result<String> {
        let mut entries = Vec::new();
        for entry in list.split(',').map(str::trim).filter(|entry| !entry.is_empty()) {
            let (place, alias) = entry.split_at(entry.find('#').unwrap_or(entry.len()));
            match local_path(place)? {
                Some(path) => {
                    for name in self.add_matches(&path)? {
                        entries.push(for_spark(name)? + alias);
                    }
                }
                None => entries.push(entry.to_owned()),
            }
        }
        Ok(entries.join(","))
    }

    /// Takes paths separated by colons, where `FOLDER/*` stands for its jars. Returns the driver's path. An absolute entry
    /// may be the instances' own, so it is changed only if it is uploaded anyway.
    pub fn add_class_path(&mut self, class_path: &str) -> Result<String> {
        let mut entries = Vec::new();
        for entry in class_path.split(':') {
            let paths: Vec<PathBuf> =
                match entry.strip_suffix('*').filter(|folder| folder.is_empty() || folder.ends_with('/')) {
                    Some(folder) => glob::glob(&format!("{}*.jar", glob::Pattern::escape(folder)))?.flatten().collect(),
                    None => vec![entry.into()],
                };
            let is_ours = |path: &PathBuf| path.is_file() && (path.is_relative() || self.has(path));
            if paths.is_empty() || !paths.iter().all(is_ours) {
                entries.push(entry.to_owned());
                continue;
            }
            for path in paths {
                entries.push(for_spark(self.add(&path)?)?);
            }
        }
        Ok(entries.join(":"))
    }

    fn has(&self, path: &Path) -> bool {
        path.canonicalize()
            .is_ok_and(|path| self.0.values().any(|file| file.path.canonicalize().is_ok_and(|own| own == path)))
    }

    /// The same as [`Self::add_list`], but only for relative paths. An absolute one is the instances' own.
    pub fn add_relative(&mut self, list: &str) -> Result<String> {
        let add = |entry: &str| match local_path(entry.trim())? {
            Some(path) if Path::new(&path).is_relative() => self.add_list(entry),
            _ => Ok(entry.to_owned()),
        };
        Ok(list.split(',').map(add).collect::<Result<Vec<_>>>()?.join(","))
    }

    pub fn add_matches(&mut self, pattern: &str) -> Result<Vec<String>> {
        let mut paths = Vec::new();
        if !Path::new(pattern).exists() {
            paths.extend(glob::glob(pattern).into_iter().flatten().flatten());
        }
        if paths.is_empty() {
            paths.push(pattern.into());
        }
        paths.iter().map(|path| self.add(path)).collect()
    }

    /// Like [`Self::add_list`], but it packs a package's folder into a zip file.
    pub fn add_python_list(&mut self, list: &str) -> Result<String> {
        let add = |entry: &str| match Path::new(entry.trim()) {
            folder if folder.is_dir() => {
                let made = TempDir::new()?;
                let path =
                    package::pack(folder, made.path()).with_context(|| format!("cannot pack {}", folder.display()))?;
                for_spark(self.insert(LocalFile { _made: Some(made), ..LocalFile::read(&path)? })?)
            }
            _ => self.add_list(entry),
        };
        let entries = list.split(',').filter(|entry| !entry.trim().is_empty());
        Ok(entries.map(add).collect::<Result<Vec<_>>>()?.join(","))
    }

    pub fn add(&mut self, path: &Path) -> Result<String> {
        self.insert(LocalFile::read(path).with_context(|| format!("cannot upload {}", path.display()))?)
    }

    fn insert(&mut self, file: LocalFile) -> Result<String> {
        let path = &file.path;
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let name = FileName::try_from(name).map_err(anyhow::Error::msg)?;
        if let Some(other) = self.0.get(&name).filter(|other| other.digest != file.digest) {
            bail!(
                "{} and {} would have one name in the run's folder; rename one",
                other.path.display(),
                path.display()
            );
        }
        // So that it can be taken neither for an option nor for a URL.
        let relative = format!("./{name}");
        self.0.insert(name, file);
        Ok(relative)
    }

    pub fn digests(&self) -> BTreeMap<FileName, Digest> {
        self.0.iter().map(|(name, file)| (name.clone(), file.digest.clone())).collect()
    }

    /// Sends those that the server lacks.
    pub async fn upload(&self, link: &mut Link<'_>) -> Result<()> {
        for file in self.0.values() {
            let sent = link.persist(async |client: &Client| file.upload(client).await).await;
            sent.with_context(|| format!("cannot upload {}", file.path.display()))?;
        }
        Ok(())
    }
}

impl LocalFile {
    fn read(path: &Path) -> Result<Self> {
        let about = std::fs::metadata(path)?;
        ensure!(!about.is_dir(), "it is a folder; pack it into a .zip");
        ensure!(about.is_file(), "it is not a regular file");
        let limit = LARGEST_BYTES >> 30;
        ensure!(
            about.len() <= LARGEST_BYTES,
            "it is larger than {limit} GiB; put it in object storage, and name it by URL"
        );
        let mut digest = Digest::begin();
        for piece in pieces(File::open(path)?) {
            digest.update(&piece?);
        }
        Ok(Self { path: path.to_owned(), digest: digest.into(), bytes: about.len(), _made: None })
    }

    async fn upload(&self, client: &Client) -> Result<(), ClientError> {
        let route = ["uploads", &self.digest.to_string()];
        match client.get::<Value>(&route, &[]).await {
            Err(error) if error.is_not_found() => {}
            known => return known.map(drop),
        }
        if self.bytes >= NOTICEABLE_BYTES {
            print::note(&format!("Uploading {} ({} MiB)", self.path.display(), self.bytes >> 20));
        }
        let request = || {
            let file = File::open(&self.path).map_err(|error| ClientError::Other(error.to_string()))?;
            // If it has changed since, the server finds that the digest is wrong.
            let content = file.take(self.bytes).chain(io::repeat(0)).take(self.bytes);
            let body = Body::wrap(StreamBody::new(stream::iter(pieces(content).map(|piece| piece.map(Frame::data)))));
            let request = client.request(Method::PUT, &route)?;
            Ok(request.timeout(UPLOAD_TIMEOUT).header(CONTENT_LENGTH, self.bytes).body(body))
        };
        client.send::<Value>(request).await.map(drop)
    }
}

/// To Spark, a comma ends a file's name and `#` begins its alias.
fn for_spark(name: String) -> Result<String> {
    ensure!(!name.contains([',', '#']), "Spark would misread the ',' or '#' in the name of {name}; rename the file");
    Ok(name)
}

fn pieces(mut source: impl Read) -> impl Iterator<Item = io::Result<Bytes>> {
    std::iter::from_fn(move || {
        let mut piece = Vec::new();
        let length = source.by_ref().take(PIECE_BYTES).read_to_end(&mut piece);
        length.map(|length| (length > 0).then(|| piece.into())).transpose()
    })
}

/// `None` for a URL, which is the driver's to fetch.
fn local_path(place: &str) -> Result<Option<String>> {
    match Url::parse(place) {
        Ok(url) if url.scheme() == "file" => {
            let path = url.to_file_path().map_err(|()| anyhow!("{place} is not a file of this machine"))?;
            Ok(Some(path.to_string_lossy().into_owned()))
        }
        _ if place.split_once(":/").is_some_and(|(scheme, _)| !scheme.contains('/')) => Ok(None),
        _ => Ok(Some(place.to_owned())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_files_name_reaches_spark_as_one_name_or_not_at_all() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["--version", "a,b.jar", "a#b.py"] {
            std::fs::write(folder.path().join(name), name).unwrap();
        }
        let (mut bundle, path) = (Bundle::default(), |name| format!("{}/{name}", folder.path().display()));
        assert_eq!(bundle.add_application(&path("--version")).unwrap(), "./--version");
        for refused in [bundle.add_list(&path("*.jar")), bundle.add_application(&path("a#b.py"))] {
            assert!(refused.unwrap_err().to_string().contains("rename the file"));
        }
    }
}
