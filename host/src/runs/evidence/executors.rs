//! Spark's executors write to files in their Worker's folder: `apps/APPLICATION/EXECUTOR/stdout` and `stderr`.

use futures_util::future::join_all;

use super::shelf::Tail;
use super::{Evidence, GROUP_PREFIX, warn};
use crate::contract::{ContainerStatus, InstanceRef, Millis, from_properties};
use crate::runtimes::{FileSearch, LogStart};
use crate::service::within;
use crate::spark::Notes;

pub const FOLDER: &str = "apps";
const TAIL_BYTES: u64 = 32 << 10;
const FILES_PER_WORKER: usize = 16;
const MOST_WORKERS: u32 = 100;

/// A driver says this once the Master knows its application, unless it logs only warnings.
const ANNOUNCEMENT: &str = "with app ID ";

/// Files' times are in whole seconds, and by another machine's clock.
const CLOCK_SLACK: Millis = 2000;

impl Evidence {
    pub(super) async fn is_spark(&self, cluster: &str) -> bool {
        let cluster = self.handle.wait().await.cluster(cluster).await.ok().flatten();
        cluster.is_some_and(|cluster| Notes::of(&from_properties(cluster.annotations)).is_some())
    }

    pub(super) async fn save_executors(&self, instance: &InstanceRef, worker: &ContainerStatus, folder: String) {
        let (names, most_files) = (&["stdout", "stderr"], FILES_PER_WORKER);
        let mut search = FileSearch { folder, names, most_files, tail_bytes: TAIL_BYTES, found: Vec::new() };
        let searched = within(self.patience, self.runtime.search(instance, &worker.id, &mut search));
        if let Err(error) = searched.await {
            tracing::warn!("some logs of the executors in {} may not have been saved: {}", worker.id, error.message);
        }
        let tails = search.found.into_iter().map(|file| {
            let text = String::from_utf8_lossy(&file.tail).into_owned();
            Tail { file: file.path, text, next: file.size, written_at: self.clock.own_time_of(file.modified) }
        });
        self.keep(worker, tails.collect()).await;
    }

    /// Unless the run has succeeded.
    pub(super) async fn save_executors_of_run(&self, name: &str, driver: &ContainerStatus) {
        let (name, cluster) = (name.to_owned(), driver.cluster.clone());
        let read = self.handle.wait().await.read(move |session| {
            Ok((
                session.guest.get_run(&name)?,
                session.guest.list_containers(None, Some(&cluster), None, MOST_WORKERS)?,
            ))
        });
        let Ok((Some(run), Ok(containers))) = read.await else { return };
        if run.exit.is_some_and(|exit| exit.code == Some(0)) || !self.is_spark(&driver.cluster).await {
            return;
        }
        let beginning = self.read_saved(&driver.id, "", LogStart::Offset(0)).await.ok().flatten().unwrap_or_default();
        let (folder, since) = match application_id(&beginning.text) {
            Some(id) => (format!("{FOLDER}/{id}"), 0),
            None => (FOLDER.to_owned(), run.started_at.unwrap_or(run.created_at).saturating_sub(CLOCK_SLACK)),
        };
        let workers = containers.iter().filter(|container| !container.group.starts_with(GROUP_PREFIX));
        let workers: Vec<_> = workers.filter_map(|worker| Some((worker.instance_ref()?, worker))).collect();
        join_all(workers.iter().map(|(instance, worker)| self.save_executors(instance, worker, folder.clone()))).await;

        // Afterwards, so that it also takes in the Workers that have gone, whenever they went.
        let driver = driver.clone();
        let _ = self.logs.on_shelf(move |shelf| shelf.attribute(&driver, &folder, since)).await.inspect_err(warn);
    }
}

fn application_id(output: &str) -> Option<&str> {
    let id = output
        .split_once(ANNOUNCEMENT)?
        .1
        .split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-')
        .next();
    id.filter(|id| id.starts_with("app-"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_application_is_read_from_its_drivers_output_and_is_never_a_path() {
        let line = "INFO StandaloneSchedulerBackend: Connected to Spark cluster with app ID app-20260101120000-0003\n";
        assert_eq!(application_id(line), Some("app-20260101120000-0003"));
        assert_eq!(application_id("with app ID app-1/../../x"), Some("app-1"));
        assert_eq!(application_id("with app ID ../x"), None);
    }
}
