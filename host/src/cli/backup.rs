//! `berth backup`, `berth restore` and `berth resume`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use reqwest::Method;
use serde_json::json;

use super::global::{Format, Global};
use super::{discover, print};
use crate::admin::backup::{self, Choices, Restored, Summary, TokenSource};
use crate::admin::shared;
use crate::config::data_dir::DataDir;
use crate::config::store::StoreConfig;
use crate::model::views::Resumed;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Copy the server's state into one file, also while it runs
    Backup {
        /// The file to write, such as berth.tar; it holds secrets
        file: PathBuf,
        /// Add the saved logs and runs' uploads, which can take gigabytes
        #[arg(long)]
        full: bool,
        /// Replace an earlier backup of that name
        #[arg(long)]
        replace: bool,
    },
    /// Put a backup into the data directory or the store, while no server runs
    Restore {
        /// What `berth backup` wrote, or a database on its own
        file: PathBuf,
        /// Set aside the database that is there
        #[arg(long)]
        replace: bool,
        /// Bring back the backup's tokens, even any that were revoked since
        #[arg(long)]
        keep_tokens: bool,
    },
    /// Let a cluster or a job that a restore has paused go on
    Resume {
        /// The cluster or job
        #[arg(required_unless_present = "all")]
        name: Option<String>,
        /// Every one, and the warm pool
        #[arg(long, conflicts_with = "name")]
        all: bool,
    },
}

pub async fn run(command: Command, global: &Global) -> Result<()> {
    match command {
        Command::Backup { file, full, replace } => {
            let summary = match local(global)? {
                // One with a database is a replica, or has yet to be moved.
                (data_dir, Some(store)) if !data_dir.database().exists() => {
                    shared::back_up(&store, &data_dir, &file, full, replace)?
                }
                (data_dir, _) => backup::create(&data_dir, &file, full, replace)?,
            };
            let bytes = file.metadata()?.len();
            if global.output == Format::Json {
                let Summary { owner, changed_at } = summary;
                let file = file.to_string_lossy();
                return print::json(&json!({"file": file, "bytes": bytes, "owner": owner, "changed_at": changed_at}));
            }
            let (file, size) = (file.display(), indicatif::HumanBytes(bytes));
            print::line(&format!("Wrote and verified {file} ({size}): {}. It holds secrets.", describe(&summary)))
        }
        Command::Restore { file, replace, keep_tokens } => {
            let choices = Choices { may_replace: replace, keeps_tokens: keep_tokens };
            let restored = match local(global)? {
                (data_dir, Some(store)) => shared::restore(&file, &store, &data_dir, choices)?,
                (data_dir, None) => backup::restore(&file, &data_dir, choices)?,
            };
            if global.output == Format::Json { print::json(&restored) } else { report(&restored, global) }
        }
        Command::Resume { name, all: _ } => resume(name, global).await,
    }
}

pub fn local(global: &Global) -> Result<(DataDir, Option<StoreConfig>)> {
    ensure!(
        global.server.is_none(),
        "this works on the data directory itself: run it on the server's machine, with --config or --data-dir in place of --server"
    );
    Ok((global.data_dir()?, global.config_file()?.resolved_store()))
}

fn describe(Summary { owner, changed_at }: &Summary) -> String {
    let owner = owner.as_ref().map(|owner| format!(" of {owner}")).unwrap_or_default();
    format!("the fleet{owner}{}", changed_at.as_ref().map(|at| format!(", last changed at {at}")).unwrap_or_default())
}

fn report(restored: &Restored, global: &Global) -> Result<()> {
    print::line(&format!("Restored {}.", describe(&restored.summary)))?;
    if let Some(folder) = &restored.set_aside_in {
        print::line(&format!("What it replaces is in {}.", folder.display()))?;
    }
    match restored.tokens_from {
        TokenSource::Present => print::line("The tokens are the present ones, not the backup's.")?,
        TokenSource::Backup => print::line("The backup's tokens work again, even any that were revoked since.")?,
        TokenSource::None if restored.tokens_dropped > 0 => print::line(&format!(
            "Left out {}, since any may have been revoked. Create new ones, or repeat this with --replace --keep-tokens.",
            print::counted(restored.tokens_dropped as u32, "token")
        ))?,
        TokenSource::None => {}
    }
    print::line(&format!(
        "Start the server. It compares the backup with the cloud, and pauses whatever differs; `{}` shows what.",
        global.command("status")
    ))
}

async fn resume(name: Option<String>, global: &Global) -> Result<()> {
    let client = discover::connect(global).await?;
    let query: Vec<_> = name.iter().map(|name| ("name", name)).collect();
    let answer: Resumed = client.call(Method::POST, &["resume"], |request| request.query(&query)).await?;
    match (global.output, name) {
        (Format::Json, _) => print::json(&answer),
        _ if !answer.resumed.is_empty() => print::line(&format!("Resumed {}.", answer.resumed.join(", "))),
        (_, Some(name)) => print::line(&format!("{name} is not paused.")),
        (_, None) => print::line("No cluster or job is paused."),
    }
}
