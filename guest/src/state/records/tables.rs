//! The tables, and how they are read back from the journal.

use super::batches::BatchTable;
use super::cluster::Cluster;
use super::consolidation::Saving;
use super::container::Container;
use super::cost::CostAccount;
use super::framework::Framework;
use super::history::{Entry, Observation};
use super::instance::Instance;
use super::job::{Job, Task};
use super::launch::Launch;
use super::migrations;
use super::offering::{BootFailures, Pause, Undersize};
use super::restore::Restore;
use super::run::Run;
use super::table::Table;
use crate::base::{EntryId, InstanceId, LaunchId, Name, Serials};
use crate::model::wit::{Refusal, StoredRecord};
use crate::model::{Outbox, refusal};

pub struct Records {
    pub clusters: Table<Name, Cluster>,
    pub launches: Table<LaunchId, Launch>,
    pub instances: BatchTable<Instance>,
    pub containers: BatchTable<Container>,
    pub runs: Table<Name, Run>,
    pub jobs: Table<Name, Job>,
    /// Those that have been placed at least once.
    pub tasks: Table<Name, Task>,
    pub frameworks: Table<Name, Framework>,
    /// By offering.
    pub boot_failures: Table<Name, BootFailures>,
    /// By offering.
    pub undersizes: Table<Name, Undersize>,
    /// By offering, or by pool and method.
    pub pauses: Table<Name, Pause>,
    pub accounts: Table<Name, CostAccount>,
    /// By the instance that was given up.
    pub savings: Table<InstanceId, Saving>,
    /// Their sum over time.
    pub saved: Table<(), CostAccount>,
    pub history: Table<EntryId, Entry>,
    /// By cluster and group.
    pub observations: Table<Name, Observation>,
    pub restore: Table<(), Restore>,
    pub serials: Table<(), Serials>,
}

impl Default for Records {
    fn default() -> Self {
        Self {
            clusters: Table::new("cluster").then_version(migrations::cluster_to_2),
            launches: Table::new("launch"),
            instances: BatchTable::new("instance"),
            containers: BatchTable::new("container"),
            boot_failures: Table::new("boot-failures"),
            runs: Table::new("run"),
            jobs: Table::new("job"),
            tasks: Table::new("task"),
            frameworks: Table::new("framework"),
            undersizes: Table::new("undersize"),
            pauses: Table::new("pause"),
            accounts: Table::new("account"),
            savings: Table::new("saving"),
            saved: Table::new("saved"),
            history: Table::new("history"),
            observations: Table::new("study"),
            restore: Table::new("restore"),
            serials: Table::new("serials"),
        }
    }
}

impl Records {
    pub fn next_serial(&mut self, kind: impl FnOnce(&mut Serials) -> &mut u64) -> u64 {
        let serial = kind(self.serials.edit_or_default());
        *serial += 1;
        *serial
    }

    pub fn restore(&mut self, record: &StoredRecord) -> Result<(), Refusal> {
        let (kind, key) = record.key.split_once('/').unwrap_or_default();
        let restored = match kind {
            "cluster" => self.clusters.restore(key, &record.value),
            "launch" => self.launches.restore(key, &record.value),
            "instance" => self.instances.restore(key, &record.value),
            "container" => self.containers.restore(key, &record.value),
            "boot-failures" => self.boot_failures.restore(key, &record.value),
            "run" => self.runs.restore(key, &record.value),
            "job" => self.jobs.restore(key, &record.value),
            "task" => self.tasks.restore(key, &record.value),
            "framework" => self.frameworks.restore(key, &record.value),
            "undersize" => self.undersizes.restore(key, &record.value),
            "pause" => self.pauses.restore(key, &record.value),
            "account" => self.accounts.restore(key, &record.value),
            "saving" => self.savings.restore(key, &record.value),
            "saved" => self.saved.restore(key, &record.value),
            "history" => self.history.restore(key, &record.value),
            "study" => self.observations.restore(key, &record.value),
            "restore" => self.restore.restore(key, &record.value),
            "serials" => self.serials.restore(key, &record.value),
            _ => Err("it is of a kind that only a newer version of Berth knows".to_owned()),
        };
        restored.map_err(|cause| refusal::invalid(format!("cannot read the record {:?}: {cause}", record.key)))
    }

    pub fn flush(&mut self, outbox: Outbox) {
        self.clusters.flush(outbox);
        self.launches.flush(outbox);
        self.instances.flush(outbox);
        self.containers.flush(outbox);
        self.boot_failures.flush(outbox);
        self.runs.flush(outbox);
        self.jobs.flush(outbox);
        self.tasks.flush(outbox);
        self.frameworks.flush(outbox);
        self.undersizes.flush(outbox);
        self.pauses.flush(outbox);
        self.accounts.flush(outbox);
        self.savings.flush(outbox);
        self.saved.flush(outbox);
        self.history.flush(outbox);
        self.observations.flush(outbox);
        self.restore.flush(outbox);
        self.serials.flush(outbox);
    }
}
