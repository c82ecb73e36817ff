//! The file's settings, with defaults filled in for this machine.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::file::{ConfigFile, JobDefaults, SparkConfig, TlsFiles};
use super::pools::{Pool, largest_memory, standard_type};
use super::store::StoreConfig;
use super::tenants::Tenant;
use crate::engine::component::{Limits, user_cache_dir};
use crate::model::fleet::{Fleet, InstanceType};
use crate::model::names::check_name;
use crate::model::pools::DEFAULT_POOL;
use crate::model::units::{STANDARD_RESOURCES, Size};
use crate::model::webhook::Webhook;
use crate::util::files::locate;
use crate::util::logging::LogConfig;

pub const DEFAULT_LISTEN: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 7410);

const DEFAULT_CONTAINER: Size = Size(2 << 10);

#[derive(Clone, Debug)]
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
    pub store: Option<StoreConfig>,
    /// What the configuration's relative paths start from.
    pub folder: PathBuf,
    pub owner: Option<String>,
    pub log: LogConfig,
    pub(super) container_memory: Option<Size>,
    /// At least one, in falling order of priority.
    pub pools: Vec<Pool>,
    /// Whether the file names any. If not, `pool` is a label like any other.
    pub names_pools: bool,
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

    pub fn resolved_store(&self) -> Option<StoreConfig> {
        let mut store = self.store.clone()?;
        store.ca_file = store.ca_file.map(|path| locate(&self.folder, path));
        Some(store)
    }

    /// Replaces the instance types with one of this size.
    pub fn set_instance_memory(&mut self, memory: Size) -> Result<()> {
        ensure!(
            self.instance_types.is_empty() && self.catalog.is_none(),
            "give either --instance-memory, or [[instance_types]] or a catalog, not both"
        );
        self.instance_types.push(standard_type(memory));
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
            let pool = catalog.pool.as_deref().unwrap_or(DEFAULT_POOL);
            let mut own = self.instance_types.extract_if(.., |entry| entry.pool() == pool).collect();
            catalog.add_to(&mut own, &self.folder)?;
            self.instance_types.extend(own);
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
        let (names_pools, pools) = (!self.pools.is_empty(), self.resolve_pools(machine_memory)?);

        let (data_dir, store) = (self.resolved_data_dir()?, self.resolved_store());
        let kinds =
            pools.iter().flat_map(|pool| [(pool.provider_kind(), "provider"), (pool.runtime_kind(), "runtime")]);
        if let Some((kind, role)) =
            kinds.filter(|_| store.is_some()).find(|(kind, _)| matches!(*kind, "local" | "process"))
        {
            anyhow::bail!(
                "the {kind} {role} is tied to one machine, so no other server could take over from this one; choose another, or leave [store] out"
            );
        }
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
            pools,
            names_pools,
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
            store,
            folder: self.folder,
        })
    }
}

impl Settings {
    /// For a group that names no memory. It also checks the instance types, so the provider must have completed them.
    pub fn container_memory(&self) -> Result<Size> {
        if self.pools.iter().any(Pool::is_static) {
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

    /// The kinds of all providers and of all runtimes, such as `static+ec2` and `docker`.
    pub fn kinds(&self) -> (String, String) {
        let joined = |kind: fn(&Pool) -> &'static str| {
            let mut seen = std::collections::BTreeSet::new();
            self.pools.iter().map(kind).filter(|kind| seen.insert(*kind)).collect::<Vec<_>>().join("+")
        };
        (joined(Pool::provider_kind), joined(Pool::runtime_kind))
    }

    /// Has an error name its pool, if the file names any.
    pub(crate) fn within<T>(&self, pool: &str, result: Result<T>) -> Result<T> {
        if self.names_pools { result.with_context(|| format!("pool {pool}")) } else { result }
    }

    /// As if that pool were the only one, and so `default`.
    pub(crate) fn of_pool(mut self, name: &str) -> Result<Self> {
        self.pools.retain(|pool| pool.name == name);
        let pool = self.pools.first_mut().with_context(|| format!("the configuration has no pool {name}"))?;
        self.fleet.max_instances = pool.max_instances.take().into_iter().chain(self.fleet.max_instances).min();
        DEFAULT_POOL.clone_into(&mut pool.name);
        self.instance_types.retain(|given| given.pool() == name);
        self.instance_types.iter_mut().for_each(|given| given.pool = None);
        Ok(Self { names_pools: false, ..self })
    }

    /// The same settings, keeping nothing in the real data directory.
    pub(crate) fn in_scratch_folder(self, folder: &Path) -> Self {
        Self { data_dir: folder.to_owned(), store: None, webhooks: Vec::new(), ..self }
    }

    /// The same settings, for a replica of the shared store.
    pub(crate) fn in_replica(&self, folder: &Path) -> Self {
        Self { data_dir: folder.to_owned(), store: None, configured_cache_dir: Some(self.cache_dir()), ..self.clone() }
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
        assert!(settings.pools[0].runtime_kind() == "process" && settings.listen.ip().is_loopback());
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
