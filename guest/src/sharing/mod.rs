//! Tenants, and what each of them has. `planning` divides room by these books.

mod allotment;
mod cover;
mod policy;
mod status;

use std::collections::BTreeSet;

pub use allotment::bytes_of;
pub use cover::Cover;
pub use policy::{Partition, Policies, Policy, Tenant};
use rustc_hash::FxHashMap;

use crate::clusters::Terms;
use crate::constraints::Scope;
use crate::containers::Container;
use crate::ids::{ContainerId, Name};
use crate::ledger::Hold;
use crate::manager::Manager;
use crate::resources::Resources;
use crate::work::Work;

#[derive(Default)]
pub struct Book {
    /// The sum of its containers' requests, by [`Hold`].
    totals: [Resources; 3],
    /// The sum of its best-effort containers' limits.
    pub borrowed: Resources,
    /// Those containers.
    pub borrowers: BTreeSet<ContainerId>,
    pub clusters: BTreeSet<Name>,
    /// Of its specs: by cluster, and in all.
    sizes: FxHashMap<Name, usize>,
    bytes: usize,
    /// Pods that have room, and would take it past its quota while others of its containers are still leaving.
    gated: BTreeSet<ContainerId>,
}

impl Book {
    /// Without what is leaving, as in the ledger.
    pub fn used(&self) -> Resources {
        self.totals[Hold::Reserved as usize].clone().plus(&self.totals[Hold::Taken as usize], 1)
    }
}

#[derive(Default)]
pub struct Tenancy {
    /// Of the tenants that have clusters.
    books: FxHashMap<Tenant, Book>,
    /// The clusters that have been admitted, lowest priority first.
    pub by_priority: BTreeSet<(i32, Name)>,
    /// Of all tenants together.
    pub spec_bytes: usize,
}

impl Tenancy {
    pub fn book(&self, tenant: &Tenant) -> Option<&Book> {
        self.books.get(tenant)
    }

    pub fn used(&self, tenant: &Tenant) -> Resources {
        self.book(tenant).map(Book::used).unwrap_or_default()
    }

    pub fn add_cluster(&mut self, tenant: &Tenant, cluster: &Name) {
        self.books.entry(tenant.clone()).or_default().clusters.insert(cluster.clone());
    }

    /// It must have no containers left.
    pub fn remove_cluster(&mut self, tenant: &Tenant, cluster: &Name) {
        let Some(book) = self.books.get_mut(tenant) else { return };
        let bytes = book.sizes.remove(cluster).unwrap_or(0);
        (book.bytes, self.spec_bytes) = (book.bytes - bytes, self.spec_bytes - bytes);
        if book.clusters.remove(cluster) && book.clusters.is_empty() {
            self.books.remove(tenant);
        }
    }

    /// `change` adds the container or subtracts it.
    pub fn count(
        &mut self,
        tenant: &Tenant,
        id: ContainerId,
        container: &Container,
        change: fn(&mut Resources, &Resources, u32),
    ) {
        let book = match self.books.get_mut(tenant) {
            Some(book) => book,
            None => self.books.entry(tenant.clone()).or_default(),
        };
        change(&mut book.totals[container.hold() as usize], &container.size, 1);
        if container.is_best_effort() && !container.state.is_leaving() {
            change(&mut book.borrowed, container.limits(), 1);
            // Adding and subtracting alternate.
            if !book.borrowers.remove(&id) {
                book.borrowers.insert(id);
            }
        }
    }
}

impl Manager {
    pub fn tenant_of(&self, cluster: &Name) -> &Tenant {
        &self.records.clusters[cluster].terms.tenant
    }

    pub fn scope(&self, terms: &Terms, zone: Option<Name>) -> Scope {
        Scope { zone, ..self.tenant_scope(&terms.tenant) }
    }

    pub fn tenant_scope(&self, tenant: &Tenant) -> Scope {
        Scope { partition: self.config.tenants.of(tenant).partition.clone(), ..Scope::default() }
    }

    pub fn scope_of(&self, cluster: &Name) -> Scope {
        self.scope(&self.records.clusters[cluster].terms, self.zone_of(cluster))
    }

    /// What shares are parts of: the fleet, with what can still be launched if that is limited.
    pub fn pool(&self) -> Resources {
        let (market, mut pool) = (self.market(), self.ledger.capacity.clone());
        if (0..market.offerings.len()).any(|offering| market.launchable(offering) == u32::MAX) {
            pool.cover(&self.config.largest.without_unlimited());
            return pool;
        }
        let (mut stock, mut largest) = (Resources::default(), Resources::default());
        for (index, offering) in market.offerings.iter().enumerate().filter(|(index, _)| market.launchable(*index) > 0)
        {
            stock.add(&offering.room.without_unlimited(), market.launchable(index));
            largest.cover(&offering.room.without_unlimited());
        }
        for (name, most) in largest.iter() {
            let launchable = stock.get(name).min(most.saturating_mul(market.headroom as u64));
            pool.set(name, pool.get(name).saturating_add(launchable));
        }
        pool
    }

    /// How many more pods of this size the quota of the cluster's tenant allows.
    pub fn quota_room(&self, cluster: &Name, size: &Resources) -> u32 {
        if !self.config.tenants.has_quotas {
            return u32::MAX;
        }
        let tenant = self.tenant_of(cluster);
        self.config.tenants.of(tenant).quota.room_for(&self.tenancy.used(tenant), size)
    }

    /// A quota can be planned with while it is being freed, as room can, but not used yet.
    pub fn is_quota_being_freed(&self, cluster: &Name, size: &Resources) -> bool {
        self.config.tenants.has_quotas && {
            let tenant = self.tenant_of(cluster);
            let [_, taken, freeing] = &self.tenancy.books[tenant].totals;
            let lack = self.config.tenants.of(tenant).quota.lack(&taken.clone().plus(freeing, 1), size);
            lack.is_some_and(|name| freeing.get(name) > 0)
        }
    }

    pub fn wait_for_quota(&mut self, id: ContainerId) {
        let tenant = self.tenant_of(&self.records.containers[&id].cluster).clone();
        self.tenancy.books.entry(tenant).or_default().gated.insert(id);
    }

    /// One of the cluster's containers is gone. Its instance may be closed, so the ledger need not have gained.
    pub fn note_quota_freed(&mut self, cluster: &Name) {
        let tenant = &self.records.clusters[cluster].terms.tenant;
        let policy = self.config.tenants.of(tenant);
        if !policy.quota.is_empty() || !policy.guarantee.is_empty() {
            self.planner.reconsider_all();
            let gated = self.tenancy.books.get_mut(tenant).map(|book| std::mem::take(&mut book.gated));
            gated.into_iter().flatten().for_each(|id| self.agenda.push(Work::Container(id)));
        }
    }

    /// Keeps the index by priority up to date.
    pub fn file_by_priority(&mut self, name: &Name) {
        let cluster = &self.records.clusters[name];
        let priority = cluster.is_active().then_some(cluster.terms.priority);
        let before = std::mem::replace(&mut self.roster_mut(name).filed_priority, priority);
        if before != priority {
            before.into_iter().for_each(|before| _ = self.tenancy.by_priority.remove(&(before, name.clone())));
            self.tenancy.by_priority.extend(priority.map(|priority| (priority, name.clone())));
            if before.is_some() && priority.is_some() {
                // It may have become fair game.
                self.planner.reconsider_all();
            }
        }
    }
}
