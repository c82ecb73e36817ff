//! Questions about quotas and reservations.

use std::collections::BTreeSet;

use crate::base::Name;
use crate::model::{Ask, Resources, Tenant};
use crate::state::queues::{QueuePosition, ReservationBackoff};
use crate::state::store::State;

impl State {
    /// How many more pods of this size the quota of the cluster's tenant allows.
    pub fn quota_left(&self, cluster: &Name, size: &Resources) -> u32 {
        if !self.config.tenants.has_quotas {
            return u32::MAX;
        }
        let tenant = self.tenant_of(cluster);
        self.config.tenants.of(tenant).quota.count_within(&self.tenants.used(tenant), size)
    }

    /// A quota can be planned with while it is being freed, as capacity can, but not used yet.
    pub fn is_quota_being_freed(&self, cluster: &Name, size: &Resources) -> bool {
        self.config.tenants.has_quotas && {
            let tenant = self.tenant_of(cluster);
            let [_, in_use, freeing] = &self.tenants.usage(tenant).expect("a tenant with a cluster is indexed").totals;
            let lack = self.config.tenants.of(tenant).quota.lack(&in_use.clone().plus(freeing, 1), size);
            lack.is_some_and(|name| freeing.get(name) > 0)
        }
    }

    /// A quota bounds its tenant's requests and best-effort limits together. This is the first resource that is short.
    pub fn lack_of_best_effort_quota(&self, tenant: &Tenant, more: &Resources) -> Option<&str> {
        let quota = Some(&self.config.tenants.of(tenant).quota).filter(|quota| !quota.is_empty())?;
        let usage = self.tenants.usage(tenant);
        quota.lack(&usage.map(|usage| usage.used().plus(&usage.borrowed, 1)).unwrap_or_default(), more)
    }

    pub fn position_of(&self, name: &Name) -> QueuePosition {
        let cluster = &self.records.clusters[name];
        let (tenant, since) = (cluster.settings.tenant.clone(), cluster.preempted_at.unwrap_or(cluster.created_at));
        QueuePosition { tenant, priority: cluster.settings.priority, arrival: cluster.arrival, since }
    }

    pub fn is_overdue(&self, position: &QueuePosition) -> bool {
        let ReservationBackoff { lapsed_at, resumes_at, .. } = self.queue.backoff;
        let due_at = self.config.hold_after.map(|limit| position.since + limit);
        due_at.is_some_and(|due_at| self.now >= due_at && (due_at > lapsed_at || self.now >= resumes_at))
    }

    pub fn has_reservation(&self, cluster: &Name) -> bool {
        self.queue.reservations().iter().any(|reservation| reservation.cluster == *cluster)
    }

    /// Whether the offering is closed to work of this priority that is placed outside a scheduling cycle.
    pub fn is_reserved(&self, offering: usize, priority: i32) -> bool {
        let name = &self.config.offerings[offering].name;
        self.queue
            .reservations()
            .iter()
            .any(|reservation| reservation.position.priority >= priority && reservation.offerings.contains(name))
    }

    /// For a pod that is bound, and would only like to move.
    pub fn outside_reservations(&self, mut ask: Ask) -> Ask {
        let reserved: BTreeSet<_> =
            self.queue.reservations().iter().flat_map(|reservation| &reservation.offerings).cloned().collect();
        ask.constraints.scope.reserved = (!reserved.is_empty()).then(|| reserved.into());
        ask
    }
}
