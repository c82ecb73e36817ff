//! The small process that stands over each container and outlives the server. It keeps the log, records the
//! exit code, and makes sure that nothing of the container is left when it ends.

use std::io::{self, PipeReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitOptions, kill_process_group, setsid, wait};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{Instant, sleep, sleep_until};

use super::folder::{Folder, Launch, Progress};
use super::log::LogWriter;
use super::platform::send_signal;
use super::work_folder::WorkFolder;
use crate::backends::runtimes::containers::out_of_memory;
use crate::backends::runtimes::scratch;
use crate::model::output::Output;
use crate::util::sync::lock;

/// Supervises the container in `folder`, whose lock this process must have been given as its stdin.
pub fn supervise(folder: &Path) -> io::Result<()> {
    // Out of reach of the server's terminal.
    setsid()?;
    super::platform::become_supervisor()?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(run(Folder(folder.to_owned())))
}

async fn run(folder: Folder) -> io::Result<()> {
    let launch = folder.launch()?;
    let (mut stop, mut child_ended) = (signal(SignalKind::terminate())?, signal(SignalKind::child())?);
    folder.record(&Progress::Starting)?;
    let work_folder = match WorkFolder::prepare(&launch, &folder) {
        Ok(work_folder) => work_folder,
        Err(error) => {
            let cause = format!("cannot work in {}: {error}", launch.working_folder(&folder).display());
            return folder.record(&Progress::Refused(cause));
        }
    };
    let (leader, output) = match start(&launch, &folder) {
        Ok(started) => started,
        Err(error) => {
            work_folder.clear();
            return folder.record(&Progress::Refused(explain(&launch, &error)));
        }
    };
    let (mut overflow, mut cause) = (watch_scratch(&launch), None);
    let log = Arc::new(Mutex::new(LogWriter::new(folder.logs(), launch.log_bytes)));
    let drained = pump(output, log.clone());

    let mut kill_at = None;
    let running = Progress::Running { supervisor: std::process::id() as i32, main: leader.as_raw_pid() };
    if folder.record(&running).is_err() {
        // Nobody could ever stop it.
        kill_at = Some(Instant::now());
    }
    let code = loop {
        if let Some(code) = reap(leader).code {
            break code;
        }
        tokio::select! {
            _ = child_ended.recv() => {}
            Some(size) = overflow.recv() => (cause, kill_at) = (Some(scratch::overflow(size)), Some(Instant::now())),
            _ = stop.recv(), if kill_at.is_none() => {
                let _ = kill_process_group(leader, Signal::TERM);
                // One that has been stopped would not hear it.
                let _ = kill_process_group(leader, Signal::CONT);
                kill_at = Some(Instant::now() + launch.stop_grace);
            }
            () = sleep_until(kill_at.unwrap_or_else(Instant::now)), if kill_at.is_some() => {
                let _ = kill_process_group(leader, Signal::KILL);
                send_signal(leader.as_raw_pid(), Signal::KILL);
                kill_at = Some(Instant::now() + Duration::from_secs(1));
            }
        }
    };

    end_all(leader).await;
    // Bounded, since a process outside the container may have been handed the pipe.
    let _ = drained.recv_timeout(Duration::from_secs(1));
    if launch.cgroups.iter().any(|cgroup| cgroup.has_killed_for_memory()) {
        let _ = writeln!(lock(&log), "berth: a process was killed for passing the container's memory limit");
        cause = cause.or((code != 0).then(|| out_of_memory(code)));
    }
    work_folder.clear();
    if let Some(cause) = cause.or_else(|| work_folder.loss().filter(|_| code == 0)) {
        // On a full disk the code must still be tried, unless it would pass for success.
        folder.record_cause(&cause).or_else(|error| if code == 0 { Err(error) } else { Ok(()) })?;
    }
    folder.record(&Progress::Exited(code))
}

/// Gives the volume's size once that is passed.
fn watch_scratch(launch: &Launch) -> tokio::sync::mpsc::Receiver<u64> {
    let (alarm, overflow) = tokio::sync::mpsc::channel(1);
    if let Some((volume, size)) = launch.scratch.clone().zip(launch.scratch_size) {
        std::thread::spawn(move || {
            volume.await_overflow(size);
            alarm.blocking_send(size)
        });
    }
    overflow
}

/// Kills and reaps every descendant of this process.
pub async fn end_all(leader: Pid) {
    let _ = kill_process_group(leader, Signal::KILL);
    // Each child that dies hands its own children to us. They cannot lose their pids before we reap them.
    while reap(leader).children_remain {
        super::platform::children().into_iter().for_each(|child| send_signal(child, Signal::KILL));
        sleep(Duration::from_millis(5)).await;
    }
}

fn start(launch: &Launch, folder: &Folder) -> io::Result<(Pid, PipeReader)> {
    let (output, sink) = io::pipe()?;
    let mut command = confined(&launch.command, launch, folder)?;
    command.stdin(Stdio::null()).stdout(sink.try_clone()?).stderr(sink).process_group(0);
    Ok((Pid::from_child(&command.spawn()?), output))
}

/// A command with the container's folder, environment and cgroups.
pub fn confined(words: &[String], launch: &Launch, folder: &Folder) -> io::Result<Command> {
    let (program, arguments) = words.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let doors = launch.cgroups.iter().map(|cgroup| cgroup.door()).collect::<io::Result<Vec<_>>>();
    let doors = doors.map_err(|error| io::Error::other(format!("cannot join its cgroup: {error}")))?;
    let mut command = Command::new(program);
    command.args(arguments).env_clear().envs(&launch.env).current_dir(launch.working_folder(folder));
    let oom_score = launch.oom_score_adjustment.map(|adjustment| adjustment.to_string());
    // The supervisor stays outside the cgroup, so that the memory limit cannot kill it.
    let confine = move || {
        doors.iter().try_for_each(|mut door| door.write_all(b"0"))?;
        oom_score.iter().for_each(|adjustment| super::platform::adjust_oom_score(adjustment));
        super::platform::die_with_parent()
    };
    // SAFETY: `confine` only makes the system calls open, write, close and prctl, and neither allocates nor locks.
    #[allow(unsafe_code)]
    unsafe {
        command.pre_exec(confine)
    };
    Ok(command)
}

fn explain(launch: &Launch, error: &io::Error) -> String {
    let program = launch.command.first().map_or("", String::as_str);
    let hint = match error.kind() {
        io::ErrorKind::NotFound if !matches!(launch.output, Some(Output::InFolder(_))) => {
            "; a container starts in an empty folder, so give a program in PATH or an absolute path"
        }
        _ => "",
    };
    format!("cannot run {program:?}: {error}{hint}")
}

/// Copies the container's output to its log. The channel closes at the end.
fn pump(mut output: PipeReader, log: Arc<Mutex<LogWriter>>) -> mpsc::Receiver<()> {
    let (alive, drained) = mpsc::channel();
    std::thread::spawn(move || {
        let _alive = alive;
        let mut buffer = vec![0; 64 << 10];
        loop {
            match output.read(&mut buffer) {
                // A full disk costs log lines, and must not block or kill the container.
                Ok(length @ 1..) => drop(lock(&log).write_all(&buffer[..length])),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                _ => return,
            }
        }
    });
    drained
}

pub struct Reaped {
    /// The leader's, if it was among them.
    pub code: Option<i32>,
    children_remain: bool,
}

pub fn reap(leader: Pid) -> Reaped {
    let mut code = None;
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some((pid, status))) if pid == leader => {
                code = status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal));
            }
            Ok(Some(_)) => {}
            Ok(None) => return Reaped { code, children_remain: true },
            Err(_) => return Reaped { code, children_remain: false },
        }
    }
}
