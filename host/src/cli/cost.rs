//! `berth cost`.

use anyhow::Result;

use super::global::{Format, Global};
use super::wording::price;
use super::{consolidate, discover, print};
use crate::model::views::{Bill, Consolidation, Spend};

pub async fn cost(global: &Global) -> Result<()> {
    let client = discover::connect(global).await?;
    let bill: Bill = client.get(&["cost"], &[]).await?;
    // A tenant's token sees nothing of the fleet.
    let survey: Option<Consolidation> = match bill.saved {
        Some(_) => Some(client.get(&["consolidation"], &[]).await?),
        None => None,
    };
    if global.output == Format::Json {
        let mut all = serde_json::to_value(&bill)?;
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
    if bill.unpriced_instances > 0 {
        let instances = print::counted(bill.unpriced_instances, "instance");
        print::line(&format!("\nThis leaves out {instances} with no price. Give each instance type a `price`."))?;
    }
    survey.map_or(Ok(()), |survey| waste(&bill, &survey, global))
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
