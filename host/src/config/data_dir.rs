//! The data directory: its lock, and the files through which clients on this machine find the server.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use crate::engine::store::database::has_content;
use crate::engine::store::{NewerFormat, Reserve, SqliteStore};
use crate::model::file_names;
use crate::util::files::{open_private, read_stored, replace_durably};

/// Of every file here but the databases, which have their own. It is in the file `format`, and in backups.
pub const FORMAT: u32 = 1;

/// A server that was just killed, or a client that is looking, may hold the lock for a moment.
const LOCK_TIMEOUT: Duration = Duration::from_millis(500);

#[derive(Clone, Debug)]
pub struct DataDir(pub PathBuf);

/// While this lives, no other server can use the directory.
pub struct Lock {
    _file: File,
}

impl DataDir {
    pub fn database(&self) -> PathBuf {
        self.0.join(file_names::DATABASE)
    }

    /// The `static` provider's inventory.
    pub fn machines(&self) -> PathBuf {
        self.0.join(file_names::MACHINES)
    }

    /// With `[store]`: this server's replicas, and how far it has seen the database.
    pub fn shared(&self) -> PathBuf {
        self.0.join("shared")
    }

    /// For what is set aside: `STEM-1`, or else the next.
    pub fn unused_folder(&self, stem: &str) -> Result<PathBuf> {
        let mut candidates = (1..u32::MAX).map(|number| self.0.join(format!("{stem}-{number}")));
        candidates.find(|folder| !folder.exists()).with_context(|| format!("there are too many folders named {stem}-N"))
    }

    /// The files of runs.
    pub fn uploads(&self) -> PathBuf {
        self.0.join(file_names::UPLOADS)
    }

    /// The catalogues of Spark's tables on this machine, by tenant. They are users' data, and in no backup.
    pub fn tables(&self) -> PathBuf {
        self.0.join("tables")
    }

    /// The logs that outlast their containers.
    pub fn saved_logs(&self) -> PathBuf {
        self.0.join(file_names::SAVED_LOGS)
    }

    /// The same for jobs' tasks.
    pub fn task_logs(&self) -> PathBuf {
        self.0.join(file_names::TASK_LOGS)
    }

    /// The values that are hidden in containers' output.
    pub fn secrets(&self) -> PathBuf {
        self.0.join(file_names::SECRETS)
    }

    /// That of the running server, if it has TLS. Clients on this machine trust it, whatever names it holds.
    pub fn certificate(&self) -> PathBuf {
        self.0.join("served.pem")
    }

    /// The owner of the fleet that is kept here, if one is.
    pub fn owner(&self) -> Result<Option<String>> {
        if has_content(&self.database()) { SqliteStore::examine(&self.database())?.fact(OWNER) } else { Ok(None) }
    }

    /// Only a server that `berth up` starts writes its log here.
    pub fn log(&self) -> PathBuf {
        self.0.join("server.log")
    }

    /// Readable by its owner alone, since records hold containers' environments.
    pub fn create(&self) -> Result<()> {
        let created = DirBuilder::new().recursive(true).mode(0o700).create(&self.0);
        created.with_context(|| format!("cannot create the data directory {}", self.0.display()))
    }

    /// On a full disk, even opening the database takes some. A running server sees to that itself.
    pub fn make_room(&self) {
        if !self.is_in_use() {
            Reserve::in_folder(&self.0).make_room();
        }
    }

    pub fn lock(&self) -> Result<Lock> {
        let lock = self.lock_whatever_its_format()?;
        if !self.check_format()? {
            self.write(file_names::FORMAT, &FORMAT.to_string())?;
        }
        Ok(lock)
    }

    pub(crate) fn lock_whatever_its_format(&self) -> Result<Lock> {
        self.create()?;
        self.make_room();
        let cannot_use = || self.cannot_use();
        let file = open_private(&self.0.join("lock")).with_context(cannot_use)?;
        let give_up_at = Instant::now() + LOCK_TIMEOUT;
        loop {
            match file.try_lock() {
                Ok(()) => break,
                Err(TryLockError::WouldBlock) if Instant::now() < give_up_at => {
                    std::thread::sleep(Duration::from_millis(10))
                }
                Err(TryLockError::WouldBlock) => bail!(
                    "another server{} is using the data directory {}; stop it with `berth stop`, or choose another data_dir",
                    self.url().map(|url| format!(", at {url},")).unwrap_or_default(),
                    self.0.display(),
                ),
                Err(TryLockError::Error(error)) => return Err(error).with_context(cannot_use),
            }
        }
        // An earlier server's address may be anybody's by now.
        let _ = fs::remove_file(self.0.join("url"));
        let _ = fs::remove_file(self.certificate());
        Ok(Lock { _file: file })
    }

    /// Refuses a directory that a newer version has used. Says whether it has a format yet.
    pub fn check_format(&self) -> Result<bool> {
        let parse = |bytes| Ok(String::from_utf8(bytes)?.trim().parse::<u32>()?);
        let Some(format) = read_stored(&self.0.join(file_names::FORMAT), parse)? else { return Ok(false) };
        NewerFormat::refuse(format.into(), FORMAT.into()).with_context(|| self.cannot_use())?;
        Ok(true)
    }

    pub fn is_in_use(&self) -> bool {
        File::open(self.0.join("lock"))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// Where the server that holds the lock listens, once it takes requests.
    pub fn url(&self) -> Option<String> {
        self.is_in_use().then(|| self.read("url"))?
    }

    pub fn publish_url(&self, url: &str) -> Result<()> {
        self.write("url", url)
    }

    pub fn publish_certificate(&self, pem: &str) -> Result<()> {
        self.write("served.pem", pem)
    }

    pub fn token(&self) -> Option<String> {
        self.read(file_names::ADMIN_TOKEN)
    }

    pub fn store_token(&self, token: &str) -> Result<()> {
        self.write(file_names::ADMIN_TOKEN, token)
    }

    fn cannot_use(&self) -> String {
        format!("cannot use the data directory {}", self.0.display())
    }

    fn read(&self, name: &str) -> Option<String> {
        Some(fs::read_to_string(self.0.join(name)).ok()?.trim().to_owned()).filter(|text| !text.is_empty())
    }

    fn write(&self, name: &str, text: &str) -> Result<()> {
        let path = self.0.join(name);
        replace_durably(&path, format!("{text}\n").as_bytes())
            .map(drop)
            .with_context(|| format!("cannot write {}", path.display()))
    }
}

/// How a client on this machine reaches a server that listens on `address`.
pub fn url_of(scheme: &str, mut address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    format!("{scheme}://{address}")
}

pub const OWNER: &str = "owner";

/// A fact that each backup's database gets afresh. It is how the component learns that its records may be stale.
pub const RESTORE: &str = "restore";
