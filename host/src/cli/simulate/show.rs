//! Prints replays.

use anyhow::Result;
use serde::Serialize;

use crate::admin::simulate::{Report, Sharing, Utilisation};
use crate::cli::print;
use crate::model::units::{Span, SpanOrNever};

const TYPES_SHOWN: usize = 10;

pub fn describe(run: &Run) -> Result<()> {
    let Report { instance_hours, lower_bound_instance_hours, idle_hours, wait_s: wait, .. } = &run.report;
    let report = &run.report;
    print::line(&format!(
        "{} over {:.1} hours, with boot_time = {}, release_idle_after = {} and warm_instances = {}\n
Instance-hours  {instance_hours:.2}, of which {idle_hours:.2} idle
Lower bound     {lower_bound_instance_hours:.2}
Cost            {}{}
Instances       {} at the peak, {} launched
Moves           {}
Wait to start   mean {:.1}s, median {:.1}s, p95 {:.1}s, max {:.1}s
Unplaced        {}",
        print::counted(report.containers as u32, "container"),
        report.trace_hours,
        run.boot_time,
        idle_setting(run),
        run.warm_instances,
        cost(report),
        if report.lower_bound_cost > 0.0 {
            format!(", with a lower bound of {:.2}", report.lower_bound_cost)
        } else {
            String::new()
        },
        report.peak_instances,
        report.launches,
        report.moves,
        wait.mean,
        wait.median,
        wait.p95,
        wait.max,
        report.unplaced,
    ))?;
    for reason in &report.unplaced_reasons {
        print::line(&format!("  {} {}, such as {}: {}", reason.count, reason.code, reason.example, reason.message))?;
    }
    if report.departed_while_booting > 0 {
        print::line(&format!("Never started   {} more, which departed during a boot", report.departed_while_booting))?;
    }
    if report.types.len() > 1 {
        print::line("")?;
        let rows = report.types.iter().take(TYPES_SHOWN).map(|used| {
            let [hours, cost] = [used.instance_hours, used.cost].map(|number| format!("{number:.2}"));
            [used.name.clone(), used.launches.to_string(), hours, cost]
        });
        print::table(["TYPE", "LAUNCHES", "HOURS", "COST"], rows)?;
    }
    if report.types.len() > TYPES_SHOWN {
        print::line(&format!("and {} more, which `-o json` lists", report.types.len() - TYPES_SHOWN))?;
    }
    Ok(())
}

pub fn compare(runs: &[Run]) -> Result<()> {
    let header = [
        "TYPE",
        "RELEASE",
        "WARM",
        "SHARING",
        "HOURS",
        "IDLE",
        "BOUND",
        "COST",
        "PEAK",
        "MOVES",
        "MEAN WAIT",
        "P95 WAIT",
        "UNPLACED",
    ];
    let rows = runs.iter().map(|run @ Run { report, .. }| {
        let [instance_type, release, warm, sharing] = settings(run);
        [
            instance_type,
            release,
            warm,
            sharing,
            format!("{:.1}", report.instance_hours),
            format!("{:.1}", report.idle_hours),
            format!("{:.1}", report.lower_bound_instance_hours),
            cost(report),
            report.peak_instances.to_string(),
            report.moves.to_string(),
            format!("{:.1}s", report.wait_s.mean),
            format!("{:.1}s", report.wait_s.p95),
            report.unplaced.to_string(),
        ]
    });
    print::terse_table(header, &[("SHARING", ""), ("MOVES", "0")], rows)
}

/// Nothing if the trace names no tenants.
pub fn tenants(runs: &[Run]) -> Result<()> {
    let Some(first) = runs.first().filter(|run| !run.report.tenants.is_empty()) else { return Ok(()) };
    let header = [
        "TYPE",
        "RELEASE",
        "WARM",
        "SHARING",
        "TENANT",
        "OWN INSTANCES",
        "CONTAINERS",
        "CPUS",
        "MEMORY",
        "GPUS",
        "MEAN WAIT",
        "P95 WAIT",
        "UNPLACED",
    ];
    let mut rows = Vec::new();
    for run @ Run { report, .. } in runs {
        let each = report.tenants.iter().map(|one| {
            (one.name.as_str(), one.own_instances, one.containers, &one.utilisation, &one.wait_s, one.unplaced)
        });
        let all = ("(all)", None, report.containers, &report.utilisation, &report.wait_s, report.unplaced);
        for (name, own, containers, utilisation, wait, unplaced) in each.chain([all]) {
            let ([instance_type, release, warm, sharing], [cpus, memory, gpus]) =
                (settings(run), percentages(utilisation));
            let [mean, p95] = [wait.mean, wait.p95].map(|seconds| format!("{seconds:.1}s"));
            let own = own.map(|count| count.to_string()).unwrap_or_default();
            let (name, containers, unplaced) = (name.to_owned(), containers.to_string(), unplaced.to_string());
            rows.push([
                instance_type,
                release,
                warm,
                sharing,
                name,
                own,
                containers,
                cpus,
                memory,
                gpus,
                mean,
                p95,
                unplaced,
            ]);
        }
    }
    // Only the settings that tell the replays apart.
    let common = settings(first);
    let mut usual: Vec<_> = header.into_iter().zip(common.iter().map(String::as_str)).collect();
    usual.extend(["OWN INSTANCES", "CPUS", "MEMORY", "GPUS"].map(|column| (column, "")));
    print::line(if first.report.utilisation.is_empty() {
        ""
    } else {
        "\nPercentages are of the whole fleet, over the whole trace.\n"
    })?;
    print::terse_table(header, &usual, rows.into_iter())
}

fn percentages(utilisation: &Utilisation) -> [String; 3] {
    let percentage = |part: &f64| format!("{:.1}%", part * 100.0);
    ["cpus", "memory", "gpus"].map(|resource| utilisation.get(resource).map(percentage).unwrap_or_default())
}

fn settings(run: &Run) -> [String; 4] {
    let sharing = match run.sharing {
        Some(Sharing::Static) => "static",
        Some(Sharing::Fair) => "fair",
        None => "",
    };
    let instance_type = run.instance_type.clone().unwrap_or_else(|| "any".to_owned());
    [instance_type, idle_setting(run), run.warm_instances.to_string(), sharing.to_owned()]
}

fn idle_setting(run: &Run) -> String {
    SpanOrNever(run.release_idle_after).to_string()
}

fn cost(report: &Report) -> String {
    match report.unpriced_hours {
        0.0 => format!("{:.2}", report.cost),
        hours if hours == report.instance_hours => "no price".to_owned(),
        hours => format!("{:.2} (no price for {hours:.1} hours)", report.cost),
    }
}

/// One replay, with the settings that may tell it from the others.
#[derive(Serialize)]
pub struct Run {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) instance_type: Option<String>,
    pub(super) boot_time: Span,
    pub(super) release_idle_after: Option<Span>,
    pub(super) warm_instances: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) sharing: Option<Sharing>,
    #[serde(flatten)]
    pub(super) report: Report,
}
