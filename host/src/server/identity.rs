//! Keeps a fleet with its owner, its cloud and its runtime. Under another of any of them, everything would
//! seem lost, and be launched again while it runs on.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use futures_util::future::join_all;
use tokio::time::sleep;

use super::assembly::Assembly;
use super::pinned::Pinned;
use crate::backends::pair::Backends;
use crate::backends::provider::Provider;
use crate::config::data_dir::OWNER;
use crate::config::pools::Pool;
use crate::engine::kernel::Kernel;
use crate::model::calls::within;
use crate::model::contract::InstanceStatus;
use crate::model::pools::{DEFAULT_POOL, pool_of, qualify};
use crate::model::views::PoolStatus;

const PROVIDER: &str = "provider";
const RUNTIME: &str = "runtime";
const CLOUD: &str = "cloud";

/// A hash of the provider's settings. If it changes for no reason, that costs only one listing.
const PROVIDER_SETTINGS: &str = "provider_settings";
const ASKING_TIME: Duration = Duration::from_secs(10);

/// A listing may lag.
const LISTINGS: usize = 5;
const BETWEEN_LISTINGS: Duration = Duration::from_secs(1);

/// What a fleet is opened for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// An empty fleet may move, and where it now is gets recorded.
    Serve,
    /// Nothing may move, since orphans are where the fleet was, and nothing is recorded.
    Destroy,
}

pub async fn verify(assembly: &mut Assembly, kernel: &mut Kernel, purpose: Purpose) -> Result<()> {
    // A cloud that is not answering must not keep the server from starting.
    let ask = async |provider: &Arc<dyn Provider>| within(ASKING_TIME, provider.identity()).await.ok().flatten();
    let clouds = join_all(assembly.backends.providers.values().map(ask)).await;
    let mut learnt = Vec::new();
    for (pool, cloud) in assembly.settings.pools.clone().iter().zip(clouds) {
        let verified = verify_pool(assembly, kernel, pool, cloud, purpose).await;
        learnt.extend(assembly.settings.within(&pool.name, verified)?);
    }
    for (name, value) in learnt.into_iter().filter(|_| purpose == Purpose::Serve) {
        match value {
            value if assembly.facts.fact(&name)? == value => {}
            Some(value) => assembly.facts.set_fact(&name, &value)?,
            None => assembly.facts.forget_fact(&name)?,
        }
    }
    for (pool, provider) in &mut assembly.backends.providers.0 {
        if let Some(cloud) = assembly.facts.fact(&fact_of(pool, CLOUD))? {
            *provider = Arc::new(Pinned { provider: provider.clone(), cloud });
        }
    }
    Ok(())
}

fn fact_of(pool: &str, name: &str) -> String {
    if pool == DEFAULT_POOL || name == OWNER { name.to_owned() } else { format!("pool/{pool}/{name}") }
}

/// Returns the facts to record.
async fn verify_pool(
    assembly: &mut Assembly,
    kernel: &mut Kernel,
    pool: &Pool,
    cloud: Option<String>,
    purpose: Purpose,
) -> Result<Vec<(String, Option<String>)>> {
    let now = assembly.clock.now();
    let fleet = tokio::task::block_in_place(|| kernel.inspect(now, |session| session.get_fleet()))?;
    let instances = PoolStatus { name: pool.name.clone(), ..PoolStatus::default() }.in_fleet(&fleet).instances;
    let (provider, runtime, key) = (pool.provider_kind(), pool.runtime_kind(), |name| fact_of(&pool.name, name));
    let folder = assembly.settings.data_dir.display().to_string();
    let advice =
        "go back to the earlier configuration (`berth destroy` there ends the fleet), or choose another data directory";

    let mut facts = vec![
        (OWNER, assembly.owner.as_str(), fleet.instances),
        (PROVIDER, provider, instances),
        (RUNTIME, runtime, fleet.containers.min(instances)),
    ];
    facts.extend(cloud.as_deref().map(|cloud| (CLOUD, cloud, instances)));
    for (name, value, dependents) in &facts {
        let may_stand_in = |before: &str| matches!(*name, PROVIDER | RUNTIME) && are_interchangeable(before, value);
        let is_bound = *dependents > 0 || purpose == Purpose::Destroy && *name != RUNTIME;
        if let Some(before) =
            assembly.facts.fact(&key(name))?.filter(|before| before != value && is_bound && !may_stand_in(before))
        {
            bail!("the fleet in {folder} belongs to the {name} {before:?}, but the {name} is now {value:?}; {advice}");
        }
    }

    let mut hasher = DefaultHasher::new();
    format!("{:?}", pool.provider).hash(&mut hasher);
    let settings = hasher.finish().to_string();
    let is_vouched_for =
        keeps_its_own_records(provider) || cloud.is_some() && assembly.facts.fact(&key(CLOUD))?.is_some();
    if !is_vouched_for && assembly.facts.fact(&key(PROVIDER_SETTINGS))?.is_some_and(|before| before != settings) {
        let instances =
            tokio::task::block_in_place(|| kernel.inspect(now, |session| session.list_instances(None, u32::MAX)))?;
        let mut instances = instances.map_err(|refusal| anyhow!(refusal.message))?;
        instances.retain(|instance| pool_of(&instance.extensions) == pool.name);
        if let Err(cause) = find_any(&assembly.backends, &qualify(&pool.name, &assembly.owner), instances).await {
            bail!(
                "the provider's settings have changed, and {cause}, \
                 so it may be another cloud than that of the fleet in {folder}; {advice}"
            );
        }
    }

    facts.push((PROVIDER_SETTINGS, &settings, 0));
    // An empty pool may move to a provider that cannot name its cloud, and must not keep the old name.
    let forgotten = (cloud.is_none() && instances == 0).then(|| (key(CLOUD), None));
    Ok(facts.into_iter().map(|(name, value, _)| (key(name), Some(value.to_owned()))).chain(forgotten).collect())
}

/// What these kinds have is in the data directory, where no other kind can find it.
fn keeps_its_own_records(kind: &str) -> bool {
    matches!(kind, "local" | "static" | "sim" | "process" | "kubernetes")
}

fn are_interchangeable(one: &str, other: &str) -> bool {
    !keeps_its_own_records(one) && !keeps_its_own_records(other)
}

/// One instance under one of our tokens shows that the cloud is the same. If the provider has confirmed none
/// that should still exist, there is nothing to go by.
async fn find_any(backends: &Backends, owner: &str, instances: Vec<InstanceStatus>) -> Result<(), String> {
    let expects_some =
        instances.iter().any(|instance| instance.provider_id.is_some() && instance.state != "terminating");
    let ours: HashSet<_> =
        instances.into_iter().map(|instance| instance.token).filter(|token| !token.is_empty()).collect();
    let mut outcome = Ok(());
    for _ in (0..LISTINGS).take_while(|_| expects_some) {
        let listing = backends.list(owner);
        outcome = match within(ASKING_TIME, listing).await {
            Ok(listing) if listing.iter().any(|listed| ours.contains(&listed.token)) => {
                return Ok(());
            }
            Ok(_) => Err("it lists none of our instances".to_owned()),
            Err(error) => Err(format!("it cannot list instances ({})", error.message)),
        };
        sleep(BETWEEN_LISTINGS).await;
    }
    outcome
}
