//! The file's settings, with defaults filled in for this machine.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::file::{
    ConfigFile, JobDefaults, LocalConfig, ProcessConfig, ProviderConfig, RuntimeConfig, SparkConfig, TlsFiles,
};
use super::tenants::Tenant;
use crate::backends::providers::sim::stock_names;
use crate::engine::component::{Limits, user_cache_dir};
use crate::model::fleet::{Fleet, InstanceType};
use crate::model::names::check_name;
use crate::model::spec::Arch;
use crate::model::units::{Resources, STANDARD_RESOURCES, Size};
use crate::model::webhook::Webhook;
use crate::util::files::locate;
use crate::util::logging::LogConfig;

pub const DEFAULT_LISTEN: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 7410);

/// On a 16 GiB laptop: three or four instances, each with room for two Spark Workers.
const LOCAL_INSTANCE: Size = Size(4 << 10);
const DEFAULT_CONTAINER: Size = Size(2 << 10);
const SIM_INSTANCE: Size = Size(60 << 10);

/// A plugin may spend money, and a typing mistake must not buy thousands.
pub const PLUGIN_MAX_INSTANCES: u32 = 100;

#[derive(Debug)]
pub struct Settings {
    pub listen: SocketAddr,
    /// Where Spark's pages are served.
    pub ui_listen: SocketAddr,
    /// How browsers reach that, if through a proxy. It has no path.
    pub ui_url: Option<String>,
    pub tls: Option<TlsFiles>,
    /// Beyond loopback too.
    pub allow_plain_http: bool,
    /// However far it is ahead of the last commit.
    pub trusts_clock: bool,
    pub data_dir: PathBuf,
    /// What the configuration's relative paths start from.
    pub folder: PathBuf,
    pub owner: Option<String>,
    pub log: LogConfig,
    pub(super) container_memory: Option<Size>,
    pub provider: ProviderConfig,
    /// Every instance costs money, whether or not its price is known.
    pub(super) is_billed: bool,
    /// `None` when the provider serves both roles.
    pub runtime: Option<RuntimeConfig>,
    pub instance_types: Vec<InstanceType>,
    pub fleet: Fleet,
    pub jobs: JobDefaults,
    pub spark: SparkConfig,
    pub tenants: BTreeMap<String, Tenant>,
    pub webhooks: Vec<Webhook>,
    pub component: Option<PathBuf>,
    pub limits: Limits,
    pub configured_cache_dir: Option<PathBuf>,
}

impl ConfigFile {
    /// Where the server keeps its state, and where clients find its address and token.
    pub fn resolved_data_dir(&self) -> Result<PathBuf> {
        let path = match &self.data_dir {
            Some(path) => locate(&self.folder, path),
            None => default_data_dir()?,
        };
        Ok(std::path::absolute(path)?)
    }

    /// Replaces the instance types with one of this size.
    pub fn set_instance_memory(&mut self, memory: Size) -> Result<()> {
        ensure!(
            self.instance_types.is_empty() && self.catalog.is_none(),
            "give either --instance-memory, or [[instance_types]] or a catalog, not both"
        );
        let resources = Resources::of_memory(memory);
        self.instance_types.push(InstanceType { name: "standard".to_owned(), resources, ..InstanceType::default() });
        Ok(())
    }

    /// Leaves an entry for each offering: those of the catalogue too, and one for each of an entry's `zones`.
    fn expand_instance_types(&mut self) -> Result<()> {
        for mut entry in std::mem::take(&mut self.instance_types) {
            let zones = std::mem::take(&mut entry.zones);
            if zones.is_empty() {
                self.instance_types.push(entry);
                continue;
            }
            ensure!(entry.zone.is_none(), "instance type {:?} has both zone and zones; keep one", entry.name);
            self.instance_types
                .extend(zones.into_iter().map(|zone| InstanceType { zone: Some(zone), ..entry.clone() }));
        }
        if let Some(catalog) = self.catalog.take() {
            catalog.add_to(&mut self.instance_types, &self.folder)?;
        }
        Ok(())
    }

    pub fn resolve(mut self, machine_memory: Size) -> Result<Settings> {
        // It must come back unchanged from tags, labels and command lines.
        self.owner.iter().try_for_each(|owner| check_name("owner", owner))?;
        for (index, webhook) in self.webhooks.iter().enumerate() {
            let is_new = self.webhooks[..index].iter().all(|earlier| earlier.url != webhook.url);
            ensure!(is_new, "{webhook:?} is listed twice; give one entry all of its events");
        }
        self.expand_instance_types()?;
        let provider = self.provider.take().unwrap_or_else(|| ProviderConfig::Local(LocalConfig::default()));
        if matches!(provider, ProviderConfig::Static(_)) {
            ensure!(
                self.instance_types.is_empty(),
                "the static provider has no instance types: give each machine its resources"
            );
        } else if self.instance_types.is_empty() {
            self.set_instance_memory(match provider {
                ProviderConfig::Local(_) => LOCAL_INSTANCE.min(machine_memory),
                ProviderConfig::Sim(_) => SIM_INSTANCE,
                _ => bail!("say what the provider can launch: add [[instance_types]], or --instance-memory"),
            })?;
        }

        let mut runtime = self.runtime.take();
        match &provider {
            ProviderConfig::Local(_) => {
                runtime.get_or_insert_with(|| RuntimeConfig::Process(ProcessConfig::default()));
                for instance_type in &mut self.instance_types {
                    instance_type.arch.get_or_insert_with(Arch::of_this_machine);
                }
                if self.fleet.max_instances.is_none() {
                    let largest = largest_memory(&self.instance_types)?;
                    ensure!(
                        largest <= machine_memory,
                        "an instance of {largest} does not fit in this machine's {machine_memory}; make it smaller, \
                         try the sim provider, or set max_instances (--max-instances) to overcommit the machine"
                    );
                    self.fleet.max_instances = Some((machine_memory.0 / largest.0).try_into()?);
                }
            }
            ProviderConfig::Sim(sim) => {
                for key in sim.stock.keys() {
                    let covers = |InstanceType { name, zone, market, .. }: &InstanceType| {
                        stock_names(name, zone.as_deref(), market.as_deref()).any(|name| name == *key)
                    };
                    ensure!(
                        self.instance_types.iter().any(covers),
                        "provider.stock names {key:?}, which is no instance type's TYPE, TYPE/ZONE or TYPE/ZONE/MARKET"
                    );
                }
                for name in sim.measured.keys() {
                    let is_known = self.instance_types.iter().any(|known| known.name == *name);
                    ensure!(is_known, "provider.measured names {name:?}, which is not one of the instance types");
                }
            }
            ProviderConfig::Ec2(_) => {
                ensure!(
                    self.fleet.max_instances.is_some(),
                    "the ec2 provider spends money, so it needs a limit: set max_instances under [fleet]"
                );
                ensure!(
                    runtime.is_some(),
                    "the ec2 provider runs no containers itself: add a [runtime], such as docker"
                );
            }
            ProviderConfig::Static(_) => {
                ensure!(
                    runtime.is_some(),
                    "the static provider runs no containers itself: add a [runtime], such as docker"
                );
            }
            ProviderConfig::Exec(_) | ProviderConfig::Wasm(_) => {
                _ = self.fleet.max_instances.get_or_insert(PLUGIN_MAX_INSTANCES)
            }
            ProviderConfig::Embedded(_) => {}
        }

        let data_dir = self.resolved_data_dir()?;
        let defaults = Limits::default();
        let listen = self.listen.unwrap_or(DEFAULT_LISTEN);
        let warehouse = self.spark.warehouse.as_deref();
        ensure!(
            warehouse.is_none_or(|place| place.starts_with('/') || place.contains(":/")),
            "spark.warehouse must be an absolute path or a URL, such as s3a://bucket/warehouse"
        );
        Ok(Settings {
            listen,
            ui_listen: self.ui_listen.unwrap_or(SocketAddr::new(listen.ip(), 0)),
            ui_url: self.ui_url.as_deref().map(origin).transpose()?,
            tls: self.tls.map(|TlsFiles { cert_file, key_file }| TlsFiles {
                cert_file: locate(&self.folder, cert_file),
                key_file: locate(&self.folder, key_file),
            }),
            allow_plain_http: self.allow_plain_http,
            trusts_clock: false,
            owner: self.owner,
            log: self.log,
            container_memory: self.container.memory,
            is_billed: matches!(provider, ProviderConfig::Ec2(_)),
            provider,
            runtime,
            instance_types: self.instance_types,
            fleet: self.fleet,
            jobs: self.jobs,
            spark: self.spark,
            tenants: self.tenants,
            webhooks: self.webhooks,
            component: self.component.path.map(|path| locate(&self.folder, path)),
            limits: Limits {
                memory_bytes: self.component.memory.map_or(defaults.memory_bytes, |size| (size.0 << 20) as usize),
                deadline: self.component.deadline.map_or(defaults.deadline, |span| span.0),
            },
            configured_cache_dir: self.component.cache_dir.map(|path| locate(&self.folder, path)),
            data_dir,
            folder: self.folder,
        })
    }
}

impl Settings {
    /// For a group that names no memory. It also checks the instance types, so the provider must have completed them.
    pub fn container_memory(&self) -> Result<Size> {
        if matches!(self.provider, ProviderConfig::Static(_)) {
            // A machine that holds it may be added later.
            return Ok(self.container_memory.unwrap_or(DEFAULT_CONTAINER));
        }
        let largest = largest_memory(&self.instance_types)?;
        let memory = self.container_memory.unwrap_or(DEFAULT_CONTAINER.min(largest));
        ensure!(
            (Size(1)..=largest).contains(&memory),
            "the containers' memory must be above zero and fit an instance, but it is {memory} \
             and the largest instance has {largest}"
        );
        Ok(memory)
    }

    /// Quotas on resources that nothing can be placed with, which are most likely misspelt.
    pub(crate) fn warnings(&self) -> Vec<String> {
        let is_unknown = |resource: &&String| {
            !STANDARD_RESOURCES.contains(&resource.as_str())
                && !self.instance_types.iter().any(|known| known.resources.0.contains_key(*resource))
        };
        let mut warnings = Vec::new();
        for (name, tenant) in &self.tenants {
            let warning = |resource| format!("tenant {name} has a quota on {resource}, which no instance type has");
            warnings.extend(tenant.quota.0.keys().filter(is_unknown).map(warning));
        }
        warnings
    }

    /// The same settings, keeping nothing in the real data directory.
    pub(crate) fn in_scratch_folder(self, folder: &Path) -> Self {
        Self { data_dir: folder.to_owned(), webhooks: Vec::new(), ..self }
    }

    /// Where compiled components are kept, whether or not there is a data directory.
    pub(crate) fn shared_cache_dir(&self) -> Option<PathBuf> {
        self.configured_cache_dir.clone().or_else(user_cache_dir)
    }

    /// A service's account may have no home.
    pub(crate) fn cache_dir(&self) -> PathBuf {
        self.shared_cache_dir().unwrap_or_else(|| self.data_dir.clone())
    }
}

fn origin(text: &str) -> Result<String> {
    let url =
        text.parse::<reqwest::Url>().ok().filter(|url| matches!(url.scheme(), "http" | "https") && url.path() == "/");
    Ok(url
        .context("ui_url must be a URL without a path, such as https://spark.example")?
        .origin()
        .ascii_serialization())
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

fn default_data_dir() -> Result<PathBuf> {
    let configured = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let state_home = configured.or_else(|| Some(std::env::home_dir()?.join(".local/state")));
    Ok(state_home.context("there is no home folder to keep state in; pass --data-dir")?.join("berth"))
}

/// This machine's memory, or the limit of the container that we run in if that is less.
pub fn machine_memory() -> Size {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let total = system.total_memory();
    Size(system.cgroup_limits().map_or(total, |limits| limits.total_memory.min(total)) >> 20)
}

#[cfg(test)]
mod tests {
    use super::*;

    const LAPTOP: Size = Size(15_800);

    fn resolve(text: &str) -> Result<Settings> {
        ConfigFile::parse(&format!("data_dir = \"state\"\n{text}")).unwrap().resolve(LAPTOP)
    }

    #[test]
    fn the_defaults_fit_a_laptop() {
        let settings = resolve("").unwrap();
        assert_eq!(settings.instance_types[0].resources.memory(), Some(Size(4096)));
        assert_eq!((settings.container_memory().unwrap(), settings.fleet.max_instances), (Size(2048), Some(3)));
        assert!(matches!(settings.runtime, Some(RuntimeConfig::Process(_))) && settings.listen.ip().is_loopback());
    }

    #[test]
    fn this_machine_is_overcommitted_only_on_request() {
        let large = "[[instance_types]]\nname = \"big\"\nresources = { memory = \"60g\" }\n";
        assert!(resolve(large).unwrap_err().to_string().contains("max_instances"));
        assert_eq!(resolve(&format!("{large}[fleet]\nmax_instances = 2")).unwrap().fleet.max_instances, Some(2));
    }

    #[test]
    fn capacity_is_reserved_for_large_clusters_unless_that_is_switched_off() {
        let hold_after = |text| resolve(text).unwrap().for_component("us".to_owned()).hold_after;
        let texts =
            ["", "tenants.a.weight = 1", "tenants.a.weight = 1\nfleet.hold_after = 'never'", "fleet.hold_after = '1s'"];
        assert_eq!(texts.map(hold_after), [Some(900_000), Some(900_000), None, Some(1000)]);
    }

    #[test]
    fn what_may_cost_money_is_bounded_by_default() {
        let types = "instance_types = [{ name = 'a', resources.memory = '1g' }]\nruntime.kind = 'docker'";
        let bounds = |provider: &str| {
            let config = resolve(&format!("{types}\n{provider}")).unwrap().for_component("us".to_owned());
            (config.max_instances, config.release_idle_after)
        };
        assert_eq!(bounds("provider = { kind = 'exec', command = ['x'] }"), (Some(100), None));
        assert_eq!(bounds("provider = { kind = 'wasm', path = 'x' }"), (Some(100), None));
        assert_eq!(bounds("provider = { kind = 'exec', command = ['x'] }\nfleet.max_instances = 500").0, Some(500));
        let ec2 = "provider = { kind = 'ec2', region = 'r' }\nfleet.max_instances = 5";
        assert_eq!(bounds(ec2), (Some(5), Some(1_800_000)));
        assert_eq!(bounds(&format!("{ec2}\nfleet.release_idle_after = 'never'")).1, None);
    }

    #[test]
    fn stock_is_kept_by_type_zone_or_market() {
        let types = "instance_types = [{ name = 't', zones = ['a', 'b'], market = 'spot', resources.memory = '1g' }]";
        let accepts = |key| resolve(&format!("{types}\nprovider = {{ kind = 'sim', stock.'{key}' = 1 }}")).is_ok();
        assert_eq!(["t", "t/b", "t/a/spot"].map(accepts), [true; 3]);
        assert_eq!(["t/c", "t/spot", "t/a/sp"].map(accepts), [false; 3]);
    }

    #[test]
    fn settings_that_contradict_each_other_are_refused() {
        for (text, cause) in [
            ("owner = 'us '", "not a valid owner name"),
            ("owner = '--us'", "not a valid owner name"),
            ("[container]\nmemory = \"5g\"", "largest instance has 4GiB"),
            ("[provider]\nkind = \"exec\"\ncommand = [\"x\"]", "instance_types"),
            ("[provider]\nkind = \"sim\"\nstock = { typo = 1 }", "typo"),
            ("instance_types = [{ name = 'a', zone = 'x', zones = ['y'] }]", "both zone and zones"),
            ("[[instance_types]]\nname = \"a\"\nresources = { cpus = 1 }", "needs memory"),
            ("[[instance_types]]\nname = \"a\"\nresources = { memory = \"1g\" }\nprice = -1", "price"),
        ] {
            let error = resolve(text).and_then(|settings| settings.container_memory()).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
