//! An application, as a run describes it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::file_name::Files;

/// What `spark-submit` is given.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SparkApplication {
    #[serde(default)]
    pub options: Vec<String>,
    /// One of the run's files, or a URL.
    pub application: String,
    #[serde(default)]
    pub arguments: Vec<String>,
    /// Python packages besides the cluster's, as the lines of a `requirements.txt`. `./NAME` is one of the run's files.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub requirements: Vec<String>,
}

impl SparkApplication {
    /// With `folder` in place of the `.` in each `./NAME` that is one of these files. The arguments stay as they are.
    pub(crate) fn words(&self, files: &Files, folder: &str) -> Vec<String> {
        const ENDS: [char; 4] = [',', ':', '=', '#'];
        let relocate = |word: &String| {
            let piece = |piece: &str| {
                let is_named = |rest: &&str| files.keys().any(|name| name.to_string() == rest.trim_end_matches(ENDS));
                piece
                    .strip_prefix("./")
                    .filter(is_named)
                    .map_or_else(|| piece.to_owned(), |rest| format!("{folder}/{rest}"))
            };
            match files.keys().find(|name| *word == format!("./{name}")) {
                Some(name) => format!("{folder}/{name}"),
                None => word.split_inclusive(ENDS).map(piece).collect(),
            }
        };
        self.options.iter().chain([&self.application]).map(relocate).chain(self.arguments.iter().cloned()).collect()
    }
}
