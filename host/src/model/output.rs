//! What becomes of the files that a run or a task writes. Its container's own folder is removed with it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Names the folder that has the uploads, for a container that works in another.
pub const FILES_VARIABLE: &str = "BERTH_FILES";

/// An upload's time of change, in seconds since 1970. Any write shows against it, however soon it comes.
pub const UPLOADED_AT: u64 = 1_000_000_000;

/// What programs leave for their own use. So is whatever starts with a dot.
const BY_PRODUCTS: [&str; 3] = ["__pycache__", "derby.log", "metastore_db"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Output {
    /// It works in this folder of the server's machine, and its uploads stay in its own.
    InFolder(PathBuf),
    /// It works in a folder that is made for it beneath this one. The uploads are there while it runs.
    InSubfolder {
        parent: PathBuf,
        name: PathBuf,
        /// What it leaves there then moves to `parent`, unless that would replace something.
        moves_up: bool,
    },
    /// Nothing can keep its files, so it fails if it leaves any.
    Forbidden(Leftovers),
}

#[derive(Clone, Debug, PartialEq, Default, Serialize, Deserialize)]
pub struct Leftovers {
    /// They are no output while they are unchanged.
    pub uploads: Vec<String>,
    /// An empty folder counts too: it is all that a driver sees of what executors on other machines have written.
    pub counts_folders: bool,
}

impl Leftovers {
    /// Whether a path, relative to the working folder, and all beneath it can be passed over.
    pub fn is_expected(&self, path: &str) -> bool {
        path.split('/').next().is_some_and(|first| self.uploads.iter().any(|name| name == first))
            || path.starts_with("artifacts/spark-")
            || path.split('/').any(|name| name.starts_with('.') || BY_PRODUCTS.contains(&name))
    }

    /// For a file or an empty folder that is not expected.
    pub fn is_output(&self, path: &str, is_folder: bool) -> bool {
        // Spark makes these as soon as it has a session.
        !is_folder || self.counts_folders && !matches!(path, "artifacts" | "spark-warehouse")
    }
}

/// Completes a sentence that begins with the container.
pub fn lost(path: &str) -> String {
    format!(
        "wrote {}, which is removed with it; write output to a URL such as s3a://bucket/out or to a folder that is \
        mounted on every instance, and temporary files to /tmp",
        path.strip_suffix("/_SUCCESS").unwrap_or(path)
    )
}
