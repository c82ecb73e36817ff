//! A batch as Livy takes and answers it, and the run that it stands for.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::manager::runs::Run;
use crate::spark::Conf;
use crate::spark::application::SparkApplication;

pub const RUN_PREFIX: &str = "livy-";

/// Its paths are URLs, or the driver's own.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct BatchSpec {
    file: String,
    class_name: Option<String>,
    args: Option<Vec<Word>>,
    jars: Option<Vec<String>>,
    py_files: Option<Vec<String>>,
    files: Option<Vec<String>>,
    archives: Option<Vec<String>>,
    driver_memory: Option<String>,
    driver_cores: Option<Word>,
    executor_memory: Option<String>,
    executor_cores: Option<Word>,
    num_executors: Option<Word>,
    proxy_user: Option<String>,
    /// Makes no difference.
    #[serde(rename = "queue")]
    _queue: Option<String>,
    name: Option<String>,
    conf: Option<Conf>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "text or a number")]
#[schemars(inline)]
enum Word {
    Text(String),
    Number(serde_json::Number),
}

impl From<Word> for String {
    fn from(word: Word) -> Self {
        match word {
            Word::Text(text) => text,
            Word::Number(number) => number.to_string(),
        }
    }
}

impl From<BatchSpec> for SparkApplication {
    fn from(batch: BatchSpec) -> Self {
        let list = |paths: Option<Vec<String>>| paths.map(|paths| paths.join(","));
        let named = [
            ("--class", batch.class_name),
            ("--name", batch.name),
            ("--jars", list(batch.jars)),
            ("--py-files", list(batch.py_files)),
            ("--files", list(batch.files)),
            ("--archives", list(batch.archives)),
            ("--driver-memory", batch.driver_memory),
            ("--driver-cores", batch.driver_cores.map(String::from)),
            ("--executor-memory", batch.executor_memory),
            ("--executor-cores", batch.executor_cores.map(String::from)),
            ("--num-executors", batch.num_executors.map(String::from)),
            ("--proxy-user", batch.proxy_user),
        ];
        let given = named
            .into_iter()
            .filter_map(|(option, value)| Some([option.to_owned(), value.filter(|value| !value.is_empty())?]));
        Self {
            options: batch.conf.unwrap_or_default().to_options().chain(given.flatten()).collect(),
            application: batch.file,
            arguments: batch.args.into_iter().flatten().map(String::from).collect(),
            requirements: Vec::new(),
        }
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Batch {
    pub id: u32,
    /// Of its run.
    name: String,
    /// Once its driver has logged it. Lists leave it out.
    pub app_id: Option<String>,
    app_info: BTreeMap<&'static str, Option<String>>,
    #[schemars(extend("enum" = ["starting", "running", "success", "dead", "killed"]))]
    pub state: &'static str,
    /// What it waits for, or why it has failed.
    pub log: Vec<String>,
}

impl Batch {
    /// `None` unless the run is a batch.
    pub fn of(run: &Run) -> Option<Self> {
        let state = match &*run.state {
            "queued" | "starting" => "starting",
            "succeeded" => "success",
            "failed" | "timed-out" => "dead",
            "cancelled" => "killed",
            _ => "running",
        };
        Some(Self {
            id: run.name.strip_prefix(RUN_PREFIX)?.parse().ok()?,
            name: run.name.clone(),
            app_id: None,
            app_info: [("driverLogUrl", None), ("sparkUiUrl", None)].into(),
            state,
            log: Vec::from_iter(run.cause.as_ref().or(run.reason.as_ref()).map(|cause| format!("berth: {cause}"))),
        })
    }
}
