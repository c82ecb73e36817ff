//! A pool's settings, with the defaults of its kind of provider.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::file::{ConfigFile, LocalConfig, PoolConfig, ProcessConfig, ProviderConfig, RuntimeConfig};
use crate::backends::providers::sim::stock_names;
use crate::model::fleet::InstanceType;
use crate::model::names::check_name;
use crate::model::pools::DEFAULT_POOL;
use crate::model::spec::Arch;
use crate::model::units::{Resources, Size};
use crate::util::http::loopback_address;

/// On a 16 GiB laptop: three or four instances, each with room for two Spark Workers.
const LOCAL_INSTANCE: Size = Size(4 << 10);
const SIM_INSTANCE: Size = Size(60 << 10);
const KUBERNETES_INSTANCE: Size = Size(64 << 10);

/// A plugin may spend money, and a typing mistake must not buy thousands.
pub const PLUGIN_MAX_INSTANCES: u32 = 100;

#[derive(Clone, Debug)]
pub struct Pool {
    pub name: String,
    pub priority: i32,
    pub max_instances: Option<u32>,
    pub provider: ProviderConfig,
    /// `None` when the provider serves both roles.
    pub runtime: Option<RuntimeConfig>,
    /// Every instance costs money, whether or not its price is known.
    pub(super) is_billed: bool,
}

impl ConfigFile {
    /// Makes the top-level provider and runtime those of the pool `default`, if there is to be one.
    pub(super) fn gather_pools(&mut self) -> Result<()> {
        let (provider, runtime) = (self.provider.take(), self.runtime.take());
        if provider.is_some() || runtime.is_some() || self.pools.is_empty() {
            let has_others = self.pools.keys().any(|name| name != DEFAULT_POOL);
            let pool = self.pools.entry(DEFAULT_POOL.to_owned()).or_default();
            let is_twice = provider.is_some() && pool.provider.is_some() || runtime.is_some() && pool.runtime.is_some();
            ensure!(!is_twice, "the pool default has a provider or a runtime at the top level too; keep one");
            ensure!(
                !has_others || provider.is_some() || pool.provider.is_some(),
                "the top-level [runtime] is that of the top-level [provider], and there is none; move it into a pool"
            );
            (pool.provider, pool.runtime) = (provider.or(pool.provider.take()), runtime.or(pool.runtime.take()));
        }
        Ok(())
    }

    /// In falling order of priority. A pool that has no instance types gets its provider's usual one.
    pub(super) fn resolve_pools(&mut self, machine_memory: Size) -> Result<Vec<Pool>> {
        let is_alone = self.pools.is_empty();
        self.gather_pools()?;
        let names = self.pools.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
        if let Some(stray) = self.instance_types.iter().find(|given| !self.pools.contains_key(given.pool())) {
            bail!("instance type {:?} is in no pool; set its `pool` to one of {names}", stray.name);
        }
        for (tenant, pool) in
            self.tenants.iter().flat_map(|(name, own)| own.pools.iter().flatten().map(move |pool| (name, pool)))
        {
            ensure!(
                self.pools.contains_key(pool),
                "tenants.{tenant}.pools names {pool:?}, which is not one of {names}"
            );
        }
        let mut pools = Vec::new();
        for (name, PoolConfig { priority, max_instances, provider, runtime }) in std::mem::take(&mut self.pools) {
            check_name("pool", &name)?;
            let provider = provider.unwrap_or_else(|| ProviderConfig::Local(LocalConfig::default()));
            let is_billed = matches!(provider, ProviderConfig::Ec2(_));
            let mut pool = Pool { name, priority, max_instances, provider, runtime, is_billed };
            if is_alone {
                pool.max_instances = self.fleet.max_instances;
                pool.complete(&mut self.instance_types, false, machine_memory)?;
                self.fleet.max_instances = pool.max_instances.take();
            } else {
                let completed =
                    pool.complete(&mut self.instance_types, self.fleet.max_instances.is_some(), machine_memory);
                completed.with_context(|| format!("pool {}", pool.name))?;
            }
            pools.push(pool);
        }
        let statics = pools.iter().filter(|pool| pool.is_static()).count();
        ensure!(statics <= 1, "only one pool can have the static provider; tell its machines apart by zones or labels");
        pools.sort_by_key(|pool| std::cmp::Reverse(pool.priority));
        let images: std::collections::BTreeSet<_> = pools.iter().filter_map(|pool| pool.spark_image()?).collect();
        ensure!(
            images.len() <= 1,
            "the pools differ in spark_image, and a cluster can go to any; name one that all can pull"
        );
        // Here and not for each request, since work that waits can go to a pool that is added later.
        let confined =
            Vec::from_iter(pools.iter().filter(|pool| pool.runtime_kind() != "process").map(|pool| pool.name.clone()));
        for tenant in self.tenants.values_mut().filter(|own| !own.allow_process_runtime && confined.len() < pools.len())
        {
            let mut left = confined.clone();
            left.retain(|name| tenant.pools.as_ref().is_none_or(|allowed| allowed.contains(name)));
            tenant.pools = Some(left).filter(|left| !left.is_empty()).or(tenant.pools.take());
        }
        Ok(pools)
    }
}

impl Pool {
    fn complete(&mut self, all: &mut Vec<InstanceType>, has_outer_limit: bool, machine_memory: Size) -> Result<()> {
        let has_types = all.iter().any(|given| given.pool() == self.name);
        if self.is_static() {
            ensure!(!has_types, "the static provider has no instance types: give each machine its resources");
        } else if !has_types {
            let memory = match self.provider {
                ProviderConfig::Local(_) => LOCAL_INSTANCE.min(machine_memory),
                ProviderConfig::Sim(_) => SIM_INSTANCE,
                ProviderConfig::Kubernetes(_) => KUBERNETES_INSTANCE,
                _ => bail!("say what the provider can launch: add [[instance_types]], or --instance-memory"),
            };
            all.push(InstanceType { pool: Some(self.name.clone()), ..standard_type(memory) });
        }
        let types = all.iter_mut().filter(|given| given.pool() == self.name);
        let (kind, is_limited) = (self.provider_kind(), has_outer_limit || self.max_instances.is_some());
        match &self.provider {
            ProviderConfig::Local(_) => {
                self.runtime.get_or_insert_with(|| RuntimeConfig::Process(ProcessConfig::default()));
                let complete = |given: &mut InstanceType| {
                    given.arch.get_or_insert_with(Arch::of_this_machine);
                    given.clone()
                };
                let types: Vec<_> = types.map(complete).collect();
                if self.max_instances.is_none() {
                    let largest = largest_memory(&types)?;
                    ensure!(
                        largest <= machine_memory,
                        "an instance of {largest} does not fit in this machine's {machine_memory}; make it smaller, \
                         try the sim provider, or set max_instances (--max-instances) to overcommit the machine"
                    );
                    self.max_instances = Some((machine_memory.0 / largest.0).try_into()?);
                }
            }
            ProviderConfig::Sim(sim) => {
                let types: Vec<_> = types.map(|given| &*given).collect();
                for key in sim.stock.keys() {
                    let covers = |InstanceType { name, zone, market, .. }: &&InstanceType| {
                        stock_names(name, zone.as_deref(), market.as_deref()).any(|name| name == *key)
                    };
                    ensure!(
                        types.iter().any(covers),
                        "provider.stock names {key:?}, which is no instance type's TYPE, TYPE/ZONE or TYPE/ZONE/MARKET"
                    );
                }
                for name in sim.measured.keys() {
                    let is_known = types.iter().any(|known| known.name == *name);
                    ensure!(is_known, "provider.measured names {name:?}, which is not one of the instance types");
                }
            }
            ProviderConfig::Ec2(_) | ProviderConfig::Static(_) => {
                ensure!(
                    is_limited || self.is_static(),
                    "the ec2 provider spends money, so it needs a limit: set max_instances under [fleet], or in its pool"
                );
                ensure!(
                    self.runtime.is_some(),
                    "the {kind} provider runs no containers itself: add a [runtime], such as docker"
                );
            }
            ProviderConfig::Kubernetes(_) => {
                ensure!(
                    self.runtime.is_none(),
                    "the kubernetes provider runs its containers itself: leave [runtime] out"
                )
            }
            ProviderConfig::Exec(_) | ProviderConfig::Wasm(_) if !is_limited => {
                self.max_instances = Some(PLUGIN_MAX_INSTANCES)
            }
            ProviderConfig::Exec(_) | ProviderConfig::Wasm(_) | ProviderConfig::Embedded(_) => {}
        }
        Ok(())
    }

    pub fn provider_kind(&self) -> &'static str {
        match self.provider {
            ProviderConfig::Local(_) => "local",
            ProviderConfig::Static(_) => "static",
            ProviderConfig::Sim(_) => "sim",
            ProviderConfig::Exec(_) => "exec",
            ProviderConfig::Ec2(_) => "ec2",
            ProviderConfig::Kubernetes(_) => "kubernetes",
            ProviderConfig::Wasm(_) => "wasm",
            ProviderConfig::Embedded(_) => "embedded",
        }
    }

    pub fn runtime_kind(&self) -> &'static str {
        self.runtime.as_ref().map_or(self.provider_kind(), |runtime| match runtime {
            RuntimeConfig::Process(_) => "process",
            RuntimeConfig::Sim {} => "sim",
            RuntimeConfig::Exec(_) => "exec",
            RuntimeConfig::Docker(_) => "docker",
            RuntimeConfig::Wasm(_) => "wasm",
        })
    }

    pub fn is_static(&self) -> bool {
        matches!(self.provider, ProviderConfig::Static(_))
    }

    /// Other providers can gain an instance anywhere, at any time.
    pub(crate) fn is_on_loopback(&self) -> bool {
        match &self.provider {
            ProviderConfig::Local(local) => loopback_address(&local.address).is_some(),
            other => matches!(other, ProviderConfig::Sim(_)),
        }
    }

    /// Whether its instances are slices of this machine, with real containers.
    pub(crate) fn is_this_machine(&self) -> bool {
        matches!(self.provider, ProviderConfig::Local(_) | ProviderConfig::Sim(_))
            && !matches!(self.runtime, None | Some(RuntimeConfig::Sim {}))
    }

    /// `None` unless its containers come from images.
    pub(crate) fn spark_image(&self) -> Option<Option<&str>> {
        match (&self.provider, &self.runtime) {
            (_, Some(RuntimeConfig::Docker(docker))) => Some(docker.spark_image()),
            (ProviderConfig::Kubernetes(kubernetes), _) => Some(kubernetes.spark_image()),
            _ => None,
        }
    }

    /// Where its provider and its runtime keep their own files.
    pub(crate) fn folder_in(&self, data_dir: &Path) -> PathBuf {
        if self.name == DEFAULT_POOL {
            data_dir.to_owned()
        } else {
            data_dir.join(crate::model::file_names::POOLS).join(&self.name)
        }
    }
}

pub(super) fn standard_type(memory: Size) -> InstanceType {
    InstanceType { name: "standard".to_owned(), resources: Resources::of_memory(memory), ..InstanceType::default() }
}

pub fn largest_memory(instance_types: &[InstanceType]) -> Result<Size> {
    let mut largest = Size(0);
    for InstanceType { name, resources, price, .. } in instance_types {
        ensure!(
            price.is_none_or(|price| price.is_finite() && price >= 0.0),
            "the price of instance type {name:?} must be 0 or more"
        );
        let memory = resources.memory().filter(|memory| memory.0 > 0);
        largest = largest
            .max(memory.with_context(|| format!("instance type {name:?} needs memory, such as memory = \"60GiB\""))?);
    }
    Ok(largest)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limits(text: &str) -> Result<String> {
        let settings = ConfigFile::parse(&format!("data_dir = '.'\n{text}"))?.resolve(Size(8192))?;
        Ok(format!("{:?}", Vec::from_iter(settings.pools.iter().map(|pool| (&pool.name, pool.max_instances)))))
    }

    #[test]
    fn each_pool_has_the_limit_of_its_kind_and_the_default_is_there_only_with_a_provider() {
        let plugin = "pools.cloud.provider = { kind = 'exec', command = ['x'] }\n\
            instance_types = [{ name = 'a', pool = 'cloud', resources.memory = '1g' }]";
        assert_eq!(limits(plugin).unwrap(), r#"[("cloud", Some(100))]"#);
        let both = format!("{plugin}\nprovider.kind = 'local'\npools.default.priority = 1\nfleet.max_instances = 50");
        assert_eq!(limits(&both).unwrap(), r#"[("default", Some(2)), ("cloud", None)]"#);
    }

    #[test]
    fn a_mistake_is_named() {
        for (text, cause) in [
            ("pools.a = {}\ninstance_types = [{ name = 't' }]", "set its `pool` to one of a"),
            ("pools.a.provider.kind = 'static'", "pool a: the static provider runs no containers"),
            ("pools.a.provider.boot_time = '1s'", "line 2: [provider] needs the key `kind`"),
            ("pools.'a:b' = {}", "not a valid pool name"),
            ("pools.a = {}\nruntime.kind = 'docker'", "move it into a pool"),
            ("pools.a = {}\ntenants.red.pools = ['b']", "tenants.red.pools names"),
        ] {
            let error = format!("{:#}", limits(text).unwrap_err());
            assert!(error.contains(cause), "{error}");
        }
    }
}
