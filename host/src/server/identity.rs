//! Keeps a fleet with its owner, its cloud and its runtime. Under another of any of them, everything would
//! seem lost, and be launched again while it runs on.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use tokio::time::{sleep, timeout};

use super::Assembly;
use super::backends::kinds;
use crate::contract::InstanceStatus;
use crate::engine::Guest;
use crate::kernel::Kernel;

pub const OWNER: &str = "owner";
const PROVIDER: &str = "provider";
const RUNTIME: &str = "runtime";
const CLOUD: &str = "cloud";

/// A hash of the provider's settings. If it changes for no reason, that costs only one listing.
const PROVIDER_SETTINGS: &str = "provider_settings";

const ASKING_TIME: Duration = Duration::from_secs(10);

/// A listing may lag.
const LISTINGS: usize = 5;
const BETWEEN_LISTINGS: Duration = Duration::from_secs(1);

pub async fn verify(assembly: &mut Assembly, kernel: &mut Kernel) -> Result<()> {
    let now = assembly.clock.now();
    let fleet = tokio::task::block_in_place(|| kernel.inspect(now, Guest::get_fleet))?;
    let (provider, runtime) = kinds(&assembly.settings);
    // A cloud that is not answering must not keep the server from starting.
    let cloud = timeout(ASKING_TIME, assembly.backends.provider.identity()).await.ok().and_then(Result::ok).flatten();
    let folder = assembly.settings.data_dir.display().to_string();
    let advice =
        "go back to the earlier configuration (`berth destroy` there ends the fleet), or choose another data directory";

    let mut facts = vec![
        (OWNER, assembly.owner.as_str(), fleet.instances),
        (PROVIDER, provider, fleet.instances),
        (RUNTIME, runtime, fleet.containers),
    ];
    facts.extend(cloud.as_deref().map(|cloud| (CLOUD, cloud, fleet.instances)));
    for (name, value, dependents) in &facts {
        let may_stand_in = |before: &str| matches!(*name, PROVIDER | RUNTIME) && are_interchangeable(before, value);
        if let Some(before) =
            assembly.facts.fact(name)?.filter(|before| before != value && *dependents > 0 && !may_stand_in(before))
        {
            bail!("the fleet in {folder} belongs to the {name} {before:?}, but the {name} is now {value:?}; {advice}");
        }
    }

    let mut hasher = DefaultHasher::new();
    format!("{:?}", assembly.settings.provider).hash(&mut hasher);
    let settings = hasher.finish().to_string();
    let is_vouched_for = keeps_its_own_books(provider) || cloud.is_some() && assembly.facts.fact(CLOUD)?.is_some();
    if !is_vouched_for && assembly.facts.fact(PROVIDER_SETTINGS)?.is_some_and(|before| before != settings) {
        let instances =
            tokio::task::block_in_place(|| kernel.inspect(now, |guest| guest.list_instances(None, u32::MAX)))?;
        if let Err(cause) = find_any(assembly, instances.map_err(|refusal| anyhow!(refusal.message))?).await {
            bail!(
                "the provider's settings have changed, and {cause}, so it may be another cloud than that of the fleet in {folder}; {advice}"
            );
        }
    }

    // An empty fleet may move to a provider that cannot name its cloud, and must not keep the old name.
    if cloud.is_none() && fleet.instances == 0 {
        assembly.facts.forget_fact(CLOUD)?;
    }
    for (name, value) in
        facts.into_iter().map(|(name, value, _)| (name, value)).chain([(PROVIDER_SETTINGS, &*settings)])
    {
        if assembly.facts.fact(name)?.as_deref() != Some(value) {
            assembly.facts.set_fact(name, value)?;
        }
    }
    Ok(())
}

/// What these kinds have is in the data directory, where no other kind can find it.
fn keeps_its_own_books(kind: &str) -> bool {
    matches!(kind, "local" | "static" | "sim" | "process")
}

fn are_interchangeable(one: &str, other: &str) -> bool {
    !keeps_its_own_books(one) && !keeps_its_own_books(other)
}

/// One of our ready instances, under its own token, shows that the cloud is the same.
async fn find_any(assembly: &Assembly, instances: Vec<InstanceStatus>) -> Result<(), String> {
    let ready = instances.into_iter().filter(|instance| instance.address.is_some() && instance.state != "terminating");
    let ours: HashSet<_> = ready.filter_map(|instance| Some((instance.provider_id?, instance.token))).collect();
    let mut outcome = Ok(());
    for _ in (0..LISTINGS).take_while(|_| !ours.is_empty()) {
        outcome = match timeout(
            assembly.settings.fleet.call_timeout.0,
            assembly.backends.provider.list_instances(&assembly.owner),
        )
        .await
        {
            Ok(Ok(listing))
                if listing.iter().any(|listed| ours.contains(&(listed.id.clone(), listed.token.clone()))) =>
            {
                return Ok(());
            }
            Ok(Ok(_)) => Err("it lists none of our instances".to_owned()),
            Ok(Err(error)) => Err(format!("it cannot list instances ({})", error.message)),
            Err(_) => return Err("it does not answer".to_owned()),
        };
        sleep(BETWEEN_LISTINGS).await;
    }
    outcome
}
