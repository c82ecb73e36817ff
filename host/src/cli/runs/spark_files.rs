//! The options and settings of Spark's that name local files, which have to be uploaded.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};

use super::bundle::Bundle;
use crate::manager::runs::{InheritedFiles, RunSpec};
use crate::spark::{Conf, SparkSpec, read_properties};

/// Each option with the setting that it stands for. These hold lists, separated by commas.
const LISTS: [(&str, &str); 5] = [
    PYTHON_FILES,
    ("files", "spark.files"),
    ("archives", "spark.archives"),
    ("jars", "spark.jars"),
    ("keytab", "spark.kerberos.keytab"),
];
const PYTHON_FILES: (&str, &str) = ("py-files", "spark.submit.pyFiles");
const DRIVER_CLASS_PATH: (&str, &str) = ("driver-class-path", "spark.driver.extraClassPath");

fn is_one_of(name: &str, names: &[(&str, &str)]) -> bool {
    names.iter().any(|(option, setting)| name == *option || name == *setting)
}

/// Takes options and settings by their names, and leaves in each what the driver should be told.
pub fn upload(bundle: &mut Bundle, mut given: Vec<(&str, &mut String)>) -> Result<()> {
    for (name, value) in given.iter_mut().filter(|(name, _)| is_one_of(name, &LISTS)) {
        let sent =
            if is_one_of(name, &[PYTHON_FILES]) { bundle.add_python_list(value) } else { bundle.add_list(value) };
        **value = sent.with_context(|| name.to_owned())?;
    }
    // Afterwards, so that it knows what is uploaded anyway.
    for (name, value) in given.iter_mut().filter(|(name, _)| is_one_of(name, &[DRIVER_CLASS_PATH])) {
        **value = bundle.add_class_path(value).with_context(|| name.to_owned())?;
    }
    Ok(())
}

/// As with a `spark-defaults.conf`, a relative path in the cluster's settings starts from the folder of each submission.
pub fn inherit(spec: &mut RunSpec, bundle: &mut Bundle, cluster: &Conf) -> Result<()> {
    let options = spec.spark.iter().flat_map(|spark| &spark.options);
    let mut settings = Conf::default();
    for (option, key) in LISTS.into_iter().chain([DRIVER_CLASS_PATH]) {
        let is_replaced =
            options.clone().any(|word| *word == format!("--{option}") || word.starts_with(&format!("{key}=")));
        let Some(value) = cluster.0.get(key).filter(|_| !is_replaced) else { continue };
        let sent = if key == DRIVER_CLASS_PATH.1 { bundle.add_class_path(value) } else { bundle.add_relative(value) };
        let sent = sent.with_context(|| format!("{key}, in the cluster's settings"))?;
        if sent != *value || sent.contains("./") {
            settings.set(key, sent);
        }
    }
    let files = bundle.digests().into_iter().filter(|(name, _)| !spec.files.contains_key(name)).collect();
    spec.inherited = (!settings.0.is_empty()).then_some(InheritedFiles { settings: settings.0, files });
    Ok(())
}

/// What `spark-submit` would read on this machine.
pub fn installed_defaults() -> Result<Conf> {
    let folder = match std::env::var_os("SPARK_CONF_DIR").filter(|folder| !folder.is_empty()) {
        Some(folder) => PathBuf::from(folder),
        None => {
            let mut spark = SparkSpec::default();
            spark.locate_home().map_err(|cause| anyhow!(cause))?;
            PathBuf::from(spark.home.unwrap_or_default()).join("conf")
        }
    };
    let file = folder.join("spark-defaults.conf");
    if !file.exists() {
        crate::cli::print::note(&format!("berth: there is no {} to load", file.display()));
        return Ok(Conf::default());
    }
    read_properties(&file).map(Conf)
}
