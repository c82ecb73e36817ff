//! `berth cost`.

use anyhow::Result;

use super::global::{Format, Global};
use super::wording::price;
use super::{discover, print};
use crate::model::views::{Bill, Spend};

pub async fn cost(global: &Global) -> Result<()> {
    let bill: Bill = discover::connect(global).await?.get(&["cost"], &[]).await?;
    if global.output == Format::Json {
        return print::json(&bill);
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
    Ok(())
}
