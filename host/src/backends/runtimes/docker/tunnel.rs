//! One SSH session, which forwards a local socket to an engine's.

use std::collections::VecDeque;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::net::UnixStream;
use tokio::process::Child;
use tokio::task::JoinHandle;

use super::endpoint::SshTarget;
use super::ssh::Ssh;
use crate::util::sync::lock;

/// Relative, since `ssh` would misread a colon in a folder's name.
const SOCKET: &str = "./engine";
const READY: &str = "berth-ready";

/// It ends with its input, so that `ssh` does not outlive a server that is killed.
const REMOTE_COMMAND: &str = "echo berth-ready; exec cat >/dev/null";
const STDERR_LINES: usize = 3;
const MAX_LINE_BYTES: u64 = 1000;

pub struct Tunnel {
    ssh: Child,
    folder: SocketFolder,
    stderr_lines: Arc<Mutex<VecDeque<String>>>,
    /// Ends when `ssh` does.
    listener: JoinHandle<()>,
}

struct SocketFolder(PathBuf);

impl Drop for SocketFolder {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(&self.0);
    }
}

impl Tunnel {
    pub async fn open(ssh: &Ssh, target: &SshTarget, key_file: Option<&Path>) -> io::Result<Self> {
        let folder = SocketFolder(ssh.socket_folder()?);
        let mut command = ssh.command(target, key_file, SOCKET)?;
        command.arg(REMOTE_COMMAND).current_dir(&folder.0).kill_on_drop(true);
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child =
            child.map_err(|error| io::Error::other(format!("cannot run ssh ({error}); is OpenSSH installed?")))?;
        let (stdout, stderr) = child.stdout.take().zip(child.stderr.take()).ok_or(io::ErrorKind::BrokenPipe)?;

        let stderr_lines = Arc::default();
        let listener = tokio::spawn(keep_last_lines(stderr, Arc::clone(&stderr_lines)));
        let mut tunnel = Self { ssh: child, folder, stderr_lines, listener };

        // A login script may print something first.
        let mut stdout = BufReader::new(stdout);
        while let Some(line) = next_line(&mut stdout).await {
            if line.ends_with(READY) {
                lock(&tunnel.stderr_lines).clear();
                return Ok(tunnel);
            }
        }
        let status = tunnel.ssh.wait().await?;
        let _ = (&mut tunnel.listener).await;
        let message =
            tunnel.last_error().unwrap_or_else(|| format!("ssh ended ({status}); does the user have a shell?"));
        let advice = match key_file {
            _ if !message.contains("Host key verification failed") => String::new(),
            Some(file) => format!(" If the machine was reinstalled, delete {}", file.display()),
            None => " Add its key to runtime.ssh.known_hosts_file, or set host_keys = \"first-use\"".to_owned(),
        };
        Err(io::Error::other(message + &advice))
    }

    pub fn is_open(&self) -> bool {
        !self.listener.is_finished()
    }

    pub async fn connect(&self) -> io::Result<UnixStream> {
        UnixStream::connect(self.folder.0.join(SOCKET)).await
    }

    /// The last things that `ssh` said.
    pub fn last_error(&self) -> Option<String> {
        Some(lock(&self.stderr_lines).make_contiguous().join(" ")).filter(|text| !text.is_empty())
    }
}

async fn keep_last_lines(stream: impl AsyncRead + Unpin, lines: Arc<Mutex<VecDeque<String>>>) {
    let mut stream = BufReader::new(stream);
    while let Some(line) = next_line(&mut stream).await {
        let mut lines = lock(&lines);
        if lines.len() == STDERR_LINES {
            lines.pop_front();
        }
        lines.push_back(line);
    }
}

async fn next_line(stream: &mut BufReader<impl AsyncRead + Unpin>) -> Option<String> {
    let mut line = Vec::new();
    let length = stream.take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await.ok()?;
    (length > 0).then(|| String::from_utf8_lossy(&line).trim().to_owned())
}
