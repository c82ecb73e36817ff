//! `berth cost`.

use anyhow::Result;

use super::client::Client;
use super::global::{Format, Global};
use super::wording::price;
use super::{consolidate, discover, print};
use crate::manager::spending::{Breakdown, CostHistory, CostItem};
use crate::model::units::Span;
use crate::model::views::Status;
use crate::model::views::{Bill, Consolidation, Spend};

#[derive(clap::Args)]
pub struct Cost {
    /// Show only what was spent in this time, up to 92d [default with --by: 7d]
    #[arg(long, value_name = "TIME")]
    since: Option<Span>,
    /// What to add it up by [default with --since: cluster]
    #[arg(long, value_name = "WHAT")]
    by: Option<Breakdown>,
}

pub async fn cost(arguments: Cost, global: &Global) -> Result<()> {
    let client = discover::connect(global).await?;
    if arguments.since.is_some() || arguments.by.is_some() {
        return history(&client, arguments, global).await;
    }
    let bill: Bill = client.get(&["cost"], &[]).await?;
    // A tenant's token sees nothing of the fleet.
    let survey: Option<Consolidation> = match bill.saved {
        Some(_) => Some(client.get(&["consolidation"], &[]).await?),
        None => None,
    };
    let pools = client.get::<Status>(&["status"], &[]).await?.pools;
    if global.output == Format::Json {
        let mut all = serde_json::to_value(&bill)?;
        all["pools"] = serde_json::to_value(&pools)?;
        all["consolidation"] = serde_json::to_value(&survey)?;
        return print::json(&all);
    }
    let row = |name: &str, tenant: &str, spend: Spend| {
        [name.to_owned(), tenant.to_owned(), price(spend.spent), price(spend.price_per_hour)]
    };
    let clusters = bill.clusters.iter().map(|cluster| row(&cluster.name, &cluster.tenant, cluster.spend));
    let earlier =
        (bill.earlier > 0.0).then(|| row("(earlier clusters)", "", Spend { spent: bill.earlier, price_per_hour: 0.0 }));
    let rows = clusters.chain(earlier).chain([row("(idle)", "", bill.idle), row("(total)", "", bill.total)]);
    print::terse_table(["CLUSTER", "TENANT", "SPENT", "NOW, AN HOUR"], &print::UNSHARED, rows)?;
    if pools.len() > 1 {
        print::line("")?;
        super::show::pool_table(&pools)?;
    }
    if bill.unpriced_instances > 0 {
        let instances = print::counted(bill.unpriced_instances, "instance");
        print::line(&format!("\nThis leaves out {instances} with no price. Give each instance type a `price`."))?;
    }
    survey.map_or(Ok(()), |survey| waste(&bill, &survey, global))
}

async fn history(client: &Client, Cost { since, by }: Cost, global: &Global) -> Result<()> {
    let by = format!("{:?}", by.unwrap_or_default()).to_lowercase();
    let since = since.map(|since| since.to_string());
    let query: Vec<_> = since.iter().map(|since| ("since", since.as_str())).chain([("by", by.as_str())]).collect();
    let history: CostHistory = client.get(&["cost", "history"], &query).await?;
    if global.output == Format::Json {
        return print::json(&history);
    }
    print::line(&format!("Since {}:\n", history.periods.first().map_or("", String::as_str)))?;
    let nameless = if history.by == Breakdown::Workload { "(no run)" } else { "(unlisted)" };
    let items = history.items.into_iter().map(|CostItem { name, tenant, series }| {
        [if name.is_empty() { nameless.to_owned() } else { name }, tenant.unwrap_or_default(), price(series.spent)]
    });
    let idle = history.idle.filter(|_| history.by != Breakdown::Day);
    let sums = [
        ("(others)", Some(history.others).filter(|others| others.spent > 0.0)),
        ("(idle)", idle),
        ("(total)", Some(history.total)),
    ];
    let sums =
        sums.into_iter().filter_map(|(name, series)| Some([name.to_owned(), String::new(), price(series?.spent)]));
    match history.by {
        Breakdown::Cluster | Breakdown::Workload => {
            print::terse_table([&by.to_uppercase(), "TENANT", "SPENT"], &print::UNSHARED, items.chain(sums))
        }
        Breakdown::Tenant | Breakdown::Day => {
            print::table([&by.to_uppercase(), "SPENT"], items.chain(sums).map(|[name, _, spent]| [name, spent]))
        }
    }
}

fn waste(bill: &Bill, survey: &Consolidation, global: &Global) -> Result<()> {
    let (mut lines, now) = (Vec::new(), bill.total.price_per_hour);
    if let Some(bound) = bill.lower_bound_per_hour.filter(|_| now > 0.0) {
        let (waste, bound) = (price((now - bound).max(0.0)), price(bound));
        lines.push(format!(
            "Up to {waste} an hour is wasted: no fleet could hold these containers for less than {bound}."
        ));
    }
    if let Some(saved) = bill.saved.filter(|saved| saved.spent > 0.0 || saved.price_per_hour > 0.0) {
        let (spent, rate) = (price(saved.spent), price(saved.price_per_hour));
        lines.push(format!("Consolidation has saved about {spent}, and now saves {rate} an hour."));
    }
    let ahead: f64 = survey.steps.iter().filter_map(|step| step.saving_per_hour).sum();
    if ahead > 0.0 {
        let command = global.command("consolidate --dry-run");
        lines.push(format!("Moving containers can save {} an hour. `{command}` lists the moves.", price(ahead)));
    }
    if !lines.is_empty() {
        print::line(&format!("\n{}", lines.join("\n")))?;
    }
    consolidate::blockers(survey)
}
