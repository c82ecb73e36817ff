//! The `berth` command.

mod args;
mod backup;
mod change;
mod client;
mod completions;
mod component;
mod config;
mod consolidate;
mod cost;
mod destroy;
mod discover;
mod doctor;
mod events;
mod exec;
mod executor;
mod exit;
mod frameworks;
mod global;
pub mod grammar;
mod init;
mod instances;
mod jobs;
mod logs;
mod plan;
mod print;
mod progress;
mod provider;
mod runs;
mod schedules;
mod serve;
mod show;
mod simulate;
mod sizing;
mod spark;
mod stop;
mod store;
mod summary;
mod tenants;
mod terminal;
mod tokens;
mod ui;
mod wording;
mod work;

use std::io;
use std::process::ExitCode;

use anyhow::Result;
use args::fleet::{ComponentCommand, ConfigCommand, ProviderCommand};
use clap::FromArgMatches;
use executor::{block_on, with_workers};
use exit::{EXIT_USAGE, WrongUsage};
use global::Global;
use grammar::commands::{Cli, Command};
use grammar::help::grammar;

use crate::backends::runtimes::process;

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let Cli { command, global } = match grammar().try_get_matches().and_then(|given| Cli::from_arg_matches(&given)) {
        Ok(parsed) => parsed,
        // It quotes the arguments, which a script may have taken from anywhere.
        Err(mistake) if mistake.use_stderr() => {
            print::note(mistake.to_string().trim_end());
            return ExitCode::from(EXIT_USAGE);
        }
        Err(help) => help.exit(),
    };
    match run(command, &global.or_usual_config()) {
        Ok(status) => status,
        // The reader has seen enough, as in `berth logs etl | head`.
        Err(error)
            if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            print::note(&format!("error: {error:#}"));
            if error.is::<WrongUsage>() { ExitCode::from(EXIT_USAGE) } else { ExitCode::FAILURE }
        }
    }
}

fn run(command: Command, global: &Global) -> Result<ExitCode> {
    let done = |()| ExitCode::SUCCESS;
    match command {
        Command::Serve(arguments) => with_workers(serve::serve(arguments, global)),
        Command::Destroy(arguments) => with_workers(destroy::destroy(arguments, global)).map(done),
        Command::Provider(ProviderCommand::Check(arguments)) => {
            with_workers(provider::check(*arguments, global)).map(done)
        }
        Command::Component(ComponentCommand::Export { folder }) => component::export(&folder, global).map(done),
        Command::Config(ConfigCommand::Check { file }) => with_workers(config::check(file, global)).map(done),
        Command::Init(cloud) => with_workers(init::init(cloud, global)).map(done),
        Command::Doctor => with_workers(doctor::doctor(global)),
        Command::Completions { shell } => completions::print(shell, global).map(done),
        Command::Supervise { folder } => Ok(process::supervise(&folder).map(done)?),
        Command::ExecInContainer { folder, spec } => Ok(process::attend(&folder, &spec).map(done)?),
        Command::Exec(arguments) => block_on(exec::exec(arguments, global)),
        Command::Up(arguments) => block_on(change::up(*arguments, global)),
        Command::Scale(arguments) => block_on(change::scale(arguments, global)),
        Command::Down(arguments) => block_on(change::down(arguments, global)),
        Command::Status { cluster } => block_on(show::status(cluster, global)).map(done),
        Command::Ui(arguments) => block_on(ui::ui(arguments, global)).map(done),
        Command::Instances { command } => block_on(instances::run(command, global)).map(done),
        Command::Events(arguments) => block_on(events::events(arguments, global)).map(done),
        Command::Logs(arguments) => block_on(logs::logs(arguments, global)).map(done),
        Command::Runs(command) => runs::run(*command, global),
        Command::Jobs(command) => block_on(jobs::run(*command, global)),
        Command::Spark(command) => spark::run(*command, global),
        Command::Simulate(command) => simulate::run(*command, global),
        Command::Sizing(command) => sizing::run(*command, global).map(done),
        Command::Plan(request) => block_on(plan::plan(*request, global)).map(done),
        Command::Explain { name } => block_on(plan::explain(&name, global)).map(done),
        Command::Cost(arguments) => block_on(cost::cost(arguments, global)).map(done),
        Command::Consolidate { dry_run } => block_on(consolidate::consolidate(dry_run, global)).map(done),
        Command::Frameworks { command } => block_on(frameworks::run(command, global)).map(done),
        Command::Schedules { command } => block_on(schedules::run(command, global)).map(done),
        Command::Tenants => block_on(tenants::tenants(global)).map(done),
        Command::Tokens { command } => block_on(tokens::run(command, global)).map(done),
        Command::Store(command) => with_workers(store::run(command, global)).map(done),
        Command::Backup(command) => with_workers(backup::run(command, global)).map(done),
        Command::Stop => block_on(stop::stop(global)).map(done),
    }
}
