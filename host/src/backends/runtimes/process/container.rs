//! The server's side of one container: starting its supervisor, watching it, and clearing up after it.

use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustix::process::Signal;
use tokio::process::Command;
use tokio::sync::Mutex;
use tokio::time::sleep;

use super::folder::{Condition, Folder, Launch};
use super::log;
use super::platform::send_signal;
use crate::backends::inbox::Reporter;
use crate::backends::label;
use crate::backends::logs::{LogStart, TAIL_BYTES, last_lines};
use crate::model::contract::{CallError, CallResult, Exit, ListedContainer};

/// While a start or a stop is waited for.
const QUICK_POLL: Duration = Duration::from_millis(10);
const WATCH_POLL: Duration = Duration::from_millis(100);

pub struct Container {
    pub id: String,
    pub instance: String,
    folder: Folder,
    /// Held while it is started or removed. True once its removal has begun.
    removed: Arc<Mutex<bool>>,
    watched: AtomicBool,
}

pub fn unplaced(id: &str) -> CallError {
    CallError::fatal(format!("container {id} has been unplaced"))
}

/// This program again, as one of the processes that stand over a container.
pub fn own_command(name: &str, folder: &Folder) -> io::Result<Command> {
    let mut command = Command::new(super::platform::own_executable()?);
    command.arg0("berth").arg(name).arg(&folder.0).env_clear().current_dir("/");
    command.stdout(Stdio::null()).stderr(Stdio::null());
    Ok(command)
}

pub async fn halt(folder: &Folder) -> io::Result<()> {
    let mut signalled = false;
    while folder.is_supervised()? {
        if let (false, Condition::Running { supervisor, .. }) = (signalled, folder.condition()?) {
            send_signal(supervisor, Signal::TERM);
            signalled = true;
        }
        sleep(QUICK_POLL).await;
    }
    Ok(())
}

impl Container {
    pub fn new(id: String, instance: String, folder: Folder) -> Arc<Self> {
        Arc::new(Self { id, instance, folder, removed: Arc::default(), watched: AtomicBool::new(false) })
    }

    /// Copies files into its working folder, unless it is too late for that.
    pub async fn receive(&self, files: Vec<(String, PathBuf)>) -> CallResult<()> {
        if files.is_empty() {
            return Ok(());
        }
        // The copying keeps the lock, since it goes on when its call is dropped.
        let (removed, folder) = (self.removed.clone().lock_owned().await, self.folder.clone());
        let copied = tokio::task::spawn_blocking(move || {
            if *removed || folder.condition()? != Condition::Untouched {
                return Ok(());
            }
            files.iter().try_for_each(|(name, source)| folder.copy_in(name, source))
        });
        copied.await.map_err(CallError::unknown)?.map_err(|error| {
            CallError::fatal(format!("cannot copy its files to {}: {error}", self.folder.work().display()))
        })
    }

    /// Starts it, unless that has been tried before, by this server or an earlier one.
    pub async fn start(&self, launch: &Launch, limit: impl FnOnce() -> io::Result<()>) -> CallResult<()> {
        let removed = self.removed.lock().await;
        if *removed {
            return Err(unplaced(&self.id));
        }
        if self.folder.condition().map_err(CallError::unknown)? == Condition::Untouched {
            let spawned = self.spawn_supervisor(launch, limit);
            spawned.map_err(|error| {
                CallError::unknown(format!("cannot set it up in {}: {error}", self.folder.0.display()))
            })?;
        }
        loop {
            match self.folder.condition().map_err(CallError::unknown)? {
                Condition::Starting => sleep(QUICK_POLL).await,
                Condition::Untouched => {
                    return Err(CallError::unknown("its supervisor ended before it started anything"));
                }
                Condition::Refused(cause) => return Err(CallError::fatal(cause)),
                Condition::Running { .. } | Condition::Exited(_) | Condition::Abandoned => return Ok(()),
            }
        }
    }

    fn spawn_supervisor(&self, launch: &Launch, limit: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        // The supervisor inherits the lock, so there is no moment at which it exists and seems not to.
        let lock = self.folder.create(launch)?;
        limit()?;
        launch.scratch.iter().try_for_each(|volume| volume.join(&self.id))?;
        let mut command = own_command(SUPERVISE_COMMAND, &self.folder)?;
        // Tokio reaps a child that has been dropped.
        command.stdin(lock).spawn().map(drop)
    }

    /// Reports its exit as soon as there is one.
    pub fn watch(self: &Arc<Self>, reporter: Reporter) {
        if self.watched.swap(true, Ordering::Relaxed) {
            return;
        }
        let container = self.clone();
        tokio::spawn(async move {
            while container.folder.is_supervised().unwrap_or(true) {
                sleep(WATCH_POLL).await;
            }
            if let Ok(Some(ListedContainer { id, exit: Some(exit), .. })) = container.listed() {
                reporter.container_exited(id, exit).await;
            }
        });
    }

    /// `None` if it has never started.
    pub fn listed(&self) -> io::Result<Option<ListedContainer>> {
        let log_tail =
            || last_lines(&log::read(&self.folder.logs(), LogStart::TailBytes(TAIL_BYTES)).unwrap_or_default().text);
        let exit = match self.folder.condition()? {
            Condition::Untouched | Condition::Refused(_) => return Ok(None),
            Condition::Starting | Condition::Running { .. } => None,
            Condition::Exited(code) => Some(Exit::new(Some(code), log_tail(), self.folder.cause()?)),
            Condition::Abandoned => Some(Exit::new(None, log_tail(), self.folder.cause()?)),
        };
        let extensions = self.folder.launch().map(|launch| label::listed(&launch.label, None)).unwrap_or_default();
        Ok(Some(ListedContainer { id: self.id.clone(), exit, extensions }))
    }

    pub async fn remove(&self) -> io::Result<()> {
        let mut removed = self.removed.lock().await;
        *removed = true;
        halt(&self.folder).await?;

        let (cgroups, scratch) =
            self.folder.launch().map(|launch| (launch.cgroups, launch.scratch)).unwrap_or_default();
        let is_abandoned = self.folder.condition()? == Condition::Abandoned;
        loop {
            // Its pids may be anybody's by now, so its processes are found by what they carry.
            let carriers = || super::platform::processes_with_variable(&format!("BERTH_CONTAINER_ID={}", self.id));
            let mut survivors = if is_abandoned { carriers() } else { Vec::new() };
            // Those of an exec are not the supervisor's to end.
            survivors.extend(cgroups.iter().flat_map(|cgroup| cgroup.members()));
            if survivors.is_empty() {
                break;
            }
            survivors.into_iter().for_each(|pid| send_signal(pid, Signal::KILL));
            sleep(QUICK_POLL).await;
        }
        cgroups.iter().try_for_each(|cgroup| cgroup.remove())?;
        // It may hold gigabytes of shuffle files.
        let (folder, id) = (self.folder.clone(), self.id.clone());
        // The volume first, since only the folder knows of it.
        let remove = move || scratch.iter().try_for_each(|volume| volume.leave(&id)).and_then(|()| folder.remove());
        tokio::task::spawn_blocking(remove).await?
    }
}

/// The argument that makes the `berth` binary run [`supervise`] on the folder that follows.
pub const SUPERVISE_COMMAND: &str = "supervise-container";
