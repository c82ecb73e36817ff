//! The state itself, and read access to its parts.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::indexes::{ClusterIndex, Counts, FleetIndex, HistoryIndex, Ports, Retention, TenantIndex};
use super::ledger::Ledger;
use super::queues::{Operations, SchedulingQueue, WorkQueue};
use super::records::{
    BatchTable, BootFailures, Cluster, Container, CostAccount, Entry, Framework, Instance, Job, Launch, Observation,
    Records, Restore, Run, Saving, Table, Task,
};
use super::transient::{Availability, Listings, Releases};
use crate::base::{ContainerId, EntryId, IdSet, InstanceId, LaunchId, Millis, Name, Nonce};
use crate::model::Config;
use crate::model::wit::Event;

/// Only `records` is durable. Everything else is derived from it at the start, or is safe to forget.
pub struct State {
    pub(super) config: Config,
    pub(super) now: Millis,
    pub(super) awake_since: Millis,
    pub(super) nonce: Nonce,
    pub(super) records: Records,
    pub(super) ledger: Ledger,
    pub(super) indexes: FxHashMap<Name, Box<ClusterIndex>>,
    pub(super) fleet: FleetIndex,
    pub(super) counts: Counts,
    pub(super) tenants: TenantIndex,
    pub(super) ports: Ports,
    pub(super) retention: Retention,
    pub(super) history_index: HistoryIndex,
    /// Clusters whose groups the host should sample.
    pub(super) sampled: BTreeSet<Name>,
    pub(super) last_revision: u64,
    pub(super) work: WorkQueue,
    pub(super) queue: SchedulingQueue,
    pub(super) operations: Operations,
    /// Clusters whose state may differ from the one that was last announced.
    pub(super) unannounced: BTreeSet<Name>,
    pub(super) events: Vec<Event>,
    /// By offering.
    pub(super) availability: Vec<Availability>,
    pub(super) listings: Listings,
    pub(super) releases: Releases,
}

macro_rules! read_access {
    ($($(#[$doc:meta])* $name:ident: $type:ty = $($field:ident).+;)*) => {
        impl State {$(
            $(#[$doc])*
            pub fn $name(&self) -> &$type {
                &self.$($field).+
            }
        )*}
    };
}

read_access! {
    config: Config = config;
    nonce: Nonce = nonce;
    clusters: Table<Name, Cluster> = records.clusters;
    containers: BatchTable<Container> = records.containers;
    instances: BatchTable<Instance> = records.instances;
    launches: Table<LaunchId, Launch> = records.launches;
    runs: Table<Name, Run> = records.runs;
    jobs: Table<Name, Job> = records.jobs;
    tasks: Table<Name, Task> = records.tasks;
    frameworks: Table<Name, Framework> = records.frameworks;
    boot_failures: Table<Name, BootFailures> = records.boot_failures;
    accounts: Table<Name, CostAccount> = records.accounts;
    savings: Table<InstanceId, Saving> = records.savings;
    history: Table<EntryId, Entry> = records.history;
    observations: Table<Name, Observation> = records.observations;
    ledger: Ledger = ledger;
    tenants: TenantIndex = tenants;
    retention: Retention = retention;
    history_index: HistoryIndex = history_index;
    ready_instances: IdSet<InstanceId> = fleet.ready;
    provider_ids: FxHashMap<Name, InstanceId> = fleet.by_provider_id;
    emptying: IdSet<InstanceId> = fleet.emptying;
    outgoing: IdSet<ContainerId> = fleet.outgoing;
    counts: Counts = counts;
    closely_watched: IdSet<InstanceId> = fleet.closely_watched;
    sampled_clusters: BTreeSet<Name> = sampled;
    work: WorkQueue = work;
    queue: SchedulingQueue = queue;
    operations: Operations = operations;
    listings: Listings = listings;
}

impl State {
    pub fn now(&self) -> Millis {
        self.now
    }

    /// The start, or the end of the latest suspension.
    pub fn awake_since(&self) -> Millis {
        self.awake_since
    }

    pub fn index(&self, cluster: &str) -> &ClusterIndex {
        &self.indexes[cluster]
    }

    pub fn find_index(&self, cluster: &str) -> Option<&ClusterIndex> {
        self.indexes.get(cluster).map(Box::as_ref)
    }

    pub fn availability(&self, offering: usize) -> &Availability {
        &self.availability[offering]
    }

    pub fn saved(&self) -> Option<&CostAccount> {
        self.records.saved.get(&())
    }

    pub fn last_restore(&self) -> Option<&Restore> {
        self.records.restore.get(&())
    }

    /// When something that began at `since` has run out of time.
    ///
    /// Downtime counts for nothing: after a start or a suspension, whatever seems overdue first gets the time for one call.
    pub fn deadline(&self, since: Millis, limit: Millis) -> Millis {
        since.saturating_add(limit).max(self.awake_since.saturating_add(limit.min(self.config.call_timeout)))
    }
}
