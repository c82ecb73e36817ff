//! Spark's executors write to files in their Worker's folder: `apps/APPLICATION/EXECUTOR/stdout` and `stderr`.

use futures_util::future::join_all;

use super::archive::{LogArchive, warn};
use super::database::Tail;
use crate::backends::files::{FileSearch, Part};
use crate::backends::logs::LogStart;
use crate::model::calls::within;
use crate::model::contract::{ContainerStatus, InstanceRef, Millis};
use crate::model::names::GROUP_PREFIX;
use crate::spark::SparkState;
use crate::spark::executor_logs::{FOLDER, application_id};

const TAIL_BYTES: u64 = 32 << 10;
const FILES_PER_WORKER: usize = 16;
const MOST_WORKERS: u32 = 100;

/// Files' times are in whole seconds, and by another machine's clock.
const CLOCK_SLACK: Millis = 2000;

impl LogArchive {
    pub(super) async fn is_spark(&self, cluster: &str) -> bool {
        let cluster = self.handle.wait().await.cluster(cluster).await.ok().flatten();
        cluster.is_some_and(|cluster| SparkState::of(&cluster.annotations).is_some())
    }

    pub(super) async fn save_executors(&self, instance: &InstanceRef, worker: &ContainerStatus, folder: String) {
        let (names, most_files) = (&["stdout", "stderr"], FILES_PER_WORKER);
        let mut search = FileSearch { folder, names, most_files, part: Part::Tail(TAIL_BYTES), found: Vec::new() };
        let searched = within(self.time_limit, self.runtime.search(instance, &worker.id, &mut search));
        if let Err(error) = searched.await {
            tracing::warn!("some logs of the executors in {} may not have been saved: {}", worker.id, error.message);
        }
        let tails = search.found.into_iter().map(|file| {
            let text = String::from_utf8_lossy(&file.content).into_owned();
            Tail { file: file.path, text, next: file.size, written_at: self.clock.own_time_of(file.modified) }
        });
        self.keep(worker, tails.collect()).await;
    }

    /// Unless the run has succeeded.
    pub(super) async fn save_executors_of_run(&self, name: &str, driver: &ContainerStatus) {
        let (name, cluster) = (name.to_owned(), driver.cluster.clone());
        let read = self.handle.wait().await.read(move |session| {
            Ok((session.get_run(&name)?, session.list_containers(None, Some(&cluster), None, MOST_WORKERS)?))
        });
        let Ok((Some(run), Ok(containers))) = read.await else { return };
        if run.exit.is_some_and(|exit| exit.code == Some(0)) {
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
        let _ = self.logs.with(move |database| database.attribute(&driver, &folder, since)).await.inspect_err(warn);
    }
}
