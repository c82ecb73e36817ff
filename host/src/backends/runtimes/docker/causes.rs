//! What a container that has exited did wrong, where its exit code does not tell.

use std::path::Path;

use bollard::models::{ChangeType, FilesystemChange};

use super::client::Client;
use super::containers::Details;
use super::engine::Context;
use super::errors::{convert, status};
use crate::backends::runtimes::containers::out_of_memory;
use crate::backends::runtimes::scratch;
use crate::model::contract::CallResult;
use crate::model::output::{self, Leftovers, UPLOADED_AT};
use crate::util::sync::lock;

/// Outside the working folder, what is written to these is no output, unless it has Hadoop's mark of finished output.
const SYSTEM_FOLDERS: [&str; 13] =
    ["bin", "dev", "etc", "lib", "lib64", "opt", "proc", "run", "sbin", "sys", "tmp", "usr", "var"];
const FINISHED_MARK: &str = "/_SUCCESS";

/// Telling a file from an empty folder takes a call.
const MAX_FILES_CHECKED: usize = 20;
const ADDED: ChangeType = ChangeType::_1;

/// `leftovers` is the label of that name. It completes a sentence that begins with the container.
pub async fn of_exit(
    context: &Context,
    client: &Client,
    engine_id: &str,
    code: Option<i32>,
    leftovers: &str,
) -> CallResult<Option<String>> {
    if let Some(size) = lock(&context.overflows).get(engine_id) {
        return Ok(Some(scratch::overflow(*size)));
    }
    match (code, serde_json::from_str(leftovers)) {
        (Some(0), Ok(leftovers)) => client.lost_output(engine_id, &leftovers).await,
        (Some(code @ 1..), _) => {
            // It is a failure either way, so its news must not depend on this.
            let details = client.inspect(engine_id).await.unwrap_or_default();
            Ok(details.is_oom_killed().then(|| out_of_memory(code)))
        }
        _ => Ok(None),
    }
}

impl Client {
    async fn lost_output(&self, engine_id: &str, leftovers: &Leftovers) -> CallResult<Option<String>> {
        let changes = match self.api().await?.container_changes(engine_id).await {
            Ok(changes) => changes.unwrap_or_default(),
            Err(error) if status(&error).is_none() => return Err(convert(error)),
            Err(error) => {
                let cause = convert(error).message;
                return Ok(Some(format!(
                    "may have left files that are removed with it, and the engine cannot tell ({cause})"
                )));
            }
        };
        let details = self.inspect(engine_id).await?;
        // An upload that is not among the changes is on a mount, and so outlasts the container.
        let is_in_container = |name: &&String| changes.iter().any(|change| change.path.ends_with(&format!("/{name}")));
        for name in leftovers.uploads.iter().take(MAX_FILES_CHECKED).filter(is_in_container) {
            let upload = self.get(engine_id, &format!("{}/{name}", details.working_folder()), 0).await?;
            if upload.is_some_and(|(header, _)| header.mtime().is_ok_and(|at| at != UPLOADED_AT)) {
                return Ok(Some(output::lost(name)));
            }
        }
        let found = candidates(changes, &details, leftovers);
        for (index, (path, shown)) in found.iter().enumerate() {
            let is_folder = index < MAX_FILES_CHECKED
                && self.get(engine_id, path, 0).await?.is_none_or(|(header, _)| header.entry_type().is_dir());
            if leftovers.is_output(shown, is_folder) {
                return Ok(Some(output::lost(shown)));
            }
        }
        Ok(None)
    }
}

/// The new files and empty folders that may be output: each with its path, and as a user would name it.
fn candidates(changes: Vec<FilesystemChange>, details: &Details, leftovers: &Leftovers) -> Vec<(String, String)> {
    let home = Path::new(details.working_folder());
    // The engine creates these itself.
    let made: Vec<&Path> = details.mount_targets().map(Path::new).chain([home]).collect();
    let mut added: Vec<_> =
        changes.into_iter().filter(|change| change.kind == ADDED).map(|change| change.path).collect();
    added.sort_by(|a, b| Path::new(a).cmp(Path::new(b)));
    let is_leaf = |index: &usize| added.get(index + 1).is_none_or(|next| !Path::new(next).starts_with(&added[*index]));
    let candidate = |path: &String| {
        let within = Path::new(path).strip_prefix(home).ok().and_then(Path::to_str);
        let is_systems = path.split('/').nth(1).is_some_and(|first| SYSTEM_FOLDERS.contains(&first));
        let is_own = within.is_some() && home != Path::new("/");
        let may_be_output = !leftovers.is_expected(within.unwrap_or(path))
            && (is_own || !is_systems || path.ends_with(FINISHED_MARK))
            && !made.iter().any(|made| made.starts_with(path));
        may_be_output.then(|| (path.clone(), within.filter(|_| is_own || !is_systems).unwrap_or(path).to_owned()))
    };
    (0..added.len()).filter(is_leaf).filter_map(|index| candidate(&added[index])).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn shown(home: &str, added: &[&str]) -> Vec<String> {
        let changes = added.iter().map(|path| FilesystemChange { path: (*path).to_owned(), kind: ADDED }).collect();
        let details = json!({"Config": {"WorkingDir": home}, "Mounts": [{"Destination": "/data/in"}]});
        let details = serde_json::from_value(details).unwrap();
        let leftovers = Leftovers { uploads: vec!["app.py".to_owned()], counts_folders: false };
        candidates(changes, &details, &leftovers).into_iter().map(|(_, shown)| shown).collect()
    }

    #[test]
    fn output_is_told_from_uploads_mounts_caches_and_temporary_files() {
        let harmless = ["/data", "/data/in", "/tmp/x", "/root/.cache/y", "/opt/w/app.py", "/opt/w/__pycache__/a.pyc"];
        assert_eq!(shown("/opt/w", &harmless), [""; 0]);
        let written = ["/opt/w/out", "/opt/w/out.txt", "/opt/w/out/a", "/results/b", "/tmp/out/_SUCCESS"];
        assert_eq!(shown("/opt/w", &written), ["out/a", "out.txt", "/results/b", "/tmp/out/_SUCCESS"]);
        assert_eq!(shown("", &["/app.py", "/tmp/x", "/out.txt"]), ["out.txt"]);
    }
}
