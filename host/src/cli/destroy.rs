//! `berth destroy`: ends everything with our owner, and succeeds only when the provider confirms it.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use futures_util::future::join_all;
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::args::{Destroy, Format, Global};
use super::{discover, print, serve};
use crate::config::Settings;
use crate::contract::InstanceStatus;
use crate::kernel::{Input, Kernel, Request};
use crate::server::{Assembly, DataDir, provider_kind};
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
    let has_state = data_dir.database().exists();
    ensure!(
        has_state || settings.owner.is_some(),
        "there is no state in {}; name the server's --config or --data-dir, or give the owner that its instances carry with --owner",
        data_dir.0.display()
    );

    let mut is_confirmed = arguments.yes;
    if data_dir.is_in_use() {
        stop_the_server(&settings, is_confirmed, global).await?;
        is_confirmed = true;
    }
    // Without state there is nothing to keep, and nothing should be left behind.
    let scratch = (!has_state).then(tempfile::tempdir).transpose()?;
    if let Some(scratch) = &scratch {
        settings = settings.in_scratch_folder(scratch.path());
    }
    let lock = DataDir(settings.data_dir.clone()).lock()?;
    let mut assembly = Assembly::open(settings, lock).await?;
    // No types: nothing is to be launched, and the provider need not be asked about them.
    let config =
        crate::contract::Config { offerings: Vec::new(), ..assembly.settings.for_component(assembly.owner.clone()) };
    let mut kernel = assembly.restore(config).await?;
    let known = kernel
        .inspect(assembly.clock.now(), |guest| guest.list_instances(None, u32::MAX))?
        .map_err(|refusal| anyhow!(refusal.message))?;

    let give_up_at = Instant::now() + arguments.timeout.0;
    let mut doomed = list(&assembly, give_up_at).await?;
    doomed.extend(known.iter().filter_map(|instance| instance.provider_id.clone()));
    if !is_confirmed {
        ask(&assembly.owner, doomed.len())?;
    }
    stop_clusters(&mut kernel, assembly.clock.now())?;
    drop(kernel);

    let ended =
        end_all(&assembly, doomed, quiet_time(&assembly.settings, &known, arguments.settle.0), arguments.timeout.0)
            .await?;
    if let Some(machines) = &assembly.machines {
        machines.clear_all().await?;
    }
    assembly.facts.erase_records()?;
    match global.output {
        Format::Json => print::json(&json!({"owner": assembly.owner, "terminated": ended})),
        Format::Text => print::line(&format!(
            "Terminated {}. The provider lists none with owner {}.",
            print::counted(ended.len() as u32, "instance"),
            assembly.owner
        )),
    }
}

fn ask(owner: &str, instances: usize) -> Result<()> {
    let instances = print::counted(instances as u32, "instance");
    print::confirm(&format!("This ends every cluster and instance with owner {owner}: {instances} at present."))
}

/// It would launch again whatever we end.
async fn stop_the_server(settings: &Settings, is_confirmed: bool, global: &Global) -> Result<()> {
    let client = discover::connect(global).await?;
    let status: Status = client.get(&["status"], &[]).await?;
    let is_same = status.provider == provider_kind(settings)
        && settings.owner.as_ref().is_none_or(|owner| *owner == status.owner);
    ensure!(
        is_same,
        "the running server has provider {} and owner {}; give destroy the same configuration",
        status.provider,
        status.owner
    );
    if !is_confirmed {
        ask(&status.owner, status.instances as usize + status.orphans.len())?;
    }
    serve::stop_server(&client, global).await?;
    print::note("Stopped the server.");
    Ok(())
}

/// If we are cut short, a server on this directory then launches nothing for them. The effects are not needed.
fn stop_clusters(kernel: &mut Kernel, now: u64) -> Result<()> {
    let (request, mut ticket) = Request::write(|session| {
        for cluster in session.guest.list_clusters(None, u32::MAX)? {
            // It was listed a moment ago, so it cannot be refused.
            let _ = session.guest.stop(session.now, &cluster.name)?;
        }
        Ok(())
    });
    kernel.step(now, [Input::Request(request)]).replies.into_iter().for_each(|reply| reply.send());
    ticket.try_recv()?.context("cannot record that the clusters are stopped")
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

async fn list(assembly: &Assembly, give_up_at: Instant) -> Result<BTreeSet<String>> {
    let call_timeout = assembly.settings.fleet.call_timeout.0;
    let listing =
        persist(call_timeout, give_up_at, || assembly.backends.provider.list_instances(&assembly.owner)).await;
    Ok(listing
        .map_err(|error| anyhow!("cannot list instances: {}", error.message))?
        .into_iter()
        .map(|instance| instance.id)
        .collect())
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
