//! The small process that stands over a further command in a container. Whether the command, the container, the
//! client or the server ends first, it leaves nothing of the command behind.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::thread;
use std::time::Duration;

use rustix::fs::{Mode, OFlags};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{Pid, ioctl_tiocsctty, setsid};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{Winsize, tcsetwinsize};
use tokio::net::UnixStream;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc::{Receiver, Sender};
use tokio::time::sleep;

use super::folder::{Condition, Folder};
use super::supervisor::{confined, end_all, reap};
use crate::model::exec::{CONTAINER_ENDED, ExecSpec, Frame, Terminal, converse, send_all};

const WATCH_POLL: Duration = Duration::from_millis(100);

/// The server's side. Returns the connection to the new process.
pub fn spawn(folder: &Folder, spec: &ExecSpec) -> io::Result<UnixStream> {
    let (ours, theirs) = UnixStream::pair()?;
    let mut command = super::container::own_command(EXEC_COMMAND, folder)?;
    command.arg(serde_json::to_string(spec)?).stdin(OwnedFd::from(theirs.into_std()?)).spawn()?;
    Ok(ours)
}

/// Runs `spec`, which is JSON, in the container in `folder`. Its stdin must be the connection to the server.
pub fn attend(folder: &Path, spec: &str) -> io::Result<()> {
    setsid()?;
    super::platform::become_supervisor()?;
    let (folder, spec) = (Folder(folder.to_owned()), serde_json::from_str(spec)?);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(async {
        let server = UnixStream::from_std(io::stdin().as_fd().try_clone_to_owned()?.into())?;
        let mut leader = None;
        let leader_slot = &mut leader;
        converse(server, |input, output| async move {
            run(&folder, &spec, leader_slot, input, output).await.map_err(|error| error.to_string())
        })
        .await;
        if let Some(leader) = leader {
            end_all(leader).await;
        }
        Ok(())
    });
    runtime.shutdown_background();
    outcome
}

/// `living` holds the command's pid for as long as anything of it may be left.
async fn run(
    folder: &Folder,
    spec: &ExecSpec,
    living: &mut Option<Pid>,
    input: Receiver<Frame>,
    output: Sender<Frame>,
) -> io::Result<i32> {
    let container_runs = || folder.condition().is_ok_and(|condition| matches!(condition, Condition::Running { .. }));
    let mut child_ended = signal(SignalKind::child())?;
    let mut command = confined(&spec.command, &folder.launch()?, folder)?;
    let Ends { stdin, outputs } = connect(command.envs(spec.env()), spec.terminal)?;
    let leader = match command.spawn() {
        Ok(child) => *living.insert(Pid::from_child(&child)),
        Err(error) => {
            let message = format!("berth: cannot run {:?}: {error}\n", command.get_program());
            let _ = output.send(Frame::Stderr(message.into())).await;
            // As a shell has it.
            return Ok(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 });
        }
    };
    // It holds the command's ends, which must close for ours to.
    drop(command);
    let has_terminal = spec.terminal.is_some();
    thread::spawn(move || feed(input, stdin, has_terminal));
    let pump = |(source, frame): Source| {
        let output = output.clone();
        tokio::task::spawn_blocking(move || send_all(source, frame, &output))
    };
    let pumps: Vec<_> = outputs.into_iter().map(pump).collect();

    let code = loop {
        let code = reap(leader).code;
        if !container_runs() {
            break Err(io::Error::other(CONTAINER_ENDED));
        }
        if let Some(code) = code {
            break Ok(code);
        }
        tokio::select! {
            _ = child_ended.recv() => {}
            () = sleep(WATCH_POLL) => {}
        }
    };
    end_all(leader).await;
    *living = None;
    futures_util::future::join_all(pumps).await;
    code
}

type Source = (File, fn(Vec<u8>) -> Frame);

/// Our ends of the command's input and output.
struct Ends {
    stdin: File,
    outputs: Vec<Source>,
}

fn connect(command: &mut Command, terminal: Option<Terminal>) -> io::Result<Ends> {
    let Some(size) = terminal else {
        let [stdin, stdout, stderr] = [io::pipe()?, io::pipe()?, io::pipe()?];
        command.stdin(stdin.0).stdout(stdout.1).stderr(stderr.1).process_group(0);
        let outputs: [Source; 2] = [(to_file(stdout.0), Frame::Stdout), (to_file(stderr.0), Frame::Stderr)];
        return Ok(Ends { stdin: to_file(stdin.1), outputs: outputs.into() });
    };
    let ours = to_file(pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?);
    fcntl_setfd(&ours, FdFlags::CLOEXEC)?;
    pty::grantpt(&ours).and_then(|()| pty::unlockpt(&ours))?;
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let theirs = rustix::fs::open(pty::ptsname(&ours, Vec::new())?, flags, Mode::empty())?;
    resize(&ours, size);
    command.stdin(theirs.try_clone()?).stdout(theirs.try_clone()?).stderr(theirs.try_clone()?);
    // SAFETY: it only makes the system calls setsid and ioctl, and neither allocates nor locks.
    #[allow(unsafe_code)]
    unsafe {
        command.pre_exec(move || Ok(setsid().and_then(|_| ioctl_tiocsctty(&theirs))?))
    };
    Ok(Ends { stdin: ours.try_clone()?, outputs: vec![(ours, Frame::Stdout)] })
}

fn to_file(descriptor: impl Into<OwnedFd>) -> File {
    descriptor.into().into()
}

fn resize(terminal: &File, Terminal { rows, columns }: Terminal) {
    let _ = tcsetwinsize(terminal, Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 });
}

fn feed(mut input: Receiver<Frame>, mut stdin: File, has_terminal: bool) {
    while let Some(frame) = input.blocking_recv() {
        match frame {
            Frame::Stdin(bytes) if bytes.is_empty() && !has_terminal => return,
            // The command need not read it all.
            Frame::Stdin(bytes) => drop(stdin.write_all(&bytes)),
            Frame::Resize(size) => resize(&stdin, size),
            _ => {}
        }
    }
}

/// The same for [`attend`].
pub const EXEC_COMMAND: &str = "exec-in-container";
