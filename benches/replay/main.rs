//! Compares replays through the component, with and without moves, with first-fit, best-fit and the lower bound.

mod greedy;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use berth_host::internals::config::ConfigFile;
use berth_host::internals::engine::{Limits, Program};
use berth_host::internals::simulate::{Job, Scenario, Trace};
use berth_host::internals::units::Span;
use berth_tests::{cache_dir, workspace_root};
use clap::Parser;
use greedy::Policy;

const DAY: u64 = 86_400_000;

/// cargo bench --bench replay -- [OPTIONS] TRACE
#[derive(Parser)]
struct Arguments {
    /// As for `berth simulate`, from the workspace's root
    trace: Option<PathBuf>,
    /// Instance sizes, each as CPUS/GIB/GPUS. Containers that do not fit one are left out on it
    #[arg(long, value_delimiter = ',', default_value = "128/768/8,96/384/8,104/512/2,64/256/2,32/128/4")]
    sizes: Vec<String>,
    /// Parts of the trace to replay, each as FIRST-LAST or all. A part starts with no containers
    #[arg(long, value_delimiter = ',', default_value = "all")]
    days: Vec<String>,
    #[arg(long, default_value = "10m")]
    release_idle_after: Span,
    /// In place of the default. Several values are compared
    #[arg(long, value_delimiter = ',')]
    consolidate_after: Vec<Span>,
    #[arg(long, default_value = "90s")]
    boot_time: Span,
    /// In place of the embedded one
    #[arg(long)]
    component: Option<PathBuf>,
    /// Cargo passes it.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let Some(trace) = &arguments.trace else {
        println!("The replay needs a trace: cargo bench --bench replay -- TRACE.csv");
        return Ok(());
    };
    let whole = Trace::read(&workspace_root().join(trace), None)?;
    let component = arguments.component.as_ref().map(|path| workspace_root().join(path));
    let program = Program::load(component.as_deref(), Limits::default(), Some(&cache_dir()))?;

    println!(
        "| CPUs/GiB/GPUs | Days | Bound | First-fit | Best-fit | Berth | Against first-fit | Movable | Over the bound | Moved |"
    );
    println!("|---|---|---|---|---|---|---|---|---|---|");
    for days in &arguments.days {
        let trace = part(&whole, days)?;
        arguments.sizes.iter().try_for_each(|size| compare(&arguments, &program, &trace, size, days))?;
    }
    Ok(())
}

fn compare(arguments: &Arguments, program: &Program, trace: &Trace, size: &str, days: &str) -> Result<()> {
    let plain = scenario(arguments, size, None)?;
    let report = plain.replay(program, trace)?;
    let [first, best] = [Policy::FirstFit, Policy::BestFit].map(|rule| greedy::replay(rule, &plain, trace));
    ensure!(first.unplaced == report.unplaced, "on {size}, the policies disagree about what fits");
    ensure!(report.moves == 0, "on {size}, containers were moved that are not movable");
    let (bound, fixed) = (report.lower_bound_instance_hours, report.instance_hours);
    let over = |hours: f64, other: f64| format!("{:+.1}%", 100.0 * (hours / other - 1.0));
    let row = format!(
        "| {size} | {days} | {bound:.0} | {:.0} | {:.0} | {fixed:.0} | {} |",
        first.hours,
        best.hours,
        over(fixed, first.hours)
    );

    let waits = arguments.consolidate_after.iter().copied().map(Some);
    for wait in waits.chain(arguments.consolidate_after.is_empty().then_some(None)) {
        let report = Scenario { is_movable: true, ..scenario(arguments, size, wait)? }.replay(program, trace)?;
        let moved = 100.0 * f64::from(report.moves) / (report.containers - report.unplaced) as f64;
        let wait = wait.map(|wait| format!(" after {wait}")).unwrap_or_default();
        println!("{row} {:.0}{wait} | {} | {moved:.1}% |", report.instance_hours, over(report.instance_hours, bound));
    }
    Ok(())
}

/// The containers that arrive on these days, of which the first is day 1.
fn part(whole: &Trace, days: &str) -> Result<Trace> {
    let numbers =
        days.split_once('-').and_then(|(first, last)| first.parse::<u64>().ok().zip(last.parse::<u64>().ok()));
    let (from, until) = match numbers {
        Some((first @ 1.., last)) if first <= last => ((first - 1) * DAY, whole.end.min(last * DAY)),
        _ => (days == "all").then_some((0, whole.end)).with_context(|| format!("{days:?} is not FIRST-LAST or all"))?,
    };
    ensure!(from < until, "the trace ends before days {days}");
    let jobs = whole.jobs.iter().filter(|job| (from..until).contains(&job.arrive));
    let jobs = jobs.map(|job| Job { arrive: job.arrive - from, depart: job.depart.min(until) - from, ..job.clone() });
    Ok(Trace { jobs: jobs.collect(), end: until - from, notes: Vec::new() })
}

fn scenario(arguments: &Arguments, size: &str, consolidate_after: Option<Span>) -> Result<Scenario> {
    let parts: Vec<_> = size.split('/').collect();
    let [cpus, memory, gpus] = parts.as_array().with_context(|| format!("{size:?} is not CPUS/GIB/GPUS"))?;
    let Arguments { boot_time, release_idle_after, .. } = arguments;
    let wait = consolidate_after.map(|wait| format!("fleet.consolidate_after = '{wait}'")).unwrap_or_default();
    let file = ConfigFile::parse(&format!(
        "provider = {{ kind = 'sim', boot_time = '{boot_time}' }}
        fleet.release_idle_after = '{release_idle_after}'
        {wait}
        instance_types = [{{ name = 't', resources = {{ cpus = {cpus}, memory = '{memory}g', gpus = {gpus} }} }}]"
    ))?;
    Ok(Scenario::new(&file.resolve_for_simulation()?))
}
