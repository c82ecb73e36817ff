//! `berth exec`: a further command in a running container, joined to this terminal.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use reqwest::Method;
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcgetwinsize, tcsetattr};
use serde_json::json;
use tokio::io::{AsyncRead, AsyncWrite, BufReader};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

use super::client::{Client, if_found};
use super::global::{Format, Global};
use super::{discover, print};
use crate::model::exec::{Ending, ExecSpec, Frame, PROTOCOL, Terminal, send_all};
use crate::model::views::{Container, is_up};

/// Of output that is held back for `-o json`.
const MOST_KEPT: usize = 16 << 20;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  berth exec demo                       a shell
  berth exec etl -g worker -- ls apps
  tar c conf | berth exec demo -- tar x

The exit status is the command's own.")]
pub struct Exec {
    /// A cluster's name, or a container's id
    target: String,
    /// The cluster's group, if it has several; its oldest container is used
    #[arg(short, long)]
    group: Option<String>,
    /// Give the command no terminal, though there is one here
    #[arg(short = 'T', long)]
    no_terminal: bool,
    /// The program and its arguments
    #[arg(last = true, default_value = "sh")]
    command: Vec<String>,
}

pub async fn exec(arguments: Exec, global: &Global) -> Result<ExitCode> {
    let client = discover::connect(global).await?;
    let container = find(&client, arguments.target, arguments.group).await?;
    let is_text = global.output == Format::Text;
    let has_terminal = is_text && !arguments.no_terminal && io::stdin().is_terminal() && io::stdout().is_terminal();
    let terminal = has_terminal.then(terminal_size);
    let spec = ExecSpec { command: arguments.command, terminal, term: terminal.and(std::env::var("TERM").ok()) };
    let path = ["containers", &container, "exec"];
    let connection = if_found(client.upgrade(Method::POST, &path, PROTOCOL, |request| request.json(&spec)).await)?;
    let connection =
        connection.with_context(|| format!("there is no cluster or running container named {container:?}"))?;

    let _raw = has_terminal.then(RawMode::enter).transpose()?;
    let (from_server, to_server) = tokio::io::split(BufReader::new(connection));
    tokio::spawn(send_input(to_server, has_terminal));
    let (mut stdout, mut stderr) = (Kept::default(), Kept::default());
    let received = async {
        if is_text {
            receive(from_server, &mut io::stdout(), &mut io::stderr()).await
        } else {
            receive(from_server, &mut stdout, &mut stderr).await
        }
    };
    let mut terminated = signal(SignalKind::terminate())?;
    let code = tokio::select! {
        code = received => code?,
        // Not by the signal itself, which would leave the terminal raw.
        _ = terminated.recv() => return Ok(ExitCode::from(143)),
    };
    if !is_text {
        let [stdout, stderr] = [&stdout, &stderr].map(|kept| String::from_utf8_lossy(&kept.0));
        print::json(&json!({"container": container, "exit_code": code, "stdout": stdout, "stderr": stderr}))?;
    }
    Ok(u8::try_from(code).map_or(ExitCode::FAILURE, ExitCode::from))
}

/// The container's id.
async fn find(client: &Client, target: String, group: Option<String>) -> Result<String> {
    let Some(cluster) = if_found(client.cluster(&target).await)? else {
        ensure!(group.is_none(), "there is no cluster named {target:?}");
        return Ok(target);
    };
    let names: Vec<&str> = cluster.groups.iter().map(|group| group.name.as_str()).collect();
    let group = match (group.as_deref(), &names[..]) {
        (Some(name), _) | (None, &[name]) => name,
        _ => bail!("cluster {target} has the groups {}; name one with --group", names.join(", ")),
    };
    let found = running_container(client, &target, group).await;
    if names.contains(&group) || group.starts_with("run.") {
        return Ok(found?.id);
    }
    let hint = || format!("cluster {target} has the groups {}", names.join(", "));
    Ok(found.with_context(hint)?.id)
}

/// The oldest in the cluster with this id or group, and one that is ready if there is any.
pub async fn running_container(client: &Client, cluster: &str, name: &str) -> Result<Container> {
    let containers: Vec<Container> = client.list("containers", &[("cluster", cluster)]).await?;
    let named = containers.into_iter().filter(|container| container.id == name || container.group == name);
    let up = named.filter(|container| is_up(&container.state));
    let container = up.min_by_key(|container| container.state != "running");
    container.with_context(|| format!("nothing named {name:?} is running in cluster {cluster}"))
}

async fn receive(mut server: impl AsyncRead + Unpin, stdout: &mut impl Write, stderr: &mut impl Write) -> Result<i32> {
    loop {
        let Ok(frame) = Frame::read(&mut server).await else {
            bail!("the connection to the server broke before the command had finished");
        };
        match frame {
            Frame::Stdout(bytes) => stdout.write_all(&bytes).and_then(|()| stdout.flush())?,
            Frame::Stderr(bytes) => stderr.write_all(&bytes)?,
            Frame::End(Ending::Exited { exit_code }) => return Ok(exit_code),
            Frame::End(Ending::Broken { error }) => bail!("the command did not finish: {error}"),
            _ => {}
        }
    }
}

async fn send_input(mut server: impl AsyncWrite + Unpin, has_terminal: bool) -> io::Result<()> {
    let (sender, mut input) = mpsc::channel(1);
    // A thread of its own, since nothing can cut a read of stdin short.
    std::thread::spawn(move || {
        send_all(io::stdin(), Frame::Stdin, &sender);
        let _ = sender.blocking_send(Frame::Stdin(Vec::new()));
    });
    let mut resized = signal(SignalKind::window_change())?;
    loop {
        let frame = tokio::select! {
            Some(frame) = input.recv() => frame,
            _ = resized.recv(), if has_terminal => Frame::Resize(terminal_size()),
            else => return Ok(()),
        };
        frame.write(&mut server).await?;
    }
}

fn terminal_size() -> Terminal {
    let size = tcgetwinsize(io::stdout()).ok().filter(|size| size.ws_row > 0 && size.ws_col > 0);
    size.map_or(Terminal { rows: 24, columns: 80 }, |size| Terminal { rows: size.ws_row, columns: size.ws_col })
}

/// Until it is dropped every key goes to the command, Ctrl-C too.
struct RawMode(Termios);

impl RawMode {
    fn enter() -> io::Result<Self> {
        let before = tcgetattr(io::stdin())?;
        let mut raw = before.clone();
        raw.make_raw();
        tcsetattr(io::stdin(), OptionalActions::Now, &raw)?;
        Ok(Self(before))
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        let _ = tcsetattr(io::stdin(), OptionalActions::Now, &self.0);
    }
}

#[derive(Default)]
struct Kept(Vec<u8>);

impl Write for Kept {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MOST_KEPT {
            return Err(io::Error::other(format!("-o json holds {} MiB of output; leave it out", MOST_KEPT >> 20)));
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
