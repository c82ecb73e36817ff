//! Puts a manager together from its settings and its data directory.

use std::sync::Arc;

use anyhow::{Result, anyhow};

use crate::backends::client::RuntimeClient;
use crate::backends::inbox::Inbox;
use crate::backends::pair::Backends;
use crate::backends::providers::machines::Machines;
use crate::backends::vault::Vault;
use crate::config::data_dir::{DataDir, Lock, OWNER, RESTORE};
use crate::config::{Settings, backends};
use crate::engine::store::SqliteStore;
use crate::model::clock::Clock;
use crate::spark::SECRET_VARIABLE;
use crate::util::damage::Damaged;
use crate::util::random;

/// Everything but the manager itself.
pub struct Assembly {
    pub settings: Settings,
    pub owner: String,
    pub clock: Clock,
    pub backends: Backends,
    /// The provider again, if it is `static`.
    pub machines: Option<Arc<Machines>>,
    /// The host's own connection to the database.
    pub facts: SqliteStore,
    pub(super) vault: Arc<Vault>,
    pub(super) inbox: Inbox,
    pub(super) lock: Lock,
}

impl Assembly {
    pub async fn open(mut settings: Settings, lock: Lock) -> Result<Self> {
        let facts = SqliteStore::open(&DataDir(settings.data_dir.clone()).database()).map_err(with_remedy)?;
        let clock = if settings.trusts_clock { Clock::start } else { Clock::start_warily }(facts.last_commit()?);
        let owner = match settings.owner.clone().or(facts.fact(OWNER)?) {
            Some(owner) => owner,
            None => format!("berth-{}", random::hex::<6>()?),
        };
        let vault = Arc::new(Vault::open(DataDir(settings.data_dir.clone()).secrets())?);
        let inbox = Inbox::new(vault.clone());
        let (built, machines) = backends::build(&settings, &owner, clock, &inbox.reporter()).await?;
        let runtime = RuntimeClient::new(built.runtime, vault.clone(), &[SECRET_VARIABLE]);
        let backends = Backends { provider: built.provider, runtime };
        if let Some(machines) = &machines {
            settings.instance_types = machines.instance_types();
            if facts.fact(RESTORE)?.is_some() {
                machines.doubt_inventory();
            }
        }
        Ok(Self { settings, owner, clock, backends, machines, facts, vault, inbox, lock })
    }

    /// Once, before anything is launched.
    pub async fn complete_types(&mut self) -> Result<()> {
        self.backends.provider.complete_types(&mut self.settings.instance_types).await
    }
}

fn with_remedy(error: anyhow::Error) -> anyhow::Error {
    if error.is::<Damaged>() {
        return anyhow!("{error:#}. Nothing was changed, and containers run on. `berth restore` brings back a backup");
    }
    error
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_restore_is_advised_only_for_damage() {
        let folder = tempfile::tempdir().unwrap();
        let advises_restore = |name: &str| {
            let error = SqliteStore::open(&folder.path().join(name)).err().unwrap();
            format!("{:#}", with_remedy(error)).contains("`berth restore`")
        };
        std::fs::write(folder.path().join("garbled.db"), [7; 8192]).unwrap();
        assert!(advises_restore("garbled.db"));
        assert!(!advises_restore("missing/berth.db"));
    }
}
