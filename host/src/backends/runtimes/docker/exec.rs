//! A further command in a container, through the engine's own exec.

use std::time::Duration;

use bollard::container::LogOutput;
use bollard::errors::Error;
use bollard::exec::{StartExecOptions, StartExecResults};
use bollard::models::ExecConfig;
use bollard::query_parameters::ResizeExecOptions;
use futures_util::StreamExt;
use serde_json::json;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc::{Receiver, Sender};

use super::client::Client;
use super::errors::{allow, any_status, failed_to};
use crate::backends::runtimes::containers::KILL_MARKED;
use crate::model::calls::within;
use crate::model::contract::{CallError, CallResult};
use crate::model::exec::{CONTAINER_ENDED, ExecSpec, Frame, PIECE_BYTES, Stream, Terminal, converse};

/// For each call besides the one that carries the input and output.
const CALL_TIMEOUT: Duration = Duration::from_secs(30);
const EXIT_POLL: Duration = Duration::from_millis(50);

struct Exec {
    client: Client,
    /// The engine's ids.
    container: String,
    id: String,
}

pub async fn start(client: Client, container: String, spec: &ExecSpec) -> CallResult<Box<dyn Stream>> {
    let mark = format!("BERTH_EXEC_ID={}", crate::util::random::hex::<8>().map_err(CallError::unknown)?);
    let env = spec.env().into_iter().map(|(name, value)| format!("{name}={value}")).chain([mark.clone()]);
    let terminal = spec.terminal;
    let config = ExecConfig {
        cmd: Some(spec.command.clone()),
        env: Some(env.collect()),
        tty: Some(terminal.is_some()),
        attach_stdin: Some(true),
        attach_stdout: Some(true),
        attach_stderr: Some(true),
        ..Default::default()
    };
    let exec = Exec::create(client, container, config).await?;
    let StartExecResults::Attached { output: from_engine, input: to_engine } = exec.attach(terminal).await? else {
        return Err(CallError::unknown("the engine did not attach to the command"));
    };

    let (ours, theirs) = tokio::io::duplex(PIECE_BYTES);
    tokio::spawn(async move {
        let run = async |input, output| {
            let feeding = async {
                exec.feed(input, to_engine, terminal).await;
                std::future::pending().await
            };
            tokio::select! {
                () = feeding => {}
                () = forward(from_engine, output) => {}
            }
            within(CALL_TIMEOUT, exec.exit_code()).await.map_err(|error| error.message)
        };
        if !converse(ours, run).await {
            let _ = within(CALL_TIMEOUT, exec.kill(&mark)).await;
        }
    });
    Ok(Box::new(theirs))
}

impl Exec {
    async fn create(client: Client, container: String, config: ExecConfig) -> CallResult<Self> {
        let created = client.api().await?.create_exec(&container, config).await;
        Ok(Self { client, container, id: created.map_err(failed_to("create the command"))?.id })
    }

    async fn attach(&self, terminal: Option<Terminal>) -> CallResult<StartExecResults> {
        let mut api = self.client.api().await?;
        if let Some(Terminal { rows, columns }) = terminal {
            // bollard's options have no size. Docker reads the first of these, and Podman the others.
            let body = json!({"Detach": false, "Tty": true, "ConsoleSize": [rows, columns], "h": rows, "w": columns});
            api =
                api.with_request_modifier(move |request| request.map(|_| bollard::body_full(body.to_string().into())));
        }
        let options = StartExecOptions { detach: false, tty: terminal.is_some(), output_capacity: Some(PIECE_BYTES) };
        api.start_exec(&self.id, Some(options)).await.map_err(failed_to("start the command"))
    }

    async fn feed(&self, mut input: Receiver<Frame>, mut engine: impl AsyncWrite + Unpin, terminal: Option<Terminal>) {
        // Older engines take no size at the start.
        let mut next = terminal.map(Frame::Resize);
        while let Some(frame) = if next.is_some() { next.take() } else { input.recv().await } {
            match frame {
                Frame::Stdin(bytes) if bytes.is_empty() && terminal.is_none() => return drop(engine.shutdown().await),
                // The command need not read it all.
                Frame::Stdin(bytes) => drop(engine.write_all(&bytes).await.and(engine.flush().await)),
                // It fails once the command has ended.
                Frame::Resize(terminal) => drop(within(CALL_TIMEOUT, self.resize(terminal)).await),
                _ => {}
            }
        }
    }

    async fn resize(&self, Terminal { rows, columns }: Terminal) -> CallResult<()> {
        let size = ResizeExecOptions { h: rows.into(), w: columns.into() };
        any_status(self.client.api().await?.resize_exec(&self.id, size).await)
    }

    /// The output may end a moment before the engine knows it.
    async fn exit_code(&self) -> CallResult<i32> {
        loop {
            let state = allow(&[404], self.client.api().await?.inspect_exec(&self.id).await);
            let state = state.map_err(failed_to("tell how the command ended"))?;
            let state = state.ok_or_else(|| CallError::unknown(CONTAINER_ENDED))?;
            match state.exit_code.filter(|_| state.running == Some(false)) {
                Some(code) => return Ok(code as i32),
                None => tokio::time::sleep(EXIT_POLL).await,
            }
        }
    }

    async fn kill(&self, mark: &str) -> CallResult<()> {
        let cmd = Some(["sh", "-c", KILL_MARKED, mark].map(String::from).into());
        let config = ExecConfig { cmd, ..Default::default() };
        let killer = Self::create(self.client.clone(), self.container.clone(), config).await?;
        let options = StartExecOptions { detach: true, ..Default::default() };
        any_status(self.client.api().await?.start_exec(&killer.id, Some(options)).await)
    }
}

async fn forward(
    mut engine: impl futures_util::Stream<Item = Result<LogOutput, Error>> + Unpin,
    output: Sender<Frame>,
) {
    while let Some(Ok(message)) = engine.next().await {
        let frame = if matches!(message, LogOutput::StdErr { .. }) { Frame::Stderr } else { Frame::Stdout };
        for piece in message.as_ref().chunks(PIECE_BYTES) {
            let _ = output.send(frame(piece.to_vec())).await;
        }
    }
}
