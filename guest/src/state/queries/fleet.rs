//! Questions about instances and offerings.

use crate::base::InstanceId;
use crate::model::wit::{InstanceRef, Reason, Refusal};
use crate::model::{Obstacle, Offering, refusal};
use crate::state::records::Undersize;
use crate::state::store::State;

/// The back-offs after this many failures come to 15 s.
const BRIEF_FAILURES: u32 = 4;

/// This many launches in a row whose instances fail to boot halt their type.
const HALT_AFTER_LAUNCHES: usize = 3;

impl State {
    /// `None` unless the instance is ready.
    pub fn instance_ref(&self, id: InstanceId) -> Option<InstanceRef> {
        let instance = self.records.instances.get(&id).filter(|instance| instance.is_ready())?;
        Some(InstanceRef {
            id: instance.provider_id.as_deref()?.to_owned(),
            address: instance.address.as_deref()?.to_owned(),
        })
    }

    /// By either of its ids.
    pub fn find_instance(&self, id: &str) -> Result<InstanceId, Refusal> {
        let own = InstanceId::parse(id).filter(|id| self.records.instances.contains(id));
        let found = own.or_else(|| self.fleet.by_provider_id.get(id).copied());
        found.ok_or_else(|| refusal::not_found(format!("there is no instance {id:?}")))
    }

    /// An instance that was launched with other settings says nothing about the offering as it is now.
    pub fn offering_behind(&self, id: InstanceId) -> Option<usize> {
        let instance = &self.records.instances[&id];
        instance.offering.filter(|_| instance.drift(&self.config).is_none())
    }

    pub fn undersize_of(&self, offering: &Offering) -> Option<&Undersize> {
        let undersize = self.records.undersizes.get(&offering.name)?;
        (undersize.settings == offering.fingerprint && undersize.promised == offering.capacity).then_some(undersize)
    }

    /// How many instances of the offering there are, in any state.
    pub fn instances_of(&self, offering: usize) -> u32 {
        self.fleet.counts[offering]
    }

    /// How many more of the offering its own limit and its pool's allow.
    pub fn left_under_limit(&self, offering: usize) -> u32 {
        let Offering { limit, pool, .. } = self.config.offerings[offering];
        limit.map_or(u32::MAX, |limit| limit.saturating_sub(self.instances_of(offering))).min(self.left_in_pool(pool))
    }

    pub fn instances_in(&self, pool: usize) -> u32 {
        self.fleet.pool_counts[pool]
    }

    pub fn left_in_pool(&self, pool: usize) -> u32 {
        self.config.pools[pool].limit.map_or(u32::MAX, |limit| limit.saturating_sub(self.instances_in(pool)))
    }

    pub fn pool_of(&self, id: InstanceId) -> usize {
        if self.config.has_pools() { self.config.pool_of(&self.records.instances[&id].key) } else { 0 }
    }

    /// Whether something is wrong with the offering, as opposed to all of it being in use.
    pub fn is_troubled(&self, offering: usize) -> bool {
        self.availability[offering].is_backing_off || self.is_avoided(offering) || self.halt_reason(offering).is_some()
    }

    pub fn is_avoided(&self, offering: usize) -> bool {
        self.now < self.availability[offering].avoided_until
    }

    /// Whether it is backing off after one of its first few failures.
    pub fn may_soon_return(&self, offering: usize) -> bool {
        let availability = &self.availability[offering];
        if availability.is_backing_off { availability.failures <= BRIEF_FAILURES } else { self.is_avoided(offering) }
    }

    pub fn halt_reason(&self, offering: usize) -> Option<Reason> {
        let offering = &self.config.offerings[offering];
        let failures = self.records.boot_failures.get(&offering.name)?;
        (failures.settings == offering.fingerprint && failures.tokens.len() >= HALT_AFTER_LAUNCHES).then(|| {
            let message = format!(
                "launches of type {} are halted, because {HALT_AFTER_LAUNCHES} in a row failed to boot ({}); \
                 change its settings, or run `berth instances resume-launches`",
                offering.key, failures.cause,
            );
            Reason::new("halted", message)
        })
    }

    /// The pool must not hold on to places under `max_instances` that a cluster is waiting for.
    pub fn warm_target(&self) -> usize {
        let wanted = self.config.warm_instances;
        if wanted > 0 && self.queue.anyone_waits_on(Obstacle::MaxInstances) { 0 } else { wanted }
    }

    pub fn warm_surplus(&self) -> usize {
        self.ledger.warm_instances().saturating_sub(self.warm_target())
    }

    /// Whether using the instance would have the pool launch another.
    pub fn is_needed_warm(&self, id: InstanceId) -> bool {
        self.ledger.is_warm(id) && self.warm_surplus() == 0
    }

    /// Whether an operator has yet to resume everything after a restore.
    pub fn awaits_acceptance(&self) -> bool {
        self.records.restore.get(&()).is_some_and(|restore| !restore.is_accepted)
    }

    /// The orphans may be the pool's later instances.
    pub fn is_warm_pool_paused(&self) -> bool {
        self.awaits_acceptance() && self.listings.pools.iter().any(|pool| !pool.has_listed || !pool.orphans.is_empty())
    }
}
