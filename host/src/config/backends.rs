//! Builds the provider and the runtime of a pool.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::data_dir::DataDir;
use super::file::{ExecConfig, ProviderConfig, RuntimeConfig};
use super::pools::Pool;
use super::settings::Settings;
use crate::backends::inbox::Reporter;
use crate::backends::pair::Implementations;
use crate::backends::provider::Provider;
use crate::backends::providers::ec2::Ec2;
use crate::backends::providers::exec::Plugin;
use crate::backends::providers::kubernetes::Kubernetes;
use crate::backends::providers::machines::Machines;
use crate::backends::providers::sim::{Behaviour, Cloud, Sim};
use crate::backends::providers::wasm::{Role, WasmPlugin};
use crate::backends::runtime::Runtime;
use crate::backends::runtimes::docker::Docker;
use crate::backends::runtimes::process::{self, ProcessRuntime};
use crate::model::clock::Clock;
use crate::model::file_names;

/// Also returns the provider as itself, if it is `static`.
pub async fn build(
    settings: &Settings,
    pool: &Pool,
    owner: &str,
    clock: Clock,
    reporter: &Reporter,
) -> Result<(Implementations, Option<Arc<Machines>>)> {
    let mut machines = None;
    let folder = pool.folder_in(&settings.data_dir);
    std::fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let file = |name: &str| folder.join(name);
    let exec = |exec: &ExecConfig| Plugin::start(exec.command.clone(), settings.folder.clone(), reporter.clone());
    let wasm = |config, role| WasmPlugin::load(config, role, &settings.folder, &settings.cache_dir());
    let (provider, own_runtime) = match &pool.provider {
        ProviderConfig::Local(local) => {
            let cloud = Cloud::new("local", Behaviour::default());
            (
                Arc::new(Sim::provider(&file(file_names::LOCAL_INSTANCES), cloud, Some(&local.address), clock)?) as _,
                None,
            )
        }
        ProviderConfig::Sim(sim) => {
            let has_real_containers = !matches!(pool.runtime, None | Some(RuntimeConfig::Sim {}));
            let address = has_real_containers.then_some("127.0.0.1");
            in_both_roles(Sim::provider(
                &file(file_names::SIM_INSTANCES),
                Cloud::new("sim", sim.into()),
                address,
                clock,
            )?)
        }
        ProviderConfig::Static(config) => {
            let endpoint = match &pool.runtime {
                Some(RuntimeConfig::Docker(docker)) => docker.endpoint().map(Into::into),
                _ => None,
            };
            let opened = Machines::open(
                config,
                &DataDir(settings.data_dir.clone()).machines(),
                endpoint,
                &settings.fleet,
                clock,
            )?;
            (machines.insert(Arc::new(opened)).clone() as _, None)
        }
        ProviderConfig::Embedded(backends) => (backends.provider.clone(), Some(backends.runtime.clone())),
        ProviderConfig::Exec(config) => in_both_roles(exec(config)?),
        ProviderConfig::Ec2(config) => (Arc::new(Ec2::connect(config, &settings.folder, &folder).await?) as _, None),
        ProviderConfig::Kubernetes(config) => {
            let records = file(file_names::LOCAL_INSTANCES);
            in_both_roles(
                Kubernetes::open(config, &settings.folder, (&pool.name, owner), &records, clock, reporter.clone())
                    .await?,
            )
        }
        ProviderConfig::Wasm(config) => {
            in_both_roles(wasm(config, if pool.runtime.is_some() { Role::Provider } else { Role::Both })?)
        }
    };
    let runtime: Arc<dyn Runtime> = match (&pool.runtime, &pool.provider) {
        (None, _) | (Some(RuntimeConfig::Sim {}), ProviderConfig::Sim(_)) => {
            own_runtime.context("this provider runs no containers itself: add a [runtime]")?
        }
        (Some(RuntimeConfig::Sim {}), _) => Arc::new(Sim::runtime(&file(file_names::SIM_CONTAINERS), clock)?),
        (Some(RuntimeConfig::Exec(config)), _) => Arc::new(exec(config)?),
        (Some(RuntimeConfig::Wasm(config)), _) => Arc::new(wasm(config, Role::Runtime)?),
        (Some(RuntimeConfig::Docker(config)), _) => Arc::new(Docker::new(
            config,
            &settings.folder,
            &settings.data_dir,
            owner,
            provider.clone(),
            reporter.clone(),
        )?),
        (Some(RuntimeConfig::Process(config)), _) => {
            let process = process::Settings {
                limits: config.enforce_limits,
                log_bytes: config.log_size.0.max(1) << 20,
                stop_grace: config.stop_grace.0,
            };
            Arc::new(ProcessRuntime::open(&file("containers"), process, reporter.clone())?)
        }
    };
    machines.iter().for_each(|machines| machines.reach_through(&runtime));
    Ok((Implementations { provider, runtime }, machines))
}

fn in_both_roles(backend: impl Provider + Runtime + 'static) -> (Arc<dyn Provider>, Option<Arc<dyn Runtime>>) {
    let backend = Arc::new(backend);
    (backend.clone(), Some(backend))
}
