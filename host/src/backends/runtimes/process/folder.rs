//! A container's folder: all that the server and the container's supervisor know of each other.
//!
//! A supervisor lives exactly as long as the folder's lock is held, so no pid is ever trusted on its own.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::cgroups::Cgroup;
use super::scratch::Volume;
use super::tree::remove_tree;
use crate::model::output::Output;
use crate::util::files::if_found;

/// What to run. The server writes it before it starts the supervisor.
#[derive(Serialize, Deserialize)]
pub struct Launch {
    pub instance: String,
    pub command: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub cgroups: Vec<Cgroup>,
    pub oom_score_adjustment: Option<u16>,
    pub log_bytes: u64,
    pub stop_grace: Duration,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scratch: Option<Volume>,
    /// In MiB.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scratch_size: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<Output>,
    #[serde(default)]
    pub label: String,
}

/// How far the supervisor has got.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    Starting,
    Running {
        supervisor: i32,
        main: i32,
    },
    Refused(String),
    /// Written once every process of the container is gone.
    Exited(i32),
}

/// What the lock and the progress say together.
#[derive(Debug, PartialEq)]
pub enum Condition {
    /// No supervisor has tried to start the command, and none is about to.
    Untouched,
    Starting,
    Running {
        supervisor: i32,
        main: i32,
    },
    Refused(String),
    Exited(i32),
    /// The supervisor was killed, or the machine has restarted.
    Abandoned,
}

#[derive(Clone)]
pub struct Folder(pub PathBuf);

impl Folder {
    /// Has its uploads. It works there, unless its output is to be kept.
    pub fn work(&self) -> PathBuf {
        self.0.join("work")
    }

    pub fn logs(&self) -> PathBuf {
        self.0.join("logs")
    }

    /// Returns the lock, held, for the supervisor to inherit.
    pub fn create(&self, launch: &Launch) -> io::Result<File> {
        fs::create_dir_all(self.work())?;
        fs::create_dir_all(self.logs())?;
        self.replace("launch.json", launch)?;
        let lock = File::create(self.0.join("lock"))?;
        lock.lock()?;
        Ok(lock)
    }

    /// A copy and not a link, since the container may change it. One that an earlier attempt finished is kept.
    pub fn copy_in(&self, name: &str, source: &Path) -> io::Result<()> {
        let (draft, target) = (self.0.join("incoming"), self.work().join(name));
        if target.exists() {
            return Ok(());
        }
        fs::create_dir_all(self.work())?;
        fs::copy(source, &draft)?;
        fs::set_permissions(&draft, fs::Permissions::from_mode(0o755))?;
        fs::rename(draft, target)
    }

    pub fn launch(&self) -> io::Result<Launch> {
        Ok(serde_json::from_slice(&fs::read(self.0.join("launch.json"))?)?)
    }

    pub fn record(&self, progress: &Progress) -> io::Result<()> {
        self.replace("progress.json", progress)
    }

    /// Before its exit is recorded.
    pub fn record_cause(&self, cause: &str) -> io::Result<()> {
        self.replace("cause.json", &cause)
    }

    /// What the container did wrong, if its supervisor knows.
    pub fn cause(&self) -> io::Result<Option<String>> {
        Ok(if_found(fs::read(self.0.join("cause.json")))?.and_then(|json| serde_json::from_slice(&json).ok()))
    }

    pub fn condition(&self) -> io::Result<Condition> {
        // The lock first: a supervisor that is gone can write nothing more.
        let is_supervised = self.is_supervised()?;
        let progress = if_found(fs::read(self.0.join("progress.json")))?;
        // A file that a power cut has left damaged still shows that a supervisor began.
        let progress = progress.map(|json| serde_json::from_slice(&json).unwrap_or(Progress::Starting));
        Ok(match (progress, is_supervised) {
            (Some(Progress::Exited(code)), _) => Condition::Exited(code),
            (Some(Progress::Refused(cause)), _) => Condition::Refused(cause),
            (Some(Progress::Running { supervisor, main }), true) => Condition::Running { supervisor, main },
            (Some(Progress::Starting) | None, true) => Condition::Starting,
            (Some(_), false) => Condition::Abandoned,
            (None, false) => Condition::Untouched,
        })
    }

    pub fn is_supervised(&self) -> io::Result<bool> {
        match if_found(File::open(self.0.join("lock")))?.map(|lock| lock.try_lock_shared()) {
            Some(Err(TryLockError::WouldBlock)) => Ok(true),
            Some(Err(TryLockError::Error(error))) => Err(error),
            Some(Ok(())) | None => Ok(false),
        }
    }

    /// The working directory goes first, so that a crash half-way leaves a folder that is still recognised.
    pub fn remove(&self) -> io::Result<()> {
        remove_tree(&self.work())?;
        if_found(fs::remove_dir_all(&self.0)).map(drop)
    }

    fn replace(&self, name: &str, value: &impl Serialize) -> io::Result<()> {
        let draft = self.0.join(format!("{name}.new"));
        fs::write(&draft, serde_json::to_vec(value)?)?;
        fs::rename(draft, self.0.join(name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recorded_pid_counts_only_while_the_lock_is_held() {
        let root = tempfile::tempdir().unwrap();
        let folder = Folder(root.path().join("c"));
        assert_eq!(folder.condition().unwrap(), Condition::Untouched);

        let launch = Launch {
            oom_score_adjustment: None,
            instance: "i".into(),
            command: vec![],
            env: BTreeMap::new(),
            cgroups: vec![],
            log_bytes: 1,
            stop_grace: Duration::ZERO,
            scratch: None,
            scratch_size: None,
            output: None,
            label: String::new(),
        };
        let lock = folder.create(&launch).unwrap();
        assert_eq!(folder.condition().unwrap(), Condition::Starting);

        // This process is alive throughout, as one that reused the pid would be.
        let supervisor = std::process::id() as i32;
        folder.record(&Progress::Running { supervisor, main: 2 }).unwrap();
        assert_eq!(folder.condition().unwrap(), Condition::Running { supervisor, main: 2 });
        lock.unlock().unwrap();
        assert_eq!(folder.condition().unwrap(), Condition::Abandoned);
    }
}
