//! What a server's provider and runtime mean for its Spark clusters.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use super::application::SparkApplication;
use super::conf::Conf;
use super::driver::DriverPlace;
use super::spec::{MASTER, Site, SparkSpec, WORKER};
use super::state::SparkState;
use super::tables;
use crate::config::Settings;
use crate::config::data_dir::DataDir;
use crate::config::pools::Pool;
use crate::model::contract::Offering;
use crate::model::file_name::Files;
use crate::model::names::check_name;
use crate::model::output::{FILES_VARIABLE, Output};
use crate::model::spec::GroupSpec;

/// Executors with one address would read each other's shuffle files from disk, where containers cannot see them.
const JAVA_OPTIONS: &str = "-Dspark.shuffle.readHostLocalDisk=false";

/// The default image's entrypoint runs any command as it is, as a user who can write to its working folder.
const IMAGE: &str = "apache/spark:4.3.0";

const HISTORY_IDLE: Duration = Duration::from_secs(600);

pub struct Platform {
    /// The options that Spark's containers get unless their cluster sets them.
    pub options: BTreeMap<String, String>,
    /// Whether any instance type is not a spot one.
    has_steady_types: bool,
    /// Whether containers are processes of this machine.
    is_local: bool,
    /// Whether every container listens on this machine's loopback.
    is_on_loopback: bool,
    /// Whether the runtime is one of Berth's own, whose probes can show a token and whose files can be read.
    is_own_runtime: bool,
    /// What the configuration gives to every cluster.
    conf: Conf,
    /// Has a folder for each tenant's tables.
    tables: PathBuf,
    pub history_idle: Duration,
}

impl Platform {
    pub fn new(settings: &Settings, offerings: &[Offering], is_local: bool) -> Self {
        let options = match settings.pools.iter().filter_map(Pool::spark_image).max().filter(|_| !is_local) {
            Some(image) => vec![("image", image.unwrap_or(IMAGE)), ("java_options", JAVA_OPTIONS)],
            None => Vec::new(),
        };
        Self {
            options: options.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
            has_steady_types: has_steady_types(offerings.iter().map(|offering| offering.market.as_deref())),
            is_local,
            is_on_loopback: settings.pools.iter().all(Pool::is_on_loopback),
            is_own_runtime: settings
                .pools
                .iter()
                .all(|pool| matches!(pool.runtime_kind(), "docker" | "kubernetes" | "process")),
            conf: tables::configured(&settings.spark),
            tables: DataDir(settings.data_dir.clone()).tables(),
            history_idle: settings.spark.history_idle.map_or(HISTORY_IDLE, |span| span.0),
        }
    }

    /// Fills in what only the server knows. A cluster that is `live` keeps its secret, and any other gets `secret`.
    pub fn complete(
        &self,
        name: &str,
        tenant: &str,
        spark: &mut SparkSpec,
        live: Option<&SparkState>,
        secret: String,
    ) -> Result<(), String> {
        spark.options = self.options.clone().into_iter().chain(std::mem::take(&mut spark.options)).collect();
        if self.is_local {
            spark.locate()?;
        }
        spark.check_version(self.is_local)?;
        // It becomes a folder's name.
        check_name("tenant", tenant).map_err(|cause| cause.to_string())?;
        let Self { has_steady_types, is_local, .. } = *self;
        let is_spark_4 = spark.is_spark_4(is_local);
        let has_hive = is_local && spark.has_jar("hive-metastore-");
        spark.site = Site {
            cluster: name.to_owned(),
            has_steady_types,
            is_local,
            can_guard_pages: self.is_own_runtime && is_spark_4 && (!is_local || spark.has_jar("jjwt-impl-")),
            conf: tables::for_tenant(&self.conf, tenant),
            metastore: has_hive.then(|| tables::local_metastore(&self.tables.join(tenant), is_spark_4)),
            ..Site::default()
        };
        spark.secure(live, self.is_on_loopback, secret)
    }

    /// The container that runs an application on a cluster. `files`, `env` and `output` are its run's.
    pub fn driver(
        &self,
        cluster: Option<&SparkState>,
        application: &SparkApplication,
        files: &Files,
        env: &BTreeMap<String, String>,
        output: &Output,
    ) -> Result<GroupSpec, String> {
        let cluster = cluster.ok_or("it is not a Spark cluster; start one with `berth up --spark`")?;
        let variable = format!("${{{FILES_VARIABLE}}}");
        let users_folder = if let Output::InFolder(folder) = output { Some(folder.as_path()) } else { None };
        let folder = if users_folder.is_some() { &variable } else { "." };
        let Self { is_local, has_steady_types, is_own_runtime: keeps_events, .. } = *self;
        let place = DriverPlace { folder, users_folder, keeps_events, is_local, has_steady_types };
        let requirements = [&cluster.requirements[..], &application.requirements].concat();
        SparkState { requirements, ..cluster.clone() }.driver(&application.words(files, folder), env, &place)
    }

    /// The container that shows an event log of so many bytes.
    pub fn history_server(&self, state: &SparkState, file: &str, bytes: usize) -> Result<GroupSpec, String> {
        state.history_server(file, bytes, self.has_steady_types)
    }
}

impl SparkState {
    pub fn check_count(&self, group: &str, count: u32) -> Result<(), String> {
        if group == MASTER && count != 1 && self.master.is_none() {
            return Err(format!("a Spark cluster has one Master; scale the group {WORKER}, or take the cluster down"));
        }
        Ok(())
    }
}

/// Given each type's market. It holds with no types too: those that come later are `static` machines, which are never
/// spot, and an answer that differed at the next start would change every Spark cluster's request.
fn has_steady_types<'a>(mut markets: impl ExactSizeIterator<Item = Option<&'a str>>) -> bool {
    markets.len() == 0 || markets.any(|market| market != Some("spot"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::file::ConfigFile;
    use crate::model::units::Size;

    #[test]
    fn under_docker_containers_get_an_image_and_read_no_shuffle_files_from_disk() {
        let options = |runtime: &str| {
            let file =
                ConfigFile::parse(&format!("data_dir = '/d'\nprovider.kind = 'sim'\n[runtime]\n{runtime}")).unwrap();
            Vec::from_iter(Platform::new(&file.resolve(Size(8192)).unwrap(), &[], false).options.into_values())
        };
        assert_eq!(options("kind = 'docker'"), ["apache/spark:4.3.0", "-Dspark.shuffle.readHostLocalDisk=false"]);
        assert_eq!(options("kind = 'docker'\nspark_image = 'own:1'")[0], "own:1");
        assert!(options("kind = 'sim'").is_empty());
    }

    #[test]
    fn only_a_fleet_of_spot_types_alone_lacks_steady_ones() {
        assert!(has_steady_types([].into_iter()));
        assert!(has_steady_types([Some("spot"), None].into_iter()));
        assert!(!has_steady_types([Some("spot")].into_iter()));
    }
}
