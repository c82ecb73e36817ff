//! Copies a run's output as it comes. Readers get only the copy, so an offset means the same while the container
//! runs, once it is gone, and after a restart; and what was copied survives the loss of its instance.

use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};

use super::archive::{LogArchive, RUN_OUTPUT_BYTES, unusable, warn};
use super::events::COPY_EVERY;
use crate::backends::logs::{LogChunk, LogStart};
use crate::model::calls::within;
use crate::model::contract::{CallResult, ContainerStatus, ErrorKind, InstanceRef};
use crate::util::sync::lock;

/// A piece this large suggests that more is waiting.
const LARGE_PIECE_BYTES: usize = 64 << 10;
const SHORT_PAUSE: Duration = Duration::from_millis(20);
const PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const PIECE_TIMEOUT: Duration = Duration::from_secs(60);

impl LogArchive {
    /// Until the container is gone. Returns its id.
    pub(super) async fn keep_up_with(self: Arc<Self>, id: String) -> String {
        let mut events_copied_at = Instant::now();
        loop {
            let began = Instant::now();
            let copied = match self.container(&id).await {
                Ok(Some(container)) => {
                    if let Some(instance) = container.instance_ref().filter(|_| events_copied_at.elapsed() > COPY_EVERY)
                    {
                        if self.is_spark(&container.cluster).await {
                            self.save_events(&instance, &container).await;
                        }
                        events_copied_at = Instant::now();
                    }
                    self.copy_from_its_instance(&container).await
                }
                Ok(None) => break,
                Err(error) => Err(error),
            };
            match copied {
                Err(error) if error.kind == ErrorKind::Fatal => return id,
                Ok(LARGE_PIECE_BYTES..) => sleep(SHORT_PAUSE).await,
                // An engine reads a long log from its start each time.
                _ => sleep((10 * began.elapsed()).clamp(PAUSE, LONGEST_PAUSE)).await,
            }
        }
        // An unplace would have closed it already.
        self.close_output(&id, Some("the container was lost, and its last output with it")).await;
        id
    }

    /// Until all is copied, which may be never.
    pub(super) async fn drain(&self, instance: &InstanceRef, container: &ContainerStatus) {
        loop {
            match self.copy_piece(instance, container).await {
                Ok(0) => return,
                Ok(_) => {}
                Err(_) => sleep(PAUSE / 4).await,
            }
        }
    }

    pub(super) async fn read_output(&self, container: &ContainerStatus, start: LogStart) -> CallResult<LogChunk> {
        let read = async || Ok(self.read_saved(&container.id, "", start).await?.unwrap_or_default());
        let chunk: LogChunk = read().await?;
        if matches!(start, LogStart::Offset(_)) && !chunk.text.is_empty() {
            return Ok(chunk);
        }
        self.copy_from_its_instance(container).await?;
        read().await
    }

    pub(super) async fn close_output(&self, container_id: &str, caveat: Option<&'static str>) {
        let (id, ending, now) = (container_id.to_owned(), caveat.map(remark).unwrap_or_default(), self.clock.now());
        let _ = self.logs.with_existing(move |database| database.close(&id, &ending, now)).await.inspect_err(warn);
    }

    async fn copy_from_its_instance(&self, container: &ContainerStatus) -> CallResult<usize> {
        let Some(instance) = container.instance_ref() else { return Ok(0) };
        within(PIECE_TIMEOUT, self.copy_piece(&instance, container)).await
    }

    /// `None` if nothing has been saved of it yet, and `Some(None)` if nothing more will be.
    pub(super) async fn bookmark(&self, container_id: &str) -> CallResult<Option<Option<String>>> {
        let id = container_id.to_owned();
        self.logs.with_existing(move |database| database.bookmark(&id)).await.map_err(unusable)
    }

    fn turn(&self, container_id: &str) -> Arc<Mutex<()>> {
        let mut slots = lock(&self.slots);
        slots.retain(|_, turn| turn.strong_count() > 0);
        let turn = slots.get(container_id).and_then(Weak::upgrade).unwrap_or_default();
        slots.insert(container_id.to_owned(), Arc::downgrade(&turn));
        turn
    }

    /// Returns its size.
    async fn copy_piece(&self, instance: &InstanceRef, container: &ContainerStatus) -> CallResult<usize> {
        let _permit = self.turn(&container.id).lock_owned().await;
        let known = self.bookmark(&container.id).await?;
        let is_new = known.is_none();
        let Some(from) = known.unwrap_or(Some(String::new())) else { return Ok(0) };
        let mut update = self.runtime.follow_log(instance, &container.id, &from).await?;
        let (size, container, now) = (update.text.len(), container.clone(), self.clock.now());
        if size == 0 {
            update.bookmark.clone_from(&from);
        } else if update.follows_gap {
            update
                .text
                .insert_str(0, &remark("some output is missing here, since it came faster than it could be saved"));
        }
        if size > 0 || is_new {
            let stored =
                self.logs.with(move |database| database.append(&container, &from, &update, RUN_OUTPUT_BYTES, now));
            stored.await.map_err(unusable)?;
        }
        Ok(size)
    }
}

fn remark(text: &str) -> String {
    format!("\nberth: {text}\n")
}
