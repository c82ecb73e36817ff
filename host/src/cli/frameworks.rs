//! `berth frameworks`.

use anyhow::Result;
use reqwest::Method;

use super::client::Client;
use super::global::{Format, Global};
use super::{discover, print};
use crate::manager::schedulers::Framework;
use crate::model::units::{Quantity, Resources};

#[derive(clap::Subcommand)]
pub enum Command {
    /// End a framework and its offers; its containers go on
    Remove {
        /// The framework's name
        name: String,
    },
}

pub async fn run(command: Option<Command>, global: &Global) -> Result<()> {
    let client = discover::connect(global).await?;
    let Some(Command::Remove { name }) = command else { return list(&client, global).await };
    let framework: Framework = client.call(Method::DELETE, &["frameworks", &name], |request| request).await?;
    if global.output == Format::Json {
        return print::json(&framework);
    }
    print::line(&format!("Framework {name} is removed."))?;
    if framework.used.memory().is_some() {
        print::note(&format!("Its containers go on. See `{}`.", global.command(&format!("runs --scheduler {name}"))));
    }
    Ok(())
}

async fn list(client: &Client, global: &Global) -> Result<()> {
    let frameworks: Vec<Framework> = client.list("frameworks", &[]).await?;
    if global.output == Format::Json {
        return print::json_list(frameworks);
    }
    if frameworks.is_empty() {
        return print::line("No frameworks. An outside scheduler becomes one with PUT /v1/frameworks/NAME.");
    }
    let row = |Framework { name, tenant, active, used, offered, offers }| {
        let state = if active { "active" } else { "inactive" };
        [name, tenant, state.to_owned(), describe(&used), offers.to_string(), describe(&offered)]
    };
    print::table(["FRAMEWORK", "TENANT", "STATE", "USED", "OFFERS", "ON OFFER"], frameworks.into_iter().map(row))
}

fn describe(resources: &Resources) -> String {
    let cpus = resources.0.get("cpus").map(|cpus| format!(", {} cpus", serde_json::json!(Quantity(*cpus))));
    resources.memory().map_or_else(|| "-".to_owned(), |memory| format!("{memory}{}", cpus.unwrap_or_default()))
}
