//! `berth destroy`: ends everything with our owner, and succeeds only when the provider confirms it.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use futures_util::future::join_all;
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::args::{Destroy, Format, Global};
use super::{discover, print, serve, stop};
use crate::config::{ProviderConfig, RuntimeConfig, Settings};
use crate::contract::InstanceStatus;
use crate::kernel::{Input, Kernel, Request};
use crate::server::{Assembly, DataDir, Purpose, provider_kind};
use crate::service::persist;
use crate::views::Status;

const BETWEEN_LISTINGS: Duration = Duration::from_millis(500);

pub async fn destroy(arguments: Destroy, global: &Global) -> Result<()> {
    ensure!(
        global.server.is_none(),
        "destroy talks to the provider itself: give it the server's --config, not --server"
    );
    let mut settings = serve::settings(arguments.setup, global)?;
    settings.owner = arguments.owner.or(settings.owner);
    let data_dir = DataDir(settings.data_dir.clone());
    data_dir.make_room();
    // A data directory of another owner has nothing to do with it.
    let has_state =
        data_dir.owner()?.is_some_and(|stored| settings.owner.as_ref().is_none_or(|owner| *owner == stored));

    let mut is_confirmed = arguments.yes;
    let scratch = (!has_state).then(tempfile::tempdir).transpose()?;
    if let Some(scratch) = &scratch {
        check_without_state(&settings)?;
        settings = settings.in_scratch_folder(scratch.path());
        print::note(&format!(
            "There is no journal, so only listings show what to end. If they can lag by more than {}, raise --settle.",
            arguments.settle
        ));
    } else if data_dir.is_in_use() {
        stop_the_server(&settings, is_confirmed, global).await?;
        is_confirmed = true;
    }
    let lock = DataDir(settings.data_dir.clone()).lock()?;
    let mut assembly = Assembly::open(settings, lock).await?;
    // No types: nothing is to be launched, and the provider need not be asked about them.
    let config =
        crate::contract::Config { offerings: Vec::new(), ..assembly.settings.for_component(assembly.owner.clone()) };
    let mut kernel = assembly.restore(config, Purpose::Destroy).await?;
    let known = kernel
        .inspect(assembly.clock.now(), |guest| guest.list_instances(None, u32::MAX))?
        .map_err(|refusal| anyhow!(refusal.message))?;

    // A failed listing is no reason to spare what the journal knows. The next one must succeed, though.
    let mut doomed = list(&assembly, Instant::now()).await.unwrap_or_default();
    doomed.extend(known.iter().filter_map(|instance| instance.provider_id.clone()));
    let provider = provider_kind(&assembly.settings);
    if !is_confirmed {
        ask(provider, &assembly.owner, doomed.len())?;
    }
    stop_all_work(&mut kernel, assembly.clock.now())?;
    drop(kernel);

    let ended =
        end_all(&assembly, doomed, quiet_time(&assembly.settings, &known, arguments.settle.0), arguments.timeout.0)
            .await?;
    if let Some(machines) = &assembly.machines {
        machines.clear_all().await?.iter().for_each(|warning| print::note(warning));
    }
    assembly.facts.erase_records()?;
    match global.output {
        Format::Json => print::json(&json!({"owner": assembly.owner, "terminated": ended})),
        Format::Text => print::line(&format!(
            "Terminated {}. The {provider} provider lists none with owner {}.",
            print::counted(ended.len() as u32, "instance"),
            assembly.owner
        )),
    }
}

fn check_without_state(settings: &Settings) -> Result<()> {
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

fn ask(provider: &str, owner: &str, instances: usize) -> Result<()> {
    let instances = print::counted(instances as u32, "instance");
    print::confirm(&format!(
        "This ends every cluster, job and instance with owner {owner} at the {provider} provider: {instances} at present."
    ))
}

/// It would launch again whatever we end.
async fn stop_the_server(settings: &Settings, is_confirmed: bool, global: &Global) -> Result<()> {
    let client = discover::connect(global).await?;
    let status: Status = client.get(&["status"], &[]).await?;
    ensure!(
        status.provider == provider_kind(settings),
        "the running server has the provider {}; give destroy the same configuration",
        status.provider
    );
    if !is_confirmed {
        ask(&status.provider, &status.owner, status.instances as usize + status.orphans.len())?;
    }
    stop::stop_server(&client, global).await?;
    print::note("Stopped the server.");
    Ok(())
}

/// If we are cut short, a server on this directory then launches nothing for them. The effects are not needed.
fn stop_all_work(kernel: &mut Kernel, now: u64) -> Result<()> {
    let (request, mut ticket) = Request::write(|session| {
        // Each was listed a moment ago, so none can be refused.
        for cluster in session.guest.list_clusters(None, None, u32::MAX)? {
            let _ = session.guest.stop(session.now, &cluster.name)?;
        }
        for job in session.guest.list_jobs(None, Some(false), None, u32::MAX)? {
            let _ = session.guest.cancel_job(session.now, &job.name)?;
        }
        // Outside schedulers' placements are runs, in clusters that are not listed.
        for run in session.guest.list_runs(None, None, Some(false), None, u32::MAX)? {
            let _ = session.guest.cancel_run(session.now, &run.name)?;
        }
        Ok(())
    });
    kernel.step(now, [Input::Request(request.ending(true))]).replies.into_iter().for_each(|reply| reply.send());
    ticket.try_recv()?.context("cannot record that the clusters and jobs are stopped")
}

/// How long listings must stay empty. A launch whose outcome is unknown may still show up.
fn quiet_time(settings: &Settings, known: &[InstanceStatus], settle: Duration) -> Duration {
    if known.iter().all(|instance| instance.provider_id.is_some()) {
        return settle;
    }
    let grace = settings.fleet.missing_grace;
    print::note(&format!("A launch has no known outcome, so listings must stay empty for missing_grace = {grace}."));
    grace.0.max(settle)
}

/// Everything listed gets terminated, so a provider that ignores the owner must not be believed.
async fn list(assembly: &Assembly, give_up_at: Instant) -> Result<BTreeSet<String>> {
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

/// Returns the ids of all that it has terminated.
async fn end_all(
    assembly: &Assembly,
    mut present: BTreeSet<String>,
    quiet_time: Duration,
    timeout: Duration,
) -> Result<BTreeSet<String>> {
    let (give_up_at, call_timeout) = (Instant::now() + timeout + quiet_time, assembly.settings.fleet.call_timeout.0);
    let mut ended = BTreeSet::new();
    let mut quiet_since = None;
    loop {
        let new: Vec<String> = present.difference(&ended).cloned().collect();
        if !new.is_empty() {
            print::note(&format!("Terminating {}.", print::counted(new.len() as u32, "instance")));
        }
        let terminate = async |id: &String| {
            let outcome = persist(call_timeout, give_up_at, || assembly.backends.terminate(id)).await;
            outcome.err().map(|error| format!("{id}: {}", error.message))
        };
        let failures: Vec<_> = join_all(new.iter().map(terminate)).await.into_iter().flatten().collect();
        ensure!(
            failures.is_empty(),
            "these instances may still exist; run destroy again:\n  {}",
            failures.join("\n  ")
        );
        ended.extend(new);

        present = list(assembly, give_up_at).await?;
        quiet_since = present.is_empty().then(|| quiet_since.unwrap_or_else(Instant::now));
        if quiet_since.is_some_and(|since| since.elapsed() >= quiet_time) {
            return Ok(ended);
        }
        let still_listed = || present.iter().cloned().collect::<Vec<_>>().join(", ");
        ensure!(
            present.is_empty() || Instant::now() < give_up_at,
            "the provider still lists {}; run destroy again",
            still_listed()
        );
        sleep(BETWEEN_LISTINGS).await;
    }
}
