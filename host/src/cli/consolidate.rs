//! `berth consolidate`.

use std::time::Duration;

use anyhow::Result;
use reqwest::Method;

use super::global::{Format, Global};
use super::wording::price;
use super::{discover, print};
use crate::model::views::Consolidation;

pub async fn consolidate(dry_run: bool, global: &Global) -> Result<()> {
    let (client, method) = (discover::connect(global).await?, if dry_run { Method::GET } else { Method::POST });
    let survey: Consolidation = client.call(method, &["consolidation"], |request| request).await?;
    if global.output == Format::Json {
        return print::json(&survey);
    }
    if !survey.under_way.is_empty() {
        print::line(&format!("Being emptied: {}\n", survey.under_way.join(", ")))?;
    }
    for step in &survey.steps {
        let launches = (!step.launches.is_empty()).then(|| format!(", and launch {}", step.launches.join(" and ")));
        let saving = match step.saving_per_hour {
            Some(saving) if saving > 0.0 => format!(" That saves {} an hour.", price(saving)),
            Some(saving) if saving < 0.0 => format!(" That costs {} more an hour.", price(-saving)),
            _ => String::new(),
        };
        let due = match step.due_in_s {
            _ if !dry_run => String::new(),
            0 => " It is due.".to_owned(),
            seconds => format!(" It is due in {}.", rounded(seconds)),
        };
        let (instances, launches) = (step.instances.join(", "), launches.unwrap_or_default());
        print::line(&format!("Empty {instances}{launches}: {}.{saving}{due}", step.reason))?;
        let rows =
            step.moves.iter().cloned().map(|one| [one.container, one.from, one.to.unwrap_or("(new)".to_owned())]);
        print::table(["CONTAINER", "FROM", "TO"], rows)?;
        print::line("")?;
    }
    match &survey.reason {
        _ if survey.steps.is_empty() => print::line("No moves would be of use now.")?,
        _ if !dry_run => print::line(&format!(
            "These moves begin as disruption_budget allows. `{}` follows them.",
            global.command("events")
        ))?,
        Some(reason) => print::line(&format!("Nothing was changed. For now, {reason}."))?,
        None => {
            print::line(&format!("Nothing was changed. `{}` makes these moves now.", global.command("consolidate")))?
        }
    }
    blockers(&survey)
}

/// Prints nothing if nothing is in the way.
pub fn blockers(survey: &Consolidation) -> Result<()> {
    if !survey.blockers.is_empty() {
        print::line("\nThese groups keep instances that could otherwise be given up:")?;
        let rows = survey.blockers.iter().cloned().map(|one| {
            [one.cluster, one.tenant, one.group, one.instances.to_string(), price(one.price_per_hour), one.reason]
        });
        let header = ["CLUSTER", "TENANT", "GROUP", "INSTANCES", "COSTS, AN HOUR", "WHY IT STAYS"];
        print::terse_table(header, &print::UNSHARED, rows)?;
    }
    if !survey.is_complete {
        print::line("\nThe fleet is large, so only its emptiest instances were looked at.")?;
    }
    Ok(())
}

/// To the minute, unless it is less than one.
fn rounded(seconds: u64) -> humantime::FormattedDuration {
    humantime::format_duration(Duration::from_secs(if seconds < 60 { seconds } else { seconds.next_multiple_of(60) }))
}
