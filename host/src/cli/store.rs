//! `berth store move`.

use anyhow::{Context, Result};
use serde_json::json;

use super::global::{Format, Global};
use super::{backup, config, print};
use crate::admin::shared;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Carry the fleet between the data directory and the database in [store], while no server runs
    Move {
        /// Where to [default: the one that does not have it]
        #[arg(long, value_enum, value_name = "STORE")]
        to: Option<Store>,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Store {
    Postgres,
    Sqlite,
}

pub async fn run(Command::Move { to }: Command, global: &Global) -> Result<()> {
    let (data_dir, store) = backup::local(global)?;
    let store = store.context("the configuration names no database; give its url under [store]")?;
    let (owner, place, advice) =
        match to.unwrap_or(if data_dir.database().exists() { Store::Postgres } else { Store::Sqlite }) {
            Store::Postgres => {
                // No server could start on it.
                config::settings(global)?;
                let (owner, aside) = shared::move_to_postgres(&store, &data_dir)?;
                (
                    owner,
                    store.access()?.describe(),
                    format!("Its former files are in {}. Start the servers", aside.display()),
                )
            }
            Store::Sqlite => {
                let advice = "Take [store] out of the configuration, and start the server".to_owned();
                (shared::move_to_sqlite(&store, &data_dir)?, data_dir.0.display().to_string(), advice)
            }
        };
    match global.output {
        Format::Json => print::json(&json!({"owner": owner, "moved_to": place})),
        Format::Text => print::line(&format!("Moved the fleet of {owner} to {place}. {advice}.")),
    }
}
