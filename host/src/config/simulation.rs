//! Any configuration, as `berth simulate` sees it.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::file::{ConfigFile, ProviderConfig};
use super::pools::{PLUGIN_MAX_INSTANCES, largest_memory};
use super::settings::Settings;
use crate::backends::providers::sim::behaviour::SimConfig;
use crate::model::fleet::InstanceType;
use crate::model::pools::DEFAULT_POOL;
use crate::model::units::Size;

impl ConfigFile {
    /// Puts the `sim` provider in place of any other. The data directory in the result is not to be used.
    pub fn resolve_for_simulation(mut self) -> Result<Settings> {
        let names_pools = !self.pools.is_empty();
        self.gather_pools()?;
        let mut billed = Vec::new();
        for (name, pool) in &mut self.pools {
            match &mut pool.provider {
                Some(ProviderConfig::Static(config)) => {
                    let types = config.machines.drain(..).map(InstanceType::from);
                    self.instance_types.extend(types.map(|given| InstanceType { pool: Some(name.clone()), ..given }));
                }
                Some(ProviderConfig::Ec2(_)) => billed.push(name.clone()),
                Some(ProviderConfig::Exec(_) | ProviderConfig::Wasm(_)) if self.fleet.max_instances.is_none() => {
                    let limit = if names_pools { &mut pool.max_instances } else { &mut self.fleet.max_instances };
                    limit.get_or_insert(PLUGIN_MAX_INSTANCES);
                }
                _ => {}
            }
            pool.runtime = None;
            if !matches!(pool.provider, Some(ProviderConfig::Sim(_))) {
                // The sim provider's default type would say nothing about another provider.
                ensure!(
                    self.instance_types.iter().any(|given| given.pool() == name)
                        || self.catalog.as_ref().is_some_and(|own| own.pool.as_deref().unwrap_or(DEFAULT_POOL) == name),
                    "there are no instance types to simulate{}: pass --catalog FILE or --instance-memory SIZE, \
                     or add [[instance_types]] (for the static provider, [[provider.machines]]) to the configuration",
                    if names_pools { format!(" in pool {name}") } else { String::new() }
                );
                pool.provider = Some(ProviderConfig::Sim(SimConfig::default()));
            }
        }
        // A trace has no dates.
        self.fleet.quiet_hours.clear();
        let mut settings = Settings {
            names_pools,
            ..Self { data_dir: Some(PathBuf::from("/")), store: None, ..self }.resolve(Size(0))?
        };
        settings.pools.iter_mut().for_each(|pool| pool.is_billed = billed.contains(&pool.name));
        largest_memory(&settings.instance_types).context(
            "a simulation asks no provider about instance types, so the file or a --catalog must describe them",
        )?;
        Ok(settings)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn types(text: &str) -> Result<Vec<InstanceType>> {
        Ok(ConfigFile::parse(text).unwrap().resolve_for_simulation()?.instance_types)
    }

    #[test]
    fn only_the_sim_provider_has_a_default_type() {
        assert_eq!(types("provider.kind = 'sim'").unwrap()[0].resources.memory(), Some(Size(60 << 10)));
        let exec = "provider = { kind = 'exec', command = ['x'] }";
        for text in ["", "provider.kind = 'local'", "provider.kind = 'static'", exec] {
            let error = types(text).unwrap_err().to_string();
            assert!(error.contains("pass --catalog FILE or --instance-memory SIZE"), "{error}");
        }
    }

    #[test]
    fn a_machine_keeps_all_that_placement_sees() {
        let text = "provider.kind = 'static'
            [[provider.machines]]
            name = 'm'
            address = '127.0.0.1'
            resources.memory = '8g'
            price = 0.5
            taints = ['gpu']
            zone = 'rack-1'
            arch = 'arm64'";
        let InstanceType { price, taints, zone, arch, max_instances, .. } = types(text).unwrap().remove(0);
        assert_eq!((price, taints, max_instances), (Some(0.5), vec!["gpu".to_owned()], Some(1)));
        assert_eq!((zone.as_deref(), &*arch.unwrap().to_string()), (Some("rack-1"), "arm64"));
    }
}
