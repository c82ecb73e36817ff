//! A further command in a running container. A runtime starts it, and talks to the client in [`Frame`]s, which the
//! server only relays.

mod frames;

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::time::Duration;

pub use frames::{Ending, Frame, Terminal};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncWrite, BufReader};
use tokio::sync::mpsc::{self, Receiver, Sender};
use tokio::time::timeout;

/// The value of the header `Upgrade`.
pub const PROTOCOL: &str = "berth-exec";
pub const CONTAINER_ENDED: &str = "the container has ended";
pub const PIECE_BYTES: usize = 32 << 10;
const LARGEST_REQUEST: usize = 64 << 10;

/// A client that has gone behind input which the command does not read shows only when something is sent to it.
const HEARTBEAT: Duration = Duration::from_secs(2);

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// A command to run in a container.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExecSpec {
    /// The program and its arguments.
    pub command: Vec<String>,
    /// Gives it a terminal, which all of its output comes through.
    pub terminal: Option<Terminal>,
    /// The value of `TERM` for that. By default `xterm`.
    pub term: Option<String>,
}

impl ExecSpec {
    pub fn check(&self) -> Result<(), String> {
        if self.command.first().is_none_or(String::is_empty) {
            return Err("command: name a program to run".to_owned());
        }
        if self.command.iter().chain(&self.term).any(|text| text.contains('\0')) {
            return Err("command and term must not contain a NUL character".to_owned());
        }
        if serde_json::to_vec(self).is_ok_and(|json| json.len() > LARGEST_REQUEST) {
            return Err(format!("command: it can have {} KiB; send anything longer as input", LARGEST_REQUEST >> 10));
        }
        Ok(())
    }

    /// What it gets besides its container's variables.
    pub fn env(&self) -> BTreeMap<String, String> {
        let term = self.terminal.map(|_| self.term.clone().unwrap_or_else(|| "xterm".to_owned()));
        term.into_iter().map(|term| ("TERM".to_owned(), term)).collect()
    }
}

/// Joins a command to a client, until the client has gone. `run` gets the client's frames and sends the output. If it
/// has not finished by then it is dropped, and the result is false.
pub async fn converse<F>(client: impl Stream, run: impl FnOnce(Receiver<Frame>, Sender<Frame>) -> F) -> bool
where
    F: Future<Output = Result<i32, String>>,
{
    let (mut from_client, mut to_client) = tokio::io::split(BufReader::new(client));
    let ((to_command, input), (output, mut from_command)) = (mpsc::channel(1), mpsc::channel(1));
    let mut has_finished = false;
    let running = async {
        let ended = run(input, output.clone()).await;
        has_finished = true;
        let ending = ended.map_or_else(|error| Ending::Broken { error }, |exit_code| Ending::Exited { exit_code });
        let _ = output.send(Frame::End(ending)).await;
        // The client hangs up first, or input that is still on its way would reset the connection.
        std::future::pending().await
    };
    let listening = async {
        while let Ok(frame) = Frame::read(&mut from_client).await {
            let _ = to_command.send(frame).await;
        }
    };
    let speaking = async {
        loop {
            let next = timeout(HEARTBEAT, from_command.recv()).await.ok().flatten();
            if next.unwrap_or(Frame::Stdout(Vec::new())).write(&mut to_client).await.is_err() {
                return;
            }
        }
    };
    tokio::select! {
        () = running => {}
        () = listening => {}
        () = speaking => {}
    }
    has_finished
}

/// Blocks until the source ends, or nobody listens.
pub fn send_all(mut source: impl Read, frame: fn(Vec<u8>) -> Frame, to: &Sender<Frame>) {
    let mut piece = vec![0; PIECE_BYTES];
    loop {
        match source.read(&mut piece) {
            Ok(length @ 1..) if to.blocking_send(frame(piece[..length].to_vec())).is_ok() => {}
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            _ => return,
        }
    }
}
