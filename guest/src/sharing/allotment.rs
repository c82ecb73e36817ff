//! Keeps one tenant from using up the manager's own limits, which no quota counts.

use super::Tenant;
use crate::clusters::Groups;
use crate::contract::Refusal;
use crate::ids::Name;
use crate::manager::Manager;
use crate::refusal;

/// Counting jobs, outside placements, and clusters that are still readable.
const MOST_CLUSTERS: usize = 100_000;
const MOST_BYTES_PER_TENANT: usize = 256 << 20;

impl Tenant {
    /// Refuses to go past a limit for the whole fleet, or for any tenant but `default`, past a quarter of it.
    pub fn check_part(&self, what: &str, limit: usize, own: usize, all: usize) -> Result<(), Refusal> {
        let message = if all > limit {
            format!("there can be {limit} {what}; wait for some to end, or end some")
        } else if !self.is_default() && own > limit / 4 {
            format!("tenant {self} can have {} {what}; wait for some to end, or end some", limit / 4)
        } else {
            return Ok(());
        };
        Err(refusal::limit(message))
    }
}

pub fn bytes_of(groups: &Groups) -> usize {
    groups.values().map(|group| group.template.bytes() + group.placement.bytes() + size_of_val(group)).sum()
}

impl Manager {
    /// Whether the tenant may add this many clusters, containers, and bytes of specs.
    pub fn check_allotment(
        &self,
        tenant: &Tenant,
        clusters: usize,
        containers: usize,
        bytes: usize,
    ) -> Result<(), Refusal> {
        let (own, stored) = self.tenancy.book(tenant).map_or((0, 0), |book| (book.clusters.len(), book.bytes));
        if clusters > 0 {
            let what = "clusters, jobs and outside placements, counting clusters that ended in the last hour";
            tenant.check_part(what, MOST_CLUSTERS, own + clusters, self.records.clusters.len() + clusters)?;
        }
        if bytes > 0 && !tenant.is_default() && stored + bytes > MOST_BYTES_PER_TENANT {
            return Err(refusal::limit(format!(
                "the specs of tenant {tenant} can come to {} MiB; put large values in files, not in commands or variables",
                MOST_BYTES_PER_TENANT >> 20
            )));
        }
        self.check_memory(clusters, containers, bytes)
    }

    /// It must follow every addition to a cluster's groups.
    pub fn weigh(&mut self, name: &Name) {
        let cluster = &self.records.clusters[name];
        if let Some(book) = self.tenancy.books.get_mut(&cluster.terms.tenant) {
            let bytes = bytes_of(&cluster.groups) + cluster.terms.bytes();
            let before = book.sizes.insert(name.clone(), bytes).unwrap_or(0);
            (book.bytes, self.tenancy.spec_bytes) =
                (book.bytes + bytes - before, self.tenancy.spec_bytes + bytes - before);
        }
    }
}
