//! Keeps the manager within the memory that its host allows, with enough to spare for ending things.
//!
//! It goes by counts of records and not by the allocator, so that the answer is the same after a restart.

use crate::model::refusal;
use crate::model::wit::Refusal;
use crate::state::store::State;

/// In bytes, each with its indexes and its calls. A test holds these to what the component really takes.
const BASE: u64 = 8 << 20;

const CONTAINER: u64 = 1200;

const INSTANCE: u64 = 1600;

const CLUSTER: u64 = 8000;

const OTHER_RECORD: u64 = 600;

/// A spec is also copied while it is checked and stored.
const SPEC_COPIES: u64 = 2;

impl State {
    /// Of the three quarters that new work may fill.
    fn memory_left(&self) -> u64 {
        let records = &self.records;
        let others = records.runs.len()
            + records.jobs.len()
            + records.tasks.len()
            + records.history.len()
            + records.accounts.len();
        let used = size_of_more(records.clusters.len(), records.containers.len(), self.tenants.spec_bytes)
            + records.instances.len() as u64 * INSTANCE
            + others as u64 * OTHER_RECORD;
        (self.config.memory / 4 * 3).saturating_sub(BASE + used)
    }

    /// Then no container is bound, until others have gone.
    pub fn is_memory_full(&self) -> bool {
        self.memory_left() < CONTAINER + INSTANCE
    }

    pub fn check_memory(&self, clusters: usize, containers: usize, spec_bytes: usize) -> Result<(), Refusal> {
        let (needed, left) = (size_of_more(clusters, containers, spec_bytes), self.memory_left());
        if needed <= left {
            return Ok(());
        }
        Err(refusal::limit(format!(
            "Berth needs {}MiB to keep track of that, and has {}MiB to spare of component.memory = {}MiB; \
            ask for less, stop other work, or raise that setting",
            needed.div_ceil(1 << 20),
            left >> 20,
            self.config.memory >> 20,
        )))
    }
}

fn size_of_more(clusters: usize, containers: usize, spec_bytes: usize) -> u64 {
    clusters as u64 * CLUSTER + containers as u64 * CONTAINER + spec_bytes as u64 * SPEC_COPIES
}
