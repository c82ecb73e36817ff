//! What each tenant has.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use crate::base::{ContainerId, IdSet, Name};
use crate::model::{Resources, Tenant};
use crate::state::ledger::ClaimState;
use crate::state::records::{Cluster, Container};

#[derive(Default)]
pub struct TenantUsage {
    /// The sum of its containers' requests, by [`ClaimState`].
    pub totals: [Resources; 3],
    /// The sum of its best-effort containers' limits.
    pub borrowed: Resources,
    /// Those containers.
    pub borrowers: BTreeSet<ContainerId>,
    pub clusters: BTreeSet<Name>,
    pub containers: IdSet<ContainerId>,
    /// Of its specs: by cluster, and in all.
    sizes: FxHashMap<Name, usize>,
    pub spec_bytes: usize,
    /// Pods that are bound, and would take it past its quota while others of its containers are still leaving.
    pub awaiting_quota: BTreeSet<ContainerId>,
}

impl TenantUsage {
    /// Without what is leaving, as in the ledger.
    pub fn used(&self) -> Resources {
        self.totals[ClaimState::Bound as usize].clone().plus(&self.totals[ClaimState::InUse as usize], 1)
    }
}

#[derive(Default)]
pub struct TenantIndex {
    /// Of the tenants that have clusters.
    by_tenant: FxHashMap<Tenant, TenantUsage>,
    /// The clusters that have been admitted, lowest priority first.
    pub by_priority: BTreeSet<(i32, Name)>,
    /// What the containers of each outside scheduler request. Holds no zeros.
    pub by_scheduler: BTreeMap<(Tenant, Name), Resources>,
    /// How many tasks the jobs that are under way have. Holds no zeros.
    pub live_tasks: BTreeMap<Tenant, usize>,
    /// Of all tenants together.
    pub spec_bytes: usize,
}

impl TenantIndex {
    pub fn names(&self) -> impl Iterator<Item = &Tenant> {
        self.by_tenant.keys()
    }

    pub fn usage(&self, tenant: &Tenant) -> Option<&TenantUsage> {
        self.by_tenant.get(tenant)
    }

    pub fn usage_mut(&mut self, tenant: &Tenant) -> &mut TenantUsage {
        self.by_tenant.entry(tenant.clone()).or_default()
    }

    pub fn used(&self, tenant: &Tenant) -> Resources {
        self.usage(tenant).map(TenantUsage::used).unwrap_or_default()
    }

    pub fn used_by_scheduler(&self, tenant: &Tenant, scheduler: &Name) -> Resources {
        self.by_scheduler.get(&(tenant.clone(), scheduler.clone())).cloned().unwrap_or_default()
    }

    /// It must have no containers left.
    pub fn remove_cluster(&mut self, tenant: &Tenant, cluster: &Name) {
        self.set_spec_bytes(tenant, cluster, 0);
        let usage = self.usage_mut(tenant);
        usage.sizes.remove(cluster);
        usage.clusters.remove(cluster);
        if usage.clusters.is_empty() {
            self.by_tenant.remove(tenant);
        }
    }

    pub fn set_spec_bytes(&mut self, tenant: &Tenant, cluster: &Name, bytes: usize) {
        let usage = self.usage_mut(tenant);
        let before = usage.sizes.insert(cluster.clone(), bytes).unwrap_or(0);
        usage.spec_bytes = usage.spec_bytes + bytes - before;
        self.spec_bytes = self.spec_bytes + bytes - before;
    }

    /// Moves a container from one kind of claim to another. `None` is for one that comes or goes.
    pub fn refile(
        &mut self,
        cluster: &Cluster,
        id: ContainerId,
        container: &Container,
        before: Option<ClaimState>,
        after: Option<ClaimState>,
    ) {
        let tenant = &cluster.settings.tenant;

        if let Some(scheduler) = cluster.kind.scheduler() {
            let key = (tenant.clone(), scheduler.clone());
            let mut used = self.by_scheduler.remove(&key).unwrap_or_default();
            let times = |claim: Option<ClaimState>| claim.is_some_and(|claim| claim != ClaimState::Freeing).into();
            used.subtract(&container.size, times(before));
            used.add(&container.size, times(after));
            self.by_scheduler.extend((used.memory > 0).then_some((key, used)));
        }
        let usage = self.usage_mut(tenant);
        match before {
            Some(claim) => usage.totals[claim as usize].subtract(&container.size, 1),
            None => usage.containers.insert(id),
        }
        match after {
            Some(claim) => usage.totals[claim as usize].add(&container.size, 1),
            None => usage.containers.remove(&id),
        }
    }

    /// For a best-effort container: whether it is there, and not leaving.
    pub fn set_borrowing(&mut self, tenant: &Tenant, id: ContainerId, limits: &Resources, is_borrowing: bool) {
        let usage = self.usage_mut(tenant);
        if is_borrowing && usage.borrowers.insert(id) {
            usage.borrowed.add(limits, 1);
        } else if !is_borrowing && usage.borrowers.remove(&id) {
            usage.borrowed.subtract(limits, 1);
        }
    }

    pub fn count_live_tasks(&mut self, tenant: &Tenant, change: isize) {
        let count = self.live_tasks.remove(tenant).unwrap_or(0).saturating_add_signed(change);
        self.live_tasks.extend((count > 0).then(|| (tenant.clone(), count)));
    }
}
