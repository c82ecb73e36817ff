//! `berth plan` and `explain`.

use anyhow::{Result, bail};
use reqwest::Method;

use super::args::clusters::Request;
use super::global::{Format, Global};
use super::print::{self, counted};
use super::show::cluster_of_job;
use super::wording::{offering, price};
use super::{change, discover};
use crate::model::fleet::Objective;
use crate::model::views::{Explanation, Launch, Page, Plan, Tally, Victim};

/// JSON has all of them.
const LAUNCHES_SHOWN: usize = 40;

pub async fn plan(request: Request, global: &Global) -> Result<()> {
    let mut spec = request.description.to_spec(&request.command)?;
    spec.name = request.name.or(spec.name);
    let client = discover::connect(global).await?;
    change::locate_spark(&client, &mut spec).await?;
    let plan: Plan =
        client.call(Method::POST, &["plan"], |call| call.query(&[("replace", request.replace)]).json(&spec)).await?;
    if global.output == Format::Json {
        return print::json(&plan);
    }

    if plan.kept_containers > 0 {
        print::line(&format!("Keep:   {}", counted(plan.kept_containers, "container")))?;
    }
    if plan.reused_containers > 0 {
        let (containers, instances) =
            (counted(plan.reused_containers, "container"), counted(plan.reused_instances, "instance"));
        print::line(&format!("Reuse:  capacity for {containers} on {instances}"))?;
    }
    for Victim { cluster, containers, .. } in plan.victims.iter().take(LAUNCHES_SHOWN) {
        let whose = cluster.as_deref().unwrap_or("other tenants");
        print::line(&format!("Preempt: {} of {whose}", counted(*containers, "container")))?;
    }
    print::line(&format!("Launch: {}", verdict(&plan)))?;
    if let Some(reason) = &plan.reason {
        print::line(&format!("Wait:   {}, because {reason}", counted(plan.waiting_containers, "container")))?;
    }
    if !plan.launches.is_empty() {
        print::line("")?;
        print::table(
            ["COUNT", "TYPE", "EACH AN HOUR", "CONTAINERS ON EACH"],
            plan.launches.iter().take(LAUNCHES_SHOWN).map(row),
        )?;
    }
    if plan.launches.len().max(plan.victims.len()) > LAUNCHES_SHOWN {
        print::line("… and more; -o json lists them all.")?;
    }
    Ok(())
}

fn verdict(plan: &Plan) -> String {
    if plan.new_instances == 0 {
        return "nothing".to_owned();
    }
    let hourly = plan.price_per_hour.map(|amount| format!(", for {} an hour", price(amount))).unwrap_or_default();
    let gap = plan.gap.map(|gap| format!("a gap of {:.2}%: ", (gap * 1e4).ceil() / 100.0)).unwrap_or_default();
    let quality = match plan.objective {
        _ if plan.optimal => "optimal".to_owned(),
        Objective::Count => format!("{gap}no packing has fewer than {}", plan.lower_bound),
        Objective::Cost => format!("{gap}no packing costs less than {}", price(plan.lower_bound)),
    };
    format!("{}{hourly} ({quality})", counted(plan.new_instances, "instance"))
}

fn row(launch: &Launch) -> [String; 4] {
    let containers: Vec<_> = launch.containers.iter().map(|(group, count)| format!("{count} {group}")).collect();
    [
        launch.count.to_string(),
        offering(&launch.instance_type, &launch.pool, &launch.zone, &launch.market),
        launch.price_per_hour.map(price).unwrap_or_default(),
        containers.join(", "),
    ]
}

pub async fn explain(name: &str, global: &Global) -> Result<()> {
    let client = discover::connect(global).await?;
    let of_job = cluster_of_job(&client, name).await?;
    let page: Page<Explanation> = match client.get(&["explain", of_job.as_deref().unwrap_or(name)], &[]).await {
        Err(error) if error.is_not_found() && of_job.is_some() => {
            bail!("job {name} has ended, so it has no containers; `{}` shows how", global.command_of(["jobs", name]))
        }
        page => page?,
    };
    if global.output == Format::Json {
        return print::json(&page);
    }
    print::line(&page.items.iter().map(describe).collect::<Vec<_>>().join("\n\n"))
}

fn describe(explanation: &Explanation) -> String {
    let Explanation { cluster, group, unplaced, .. } = explanation;
    let mut lines = vec![match explanation.container.as_ref().zip(explanation.instance.as_ref()) {
        Some((container, instance)) => format!("Container {container} is on {instance}:"),
        None if *unplaced > 0 => {
            format!("Group {group} of {cluster} has no capacity for {}:", counted(*unplaced, "container"))
        }
        None if explanation.reasons.is_empty() => format!("Group {group} of {cluster} has no containers."),
        None => format!("Group {group} of {cluster}:"),
    }];
    lines.extend(explanation.reasons.iter().map(|reason| format!("  - {}", reason.message)));
    for (noun, tallies) in [("instance", &explanation.instances), ("instance type", &explanation.instance_types)] {
        let total = tallies.iter().map(|tally| tally.count).sum();
        lines.extend((total > 0).then(|| format!("  For one more container, of {}:", counted(total, noun))));
        lines.extend(tallies.iter().map(|Tally { count, message, .. }| format!("  {count:>6} {message}")));
    }
    lines.join("\n")
}
