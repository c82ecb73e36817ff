//! Ends everything that carries our owner, and succeeds only when the provider confirms it.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use tokio::time::Instant;

use crate::config::Settings;
use crate::config::file::{ProviderConfig, RuntimeConfig};
use crate::config::pools::Pool;
use crate::engine::kernel::{Input, Kernel, Request};
use crate::model::calls::persist;
use crate::model::pools::qualify;
use crate::server::Assembly;

pub const BETWEEN_LISTINGS: Duration = Duration::from_millis(500);

pub fn check_without_state(settings: &Settings) -> Result<()> {
    let missing = format!("{} holds no fleet of this owner", settings.data_dir.display());
    ensure!(
        settings.owner.is_some(),
        "{missing}; name the server's --config or --data-dir, or give its --config and the --owner that its instances carry"
    );
    let can_be_found = |pool: &Pool| match pool.provider {
        ProviderConfig::Local(_) | ProviderConfig::Sim(_) => false,
        ProviderConfig::Static(_) => matches!(pool.runtime, Some(RuntimeConfig::Docker(_))),
        _ => true,
    };
    ensure!(
        settings.pools.iter().any(can_be_found),
        "{missing}, and without one the {} provider can find nothing; name the server's --config or --data-dir",
        settings.kinds().0
    );
    Ok(())
}

/// If we are cut short, a server on this directory then launches nothing for them. The effects are not needed.
pub fn stop_all_work(kernel: &mut Kernel, now: u64) -> Result<()> {
    let (request, mut ticket) = Request::write(|session| {
        // Each was listed a moment ago, so none can be refused.
        for cluster in session.list_clusters(None, None, u32::MAX)? {
            let _ = session.stop(&cluster.name)?;
        }
        for job in session.list_jobs(None, Some(false), None, u32::MAX)? {
            let _ = session.cancel_job(&job.name)?;
        }
        // Outside schedulers' placements are runs, in clusters that are not listed.
        for run in session.list_runs(None, None, Some(false), None, u32::MAX)? {
            let _ = session.cancel_run(&run.name)?;
        }
        Ok(())
    });
    kernel.step(now, [Input::Request(request.ending(true))]).replies.into_iter().for_each(|reply| reply.send());
    ticket.try_recv()?.context("cannot record that the clusters and jobs are stopped")
}

/// Of all pools, and why some could not be listed.
pub async fn list(assembly: &Assembly, give_up_at: Instant) -> (BTreeSet<String>, Result<()>) {
    let (mut ids, mut outcome) = (BTreeSet::new(), Ok(()));
    for Pool { name, .. } in &assembly.settings.pools {
        let listed = list_pool(assembly, &qualify(name, &assembly.owner), give_up_at).await;
        outcome = outcome.and(assembly.settings.within(name, listed).map(|listed| ids.extend(listed)));
    }
    (ids, outcome)
}

/// Everything listed gets terminated, so a provider that ignores the owner must not be believed.
async fn list_pool(assembly: &Assembly, owner: &str, give_up_at: Instant) -> Result<BTreeSet<String>> {
    let call_timeout = assembly.settings.fleet.call_timeout.0;
    let ids_of = async |owner: &str| {
        let listing = persist(call_timeout, give_up_at, || assembly.backends.list(owner)).await;
        let listing = listing.map_err(|error| anyhow!("cannot list instances: {}", error.message))?;
        anyhow::Ok(listing.into_iter().map(|instance| instance.id).collect::<BTreeSet<_>>())
    };
    let ours = ids_of(owner).await?;
    let is_unfiltered = !ours.is_empty() && !ours.is_disjoint(&ids_of(&format!("{owner}-other")).await?);
    ensure!(!is_unfiltered, "the provider lists the same instances for any owner, so it cannot say which are ours");
    Ok(ours)
}
