//! Compares a replay through the component with first-fit, best-fit and the lower bound.

mod greedy;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use berth_host::internals::config::ConfigFile;
use berth_host::internals::engine::{Limits, Program};
use berth_host::internals::simulate::{Scenario, Trace};
use berth_host::internals::units::Span;
use berth_tests::{cache_dir, workspace_root};
use clap::Parser;
use greedy::Policy;

/// cargo bench --bench replay -- [OPTIONS] TRACE
#[derive(Parser)]
struct Arguments {
    /// As for `berth simulate`, from the workspace's root
    trace: Option<PathBuf>,
    /// Instance sizes, each as CPUS/GIB/GPUS. Containers that do not fit one are left out on it
    #[arg(long, value_delimiter = ',', default_value = "128/768/8,96/384/8,104/512/2,64/256/2,32/128/4")]
    sizes: Vec<String>,
    #[arg(long, value_delimiter = ',', default_value = "1m,10m,1h")]
    release_idle_after: Vec<Span>,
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
    let trace = Trace::read(&workspace_root().join(trace), None)?;
    let component = arguments.component.map(|path| workspace_root().join(path));
    let program = Program::load(component.as_deref(), Limits::default(), Some(&cache_dir()))?;

    println!("| CPUs/GiB/GPUs | Release | Berth | First-fit | Best-fit | Bound | Fewer than both |");
    println!("|---|---|---|---|---|---|---|");
    let mut totals = [0.0; 4];
    for size in &arguments.sizes {
        for idle in &arguments.release_idle_after {
            let scenario = scenario(size, *idle, arguments.boot_time)?;
            let report = scenario.replay(&program, &trace)?;
            let [first, best] = [Policy::FirstFit, Policy::BestFit].map(|rule| greedy::replay(rule, &scenario, &trace));
            ensure!(first.unplaced == report.unplaced, "on {size}, the policies disagree about what fits");
            let hours = [report.instance_hours, first.hours, best.hours, report.lower_bound_instance_hours];
            print_row(size, &idle.to_string(), hours);
            totals = std::array::from_fn(|column| totals[column] + hours[column]);
        }
    }
    print_row("All", "", totals);
    Ok(())
}

fn scenario(size: &str, idle: Span, boot: Span) -> Result<Scenario> {
    let parts: Vec<_> = size.split('/').collect();
    let [cpus, memory, gpus] = parts.as_array().with_context(|| format!("{size:?} is not CPUS/GIB/GPUS"))?;
    let file = ConfigFile::parse(&format!(
        "provider = {{ kind = 'sim', boot_time = '{boot}' }}
        fleet.release_idle_after = '{idle}'
        instance_types = [{{ name = 't', resources = {{ cpus = {cpus}, memory = '{memory}g', gpus = {gpus} }} }}]"
    ))?;
    Ok(Scenario::new(&file.resolve_for_simulation()?))
}

fn print_row(size: &str, idle: &str, [berth, first, best, bound]: [f64; 4]) {
    let change = 100.0 * (berth / first.min(best) - 1.0);
    let verdict = if change < 0.0 { "yes" } else { "**no**" };
    println!("| {size} | {idle} | {berth:.0} | {first:.0} | {best:.0} | {bound:.0} | {verdict}, {change:+.1}% |");
}
