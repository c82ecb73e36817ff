//! Puts a manager together from its settings and its data directory.

use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};

use crate::backends::client::RuntimeClient;
use crate::backends::inbox::Inbox;
use crate::backends::pair::Backends;
use crate::backends::providers::machines::Machines;
use crate::backends::vault::Vault;
use crate::config::data_dir::{DataDir, Lock, OWNER, RESTORE};
use crate::config::{Settings, backends};
use crate::engine::component::Program;
use crate::engine::store::SqliteStore;
use crate::engine::store::shared::Term;
use crate::model::clock::Clock;
use crate::model::pools::ByPool;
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
    /// If the data directory is a replica.
    pub(super) term: Option<Arc<Term>>,
    /// A standby has loaded it beforehand.
    pub(super) program: Option<Program>,
}

impl Assembly {
    pub async fn open(settings: Settings, lock: Lock) -> Result<Self> {
        let data_dir = DataDir(settings.data_dir.clone());
        ensure!(settings.store.is_none(), "leave [store] out, since this works on the data directory's own fleet");
        ensure!(
            data_dir.database().exists() || !data_dir.shared().exists(),
            "the fleet of {0} is in PostgreSQL; put [store] back, or bring it here with `berth store move --to sqlite`. To start afresh, delete {0}/shared",
            data_dir.0.display()
        );
        Self::assemble(settings, SqliteStore::open(&data_dir.database()).map_err(with_remedy)?, lock, None).await
    }

    /// `settings` are those of the term's replica.
    pub async fn open_replica(settings: Settings, term: Arc<Term>) -> Result<Self> {
        let replica = DataDir(settings.data_dir.clone());
        Self::assemble(settings, SqliteStore::shared(&replica.database(), term.clone())?, replica.lock()?, Some(term))
            .await
    }

    async fn assemble(mut settings: Settings, facts: SqliteStore, lock: Lock, term: Option<Arc<Term>>) -> Result<Self> {
        let clock = if settings.trusts_clock { Clock::start } else { Clock::start_warily }(facts.last_commit()?);
        let owner = match settings.owner.clone().or(facts.fact(OWNER)?) {
            Some(owner) => owner,
            None => format!("berth-{}", random::hex::<6>()?),
        };
        let vault = Arc::new(Vault::open(DataDir(settings.data_dir.clone()).secrets())?);
        let inbox = Inbox::new(vault.clone());
        let (mut providers, mut runtimes, mut machines) = (ByPool(Vec::new()), ByPool(Vec::new()), None);
        for pool in &settings.pools {
            let built = backends::build(&settings, pool, &owner, clock, &inbox.reporter().of_pool(&pool.name)).await;
            let (built, own) = settings.within(&pool.name, built)?;
            providers.0.push((pool.name.clone(), built.provider));
            runtimes.0.push((pool.name.clone(), built.runtime));
            machines = machines.or(own);
        }
        let backends = Backends { providers, runtime: RuntimeClient::new(runtimes, vault.clone(), &[SECRET_VARIABLE]) };
        if let Some(machines) = &machines {
            settings.instance_types = settings.machine_types().with(machines);
            if facts.fact(RESTORE)?.is_some() {
                machines.doubt_inventory();
            }
        }
        Ok(Self { settings, owner, clock, backends, machines, facts, vault, inbox, lock, term, program: None })
    }

    /// Once, before anything is launched.
    pub async fn complete_types(&mut self) -> Result<()> {
        for (pool, provider) in &self.backends.providers.0 {
            let mut own = self.settings.instance_types.extract_if(.., |given| given.pool() == pool).collect();
            self.settings.within(pool, provider.complete_types(&mut own).await)?;
            self.settings.instance_types.extend(own);
        }
        Ok(())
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
