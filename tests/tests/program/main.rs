//! The real `berth` program, as its users meet it. Needs nothing but a shell.

mod api;
mod checks;
mod classes;
mod cli;
mod clouds;
#[cfg(target_os = "linux")]
mod consolidation;
mod docs;
mod exec;
mod fairness;
mod fleet;
mod limits;
#[cfg(target_os = "linux")]
mod liveness;
mod metrics;
mod monitoring;
mod openapi;
mod placement;
mod plugin_options;
mod plugins;
#[cfg(target_os = "linux")]
mod processes;
mod profiles;
mod releases;
mod saved_files;
mod schedulers;
#[cfg(target_os = "linux")]
mod scratch;
mod serve;
mod simulate;
mod sizing;
mod spark_habits;
mod terminal;
mod tunnels;
#[cfg(target_os = "linux")]
mod upgrades;

const SIM: &str = "provider.kind = 'sim'";
