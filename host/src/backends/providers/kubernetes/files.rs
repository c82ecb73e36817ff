//! Puts files into a pod's working folder, and reads those that are there.

use std::path::PathBuf;

use k8s_openapi::api::core::v1::Pod;

use super::manifest::{KEEPER, LEFTOVERS, MAIN, UPLOAD, UPLOADED};
use super::namespace::Namespace;
use super::status;
use crate::backends::files::{FileSearch, FoundFile};
use crate::model::contract::{CallError, CallResult, ErrorKind};
use crate::model::output::{self, Leftovers, UPLOADED_AT};

/// It checks the size, since a connection that breaks looks like the end of the input.
const RECEIVE: &str =
    r#"head -c "$1" >"./$0" && [ "$(wc -c <"./$0")" -eq "$1" ] && chmod 755 "./$0" && touch -d "@$2" "./$0""#;

/// Files and empty folders. It passes over what vanishes meanwhile.
const LIST: &str = r#"command -v find stat >/dev/null || exit 127
[ ! -d "./$0" ] || find "./$0" -mindepth 1 \( ! -type d -o -empty \) -exec stat -c '%Y %s %f %n' {} +; true"#;
const READ: &str = r#"tail -c "+$1" "./$0" | head -c "$2""#;

/// In a file's mode.
const KIND: u32 = 0o170_000;
const FOLDER: u32 = 0o040_000;
const PLAIN_FILE: u32 = 0o100_000;

struct Entry {
    path: String,
    /// In seconds.
    modified: u64,
    size: u64,
    kind: u32,
}

impl Namespace {
    pub async fn upload(&self, pod: &Pod, files: &[(String, PathBuf)]) -> CallResult<()> {
        for (name, source) in files {
            let unreadable = |error| CallError::fatal(format!("cannot read the files for the container: {error}"));
            let size = tokio::fs::metadata(source).await.map_err(unreadable)?.len().to_string();
            self.script(pod, UPLOAD, &[RECEIVE, name, &size, &UPLOADED_AT.to_string()], Some(source)).await?;
        }
        // Its container may end before it has answered, and take it along.
        let _ = self.script(pod, UPLOAD, &[&format!(": >{UPLOADED}")], None).await;
        Ok(())
    }

    async fn entries(&self, pod: &Pod, container: &str, folder: &str) -> CallResult<Vec<Entry>> {
        let entry = |line: &str| {
            let [modified, size, mode, path] = line.splitn(4, ' ').collect::<Vec<_>>().try_into().ok()?;
            let (path, kind) = (path.trim_start_matches("./").to_owned(), u32::from_str_radix(mode, 16).ok()? & KIND);
            Some(Entry { path, modified: modified.parse().ok()?, size: size.parse().ok()?, kind })
        };
        let text = self.script(pod, container, &[LIST, folder], None).await?;
        Ok(String::from_utf8_lossy(&text).lines().filter_map(entry).collect())
    }

    pub async fn search(&self, pod: &Pod, search: &mut FileSearch) -> CallResult<()> {
        let Some(container) = [KEEPER, MAIN].into_iter().find(|name| status::is_running(pod, name)) else {
            return Ok(());
        };
        let mut entries = self.entries(pod, container, &search.folder).await?;
        entries.retain(|entry| entry.kind == PLAIN_FILE && search.wants(&entry.path, entry.size));
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.modified));
        for Entry { path, modified, size, .. } in entries.into_iter().take(search.most_files) {
            let (offset, length) = search.part.within(size);
            let words = [READ, &path, &(offset + 1).to_string(), &length.to_string()];
            let content = self.script(pod, container, &words, None).await?;
            search.add(FoundFile { path, modified: modified.saturating_mul(1000), size, content });
        }
        Ok(())
    }

    /// For a container that has succeeded. It completes a sentence that begins with it.
    pub async fn lost_output(&self, pod: &Pod) -> CallResult<Option<String>> {
        let leftovers = serde_json::from_str::<Leftovers>(status::annotation(pod, LEFTOVERS)).ok();
        let Some(leftovers) = leftovers.filter(|_| status::has_keeper(pod)) else { return Ok(None) };
        let entries = match self.entries(pod, KEEPER, ".").await {
            Err(error) if error.kind == ErrorKind::Fatal || status::has_long_ended(pod) => {
                return Ok(Some(format!("may have left files that are removed with it ({})", error.message)));
            }
            listed => listed?,
        };
        let is_lost = |Entry { path, modified, kind, .. }: &&Entry| match leftovers.uploads.contains(path) {
            true => *modified != UPLOADED_AT,
            false => !leftovers.is_expected(path) && leftovers.is_output(path, *kind == FOLDER),
        };
        Ok(entries.iter().find(is_lost).map(|entry| output::lost(&entry.path)))
    }
}
