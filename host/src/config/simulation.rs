//! Any configuration, as `berth simulate` sees it.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::file::{ConfigFile, ProviderConfig};
use super::settings::Settings;
use crate::backends::providers::sim::behaviour::SimConfig;
use crate::model::fleet::InstanceType;
use crate::model::units::Size;

impl ConfigFile {
    /// Puts the `sim` provider in place of any other. The data directory in the result is not to be used.
    pub fn resolve_for_simulation(mut self) -> Result<Settings> {
        if let Some(ProviderConfig::Static(config)) = &mut self.provider {
            self.instance_types.extend(config.machines.drain(..).map(InstanceType::from));
        }
        let is_billed = matches!(self.provider, Some(ProviderConfig::Ec2(_)));
        if matches!(self.provider, Some(ProviderConfig::Exec(_) | ProviderConfig::Wasm(_))) {
            self.fleet.max_instances.get_or_insert(super::settings::PLUGIN_MAX_INSTANCES);
        }
        let sim = match self.provider.take() {
            Some(ProviderConfig::Sim(sim)) => sim,
            _ => {
                // The sim provider's default type would say nothing about another provider.
                ensure!(
                    !self.instance_types.is_empty() || self.catalog.is_some(),
                    "there are no instance types to simulate: pass --catalog FILE or --instance-memory SIZE, \
                     or add [[instance_types]] (for the static provider, [[provider.machines]]) to the configuration"
                );
                SimConfig::default()
            }
        };
        // A trace has no dates.
        self.fleet.quiet_hours.clear();
        let file = Self {
            provider: Some(ProviderConfig::Sim(sim)),
            data_dir: Some(PathBuf::from("/")),
            runtime: None,
            ..self
        };
        let settings = Settings { is_billed, ..file.resolve(Size(0))? };
        super::settings::largest_memory(&settings.instance_types).context(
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
