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
use crate::model::contract::{Config, Extension, Millis};

impl Scenario {
    /// The settings must come from [`ConfigFile::resolve_for_simulation`](crate::config::ConfigFile).
    pub fn new(settings: &Settings) -> Self {
        let cloud = match &settings.pools[0].provider {
            ProviderConfig::Sim(sim) => Behaviour { list_lag: 0, calls_per_second: None, ..sim.into() },
            _ => Behaviour::default(),
        };
        // Nothing fails here, so listings would find nothing, and they would be nearly all of the work.
        let mut config = Config { reconcile_every: Millis::MAX, ..settings.for_component("simulate".to_owned()) };
        // The replay keeps its own, and dividing the prices among the containers would take half of its time.
        config.extensions.push(Extension::flag("no-bill"));
        Self { config, cloud, sharing: None, is_movable: false }
    }

    pub fn replay(&self, program: &Program, trace: &Trace) -> Result<Report> {
        self.replay_with_progress(program, trace, &mut |_| ())
    }

    /// `on_arrivals` is told how many more containers have arrived.
    pub fn replay_with_progress(
        &self,
        program: &Program,
        trace: &Trace,
        on_arrivals: &mut dyn FnMut(usize),
    ) -> Result<Report> {
        ensure!(
            self.cloud.boot_time.saturating_add(self.cloud.boot_jitter) < self.config.boot_timeout,
            "instances would be given up before they have booted; raise boot_timeout under [fleet]"
        );
        replay::run(self, program, trace, on_arrivals)
    }
}
