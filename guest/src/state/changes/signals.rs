//! Waking controllers, asking for calls, and logging events. None of these changes a record.

use crate::base::Millis;
use crate::model::wit::Event;
use crate::model::{Outbox, Output, Tenant};
use crate::state::ledger::Gains;
use crate::state::queues::{Operation, Operations, SchedulingQueue, Work};
use crate::state::store::State;

impl State {
    pub fn set_time(&mut self, now: Millis) {
        self.now = self.now.max(now);
    }

    /// The manager has been suspended. As after a restart, its own absence says nothing about anything else.
    pub fn restart_clocks(&mut self) {
        self.awake_since = self.now;
        for id in self.records.instances.keys() {
            let instance = self.records.instances.edit_unstored(&id);
            instance.missing_since = instance.missing_since.map(|_| self.now);
        }
        for id in self.records.launches.keys() {
            let launch = self.launch_transient(id);
            (launch.trying_since, launch.missing_since) = (None, None);
        }
        self.sampled.clone().iter().for_each(|name| self.restart_samples(name));
    }

    pub fn wake(&mut self, work: Work) {
        self.work.push(work);
    }

    pub fn wake_at(&mut self, work: Work, at: Millis) {
        self.work.push_at(work, at);
    }

    pub fn cancel_wake(&mut self, work: &Work) {
        self.work.cancel_deadline(work);
    }

    /// Whether `limit` has passed since then. If not, the work is woken when it has.
    pub fn has_timed_out(&mut self, since: Millis, limit: Millis, work: Work) -> bool {
        let deadline = self.deadline(since, limit);
        if self.now < deadline {
            self.wake_at(work, deadline);
        }
        self.now >= deadline
    }

    pub fn next_work(&mut self) -> Option<Work> {
        self.work.pop(self.now)
    }

    /// Out of turn.
    pub fn next_cluster_work(&mut self) -> Option<Work> {
        self.work.pop_cluster()
    }

    /// Asks for the call, unless it is already outstanding.
    pub fn call(&mut self, operation: Operation) {
        self.call_at(operation, self.now);
    }

    pub fn call_at(&mut self, operation: Operation, at: Millis) {
        let pool = if self.config.has_pools() { self.pool_called_by(&operation) } else { 0 };
        self.operations.ensure(operation, pool, at);
    }

    fn pool_called_by(&self, operation: &Operation) -> usize {
        use Operation::*;
        match operation {
            ListInstances(pool) => *pool,
            Launch(id) => self.config.pool_of(&self.records.launches[id].key),
            AwaitInstance(id) | Terminate(id) | RemoveStray(id, _) | Inspect(id) => self.pool_of(*id),
            Unplace(id) | Place(id) | AwaitReady(id) | CheckLiveness(id) | Signal(id) | AwaitDrained(id) => {
                self.pool_of(self.records.containers[id].instance)
            }
        }
    }

    pub fn end_call(&mut self, operation: &Operation) {
        self.operations.finish(operation);
    }

    pub fn operations_mut(&mut self) -> &mut Operations {
        &mut self.operations
    }

    pub fn queue_mut(&mut self) -> &mut SchedulingQueue {
        &mut self.queue
    }

    pub fn gains_mut(&mut self) -> &mut Gains {
        &mut self.ledger.gains
    }

    pub fn log_event(&mut self, code: &str, cluster: Option<&str>, message: String) {
        let tenant =
            cluster.and_then(|name| self.records.clusters.get(name)).map(|known| known.settings.tenant.clone());
        self.log_event_of(tenant, code, cluster, message);
    }

    /// For what can outlast its cluster.
    pub fn log_event_of(&mut self, tenant: Option<Tenant>, code: &str, cluster: Option<&str>, message: String) {
        let (code, cluster, tenant) =
            (code.to_owned(), cluster.map(str::to_owned), tenant.map(|tenant| tenant.to_string()));
        self.events.push(Event { at: self.now, code, cluster, tenant, message, extensions: Vec::new() });
    }

    /// Hands the changed records and the new events to the host.
    pub fn flush(&mut self, outbox: Outbox) {
        self.records.flush(outbox);
        self.events.drain(..).for_each(|event| outbox(Output::Event(event)));
    }
}
