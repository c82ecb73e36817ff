//! Copies files into a container and out of it, as tar streams. Both work whether or not it runs.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use bollard::query_parameters::{DownloadFromContainerOptions, UploadToContainerOptions};
use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio_util::io::{ReaderStream, StreamReader, SyncIoBridge};

use super::client::Client;
use super::errors::{allow, failed_to};
use crate::backends::files::{FileSearch, FoundFile};
use crate::model::contract::{CallError, CallResult};

const BLOCK_BYTES: u64 = 512;
const PIECE_BYTES: usize = 256 << 10;

impl Client {
    pub async fn working_folder(&self, engine_id: &str) -> CallResult<String> {
        Ok(self.inspect(engine_id).await?.working_folder().to_owned())
    }

    pub async fn copy_in(&self, engine_id: &str, files: &[(String, PathBuf)]) -> CallResult<()> {
        let folder = self.working_folder(engine_id).await?;
        let (files, (writer, reader)) = (files.to_vec(), tokio::io::duplex(4 * PIECE_BYTES));
        let packing = tokio::task::spawn_blocking(move || pack(&files, SyncIoBridge::new(writer)));
        let archive = ReaderStream::with_capacity(reader, PIECE_BYTES);
        let stored = self.upload(engine_id, folder, archive, "copy files into the container").await;
        match packing.await.map_err(CallError::unknown)? {
            // The engine may well accept an archive that has broken off.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(CallError::fatal(format!("cannot read the files for the container: {error}")))
            }
            _ => stored,
        }
    }

    /// Lets any user write to a folder. A new volume is root's, and an image may run as anybody.
    pub async fn open_to_all(&self, engine_id: &str, folder: &Path) -> CallResult<()> {
        self.put(engine_id, folder, tar::EntryType::Directory, 0o777, &[]).await
    }

    /// Writes one entry, as root's.
    pub async fn put(
        &self,
        engine_id: &str,
        target: &Path,
        kind: tar::EntryType,
        mode: u32,
        content: &[u8],
    ) -> CallResult<()> {
        let pack = || {
            let (mut archive, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
            header.set_entry_type(kind);
            header.set_mode(mode);
            header.set_size(content.len() as u64);
            header.set_uid(0);
            header.set_gid(0);
            archive.append_data(&mut header, target.file_name().unwrap_or_default(), content)?;
            archive.into_inner()
        };
        let archive = stream::iter([Ok(pack().map_err(CallError::fatal)?.into())]);
        let folder = target.parent().unwrap_or(target).display().to_string();
        self.upload(engine_id, folder, archive, &format!("write {} in the container", target.display())).await
    }

    /// The header of a file or folder, with up to `max_bytes` of a file. `None` if there is none.
    pub async fn get(
        &self,
        engine_id: &str,
        target: &str,
        max_bytes: u64,
    ) -> CallResult<Option<(tar::Header, Vec<u8>)>> {
        let Some(mut archive) = self.download(engine_id, target.to_owned()).await? else { return Ok(None) };
        let header = tar::Header::from_byte_slice(&read(&mut archive, BLOCK_BYTES).await?).clone();
        let content = read(&mut archive, header.entry_size().unwrap_or(0).min(max_bytes)).await?;
        Ok(Some((header, content)))
    }

    /// The API cannot list a folder or read part of a file, so all of the folder comes by.
    pub async fn search(&self, engine_id: &str, search: &mut FileSearch) -> CallResult<()> {
        let folder = format!("{}/{}", self.working_folder(engine_id).await?.trim_end_matches('/'), search.folder);
        let Some(mut archive) = self.download(engine_id, folder).await? else { return Ok(()) };
        loop {
            let block = read(&mut archive, BLOCK_BYTES).await?;
            // The archive ends with blocks of zeros.
            if block.iter().all(|byte| *byte == 0) {
                return Ok(());
            }
            let header = tar::Header::from_byte_slice(&block);
            let size = header.entry_size().map_err(|_| broken_off())?;
            // Each name begins with the folder's own.
            let name = String::from_utf8_lossy(&header.path_bytes()).into_owned();
            let path = format!("{}/{}", search.folder, name.split_once('/').map_or("", |(_, rest)| rest));
            let is_wanted = header.entry_type().is_file() && search.wants(&path, size);
            let modified = header.mtime().unwrap_or(0).saturating_mul(1000);

            let (before, kept) = if is_wanted { search.part.within(size) } else { (size, 0) };
            copy(&mut archive, before, tokio::io::sink()).await?;
            let content = read(&mut archive, kept).await?;
            if is_wanted {
                search.add(FoundFile { path, modified, size, content });
            }
            copy(&mut archive, size - before - kept, tokio::io::sink()).await?;
            read(&mut archive, size.wrapping_neg() % BLOCK_BYTES).await?;
        }
    }

    async fn upload(
        &self,
        engine_id: &str,
        path: String,
        archive: impl Stream<Item = io::Result<Bytes>> + Send + 'static,
        action: &str,
    ) -> CallResult<()> {
        let (api, options) = (self.api().await?, UploadToContainerOptions { path, ..Default::default() });
        let body = bollard::body_try_stream(archive);
        api.upload_to_container(engine_id, Some(options), body).await.map_err(failed_to(action))
    }

    /// `None` if there is no such path.
    async fn download(&self, engine_id: &str, path: String) -> CallResult<Option<impl AsyncRead + Unpin>> {
        let options = DownloadFromContainerOptions { path };
        let mut pieces = self.api().await?.download_from_container(engine_id, Some(options)).fuse();
        // The status comes with the first piece.
        let first = allow(&[404], pieces.try_next().await).map_err(failed_to("read the container's files"))?;
        Ok(first.map(|first| StreamReader::new(stream::iter(first.map(Ok)).chain(pieces.map_err(io::Error::other)))))
    }
}

fn broken_off() -> CallError {
    CallError::unknown("the engine's archive broke off")
}

async fn read(archive: impl AsyncRead + Unpin, length: u64) -> CallResult<Vec<u8>> {
    let mut bytes = Vec::new();
    copy(archive, length, &mut bytes).await.map(|()| bytes)
}

async fn copy(archive: impl AsyncRead + Unpin, length: u64, mut to: impl AsyncWrite + Unpin) -> CallResult<()> {
    let copied = tokio::io::copy(&mut archive.take(length), &mut to).await;
    if copied.is_ok_and(|copied| copied == length) { Ok(()) } else { Err(broken_off()) }
}

fn pack(files: &[(String, PathBuf)], pipe: impl Write) -> io::Result<()> {
    let mut archive = tar::Builder::new(BufWriter::with_capacity(PIECE_BYTES, pipe));
    for (name, source) in files {
        let (file, mut header) = (File::open(source)?, tar::Header::new_gnu());
        header.set_metadata(&file.metadata()?);
        header.set_mode(0o755);
        header.set_mtime(crate::model::output::UPLOADED_AT);
        header.set_uid(0);
        header.set_gid(0);
        archive.append_data(&mut header, name, file)?;
    }
    archive.into_inner()?.flush()
}
