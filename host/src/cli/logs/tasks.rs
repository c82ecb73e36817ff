//! Prints the output of a job's tasks. A round costs what has not ended, however many tasks the job has.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};

use super::reader::Reader;
use crate::cli::client::ClientError;
use crate::cli::print;
use crate::manager::jobs::{Job, Task};
use crate::model::views::Page;

pub struct TaskReader {
    pub reader: Reader,
    /// The one task that is wanted, if not all are.
    only: Option<u32>,
    /// Tasks begin in the order of their indexes, and this is the first that has not been seen to.
    next: u32,
    /// The tasks before that one which may write more, each with the container that was last read.
    open: BTreeMap<u32, Option<String>>,
    has_missed_output: bool,
    unreadable: BTreeSet<u32>,
}

impl TaskReader {
    pub fn new(reader: Reader, only: Option<u32>) -> Self {
        Self {
            reader,
            only,
            next: only.unwrap_or(0),
            open: BTreeMap::new(),
            has_missed_output: false,
            unreadable: BTreeSet::new(),
        }
    }

    /// Prints what is new, and returns whether more may come. It can be dropped at any point, and begun again.
    pub async fn read(&mut self, job: &Job) -> Result<bool> {
        let (Job { name, tasks, .. }, first) = (job, self.only.unwrap_or(0));
        ensure!(first < *tasks, "job {name} has no task {first}: it has {tasks}, and they count from 0");
        let end = self.only.map_or(*tasks, |index| index + 1);
        self.reader.has_prefix = end - first > 1;

        let (mut from, mut will_begin) = (Some(self.first_wanted(first)), false);
        while let Some(cursor) = from.filter(|cursor| *cursor < end) {
            let (cursor, limit) = (cursor.to_string(), (end - cursor).min(1000).to_string());
            let query = [("cursor", &*cursor), ("limit", &*limit)];
            let page: Page<Task> = self.reader.client.get(&["jobs", name, "tasks"], &query).await?;
            from = None;
            for task in page.items {
                let Some(container) = &task.container else {
                    (from, will_begin) = (None, !task.has_ended());
                    break;
                };
                if self.first_wanted(task.index) == task.index {
                    self.read_or_pass_over(&task, container).await?;
                }
                from = Some(self.first_wanted(task.index + 1));
            }
        }
        Ok(will_begin || !self.open.is_empty())
    }

    /// Whether any of the tasks that are wanted has been started.
    pub fn has_begun(&self) -> bool {
        self.next > self.only.unwrap_or(0)
    }

    fn first_wanted(&self, from: u32) -> u32 {
        self.open.range(from..).next().map_or(self.next.max(from), |(index, _)| *index)
    }

    /// One instance that cannot be reached must not hide the other tasks' output. Its task stays open.
    async fn read_or_pass_over(&mut self, task: &Task, container: &str) -> Result<()> {
        match self.read_task(task, container).await {
            Err(error)
                if self.only.is_none() && error.downcast_ref().is_some_and(ClientError::is_beyond_the_server) =>
            {
                if self.unreadable.insert(task.index) {
                    print::note(&format!("berth: task {}: {error}", task.index));
                }
                Ok(())
            }
            other => other,
        }
    }

    async fn read_task(&mut self, task: &Task, container: &str) -> Result<()> {
        let index = task.index;
        self.next = self.next.max(index + 1);
        if let Some(earlier) = self.open.entry(index).or_default().clone().filter(|earlier| earlier != container) {
            self.reader.read_as(&earlier, Some(index)).await?;
            self.close(&earlier)?;
        }
        self.open.insert(index, Some(container.to_owned()));
        let may_grow = self.reader.read_as(container, Some(index)).await?;
        // One that was stopped may have last words to come. One that has exited has none.
        if !task.has_ended() || may_grow && task.exit_code.is_none() {
            return Ok(());
        }
        if !self.reader.tails.contains_key(container) {
            if !std::mem::replace(&mut self.has_missed_output, true) {
                print::note(&format!(
                    "berth: the output of some tasks is no longer kept, or could not be saved; the first is task {index}"
                ));
            }
            self.reader.print(container, Some(index), task.log_tail.as_deref().unwrap_or_default())?;
        }
        self.open.remove(&index);
        self.close(container)
    }

    fn close(&mut self, container: &str) -> Result<()> {
        self.reader.flush(container)?;
        self.reader.tails.remove(container);
        Ok(())
    }
}
