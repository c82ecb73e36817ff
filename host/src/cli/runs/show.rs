//! Prints runs, and what jobs have in common with them.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::cli::global::{Format, Global};
use crate::cli::work::Work;
use crate::cli::{discover, print, wording};
use crate::manager::runs::Run;
use crate::model::contract::DEFAULT_TENANT;

/// A run's page lists this many; JSON has all of them.
const LOGS_SHOWN: usize = 20;

pub async fn runs(
    name: Option<String>,
    cluster: Option<String>,
    scheduler: Option<String>,
    global: &Global,
) -> Result<()> {
    let client = discover::connect(global).await?;
    if let Some(name) = name {
        let run: Run = client.get(&["runs", &name], &[]).await?;
        return if global.output == Format::Json { print::json(&run) } else { page(&run, global) };
    }
    let filters = [("cluster", &cluster), ("scheduler", &scheduler)];
    let filters: Vec<_> = filters.iter().filter_map(|(name, value)| Some((*name, value.as_deref()?))).collect();
    let mut runs: Vec<Run> = client.list("runs", &filters).await?;
    runs.sort_by(|a, b| a.created_at.cmp(&b.created_at));
    if global.output == Format::Json {
        return print::json_list(runs);
    }
    match (scheduler, runs.is_empty()) {
        (Some(scheduler), true) => return print::line(&format!("Scheduler {scheduler} has placed nothing lately.")),
        (Some(_), false) => return table("INSTANCE", runs),
        (None, true) => return print::line("No runs. Start one with `berth submit`."),
        (None, false) => {}
    }
    // Placements come by the thousand, and would hide the rest.
    let (placed, submitted): (Vec<_>, Vec<_>) = runs.into_iter().partition(|run| run.scheduler.is_some());
    match (submitted.is_empty(), placed.is_empty()) {
        (true, _) => {}
        (false, true) => return table("CLUSTER", submitted),
        (false, false) => table("CLUSTER", submitted).and_then(|()| print::line(""))?,
    }
    count_placements(placed, global)
}

fn table(place: &str, runs: Vec<Run>) -> Result<()> {
    let row = |run: Run| {
        let (code, took) = (run.exit_code.map(|code| code.to_string()), running_time(&run.started_at, &run.ended_at));
        let reason = run.reason.filter(|_| code.is_none()).unwrap_or_default();
        let (code, took) = (code.unwrap_or_default(), took.unwrap_or_default());
        [run.name, run.tenant, run.instance.unwrap_or(run.cluster), run.state, code, run.created_at, took, reason]
    };
    let header = ["RUN", "TENANT", place, "STATE", "EXIT", "SUBMITTED", "RAN FOR", "REASON"];
    print::terse_table(header, &print::UNSHARED, runs.into_iter().map(row))
}

fn count_placements(runs: Vec<Run>, global: &Global) -> Result<()> {
    let mut schedulers = BTreeMap::<String, BTreeMap<String, usize>>::new();
    for run in runs {
        *schedulers.entry(run.scheduler.unwrap_or_default()).or_default().entry(run.state).or_default() += 1;
    }
    let row = |(scheduler, states): (String, BTreeMap<String, usize>)| {
        [scheduler, states.iter().map(|(state, count)| format!("{count} {state}")).collect::<Vec<_>>().join(", ")]
    };
    print::table(["SCHEDULER", "PLACEMENTS"], schedulers.into_iter().map(row))?;
    print::line(&format!("\nList them with `{}`.", global.command("runs --scheduler NAME")))
}

fn page(run: &Run, global: &Global) -> Result<()> {
    let cluster = format!("{}{}", run.cluster, if run.ephemeral { " (ephemeral)" } else { "" });
    state(&Work::Run(run.clone()), global)?;
    facts([
        ("Application", Some(run.application.clone()).filter(|name| !name.is_empty())),
        ("Cluster", run.scheduler.is_none().then_some(cluster)),
        ("Scheduler", run.scheduler.clone()),
        ("Instance", run.instance.clone()),
        ("Tenant", Some(run.tenant.clone()).filter(|tenant| tenant != DEFAULT_TENANT)),
        ("Workload", run.workload.clone()),
        ("Sized as", run.sizing.clone()),
        ("Container", run.container.clone()),
        ("Earlier", Some(run.earlier_containers.join(", ")).filter(|list| !list.is_empty())),
        ("Submitted", Some(run.created_at.clone())),
        ("Started", run.started_at.clone()),
        ("Ended", run.ended_at.clone()),
        ("Exit code", run.exit_code.map(|code| code.to_string())),
        ("Time", phases(run)),
        (
            "Cost",
            run.cost.map(wording::price).or(run.started_at.as_ref().map(|_| "unknown, for lack of a price".to_owned())),
        ),
        (
            "Spark UI",
            (run.spark && run.started_at.is_some())
                .then(|| format!("`{}` opens it", global.command_of(["ui", &run.name]))),
        ),
    ])?;
    if run.logs.is_empty() {
        return Ok(());
    }
    let command = global.command(&format!("logs {}", run.name));
    print::line(&format!("\nSaved logs: `{command}` prints them all, and `berth logs LOG` one of them.\n"))?;
    print::table(["LOG", "BYTES"], run.logs.iter().take(LOGS_SHOWN).map(|log| [log.name(), log.bytes.to_string()]))?;
    match run.logs.len().saturating_sub(LOGS_SHOWN) {
        0 => Ok(()),
        more => print::line(&format!("and {more} more")),
    }
}

fn phases(run: &Run) -> Option<String> {
    let phases = [(run.queued_s, "queued"), (run.booting_s, "booting"), (run.running_s, "running")];
    let told = phases.into_iter().filter_map(|(seconds, phase)| {
        Some(format!("{} {phase}", humantime::format_duration(std::time::Duration::from_secs(seconds?.round() as u64))))
    });
    Some(told.collect::<Vec<_>>().join(", ")).filter(|text| !text.is_empty())
}

pub fn state(work: &Work, global: &Global) -> Result<()> {
    match global.output {
        Format::Json => print::json(work),
        Format::Text => print::line(&capitalised(work.outcome())),
    }
}

/// Only the name goes to stdout, for `run=$(berth submit --no-wait ...)`.
pub fn accepted(work: &Work, global: &Global) -> Result<()> {
    if global.output == Format::Json {
        return print::json(work);
    }
    let (kind, name) = (work.kind(), work.name());
    let news = if work.has_ended() { work.outcome() } else { format!("{kind} {name} is stored") };
    let (verb, command) = (if work.has_ended() { "Read" } else { "Follow" }, format!("wait --logs {name}"));
    print::note(&format!("{}. {verb} it with `{}`.", capitalised(news), global.command(&command)));
    print::line(name)
}

/// One a line, but for those that have no value.
pub fn facts<const COUNT: usize>(facts: [(&str, Option<String>); COUNT]) -> Result<()> {
    facts.into_iter().try_for_each(|(label, value)| {
        value.map_or(Ok(()), |value| print::line(&format!("{:<13}{value}", format!("{label}:"))))
    })
}

fn capitalised(mut sentence: String) -> String {
    sentence.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
    sentence
}

pub fn running_time(started_at: &Option<String>, ended_at: &Option<String>) -> Option<String> {
    let [start, end] = [started_at, ended_at].map(|time| humantime::parse_rfc3339(time.as_ref()?).ok());
    let seconds = end?.duration_since(start?).ok()?.as_secs();
    Some(humantime::format_duration(std::time::Duration::from_secs(seconds)).to_string())
}
