//! Replays a trace through the component, on a virtual clock. Nothing here reaches a provider or a data directory.

mod bound;
mod figures;
mod meter;
mod outcome;
mod replay;
mod report;
mod scenario;
mod sharing;
mod tenants;
mod trace;

use anyhow::{Result, ensure};
pub use report::Report;
pub use scenario::{Scenario, Sharing};
pub use tenants::Utilisation;
pub use trace::{Job, Trace};

use crate::backends::providers::sim::Behaviour;
use crate::config::Settings;
use crate::config::file::ProviderConfig;
use crate::engine::component::Program;
use crate::model::contract::{Config, Millis};

impl Scenario {
    /// The settings must come from [`ConfigFile::resolve_for_simulation`](crate::config::ConfigFile).
    pub fn new(settings: &Settings) -> Self {
        let cloud = match &settings.provider {
            ProviderConfig::Sim(sim) => Behaviour { list_lag: 0, calls_per_second: None, ..sim.into() },
            _ => Behaviour::default(),
        };
        // Nothing fails here, so listings would find nothing, and they would be nearly all of the work.
        let config = Config { reconcile_every: Millis::MAX, ..settings.for_component("simulate".to_owned()) };
        Self { config, cloud, sharing: None }
    }

    pub fn replay(&self, program: &Program, trace: &Trace) -> Result<Report> {
        ensure!(
            self.cloud.boot_time.saturating_add(self.cloud.boot_jitter) < self.config.boot_timeout,
            "instances would be given up before they have booted; raise boot_timeout under [fleet]"
        );
        replay::run(self, program, trace)
    }
}
