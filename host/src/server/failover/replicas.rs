//! The folders of a server's replicas.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::config::data_dir::DataDir;
use crate::engine::store::SqliteStore;
use crate::engine::store::shared::Replica;
use crate::manager::logs::prepare_logs;
use crate::server::doors::Address;
use crate::util::files::private_folder;
use crate::util::random;

/// The file that marks a replica which has once been complete.
const WHOLE: &str = ".whole";

pub fn new_replica(folder: &Path) -> Result<Replica> {
    private_folder(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let replica = DataDir(folder.to_owned());
    drop((replica.lock()?, SqliteStore::open(&replica.database())?));
    [replica.saved_logs(), replica.task_logs()].iter().try_for_each(|path| prepare_logs(path))?;
    Replica::in_folder(folder)
}

/// Beside the others, under a new name: what was under way in an earlier term may still write to its own.
pub fn begin(data_dir: &DataDir) -> Result<Replica> {
    all_in(data_dir).filter(|folder| !folder.join(WHOLE).exists()).for_each(|folder| drop(fs::remove_dir_all(folder)));
    new_replica(&data_dir.shared().join(random::hex::<6>()?))
}

/// It has all of the database, and takes the place of the others. They are kept if they may have more.
pub fn promote(replica: &Path, data_dir: &DataDir, keeps_others: bool) -> Result<()> {
    fs::write(replica.join(WHOLE), "")?;
    for other in Vec::from_iter(all_in(data_dir).filter(|folder| folder != replica)) {
        if keeps_others {
            let aside = data_dir.unused_folder("replaced")?;
            fs::rename(other, &aside)?;
            tracing::warn!(
                "this server's newer copy of the fleet is now in {}, which `berth backup` takes as its --data-dir",
                aside.display()
            );
        } else {
            let _ = fs::remove_dir_all(other);
        }
    }
    Ok(())
}

fn all_in(data_dir: &DataDir) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(data_dir.shared())
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| path.is_dir())
}

/// Lets clients on this machine find the server and the admin's token.
pub fn publish(replica: &Path, data_dir: &DataDir, address: &Address) -> Result<()> {
    if let Some(token) = DataDir(replica.to_owned()).token().filter(|token| data_dir.token().as_ref() != Some(token)) {
        data_dir.store_token(&token)?;
    }
    if data_dir.url().is_none() { address.publish(data_dir) } else { Ok(()) }
}
