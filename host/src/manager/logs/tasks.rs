//! The ends of tasks' output. They have a database of their own, so that no number of them pushes out or holds up a run's.

use super::archive::{LogArchive, TAIL_BYTES, warn};
use super::database::Tail;
use crate::backends::logs::LogChunk;
use crate::model::contract::ContainerStatus;

/// What a job's tasks divide among them, so that a large job does not push out every other's, or its own first tasks'.
const JOB_BYTES: u64 = 256 << 20;

impl LogArchive {
    pub(super) async fn keep_of_task(&self, job: &str, container: &ContainerStatus, LogChunk { text, next }: LogChunk) {
        let (job, container) = (self.handle.wait().await.job(job).await, container.clone());
        let text = share_of(&text, job.ok().flatten().map_or(1, |job| job.tasks)).to_owned();
        let now = self.clock.now();
        let tails = [Tail { file: String::new(), text, next, written_at: now }];
        let _ = self.of_tasks.with(move |database| database.put_tails(&container, &tails, now)).await.inspect_err(warn);
    }
}

fn share_of(output: &str, tasks: u32) -> &str {
    let bytes = TAIL_BYTES.min(JOB_BYTES / u64::from(tasks.max(1))) as usize;
    &output[output.ceil_char_boundary(output.len().saturating_sub(bytes))..]
}

#[cfg(test)]
mod tests {
    use super::super::archive::TOTAL_BYTES;
    use super::super::database::OVERHEAD_BYTES;
    use super::*;

    #[test]
    fn the_tails_of_the_largest_job_fit_the_database_together() {
        let output = "é".repeat(100_000) + "end";
        let [small, largest] = [4096, 100_000].map(|tasks| share_of(&output, tasks));
        assert_eq!((small.len(), largest.len(), share_of("short", 100_000)), ((64 << 10) - 1, 2683, "short"));
        assert!(largest.ends_with("éend") && 100_000 * (largest.len() as u64 + OVERHEAD_BYTES as u64) < TOTAL_BYTES);
    }
}
