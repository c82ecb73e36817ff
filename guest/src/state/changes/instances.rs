//! Changes to instances.

use std::collections::BTreeSet;

use crate::base::{IdSet, InstanceId, Millis, Name};
use crate::model::{DEFAULT_POOL, OfferingKey, Resources};
use crate::state::ledger::Feed;
use crate::state::queues::Work;
use crate::state::records::{Consolidation, Disruption, Instance, InstanceState};
use crate::state::store::State;

pub enum InstanceChange {
    Booted {
        address: Name,
        measured: Option<Resources>,
    },
    /// It must have no containers left.
    Terminating,
    /// An operator has drained or released it, or has taken that back.
    Ordered(Option<Disruption>),
    /// The cloud takes it back at this time.
    Interrupted(Millis),
    /// With the cause, or `None` once listings reach it again.
    Unreachable(Option<String>),
    /// With the cause, or `None` if an operator wants it kept.
    Unhealthy(Option<String>),
    TrialBegan,
    TrialEnded,
    /// The containers that it runs and the journal does not know.
    Strays(BTreeSet<Name>),
    StrayRemoved(Name),
    /// It comes from a backup. It may have booted and been filled since, and an order may have been taken back.
    Restored,
    /// Its containers have been listed since then.
    Checked,
    /// A consolidation has begun, gone on to its next stage, or ended.
    Consolidating(Option<Box<Consolidation>>),
}

impl State {
    pub fn change_instance(&mut self, id: InstanceId, change: InstanceChange) {
        let (now, last_call) = (self.now, self.operations.last_serial());
        self.reindex_instance(id, |instance| match change {
            InstanceChange::Booted { address, measured } => {
                (instance.state, instance.is_unresponsive) = (InstanceState::Ready, false);
                (instance.address, instance.measured) = (Some(address), measured.map(Box::new));
            }
            InstanceChange::Terminating => {
                (instance.state, instance.consolidation) = (InstanceState::Terminating, None)
            }
            // The idle time starts again, or undraining would end an instance on the spot.
            InstanceChange::Ordered(order) => (instance.disruption, instance.idle_since) = (order, None),
            InstanceChange::Interrupted(at) => instance.disruption = Some(Disruption::Interrupt(at)),
            InstanceChange::Unreachable(cause) => instance.unreachable = cause,
            InstanceChange::Unhealthy(cause) => instance.unhealthy = cause,
            InstanceChange::TrialBegan => instance.suspicions += 1,
            InstanceChange::TrialEnded => instance.suspicions -= 1,
            InstanceChange::Strays(strays) => instance.strays = strays,
            InstanceChange::StrayRemoved(name) => {
                instance.strays.remove(&name);
                instance.transient.last_unplace = last_call;
            }
            InstanceChange::Restored => {
                (instance.is_unchecked, instance.idle_since) = (true, None);
                if instance.disruption == Some(Disruption::Release) {
                    instance.disruption = Some(Disruption::Drain);
                }
                if instance.state == InstanceState::Booting {
                    instance.since = now;
                }
            }
            InstanceChange::Checked => instance.is_unchecked = false,
            InstanceChange::Consolidating(consolidation) => instance.consolidation = consolidation,
        });
    }

    pub fn set_responsive(&mut self, id: InstanceId, is_responsive: bool) {
        if self.records.instances[&id].is_unresponsive == is_responsive {
            self.reindex_instance(id, |instance| instance.is_unresponsive = !is_responsive);
        }
    }

    /// Closes the offering's instances, or opens them again.
    pub fn set_refusing(&mut self, offering: usize, is_refusing: bool) {
        if std::mem::replace(&mut self.availability[offering].is_refusing, is_refusing) == is_refusing {
            return;
        }
        let own = self.records.instances.iter().filter(|(_, instance)| instance.offering == Some(offering));
        for id in own.map(|(id, _)| id).collect::<Vec<_>>() {
            self.reindex_instance(id, |instance| instance.is_refusing = is_refusing);
        }
    }

    /// Takes in whether a listing of the provider's has shown it.
    pub fn set_listed(&mut self, id: InstanceId, is_listed: bool) {
        let instance = self.records.instances.edit_unstored(&id);
        let seemed_gone = instance.may_be_gone();
        instance.missing_since = if is_listed { None } else { instance.missing_since.or(Some(self.now)) };
        if instance.may_be_gone() != seemed_gone {
            self.reindex_instance(id, |_| ());
        }
    }

    /// Returns since when it has been idle.
    pub fn mark_idle(&mut self, id: InstanceId) -> Millis {
        let known = self.records.instances[&id].idle_since;
        known.unwrap_or_else(|| *self.records.instances.edit(&id).idle_since.insert(self.now))
    }

    /// An orphan becomes a record like any other, so that its termination is finished after a crash.
    pub fn add_orphan_to_terminate(&mut self, pool: usize, provider_id: &str) {
        let pool = Some(self.config.pools[pool].name.clone()).filter(|name| **name != *DEFAULT_POOL);
        let key = OfferingKey { instance_type: "orphan".into(), pool, ..OfferingKey::default() };
        let mut orphan = Instance::new(key, Name::default(), InstanceState::Terminating, self.now);
        orphan.provider_id = Some(provider_id.into());
        let id = self.add_instance(orphan);
        self.wake(Work::Instance(id));
    }

    /// It must have no containers left.
    pub fn remove_instance(&mut self, id: InstanceId) {
        self.ledger.remove(id);
        self.releases.kept_warm.remove(&id);
        self.fleet.closely_watched.remove(&id);
        self.fleet.emptying.remove(&id);
        let instance = self.records.instances.remove(&id);
        self.counts.unpriced_instances -= u32::from(instance.price(&self.config).is_none());
        instance.offering.into_iter().for_each(|offering| self.fleet.counts[offering] -= 1);
        self.fleet.pool_counts[self.config.pool_of(&instance.key)] -= 1;
        instance.launched_for.iter().for_each(|job| self.count_launched(job, -1));
        if let Some(provider_id) = instance.provider_id {
            self.fleet.by_provider_id.remove(&provider_id);
            self.listings.terminated.set(provider_id, self.now + self.config.missing_grace);
        }
    }

    /// Stops the close watch, unless a container there still needs it.
    pub fn review_close_watch(&mut self, id: InstanceId) {
        if !self.containers_at(id).any(|(_, container)| container.needs_close_watch()) {
            self.fleet.closely_watched.remove(&id);
        }
    }

    /// A pod could not use what seemed free. Less than `amount` of the resource counts as free, until something
    /// changes there.
    pub fn strand(&mut self, id: InstanceId, resource: &str, amount: u64) {
        self.ledger.strand(id, resource, amount);
    }

    pub fn set_offer(&mut self, id: InstanceId, offered: Option<Resources>) {
        self.ledger.set_offer(id, offered);
    }

    /// The instances whose offer has had to yield to a claim.
    pub fn take_withdrawn_offers(&mut self) -> Vec<InstanceId> {
        std::mem::take(&mut self.ledger.withdrawn)
    }

    /// The instances whose price, or whose division of it, may have changed.
    pub fn take_repriced(&mut self) -> IdSet<InstanceId> {
        std::mem::take(&mut self.ledger.repriced)
    }

    pub fn follow_ledger(&mut self) -> &Feed {
        self.ledger.follow()
    }

    pub(super) fn add_instance(&mut self, instance: Instance) -> InstanceId {
        let id = InstanceId(self.records.next_serial(|serials| &mut serials.instance));
        self.records.instances.insert(id, instance);
        self.index_instance(id);
        id
    }

    pub(super) fn reindex_instance(&mut self, id: InstanceId, change: impl FnOnce(&mut Instance)) {
        let instance = self.records.instances.edit(&id);
        let before = instance.state;
        change(instance);
        if instance.state != before {
            instance.since = self.now;
            self.work.cancel_deadline(&Work::Instance(id));
        }
        self.ledger.set_info(id, instance.info(&self.config, self.counts.category_of(instance, &self.config)));
        if instance.is_ready() {
            self.fleet.ready.insert(id);
        } else {
            self.fleet.ready.remove(&id);
        }
        if instance.consolidation.is_some() {
            self.fleet.emptying.insert(id);
        } else {
            self.fleet.emptying.remove(&id);
        }
        self.wake(Work::Instance(id));
    }

    pub(in crate::state) fn index_instance(&mut self, id: InstanceId) {
        let instance = self.records.instances.edit_unstored(&id);
        instance.offering = self.config.offering_of(&instance.key);
        self.ledger.open(id, instance.info(&self.config, self.counts.category_of(instance, &self.config)));
        self.counts.unpriced_instances += u32::from(instance.price(&self.config).is_none());
        self.fleet.by_provider_id.extend(instance.provider_id.clone().map(|provider_id| (provider_id, id)));
        instance.offering.into_iter().for_each(|offering| self.fleet.counts[offering] += 1);
        self.fleet.pool_counts[self.config.pool_of(&instance.key)] += 1;
        self.fleet.ready.extend(instance.is_ready().then_some(id));
        self.fleet.emptying.extend(instance.consolidation.is_some().then_some(id));
        if let InstanceState::Requested(launch) = instance.state {
            self.records.launches.edit_unstored(&launch).slots.push_back(id);
        }
    }
}
