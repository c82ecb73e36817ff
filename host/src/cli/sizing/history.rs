//! `berth history`.

use std::path::PathBuf;

use anyhow::Result;
use reqwest::Method;
use serde_json::Value;

use crate::cli::global::{Format, Global};
use crate::cli::{discover, print, wording};
use crate::manager::sizing::{Entry, Import, Imported, read_history, time};

/// Of the latest; JSON has all of them.
const SHOWN: usize = 50;

#[derive(clap::Args)]
pub struct History {
    /// Only this workload's runs
    workload: Option<String>,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Add the runs of a CSV file, but for those that were imported before
    Import {
        /// With the columns workload, instance_type, instances and runtime_s
        file: PathBuf,
        /// Whose runs they are [default: the token's tenant]
        #[arg(long, value_name = "NAME")]
        tenant: Option<String>,
    },
    /// Remove a workload's runs, as when its code or its data has changed
    Forget {
        /// Its name
        workload: String,
        /// Whose it is [default: the token's tenant]
        #[arg(long, value_name = "NAME")]
        tenant: Option<String>,
    },
}

pub async fn run(arguments: History, global: &Global) -> Result<()> {
    if let (Some(workload), Some(_)) = (&arguments.workload, &arguments.command) {
        let mistake = format!("the workload {workload:?} only narrows the list; leave it out\n");
        clap::Error::raw(clap::error::ErrorKind::ArgumentConflict, mistake).exit();
    }
    let client = discover::connect(global).await?;
    match arguments.command {
        None => list(client.list("history", &[("workload", &arguments.workload.unwrap_or_default())]).await?, global),
        Some(Command::Import { file, tenant }) => {
            let import = Import { tenant, runs: read_history(&file)? };
            let imported: Imported = client.call(Method::POST, &["history"], |request| request.json(&import)).await?;
            let added = print::counted(imported.added, "run");
            match (global.output, imported.skipped) {
                (Format::Json, _) => print::json(&imported),
                (_, 0) => print::line(&format!("Imported {added}.")),
                (_, skipped) => print::line(&format!("Imported {added}, and skipped {skipped} imported before.")),
            }
        }
        Some(Command::Forget { workload, tenant }) => {
            let query = Vec::from_iter(tenant.map(|tenant| ("tenant", tenant)));
            let answer: Value =
                client.call(Method::DELETE, &["history", &workload], |request| request.query(&query)).await?;
            match global.output {
                Format::Json => print::json(&answer),
                Format::Text => print::line(&format!("Removed the history of {workload}.")),
            }
        }
    }
}

fn list(entries: Vec<Entry>, global: &Global) -> Result<()> {
    if global.output == Format::Json {
        return print::json_list(entries);
    }
    if entries.is_empty() {
        return print::line("No runs. Record one with `berth submit --workload NAME`, or use `berth history import`.");
    }
    let earlier = entries.len().saturating_sub(SHOWN);
    let has_tenants = entries.iter().any(|entry| entry.tenant != entries[0].tenant);
    let rows = entries.into_iter().skip(earlier).map(|entry| row(entry, has_tenants));
    print::table(["WORKLOAD", "ON", "TOOK", "PEAK", "FROM", "NOTE"], rows)?;
    if earlier > 0 {
        print::line(&format!("and {earlier} earlier, which `-o json` lists"))?;
    }
    Ok(())
}

fn row(entry: Entry, names_tenant: bool) -> [String; 6] {
    let Entry { run, tenant, neighbours, shared_with, .. } = entry;
    let took = match (run.runtime_s, run.failed_after_s) {
        (Some(seconds), _) => time(seconds),
        (None, Some(seconds)) => format!("failed after {}", time(seconds)),
        (None, None) => "failed".to_owned(),
    };
    let named = if shared_with.is_empty() { String::new() } else { format!(" ({})", shared_with.join(", ")) };
    let beside = (neighbours > 0).then(|| format!("beside {}{named}", print::counted(neighbours, "other container")));
    let unused = entry.unused_because.map(|cause| format!("not used to predict: {cause}"));
    [
        if names_tenant { format!("{tenant}/{}", run.workload) } else { run.workload },
        run.setup.to_string(),
        took,
        wording::resources(&entry.peak),
        entry.source.unwrap_or("import".to_owned()),
        beside.into_iter().chain(unused).collect::<Vec<_>>().join("; "),
    ]
}
