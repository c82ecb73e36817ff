//! Where tables and their catalogue are kept, so that they outlast an application.

use std::path::{Path, PathBuf};

use super::conf::Conf;
use crate::config::file::{Metastore, SparkConfig};
use crate::model::contract::DEFAULT_TENANT;

const CATALOGUE: &str = "spark.sql.catalogImplementation";
const WAREHOUSE: &str = "spark.sql.warehouse.dir";
const DATABASE: &str = "spark.hadoop.javax.jdo.option.ConnectionURL";
const DATABASE_DRIVER: &str = "spark.hadoop.javax.jdo.option.ConnectionDriverName";

/// What the server's configuration gives to every cluster.
pub(super) fn configured(SparkConfig { warehouse, metastore, .. }: &SparkConfig) -> Conf {
    let mut conf = match metastore {
        None => Conf::default(),
        Some(Metastore::Thrift(url)) => Conf::of([(CATALOGUE, "hive"), ("spark.hadoop.hive.metastore.uris", url)]),
        Some(Metastore::Database { url, driver }) => Conf::of([
            (CATALOGUE, "hive"),
            (DATABASE, url),
            (DATABASE_DRIVER, driver),
            // So that an empty database will do.
            ("spark.hadoop.datanucleus.schema.autoCreateAll", "true"),
            ("spark.hadoop.hive.metastore.schema.verification", "false"),
        ]),
    };
    warehouse.iter().for_each(|warehouse| conf.set(WAREHOUSE, warehouse));
    conf
}

/// Tenants' tables of one name must not be in one folder.
pub(super) fn for_tenant(configured: &Conf, tenant: &str) -> Conf {
    let mut conf = configured.clone();
    if let Some(warehouse) = conf.0.get_mut(WAREHOUSE).filter(|_| tenant != DEFAULT_TENANT) {
        *warehouse = format!("{}/{tenant}.tenant", warehouse.trim_end_matches('/'));
    }
    conf
}

/// A tenant's database within its `folder`. Spark 4 can read one that Spark 3 has made, but not the other way round.
pub(super) fn local_metastore(folder: &Path, is_spark_4: bool) -> PathBuf {
    let [old, new] = ["metastore-3", "metastore"].map(|name| folder.join(name));
    if is_spark_4 && (new.exists() || !old.exists()) { new } else { old }
}

/// For a driver on the server's machine, unless it has a catalogue of its own. It works in `users_folder`, if there is one.
pub(super) fn local(metastore: &Path, conf: &Conf, users_folder: Option<&Path>) -> Conf {
    let names_one = |key: &String| key.ends_with("hive.metastore.uris") || key.contains("javax.jdo.option.");
    if conf.0.keys().any(names_one)
        || conf.0.get(CATALOGUE).is_some_and(|kind| kind.trim() != "hive")
        || users_folder.is_some_and(|folder| folder.join("metastore_db").exists())
    {
        return Conf::default();
    }
    let mut settings = Conf::of([
        (CATALOGUE, "hive"),
        (DATABASE, &format!("jdbc:derby-shared:{}", metastore.display())),
        (DATABASE_DRIVER, "berth.SharedDerby"),
        // A connection in a pool would keep other applications out.
        ("spark.hadoop.datanucleus.connectionPoolingType", "None"),
    ]);
    if users_folder.is_none() && !conf.has(WAREHOUSE) {
        settings.set(WAREHOUSE, metastore.with_file_name("warehouse").display());
    }
    settings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_catalogue_of_the_users_own_is_left_alone() {
        let (metastore, folder) = (Path::new("/data/tables/a/metastore"), tempfile::tempdir().unwrap());
        let given = |conf: &[(&str, &str)], folder| local(metastore, &Conf::of(conf.iter().copied()), folder);
        assert_eq!(given(&[], None).0[WAREHOUSE], "/data/tables/a/warehouse");
        let in_folder = given(&[(CATALOGUE, "hive")], Some(folder.path()));
        assert!(in_folder.has(DATABASE) && !in_folder.has(WAREHOUSE));
        for own in [(CATALOGUE, "in-memory"), ("spark.hive.metastore.uris", "thrift://a"), (DATABASE, "jdbc:a")] {
            assert_eq!(given(&[own], None), Conf::default());
        }
        std::fs::create_dir(folder.path().join("metastore_db")).unwrap();
        assert_eq!(given(&[], Some(folder.path())), Conf::default());
    }

    #[test]
    fn each_tenant_has_its_own_part_of_the_warehouse() {
        let place = |tenant| for_tenant(&Conf::of([(WAREHOUSE, "s3a://lake/")]), tenant).0[WAREHOUSE].clone();
        assert_eq!(["default", "red"].map(place), ["s3a://lake/", "s3a://lake/red.tenant"]);
    }

    #[test]
    fn spark_4_takes_over_spark_3s_catalogue_but_never_gives_up_its_own() {
        let folder = tempfile::tempdir().unwrap();
        let names = || [false, true].map(|is_4| local_metastore(folder.path(), is_4).ends_with("metastore-3"));
        assert_eq!(names(), [true, false]);
        std::fs::create_dir(folder.path().join("metastore-3")).unwrap();
        assert_eq!(names(), [true, true]);
        std::fs::create_dir(folder.path().join("metastore")).unwrap();
        assert_eq!(names(), [true, false]);
    }
}
