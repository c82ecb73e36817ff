//! The folders of a server's replicas.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::config::data_dir::DataDir;
use crate::engine::store::SqliteStore;
use crate::engine::store::shared::Replica;
use crate::manager::logs::prepare_logs;
use crate::server::doors::Address;
use crate::util::files::private_folder;

pub fn new_replica(folder: &Path) -> Result<Replica> {
    private_folder(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let replica = DataDir(folder.to_owned());
    drop((replica.lock()?, SqliteStore::open(&replica.database())?));
    [replica.saved_logs(), replica.task_logs()].iter().try_for_each(|path| prepare_logs(path))?;
    Replica::in_folder(folder)
}

/// Each has a new name, since what was under way in an earlier term may still write to its own.
pub fn remove_all_but(kept: &Path) {
    let beside = fs::read_dir(kept.parent().unwrap_or(kept)).into_iter().flatten().flatten().map(|entry| entry.path());
    beside.filter(|path| path != kept && path.is_dir()).for_each(|path| drop(fs::remove_dir_all(path)));
}

/// Lets clients on this machine find the server and the admin's token.
pub fn publish(replica: &Path, data_dir: &DataDir, address: &Address) -> Result<()> {
    if let Some(token) = DataDir(replica.to_owned()).token().filter(|token| data_dir.token().as_ref() != Some(token)) {
        data_dir.store_token(&token)?;
    }
    if data_dir.url().is_none() { address.publish(data_dir) } else { Ok(()) }
}
