//! The commands about right-sizing.

mod advice;
mod files;
mod history;

use std::path::PathBuf;

use anyhow::Result;

use super::discover;
use super::executor::block_on;
use super::global::Global;
use crate::manager::sizing::Question;
use crate::model::units::Span;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Predict the cheapest cluster that finishes a workload in time
    #[command(after_help = "Examples:
  berth recommend nightly-etl --within 20m
  berth recommend nightly-etl --within 20m --confidence 90
  berth recommend nightly-etl --history runs.csv --catalog types.csv")]
    Recommend(Recommend),
    /// List workloads' recorded runs, or import or forget some
    History(history::History),
}

#[derive(clap::Args)]
pub struct Recommend {
    /// Its name in the history
    workload: String,
    #[command(flatten)]
    goal: GoalFlags,
    /// Whose workload it is [default: the token's tenant]
    #[arg(long, value_name = "NAME", conflicts_with = "history")]
    tenant: Option<String>,
    /// Use no server, but a CSV file of runs: workload, instance_type, instances, runtime_s
    #[arg(long, value_name = "FILE")]
    history: Option<PathBuf>,
    /// A CSV file of instance types, with their sizes and prices [default: the configuration's]
    #[arg(long, value_name = "FILE", requires = "history")]
    catalog: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct GoalFlags {
    /// The longest that the workload may run, such as 20m
    #[arg(long, value_name = "TIME")]
    pub within: Option<Span>,
    /// The least chance of finishing in that time, in percent [default: 50]
    #[arg(long, value_name = "PERCENT", requires = "within", value_parser = percent)]
    pub confidence: Option<u8>,
}

fn percent(text: &str) -> Result<u8, &'static str> {
    let number = text.trim().trim_end_matches('%').parse().ok();
    number.filter(|number| (1..=99).contains(number)).ok_or("write a whole number from 1 to 99")
}

pub fn run(command: Command, global: &Global) -> Result<()> {
    match command {
        Command::Recommend(arguments) => recommend(arguments, global),
        Command::History(arguments) => block_on(history::run(arguments, global)),
    }
}

fn recommend(arguments: Recommend, global: &Global) -> Result<()> {
    let Recommend { workload, goal: GoalFlags { within, confidence }, tenant, history, catalog } = arguments;
    let question = Question { workload, within, confidence };
    let advice = match history {
        Some(history) => files::recommend(&question, &history, catalog.as_deref(), global)?,
        None => block_on(async {
            let (client, path) = (discover::connect(global).await?, ["recommend", &question.workload]);
            let (within, confidence) = (within.map(|time| time.to_string()), confidence.map(|least| least.to_string()));
            let given = [("tenant", &tenant), ("within", &within), ("confidence", &confidence)];
            let query: Vec<_> = given.iter().filter_map(|(name, value)| Some((*name, value.as_deref()?))).collect();
            Ok(client.get(&path, &query).await?)
        })?,
    };
    advice::show(&advice, &question, global)
}
