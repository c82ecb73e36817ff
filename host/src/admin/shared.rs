//! Commands on a fleet that is kept in PostgreSQL. Each works on a replica, as it would on a data directory.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::JoinHandle;

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;

use super::backup::{self, Choices, Restored, Summary, essentials, files_among, scratch_in};
use crate::config::data_dir::{DataDir, OWNER};
use crate::config::store::StoreConfig;
use crate::engine::store::SqliteStore;
use crate::engine::store::shared::{Lease, Member, Progress, Replica, Term, mark_as_moved, replace_all};
use crate::manager::logs::prepare_logs;
use crate::model::file_names::{ADMIN_TOKEN, DATABASE, DATABASES, UPLOADS};
use crate::server::new_replica;
use crate::util::files::{private_folder, sync_folder_of};

/// One moment of the database.
struct Snapshot {
    member: Member,
    lease: Lease,
    replica: Replica,
    /// `None` if it holds no fleet.
    owner: Option<String>,
    scratch: TempDir,
}

impl Snapshot {
    fn take(store: &StoreConfig, data_dir: &DataDir, must_be_alone: bool) -> Result<Self> {
        let mut member = Member::join(store.access()?, None, None)?;
        if must_be_alone {
            member.await_solitude()?;
        }
        data_dir.create()?;
        let scratch = scratch_in(&data_dir.0).with_context(|| format!("cannot write to {}", data_dir.0.display()))?;
        let mut replica = new_replica(scratch.path())?;
        let progress =
            member.follow(&mut replica).with_context(|| format!("cannot read {}", member.access().describe()))?;
        let Progress::Followed(lease) = progress else { bail!("the database has changed meanwhile; run this again") };
        let owner = replica.fact(OWNER).filter(|_| !lease.has_moved);
        Ok(Self { member, lease, replica, owner, scratch })
    }

    fn require_fleet(self) -> Result<Self> {
        ensure!(self.owner.is_some(), "{} holds no fleet", self.member.access().describe());
        Ok(self)
    }
}

pub fn back_up(
    store: &StoreConfig,
    data_dir: &DataDir,
    target: &Path,
    is_full: bool,
    may_replace: bool,
) -> Result<Summary> {
    let snapshot = Snapshot::take(store, data_dir, false)?.require_fleet()?;
    backup::create(&DataDir(snapshot.scratch.path().to_owned()), target, is_full, may_replace)
}

pub fn restore(file: &Path, store: &StoreConfig, data_dir: &DataDir, choices: Choices) -> Result<Restored> {
    let Snapshot { mut member, lease, replica, owner, scratch } = Snapshot::take(store, data_dir, true)?;
    ensure!(
        choices.may_replace || owner.is_none(),
        "{} has a fleet already; pass --replace to set it aside",
        member.access().describe()
    );
    replica.close()?;
    let folder = scratch.path().join(if owner.is_some() { "" } else { "new" });
    let mut restored = backup::restore(file, &DataDir(folder.clone()), choices)?;
    // First, since the database is about to lose it.
    if let Some(replaced) = &mut restored.set_aside_in {
        let kept = data_dir.unused_folder("replaced")?;
        move_in(replaced, &kept, &files_among(replaced, &[own_files(replaced)?, database_files()].concat())?)?;
        *replaced = kept;
    }
    send(&mut member, &lease, &folder)?;

    Ok(restored)
}

/// Returns the fleet's owner, and the folder that its files have been set aside in.
pub fn move_to_postgres(store: &StoreConfig, data_dir: &DataDir) -> Result<(String, PathBuf)> {
    let (root, _lock) = (&data_dir.0, data_dir.lock()?);
    let moving = data_dir.owner()?.with_context(|| format!("{} holds no fleet", root.display()))?;
    let Snapshot { mut member, lease, owner, .. } = Snapshot::take(store, data_dir, true)?;
    match owner {
        Some(owner) if owner == moving => bail!(
            "{} has this fleet already; if that is the one to keep, delete {DATABASE}* from {}",
            member.access().describe(),
            root.display()
        ),
        Some(owner) => bail!("{} holds another fleet, {owner}; name an empty one", member.access().describe()),
        None => send(&mut member, &lease, root)?,
    }

    let _ = fs::remove_dir_all(data_dir.shared());
    private_folder(&data_dir.shared())?;
    let (aside, mut names) = (data_dir.unused_folder("moved")?, database_files());
    names.extend(own_files(root)?.into_iter().filter(|name| name != ADMIN_TOKEN));
    move_in(root, &aside, &files_among(root, &names)?)?;
    Ok((moving, aside))
}

/// Returns the fleet's owner.
pub fn move_to_sqlite(store: &StoreConfig, data_dir: &DataDir) -> Result<String> {
    let (root, _lock) = (&data_dir.0, data_dir.lock()?);
    ensure!(!data_dir.database().exists(), "{} holds a fleet already; name another with --data-dir", root.display());
    let Snapshot { mut member, lease, replica, owner, scratch } =
        Snapshot::take(store, data_dir, true)?.require_fleet()?;
    replica.close()?;
    SqliteStore::examine(&scratch.path().join(DATABASE))?;
    // The main database comes last, since a server takes it for the whole.
    let names = [own_files(scratch.path())?, DATABASES.into_iter().rev().map(str::to_owned).collect()].concat();
    move_in(scratch.path(), root, &names)?;
    // Two servers must never both have it.
    mark_as_moved(&mut member, &lease).with_context(|| {
        format!("the fleet may now be in both places; start no server before you have deleted {DATABASE} from {}, or the tables", root.display())
    })?;
    let _ = fs::remove_dir_all(data_dir.shared());
    Ok(owner.unwrap_or_default())
}

/// A command's own term, which ends when this is dropped.
pub struct SoleTerm {
    pub term: Arc<Term>,
    pub folder: TempDir,
    holder: Option<JoinHandle<()>>,
}

impl SoleTerm {
    /// `None` if the database holds no fleet, or not that of `wanted`.
    pub fn begin(store: &StoreConfig, data_dir: &DataDir, wanted: Option<&str>) -> Result<Option<Self>> {
        let Snapshot { mut member, lease, mut replica, owner, scratch } = Snapshot::take(store, data_dir, true)?;
        if owner.is_none_or(|owner| wanted.is_some_and(|wanted| wanted != owner)) {
            return Ok(None);
        }
        let term = member.take(&lease, false, &mut replica)?.context("a server has started meanwhile; stop it")?;
        let held = term.clone();
        let holder = std::thread::Builder::new().spawn(move || {
            member.hold(&held, |_| {});
            member.release(held.epoch);
        })?;
        Ok(Some(Self { term, folder: scratch, holder: Some(holder) }))
    }
}

impl Drop for SoleTerm {
    fn drop(&mut self) {
        self.term.end();
        self.holder.take().map(JoinHandle::join);
    }
}

/// The databases are brought to the present format first, since a replica's are of that.
fn send(member: &mut Member, since: &Lease, folder: &Path) -> Result<()> {
    let source = DataDir(folder.to_owned());
    SqliteStore::open(&source.database())?.fold_log_at_close()?;
    [source.saved_logs(), source.task_logs()].iter().try_for_each(|path| prepare_logs(path))?;
    replace_all(member, since, folder, &own_files(folder)?)
        .with_context(|| format!("cannot write to {}", member.access().describe()))
}

/// All but the databases.
fn own_files(root: &Path) -> Result<Vec<String>> {
    files_among(root, &[essentials(root)?, vec![UPLOADS.to_owned()]].concat())
}

fn database_files() -> Vec<String> {
    DATABASES.iter().flat_map(|name| ["", "-wal", "-shm", "-mark"].map(|suffix| format!("{name}{suffix}"))).collect()
}

fn move_in(from: &Path, to: &Path, names: &[String]) -> Result<()> {
    for (source, target) in names.iter().map(|name| (from.join(name), to.join(name))) {
        let moved = || {
            target.parent().filter(|folder| !folder.exists()).map(private_folder).transpose()?;
            File::open(&source)?.sync_all()?;
            fs::rename(&source, &target)?;
            sync_folder_of(&target)
        };
        moved().with_context(|| format!("cannot move {} to {}", source.display(), target.display()))?;
    }
    Ok(())
}
