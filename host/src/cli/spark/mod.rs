//! `berth profile`, `forward` and `secret`.

mod forward;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};

use super::args::spark::SparkSettings;
use super::client::{Client, ClientError};
use super::executor::block_on;
use super::global::{Format, Global};
use super::{discover, print};
use crate::spark::{Conf, Profile};
use crate::util::digest::Digest;
use crate::util::files::{private_folder, replace_durably};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show what Spark's settings make of one executor
    #[command(after_help = "Example:\n  berth profile --conf spark.executor.memory=8g --conf spark.executor.cores=4")]
    Profile(SparkSettings),
    /// Reach a cluster's Spark UI or other port through the server
    #[command(after_help = "Examples:
  berth forward etl              Spark Connect if the cluster has it, else the Master's UI
  berth forward etl master       the Master's UI
  berth forward etl --run daily  the UI of a run's driver
  berth forward shop web:http    the port `http` of the group `web`")]
    Forward(forward::Forward),
    /// Print the secret that a Spark cluster's clients need
    Secret {
        /// The cluster's name
        cluster: String,
        /// Save the cluster's settings that may hold credentials to a private file, and print its path instead
        #[arg(long)]
        properties_file: bool,
    },
}

pub fn run(command: Command, global: &Global) -> Result<ExitCode> {
    match command {
        Command::Profile(settings) => profile(&settings, global),
        Command::Forward(arguments) => block_on(forward::forward(arguments, global)),
        Command::Secret { cluster, properties_file: false } => block_on(secret(&cluster, global)),
        Command::Secret { cluster, properties_file: true } => block_on(save_private_settings(&cluster, global)),
    }
    .map(|()| ExitCode::SUCCESS)
}

fn profile(settings: &SparkSettings, global: &Global) -> Result<()> {
    let conf = settings.read()?;
    let profile = Profile::of(&conf, settings.python).map_err(|cause| anyhow!(cause))?;
    match global.output {
        Format::Json => print::json(&profile)?,
        Format::Text => print::table(["EXECUTOR", "AMOUNT", "FROM"], profile.arithmetic(&conf).into_iter())?,
    }
    profile.warnings(&conf).iter().for_each(|warning| print::note(&format!("warning: {warning}")));
    Ok(())
}

async fn secret(cluster: &str, global: &Global) -> Result<()> {
    #[derive(Serialize, Deserialize)]
    struct Answer {
        secret: String,
    }
    let answer: Answer = discover::connect(global).await?.get(&["clusters", cluster, "secret"], &[]).await?;
    match global.output {
        Format::Json => print::json(&answer),
        Format::Text => print::line(&answer.secret),
    }
}

pub(super) async fn cluster_settings(client: &Client, cluster: &str) -> Result<Conf, ClientError> {
    #[derive(Deserialize)]
    struct Answer {
        settings: Conf,
    }
    Ok(client.get::<Answer>(&["clusters", cluster, "settings"], &[]).await?.settings)
}

/// For `spark-submit`, which reads them only from a regular file.
async fn save_private_settings(cluster: &str, global: &Global) -> Result<()> {
    let client = discover::connect(global).await?;
    let text = cluster_settings(&client, cluster).await?.take_private().to_properties();
    let folder =
        std::env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".cache")));
    let folder = folder.context("there is no home folder to save the settings in")?.join("berth-settings");
    let path = folder.join(format!("{cluster}-{:.8}.properties", Digest::of(client.url().as_bytes())));
    let saved = private_folder(&folder).and_then(|()| replace_durably(&path, text.as_bytes()));
    saved.with_context(|| format!("cannot write {}", path.display()))?;
    match global.output {
        Format::Json => print::json(&serde_json::json!({"path": path.to_string_lossy()})),
        Format::Text => print::line(&path.to_string_lossy()),
    }
}
