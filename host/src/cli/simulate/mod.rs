//! `berth simulate`.

mod progress;
mod show;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use progress::Progress;
use serde_json::json;
use show::Run;

use super::global::{Format, Global};
use super::print;
use crate::admin::simulate::{Scenario, Sharing, Trace};
use crate::config::{Catalog, Settings, keep_matching};
use crate::engine::component::Program;
use crate::model::fleet::Objective;
use crate::model::units::{Size, Span, SpanOrNever};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Replay a trace, to compare instance types and settings
    #[command(after_help = "Nothing is launched or stored, whatever the configuration's provider is.

Examples:
  berth simulate trace.csv --config berth.toml
  berth simulate trace.csv --config berth.toml --movable
  berth simulate trace.csv --catalog types.csv --boot-time 90s --release-idle-after 1m,1h --warm-instances 0,2
  berth simulate trace.csv --catalog types.csv --types 'r7i.*' --each-type --release-idle-after 10m
  berth simulate trace.csv --instance-memory 256g --max-instances 20 --sharing static,fair")]
    Simulate(Simulate),
}

#[derive(clap::Args)]
pub struct Simulate {
    /// A CSV file with a row for each container: arrive_s, depart_s, memory_mib, and perhaps cpu_milli and gpu_milli
    trace: PathBuf,
    /// A CSV file of instance types, in place of the configuration's catalog
    #[arg(long, value_name = "FILE")]
    catalog: Option<PathBuf>,
    /// Use only these instance types; * stands for any text
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    types: Vec<String>,
    /// Compare the instance types, with a replay on each one alone
    #[arg(long)]
    each_type: bool,
    /// Use one instance type with this much memory, such as 60g
    #[arg(long, value_name = "SIZE", conflicts_with = "catalog")]
    instance_memory: Option<Size>,
    /// How long an instance takes to boot [default: provider.boot_time, or 0s]
    #[arg(long, value_name = "TIME")]
    boot_time: Option<Span>,
    /// When an empty instance is released: a time, or never. Several values are compared
    #[arg(long, value_name = "TIME,...", value_delimiter = ',')]
    release_idle_after: Vec<SpanOrNever>,
    /// How many empty instances are kept. Several values are compared
    #[arg(long, value_name = "N,...", value_delimiter = ',')]
    warm_instances: Vec<u32>,
    /// Let consolidation move every container
    #[arg(long)]
    movable: bool,
    /// The most instances to have at once
    #[arg(long, value_name = "N")]
    max_instances: Option<u32>,
    /// What a launch has as little of as it can
    #[arg(long, value_enum)]
    objective: Option<Objective>,
    /// How the tenants divide a fleet of fixed size. Several values are compared
    #[arg(long, value_enum, value_name = "WAY,...", value_delimiter = ',')]
    sharing: Vec<Sharing>,
    /// The column that says whose each container is [default: tenant]
    #[arg(long, value_name = "NAME")]
    tenant_column: Option<String>,
}

pub fn run(Command::Simulate(arguments): Command, global: &Global) -> Result<ExitCode> {
    let trace = Trace::read(&arguments.trace, arguments.tenant_column.as_deref())?;
    let settings = settings(&arguments, &trace, global)?;
    let program =
        Program::load(settings.component.as_deref(), settings.limits, settings.shared_cache_dir().as_deref())?;
    let mut all = Vec::new();
    for scenario in scenarios(&arguments, &settings) {
        let only_type = scenario.config.offerings.first().filter(|_| arguments.each_type);
        let only_type = only_type.map(|offering| offering.instance_type.clone());
        all.extend(share(scenario, &arguments.sharing, &trace)?.into_iter().map(|each| (only_type.clone(), each)));
    }
    let mut progress = Progress::new(all.len() * trace.jobs.len())?;
    let replay = |(instance_type, scenario): (Option<String>, Scenario)| {
        let span = |millis| Span(Duration::from_millis(millis));
        Ok(Run {
            instance_type,
            boot_time: span(scenario.cloud.boot_time),
            release_idle_after: scenario.config.release_idle_after.map(span),
            warm_instances: scenario.config.warm_instances,
            sharing: scenario.sharing,
            report: scenario.replay_with_progress(&program, &trace, &mut |arrivals| progress.add(arrivals))?,
        })
    };
    let runs = all.into_iter().map(replay).collect::<Result<Vec<_>>>()?;
    drop(progress);
    match (global.output, &runs[..]) {
        (Format::Json, [run]) if !arguments.each_type => print::json(run)?,
        (Format::Json, _) => print::json(&json!({"runs": runs}))?,
        (Format::Text, [run]) => show::describe(run)?,
        (Format::Text, _) => show::compare(&runs)?,
    }
    if global.output == Format::Text {
        show::tenants(&runs)?;
        trace.notes.iter().for_each(|note| print::note(&format!("note: {note}")));
    }
    Ok(ExitCode::SUCCESS)
}

fn settings(arguments: &Simulate, trace: &Trace, global: &Global) -> Result<Settings> {
    let mut file = global.config_file()?;
    if let Some(path) = &arguments.catalog {
        file.catalog = Some(Catalog { path: std::path::absolute(path)?, ..Catalog::default() });
    }
    if let Some(memory) = arguments.instance_memory {
        file.set_instance_memory(memory)?;
    }
    file.fleet.max_instances = arguments.max_instances.or(file.fleet.max_instances);
    file.fleet.objective = arguments.objective.unwrap_or(file.fleet.objective);
    for tenant in trace.tenants() {
        file.tenants.entry(tenant.to_owned()).or_default();
    }

    let mut settings = file.resolve_for_simulation()?;
    keep_matching(&mut settings.instance_types, &arguments.types).context("--types")?;
    Ok(settings)
}

/// Every combination of the values that are to be compared.
fn scenarios(arguments: &Simulate, settings: &Settings) -> Vec<Scenario> {
    let mut base = Scenario { is_movable: arguments.movable, ..Scenario::new(settings) };
    base.cloud.boot_time = arguments.boot_time.map_or(base.cloud.boot_time, Span::millis);
    let mut types: Vec<_> = settings.instance_types.iter().map(|known| &known.name).collect();
    let mut seen = std::collections::HashSet::new();
    types.retain(|name| arguments.each_type && seen.insert(*name));

    let all = vary(vec![base], &types, |scenario, name| {
        scenario.config.offerings.retain(|offering| offering.instance_type == **name);
        scenario.config.warm_type = None;
    });
    let all = vary(all, &arguments.release_idle_after, |scenario, SpanOrNever(time)| {
        scenario.config.release_idle_after = time.map(Span::millis);
        // It then holds for every type, priced or not.
        scenario.config.offerings.iter_mut().for_each(|offering| offering.extensions.clear());
    });
    vary(all, &arguments.warm_instances, |scenario, count| scenario.config.warm_instances = *count)
}

fn share(scenario: Scenario, ways: &[Sharing], trace: &Trace) -> Result<Vec<Scenario>> {
    if ways.is_empty() {
        return Ok(vec![scenario]);
    }
    let tenants = trace.tenants();
    ensure!(
        !tenants.is_empty(),
        "--sharing needs a column named tenant in the trace; name another with --tenant-column"
    );
    ways.iter().map(|way| scenario.clone().shared(*way, &tenants)).collect()
}

fn vary<T>(scenarios: Vec<Scenario>, values: &[T], set: impl Fn(&mut Scenario, &T)) -> Vec<Scenario> {
    if values.is_empty() {
        return scenarios;
    }
    let with = |scenario: &Scenario, value| {
        let mut varied = scenario.clone();
        set(&mut varied, value);
        varied
    };
    scenarios.iter().flat_map(|scenario| values.iter().map(|value| with(scenario, value))).collect()
}
