//! `berth destroy`: ends everything with our owner, and succeeds only when the provider confirms it.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use futures_util::future::join_all;
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::args::fleet::Destroy;
use super::global::{Format, Global};
use super::{discover, print, serve};
use crate::admin::destroy::{BETWEEN_LISTINGS, check_without_state, list, stop_all_work};
use crate::admin::shared::SoleTerm;
use crate::config::Settings;
use crate::config::data_dir::DataDir;
use crate::manager::schedules;
use crate::model::calls::persist;
use crate::model::contract::InstanceStatus;
use crate::model::views::Status;
use crate::server::{Assembly, Purpose};

pub async fn destroy(arguments: Destroy, global: &Global) -> Result<()> {
    ensure!(
        global.server.is_none(),
        "destroy talks to the provider itself: give it the server's --config, not --server"
    );
    let mut settings = serve::settings(arguments.setup, global)?;
    settings.owner = arguments.owner.or(settings.owner);
    let data_dir = DataDir(settings.data_dir.clone());
    data_dir.make_room();
    let begin = |store| SoleTerm::begin(store, &data_dir, settings.owner.as_deref());
    let shared = settings.store.as_ref().map(begin).transpose()?.flatten();
    // A data directory of another owner has nothing to do with it.
    let has_state = shared.is_some()
        || data_dir.owner()?.is_some_and(|stored| settings.owner.as_ref().is_none_or(|owner| *owner == stored));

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
    let mut assembly = match &shared {
        Some(own) => Assembly::open_replica(settings.in_replica(own.folder.path()), own.term.clone()).await?,
        None => {
            let lock = DataDir(settings.data_dir.clone()).lock()?;
            Assembly::open(settings, lock).await?
        }
    };
    // No types: nothing is to be launched, and the provider need not be asked about them.
    let config = crate::model::contract::Config {
        offerings: Vec::new(),
        ..assembly.settings.for_component(assembly.owner.clone())
    };
    let mut kernel = assembly.restore(config, Purpose::Destroy).await?;
    let known = kernel
        .inspect(assembly.clock.now(), |session| session.list_instances(None, u32::MAX))?
        .map_err(|refusal| anyhow!(refusal.message))?;

    // A failed listing is no reason to spare what the journal knows. The next one must succeed, though.
    let mut to_end = list(&assembly, Instant::now()).await.0;
    to_end.extend(known.iter().filter_map(|instance| instance.provider_id.clone()));
    let provider = &assembly.settings.kinds().0;
    if !is_confirmed {
        ask(provider, &assembly.owner, to_end.len())?;
    }
    schedules::forget_all(&mut assembly.facts)?;
    stop_all_work(&mut kernel, assembly.clock.now())?;
    drop(kernel);

    let ended =
        end_all(&assembly, to_end, quiet_time(&assembly.settings, &known, arguments.settle.0), arguments.timeout.0)
            .await?;
    if let Some(machines) = &assembly.machines {
        machines.clear_all().await?.iter().for_each(|warning| print::note(warning));
    }
    assembly.facts.erase_records()?;
    for provider in assembly.backends.providers.values().filter(|_| arguments.purge) {
        let removed = provider.remove_setup(&assembly.owner, Instant::now() + arguments.timeout.0).await?;
        removed.iter().for_each(|what| print::note(&format!("Removed {what}.")));
        if let Some(config) = global.config.as_ref().filter(|_| !removed.is_empty()) {
            super::init::set_aside(config, &assembly.owner)?;
        }
    }
    match global.output {
        Format::Json => print::json(&json!({"owner": assembly.owner, "terminated": ended})),
        Format::Text => print::line(&format!(
            "Terminated {}. The {provider} provider lists none with owner {}.",
            print::counted(ended.len() as u32, "instance"),
            assembly.owner
        )),
    }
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
        status.provider == settings.kinds().0,
        "the running server has the provider {}; give destroy the same configuration",
        status.provider
    );
    if !is_confirmed {
        ask(&status.provider, &status.owner, status.instances as usize + status.orphans.len())?;
    }
    super::discover::stop_server(&client, global).await?;
    print::note("Stopped the server.");
    Ok(())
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

        let listed;
        (present, listed) = list(assembly, give_up_at).await;
        listed?;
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
