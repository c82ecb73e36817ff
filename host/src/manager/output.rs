//! Where the files of a run or a task go: to the folder that it was submitted from, if that is on the server's machine.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{Access, access};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::backends::client::RuntimeClient;
use crate::model::attachments::Attachments;
use crate::model::contract::Template;
use crate::model::file_name::Files;
use crate::model::output::Output;
use crate::util::digest::Digest;

/// Beneath the user's folder, for work that must have a folder to itself.
pub(crate) const SUBFOLDERS: &str = "berth-output";

/// The client's working folder. It is no part of what tells one request from another.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ClientFolder {
    /// Absolute. It is used if containers are processes of the server's machine, and can write there.
    pub path: String,
    /// From the command line, so that a folder of that path on another machine is not taken for it.
    pub identity: Option<String>,
}

impl ClientFolder {
    pub fn current() -> Option<Self> {
        let path = std::env::current_dir().ok()?;
        Some(Self { identity: Some(identity(&path)?), path: path.into_os_string().into_string().ok()? })
    }

    /// If the runtime's containers can work there.
    pub fn usable_by(&self, runtime: &RuntimeClient) -> Option<&Path> {
        Some(Path::new(&self.path)).filter(|path| {
            runtime.is_local()
                && path.is_absolute()
                && path.is_dir()
                && (self.identity.is_none() || self.identity == identity(path))
                && access(*path, Access::WRITE_OK | Access::EXEC_OK).is_ok()
        })
    }
}

fn identity(folder: &Path) -> Option<String> {
    let about = folder.metadata().ok()?;
    let facts = format!("{} {} {:?}", about.dev(), about.ino(), about.created().ok());
    Some(format!("{:.32}", Digest::of(facts.as_bytes())))
}

/// `name` is a run's or a job's.
pub(crate) fn in_subfolder(folder: &Path, name: &str, moves_up: bool) -> Output {
    Output::InSubfolder { parent: folder.to_owned(), name: Path::new(SUBFOLDERS).join(name), moves_up }
}

/// Only a runtime that takes files can see a container's own.
pub(crate) fn attach(template: &mut Template, uploads: Files, output: Output, runtime: &RuntimeClient) {
    let output = runtime.takes_files().then_some(output);
    template.extensions.extend(Attachments { uploads, output, ..Attachments::default() }.into_extensions());
}
