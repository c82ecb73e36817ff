//! Ends everything that carries our owner, and succeeds only when the provider confirms it.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use tokio::time::Instant;

use crate::config::Settings;
use crate::config::backends::provider_kind;
use crate::config::file::{ProviderConfig, RuntimeConfig};
use crate::engine::kernel::{Input, Kernel, Request};
use crate::model::calls::persist;
use crate::server::Assembly;

pub const BETWEEN_LISTINGS: Duration = Duration::from_millis(500);

pub fn check_without_state(settings: &Settings) -> Result<()> {
    let missing = format!("{} holds no fleet of this owner", settings.data_dir.display());
    ensure!(
        settings.owner.is_some(),
        "{missing}; name the server's --config or --data-dir, or give its --config and the --owner that its instances carry"
    );
    let can_be_found = match settings.provider {
        ProviderConfig::Local(_) | ProviderConfig::Sim(_) => false,
        ProviderConfig::Static(_) => matches!(settings.runtime, Some(RuntimeConfig::Docker(_))),
        _ => true,
    };
    ensure!(
        can_be_found,
        "{missing}, and without one the {} provider can find nothing; name the server's --config or --data-dir",
        provider_kind(settings)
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

/// Everything listed gets terminated, so a provider that ignores the owner must not be believed.
pub async fn list(assembly: &Assembly, give_up_at: Instant) -> Result<BTreeSet<String>> {
    let call_timeout = assembly.settings.fleet.call_timeout.0;
    let ids_of = async |owner: &str| {
        let listing = persist(call_timeout, give_up_at, || assembly.backends.provider.list_instances(owner)).await;
        let listing = listing.map_err(|error| anyhow!("cannot list instances: {}", error.message))?;
        anyhow::Ok(listing.into_iter().map(|instance| instance.id).collect::<BTreeSet<_>>())
    };
    let ours = ids_of(&assembly.owner).await?;
    let is_unfiltered = !ours.is_empty() && !ours.is_disjoint(&ids_of(&format!("{}-other", assembly.owner)).await?);
    ensure!(!is_unfiltered, "the provider lists the same instances for any owner, so it cannot say which are ours");
    Ok(ours)
}
