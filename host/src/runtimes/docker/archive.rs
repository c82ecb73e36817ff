//! Copies files into a container and out of it, as tar streams. Both work whether or not it runs.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use http::{Method, StatusCode};
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Frame;
use serde_json::Value;
use tokio::sync::mpsc;

use super::client::{Client, Request};
use super::containers::path;
use super::reply::Reply;
use crate::contract::{CallError, CallResult};
use crate::runtimes::{FileSearch, FileTail};

const BLOCK_BYTES: u64 = 512;
const PIECE_BYTES: usize = 256 << 10;

pub fn working_folder(details: &Value) -> &str {
    details["Config"]["WorkingDir"].as_str().filter(|folder| !folder.is_empty()).unwrap_or("/")
}

impl Client {
    pub async fn working_folder(&self, engine_id: &str) -> CallResult<String> {
        Ok(working_folder(&self.details(engine_id).await?).to_owned())
    }

    pub async fn copy_in(&self, engine_id: &str, files: &[(String, PathBuf)]) -> CallResult<()> {
        let request = Request::new(Method::PUT, &path(engine_id, "/archive"));
        let request = request.query("path", self.working_folder(engine_id).await?);

        let (files, (sender, mut pieces)) = (files.to_vec(), mpsc::channel(4));
        let packing = tokio::task::spawn_blocking(move || pack(&files, Pipe(sender)));
        let stream = futures_util::stream::poll_fn(move |context| pieces.poll_recv(context));
        let sent = self.send(request.tar(StreamBody::new(stream).boxed())).await;
        let stored = async { sent?.successful("copy files into the container").await.map(drop) }.await;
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
        let request = Request::new(Method::PUT, &path(engine_id, "/archive"));
        let request = request.query("path", target.parent().unwrap_or(target).display());
        let reply = self.send(request.tar(Full::from(pack().map_err(CallError::fatal)?).boxed())).await?;
        reply.successful(&format!("write {} in the container", target.display())).await.map(drop)
    }

    /// The header of a file or folder, with up to `most_bytes` of a file. `None` if there is none.
    pub async fn get(
        &self,
        engine_id: &str,
        target: &str,
        most_bytes: u64,
    ) -> CallResult<Option<(tar::Header, Vec<u8>)>> {
        let reply = self.send(Request::new(Method::GET, &path(engine_id, "/archive")).query("path", target)).await?;
        if reply.status() == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        let mut reply = reply.successful("read the container's files").await?;
        let block = reply.next_bytes(BLOCK_BYTES as usize).await?.ok_or_else(broken_off)?;
        let header = tar::Header::from_byte_slice(block).clone();
        let size = header.entry_size().unwrap_or(0).min(most_bytes);
        let content = reply.next_bytes(size as usize).await?.ok_or_else(broken_off)?.to_vec();
        Ok(Some((header, content)))
    }

    /// The API cannot list a folder or read part of a file, so all of the folder comes by.
    pub async fn search(&self, engine_id: &str, search: &mut FileSearch) -> CallResult<()> {
        let folder = format!("{}/{}", self.working_folder(engine_id).await?.trim_end_matches('/'), search.folder);
        let reply = self.send(Request::new(Method::GET, &path(engine_id, "/archive")).query("path", folder)).await?;
        if reply.status() == StatusCode::NOT_FOUND {
            return Ok(());
        }
        let mut reply = reply.successful("read the container's files").await?;
        while let Some(block) = reply.next_bytes(BLOCK_BYTES as usize).await? {
            // The archive ends with blocks of zeros.
            if block.iter().all(|byte| *byte == 0) {
                return Ok(());
            }
            let header = tar::Header::from_byte_slice(block);
            let size = header.entry_size().map_err(|_| broken_off())?;
            // Each name begins with the folder's own.
            let name = String::from_utf8_lossy(&header.path_bytes()).into_owned();
            let path = format!("{}/{}", search.folder, name.split_once('/').map_or("", |(_, rest)| rest));
            let is_wanted = header.entry_type().is_file() && search.wants(&path, size);
            let modified = header.mtime().unwrap_or(0).saturating_mul(1000);

            let kept = if is_wanted { size.min(search.tail_bytes) } else { 0 };
            skip(&mut reply, size - kept).await?;
            let tail = reply.next_bytes(kept as usize).await?.ok_or_else(broken_off)?;
            if is_wanted {
                search.add(FileTail { path, modified, size, tail: tail.to_vec() });
            }
            skip(&mut reply, size.wrapping_neg() % BLOCK_BYTES).await?;
        }
        Err(broken_off())
    }
}

fn broken_off() -> CallError {
    CallError::unknown("the engine's archive broke off")
}

async fn skip(reply: &mut Reply, mut bytes: u64) -> CallResult<()> {
    while bytes > 0 {
        let piece = reply.next_bytes(bytes.min(PIECE_BYTES as u64) as usize).await?;
        bytes -= piece.ok_or_else(broken_off)?.len() as u64;
    }
    Ok(())
}

fn pack(files: &[(String, PathBuf)], pipe: Pipe) -> io::Result<()> {
    let mut archive = tar::Builder::new(BufWriter::with_capacity(PIECE_BYTES, pipe));
    for (name, source) in files {
        let (file, mut header) = (File::open(source)?, tar::Header::new_gnu());
        header.set_metadata(&file.metadata()?);
        header.set_mode(0o755);
        header.set_mtime(crate::runtimes::output::UPLOADED_AT);
        header.set_uid(0);
        header.set_gid(0);
        archive.append_data(&mut header, name, file)?;
    }
    archive.into_inner()?.flush()
}

struct Pipe(mpsc::Sender<Result<Frame<Bytes>, std::convert::Infallible>>);

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let sent = self.0.blocking_send(Ok(Frame::data(Bytes::copy_from_slice(bytes))));
        sent.map(|()| bytes.len()).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
