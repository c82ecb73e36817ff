//! Builds the provider and the runtime that the configuration names.

use std::sync::Arc;

use anyhow::Result;

use crate::config::{ExecConfig, ProviderConfig, RuntimeConfig, Settings, SimConfig};
use crate::providers::Provider;
use crate::providers::exec::Plugin;
use crate::providers::sim::{Behaviour, Cloud, Sim};
use crate::runtimes::Runtime;
use crate::runtimes::process::{self, ProcessRuntime};
use crate::service::{Backends, Clock, Reporter};
use crate::units::Span;

/// The names of the provider's and the runtime's kinds.
pub fn kinds(settings: &Settings) -> (&'static str, &'static str) {
    let provider = match settings.provider {
        ProviderConfig::Local(_) => "local",
        ProviderConfig::Sim(_) => "sim",
        ProviderConfig::Exec(_) => "exec",
    };
    let runtime = settings.runtime.as_ref().map_or(provider, |runtime| match runtime {
        RuntimeConfig::Process(_) => "process",
        RuntimeConfig::Sim {} => "sim",
        RuntimeConfig::Exec(_) => "exec",
    });
    (provider, runtime)
}

pub fn build(settings: &Settings, clock: Clock, reporter: &Reporter) -> Result<Backends> {
    let file = |name: &str| settings.data_dir.join(name);
    let plugin = |exec: &ExecConfig| Plugin::start(exec.command.clone(), settings.folder.clone(), reporter.clone());
    let both = match &settings.provider {
        ProviderConfig::Local(local) => in_both_roles(Sim::provider(
            &file("local.jsonl"),
            Cloud::new("local", Behaviour::default()),
            &local.address,
            clock,
        )?),
        ProviderConfig::Sim(sim) => {
            in_both_roles(Sim::provider(&file("sim.jsonl"), Cloud::new("sim", behaviour(sim)), "127.0.0.1", clock)?)
        }
        ProviderConfig::Exec(exec) => in_both_roles(plugin(exec)?),
    };
    let runtime: Arc<dyn Runtime> = match (&settings.runtime, &settings.provider) {
        (None, _) | (Some(RuntimeConfig::Sim {}), ProviderConfig::Sim(_)) => return Ok(both),
        (Some(RuntimeConfig::Sim {}), _) => Arc::new(Sim::runtime(&file("sim-containers.jsonl"), clock)?),
        (Some(RuntimeConfig::Exec(exec)), _) => Arc::new(plugin(exec)?),
        (Some(RuntimeConfig::Process(config)), _) => {
            let process = process::Settings {
                limits: config.limits,
                log_bytes: config.log_size.0.max(1) << 20,
                stop_grace: config.stop_grace.0,
            };
            Arc::new(ProcessRuntime::open(&file("containers"), process, reporter.clone())?)
        }
    };
    Ok(Backends { runtime, ..both })
}

fn in_both_roles(backend: impl Provider + Runtime + 'static) -> Backends {
    let backend = Arc::new(backend);
    Backends { provider: backend.clone(), runtime: backend }
}

fn behaviour(config: &SimConfig) -> Behaviour {
    let millis = |span: Option<Span>| span.map_or(0, Span::millis);
    Behaviour {
        boot_time: millis(config.boot_time),
        boot_jitter: millis(config.boot_jitter),
        list_lag: millis(config.list_lag),
        calls_per_second: config.calls_per_second.map(Into::into),
        stock: config.stock.clone(),
    }
}
