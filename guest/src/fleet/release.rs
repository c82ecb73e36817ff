//! Letting go of healthy instances: on an operator's word, when they have drifted or are idle, or
//! because the cloud wants them back.

use serde::{Deserialize, Serialize};

use super::{Instance, InstanceState};
use crate::config::{LONGEST_DURATION, describe_duration};
use crate::contract::{Millis, Refusal};
use crate::ids::{InstanceId, Name};
use crate::ledger::{Claim, Hold};
use crate::manager::{Manager, counted};
use crate::offering::OfferingKey;
use crate::refusal;
use crate::work::{Budget, Work};

/// What an operator or the cloud has asked for. Either way the instance's containers are replaced elsewhere.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    Drain,
    Release,
    /// The cloud takes it back at this time.
    Interrupt(Millis),
}

impl Manager {
    pub fn drain(&mut self, id: &str) -> Result<(), Refusal> {
        let id = self.find_instance(id)?;
        if self.records.instances[&id].order.is_none() {
            self.give_order(id, Some(Order::Drain), "is being drained");
        }
        Ok(())
    }

    pub fn undrain(&mut self, id: &str) -> Result<(), Refusal> {
        let id = self.find_instance(id)?;
        let instance = &self.records.instances[&id];
        if instance.state == InstanceState::Terminating || instance.is_interrupted() {
            return Err(refusal::stopping(format!("instance {} is already being terminated", instance.label(id))));
        }
        if instance.order.is_some() || instance.unhealthy.is_some() {
            self.edit_instance(id, |instance| instance.unhealthy = None);
            self.give_order(id, None, "is no longer being drained");
        }
        Ok(())
    }

    pub fn release(&mut self, id: &str, drain: bool) -> Result<(), Refusal> {
        if self.fleet.orphans.remove(id) && !self.fleet.by_provider_id.contains_key(id) {
            self.take_in_orphan(id);
            return Ok(());
        }
        let id = self.find_instance(id)?;
        let instance = &self.records.instances[&id];
        // Under an earlier order, its containers are already on their way out.
        let staying = if instance.order.is_some() { 0 } else { self.ledger.claims_on(id).count() };
        let containers = staying + instance.strays.len();
        if instance.is_unchecked && !drain {
            return Err(refusal::in_use(format!(
                "the containers of instance {} have not been listed since the restore; \
                 wait for that, or release it whatever it runs (--drain, or ?drain=true)",
                instance.label(id),
            )));
        }
        if containers > 0 && !drain {
            return Err(refusal::in_use(format!(
                "instance {} has {}; ask to drain it first (--drain, or ?drain=true)",
                instance.label(id),
                counted(containers, "container"),
            )));
        }
        if matches!(instance.order, None | Some(Order::Drain)) {
            self.give_order(id, Some(Order::Release), "is to be released");
        }
        Ok(())
    }

    pub fn interrupt(&mut self, id: &str, notice: Millis) -> Result<(), Refusal> {
        let id = self.find_instance(id)?;
        let (instance, at) = (&self.records.instances[&id], self.now + notice.min(LONGEST_DURATION));
        if instance.state != InstanceState::Terminating
            && !matches!(instance.order, Some(Order::Interrupt(known)) if known <= at)
        {
            let message =
                format!("the cloud takes instance {} back within {}", instance.label(id), describe_duration(notice));
            self.log_event("instance-interrupted", None, message);
            self.edit_instance(id, |instance| instance.order = Some(Order::Interrupt(at)));
            self.note_loss(id, "the cloud has taken it back");
        }
        Ok(())
    }

    fn find_instance(&self, id: &str) -> Result<InstanceId, Refusal> {
        let own = InstanceId::parse(id).filter(|id| self.records.instances.contains(id));
        let found = own.or_else(|| self.fleet.by_provider_id.get(id).copied());
        found.ok_or_else(|| refusal::not_found(format!("there is no instance {id:?}")))
    }

    fn give_order(&mut self, id: InstanceId, order: Option<Order>, news: &str) {
        // The idle time starts again, or undraining would end an instance on the spot.
        self.edit_instance(id, |instance| (instance.order, instance.idle_since) = (order, None));
        let message = format!("instance {} {news}, on an operator's word", self.records.instances[&id].label(id));
        self.log_event("instance-order", None, message);
    }

    /// As a record like any other, so that its termination is finished after a crash.
    fn take_in_orphan(&mut self, provider_id: &str) {
        let id = InstanceId(self.records.next_serial(|serials| &mut serials.instance));
        let key = OfferingKey { instance_type: "orphan".into(), ..OfferingKey::default() };
        let mut orphan = Instance::new(key, Name::default(), InstanceState::Terminating, self.now);
        orphan.provider_id = Some(provider_id.to_owned());
        self.records.instances.insert(id, orphan);
        self.track_instance(id);
        self.agenda.push(Work::Instance(id));
        self.log_event("instance-released", None, format!("terminating orphan {provider_id}, on an operator's word"));
    }

    /// Moves containers off an instance that has an order, and notes when an empty one should go.
    pub(super) fn tend_release(&mut self, id: InstanceId) {
        if let Some(Order::Interrupt(at)) = self.records.instances[&id].order {
            self.note_reclaim(id, at);
        }
        let instance = &self.records.instances[&id];
        if let Some(Order::Interrupt(at)) = instance.order.filter(|_| instance.is_ready()) {
            if self.now >= at {
                return self.lose_instance(id, "the cloud has taken it back");
            }
            self.agenda.push_at(Work::Instance(id), at);
        }
        let is_interrupted = instance.is_interrupted();
        if instance.order.is_some() {
            for container_id in self.ledger.containers_on(id) {
                // A run or a task would lose its work, so it gets whatever time is left.
                let Some(container) =
                    self.records.containers.get(&container_id).filter(|container| !container.runs_to_completion())
                else {
                    continue;
                };
                // Its cluster is short from now on, not only once the unplace is confirmed.
                self.note_shortfall(&container.cluster.clone());
                if is_interrupted { self.hand_over(container_id) } else { self.retire(container_id) }
            }
        }
        let instance = &self.records.instances[&id];
        if let Some(limit) = instance.idle_limit(&self.config).filter(|_| instance.is_ready() && self.is_empty(id)) {
            let idle_since = match instance.idle_since {
                Some(since) => since,
                None => *self.records.instances.edit(&id).idle_since.insert(self.now),
            };
            let deadline = self.deadline(idle_since, limit);
            if self.now < deadline {
                self.agenda.push_at(Work::Instance(id), deadline);
            }
        }
        if self.cause_for_release(id).is_some() {
            self.fleet.releasable.insert(id);
        }
    }

    /// Comes after planning, so that an instance which a waiting cluster can use is not given up first.
    pub fn release_next(&mut self, budget: &mut Budget) -> bool {
        let Some(id) = self.fleet.releasable.pop_first() else { return false };
        budget.spend(1);
        if let Some(cause) = self.cause_for_release(id).filter(|_| !self.spare_for_warm_pool(id)) {
            let label = self.records.instances[&id].label(id);
            self.log_event("instance-released", None, format!("terminating instance {label}: {cause}"));
            self.retire_instance(id, &cause);
        }
        true
    }

    /// A reservation counts. So do a stray and a stuck unplace, unless only a terminate can end them.
    /// Best-effort containers never do.
    fn is_empty(&self, id: InstanceId) -> bool {
        let instance = &self.records.instances[&id];
        let is_released = matches!(instance.order, Some(Order::Release | Order::Interrupt(_)));
        let is_no_hindrance = |(container, claim): (_, &Claim)| {
            let container = &self.records.containers[&container];
            let is_stuck = claim.hold == Hold::Taken && container.state.is_leaving();
            is_stuck && (is_released || instance.is_unresponsive || instance.unhealthy.is_some())
                || container.is_best_effort()
        };
        let may_have_strays = instance.is_unchecked || !instance.strays.is_empty();
        self.ledger.claims_on(id).all(is_no_hindrance) && (!may_have_strays || is_released)
    }

    fn cause_for_release(&self, id: InstanceId) -> Option<String> {
        let instance = self.records.instances.get(&id)?;
        if !matches!(instance.state, InstanceState::Booting | InstanceState::Ready) || !self.is_empty(id) {
            return None;
        }
        match instance.order {
            // A drained instance is in the operator's hands, however idle or outdated.
            Some(Order::Drain) => return None,
            Some(Order::Release) => return Some("an operator has released it".to_owned()),
            Some(Order::Interrupt(_)) => return Some("the cloud is about to take it back".to_owned()),
            None => {}
        }
        if let Some(cause) = instance.unhealthy.as_deref().or(instance.drift(&self.config)) {
            return Some(cause.to_owned());
        }
        let limit = instance.idle_limit(&self.config)?;
        (self.now >= self.deadline(instance.idle_since?, limit))
            .then(|| format!("it has been idle for release_idle_after = {}", describe_duration(limit)))
    }
}
