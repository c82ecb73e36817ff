//! Copies a Spark run's event log: now and then while it runs, so that most of it survives its instance, and at its end.

use std::time::Duration;

use anyhow::Result;

use super::archive::{LogArchive, RUN_OUTPUT_BYTES, warn};
use super::database::EventLog;
use crate::backends::files::{FileSearch, Part};
use crate::model::calls::within;
use crate::model::contract::{ContainerStatus, InstanceRef};
use crate::spark::event_log::{FOLDER, UNFINISHED, application_of};

pub const COPY_EVERY: Duration = Duration::from_secs(30);

impl LogArchive {
    /// Once its output has a log.
    pub(super) async fn save_events(&self, instance: &InstanceRef, run: &ContainerStatus) {
        let part = Part::Head(RUN_OUTPUT_BYTES);
        let mut search = FileSearch { folder: FOLDER.to_owned(), names: &[], most_files: 1, part, found: Vec::new() };
        if let Err(error) = within(self.time_limit, self.runtime.search(instance, &run.id, &mut search)).await {
            tracing::warn!("cannot save the event log of {}: {}", run.id, error.message);
        }
        let Some(file) = search.found.pop() else { return };
        let mut name = file.path.rsplit('/').next().unwrap_or_default().to_owned();
        if file.size > RUN_OUTPUT_BYTES && !name.ends_with(UNFINISHED) {
            name += UNFINISHED;
        }
        if application_of(&name).is_some() {
            let (id, log) = (run.id.clone(), EventLog { name, content: file.content });
            let _ = self.logs.with(move |database| database.put_events(&id, &log)).await.inspect_err(warn);
        }
    }

    /// By the id of a run's container.
    pub async fn events_of(&self, container_id: &str) -> Result<Option<EventLog>> {
        let id = container_id.to_owned();
        self.logs.with_existing(move |database| database.events(&id)).await
    }
}
