//! Builds the state from the records. Everything that may need attention is queued.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::indexes::{Counts, FleetIndex, HistoryIndex, Ports, Retention, TenantIndex};
use super::ledger::Ledger;
use super::queues::{Operation, Operations, SchedulingQueue, Work, WorkQueue};
use super::records::{Records, check_references, restore_kinds, task_key};
use super::store::State;
use super::transient::{Availability, Listings, Releases};
use crate::base::{ContainerId, Millis, Nonce, counted};
use crate::model::wit::Refusal;
use crate::model::{Config, refusal};

impl State {
    pub fn start(mut records: Records, config: Config, now: Millis, nonce: u64) -> Result<Self, Refusal> {
        restore_kinds(&mut records);
        check_references(&records)?;
        let keys = || records.instances.iter().map(|(_, instance)| &instance.key);
        if let Some(key) = keys().find(|key| config.pools.iter().all(|pool| *pool.name != *key.pool_name())) {
            let (name, count) = (key.pool_name(), keys().filter(|other| other.pool == key.pool).count());
            return Err(refusal::in_use(format!(
                "the pool {name} is no longer configured, but still has {}; put it back with max_instances = 0, \
                 and release them first",
                counted(count, "instance")
            )));
        }
        let nonce = Nonce::new(nonce);
        let mut state = Self {
            now,
            awake_since: now,
            ledger: Ledger::default(),
            indexes: FxHashMap::default(),
            fleet: FleetIndex {
                counts: vec![0; config.offerings.len()],
                pool_counts: vec![0; config.pools.len()],
                ..FleetIndex::default()
            },
            counts: Counts::default(),
            tenants: TenantIndex::default(),
            ports: Ports::new(config.ports.clone(), config.are_ports_shared, nonce.value),
            retention: Retention::default(),
            history_index: HistoryIndex::of(&records.history),
            sampled: BTreeSet::new(),
            last_revision: 0,
            work: WorkQueue::default(),
            queue: SchedulingQueue::default(),
            operations: Operations::new(nonce.value),
            unannounced: BTreeSet::new(),
            events: Vec::new(),
            availability: config.offerings.iter().map(|_| Availability::default()).collect(),
            listings: Listings {
                pools: config.pools.iter().map(|_| Default::default()).collect(),
                ..Listings::default()
            },
            releases: Releases::default(),
            records,
            nonce,
            config,
        };
        state.resume_pauses();
        state.index_fleet();
        state.index_all_containers();
        state.index_clusters();
        state.index_runs();
        state.index_jobs();
        Ok(state)
    }

    fn index_fleet(&mut self) {
        (0..self.config.offerings.len()).for_each(|offering| self.update_allocatable(offering));
        for id in self.records.instances.keys() {
            self.index_instance(id);
            self.wake(Work::Instance(id));
        }
        for id in self.records.launches.keys() {
            // A call may have been on its way when the manager last stopped.
            self.launch_transient(id).in_doubt = true;
            if self.records.launches[&id].given_up.is_none() {
                self.call(Operation::Launch(id));
            }
        }
        self.wake(Work::ListInstances);
        self.wake(Work::InspectNext);
        if !self.records.savings.is_empty() || !self.fleet.emptying.is_empty() {
            self.wake(Work::Review);
        }
    }

    fn index_all_containers(&mut self) {
        let ids = self.records.containers.keys();
        let instance_of = |id: &ContainerId| self.records.containers[id].instance;
        let stretches = ids.chunk_by(|one, other| instance_of(one) == instance_of(other));
        for (instance, ids) in stretches.map(|ids| (instance_of(&ids[0]), ids)).collect::<Vec<_>>() {
            self.index_containers(instance, ids);
        }
        for (_, container) in self.records.containers.iter().filter(|(_, container)| !container.ports.is_empty()) {
            if let Some(address) = self.instance_address_of(container) {
                self.ports.mark_used(&address, container.instance, &container.ports);
            }
        }
    }

    fn index_clusters(&mut self) {
        for name in self.records.clusters.keys() {
            self.tenants.usage_mut(&self.records.clusters[&name].settings.tenant).clusters.insert(name.clone());
            self.index_priority(&name);
            self.index_spec(&name);
            self.index_sampling(&name);
            self.cluster_transient(&name).announced = self.cluster_state(&name);
            self.wake(Work::Cluster(name));
        }
    }

    fn index_runs(&mut self) {
        for name in self.records.runs.keys() {
            self.records.runs.edit_unstored(&name).announced = self.run_state(&name);
            self.index_run(name);
        }
    }

    fn index_jobs(&mut self) {
        for name in self.records.jobs.keys() {
            let job = self.records.jobs.edit_unstored(&name);
            if !job.is_over {
                let awaits_retry = |index: &u32| self.records.tasks[&task_key(&name, *index)].awaits_retry();
                (job.retry_queue, job.announced) = ((0..job.begun).filter(awaits_retry).collect(), job.state());
            }
            self.index_job(name);
        }
        let launched = self.records.instances.iter().filter_map(|(_, instance)| instance.launched_for.clone());
        launched.collect::<Vec<_>>().iter().for_each(|job| self.count_launched(job, 1));
    }
}
