//! An application's Python and its packages. The driver's container readies them, since it is like the executors'.

use std::collections::BTreeMap;

use super::conf::Conf;
use super::keys::{PYTHON, PYTHON_VARIABLE};
use crate::model::spec::GroupSpec;

pub const ARCHIVES: &str = "spark.archives";
const DRIVER_PYTHON: &str = "spark.pyspark.driver.python";
const EXECUTOR_PATH: &str = "spark.executorEnv.PYTHONPATH";

/// A Python worker runs in its executor's folder, or in a session's beneath that.
const UNPACKED: &str = "./berth-libraries:../berth-libraries";

const INSTALL: &str = include_str!("install_requirements.py");
const RUN_INSTALL: &str = "exec \"$0\" -c \"$BERTH_SPARK_INSTALL\" \"$@\"";

/// Spark unpacks archives only once the driver's Python is running.
const UNPACK: &str = "mkdir -p \"$1\" && tar -xf \"$0\" -C \"$1\" && shift && exec \"$@\"";

#[derive(Default)]
pub struct Libraries {
    pub settings: Conf,

    /// What comes before `spark-submit` in the command.
    launchers: Vec<String>,
    env: BTreeMap<String, String>,
}

impl Libraries {
    /// `folder` has the driver's uploads.
    pub fn new(requirements: &[String], conf: &Conf, env: &BTreeMap<String, String>, folder: &str) -> Self {
        let mut libraries = Self::default();
        // In Spark's order.
        let named = [DRIVER_PYTHON, PYTHON].into_iter().find_map(|key| conf.0.get(key));
        let named = named.or(env.get("PYSPARK_DRIVER_PYTHON")).or(env.get(PYTHON_VARIABLE));
        let mut python = named.map_or("python3", String::as_str).to_owned();
        let archives = conf.0.get(ARCHIVES).map_or("", String::as_str);

        if let Some((archive, program)) = archive_with(&python, archives, folder) {
            let place = format!("{folder}/.python");
            libraries.launchers.extend(["sh", "-c", UNPACK, archive, &place].map(str::to_owned));
            python = format!("{place}/{program}");
            libraries.settings.set(DRIVER_PYTHON, &python);
        }
        if !requirements.is_empty() {
            libraries.launchers.extend(["sh", "-c", RUN_INSTALL, &python, folder].map(str::to_owned));
            // Not in the command, since an index's URL may hold a password.
            libraries.env.insert("BERTH_SPARK_REQUIREMENTS".to_owned(), requirements.join("\n"));
            libraries.env.insert("BERTH_SPARK_INSTALL".to_owned(), INSTALL.to_owned());
            let packed = format!("{folder}/.berth-libraries.tar#berth-libraries");
            libraries.settings.set(ARCHIVES, if archives.is_empty() { packed } else { format!("{archives},{packed}") });
            let path = conf.0.get(EXECUTOR_PATH).map_or_else(|| UNPACKED.to_owned(), |own| format!("{own}:{UNPACKED}"));
            libraries.settings.set(EXECUTOR_PATH, path);
        }
        libraries
    }

    pub fn prepare_in(self, driver: &mut GroupSpec) {
        driver.command.splice(..0, self.launchers);
        driver.env.extend(self.env);
    }
}

/// The uploaded tar file that a path such as `./env/bin/python` leads into, and the rest of that path.
fn archive_with<'a>(python: &'a str, archives: &'a str, folder: &str) -> Option<(&'a str, &'a str)> {
    let (wanted, program) = python.trim_start_matches("./").split_once('/')?;
    let archive = archives.split(',').find_map(|entry| {
        let (path, alias) = entry.split_once('#').or_else(|| Some((entry, entry.rsplit('/').next()?)))?;
        let is_tar = [".tar", ".tar.gz", ".tgz"].iter().any(|ending| path.ends_with(ending));
        (alias == wanted && is_tar && path.starts_with(folder)).then_some(path)
    });
    archive.map(|archive| (archive, program))
}
