//! What can be launched. An offering rests after it sells out or fails to boot, so that other types get their
//! turn, and is halted when its boots keep failing, since each of those is paid for.

use serde::{Deserialize, Serialize};

use crate::backoff::Backoff;
use crate::contract::{Millis, Reason};
use crate::ids::{InstanceId, Name};
use crate::ledger::Stock;
use crate::manager::Manager;
use crate::offering::OfferingKey;
use crate::work::Work;

const COOL_OFF: Backoff = Backoff { first: 1000, longest: 120_000 };

/// The cool-offs after this many failures come to 15 s.
const BRIEF_FAILURES: u32 = 4;

/// An instance that is lost this soon after its boot may have been doomed by its image or its containers.
/// Replacing such instances slows down too, until none has been lost early for a while.
const EARLY_LOSS_WITHIN: Millis = 60_000;
const EARLY_LOSS: Backoff = Backoff { first: 250, longest: 300_000 };
const EARLY_LOSSES_FORGOTTEN_AFTER: Millis = 1_800_000;

/// After the cloud has taken back a spot instance, or a machine has proved unhealthy, others are preferred for this long.
const AVOIDED_FOR: Millis = 600_000;

/// This many launches in a row whose instances fail to boot halt their type.
const HALT_AFTER_LAUNCHES: usize = 3;

#[derive(Default)]
pub struct Supply {
    /// How many instances of the type there are, in any state.
    pub in_use: u32,
    cooling: bool,
    failures: u32,
    early_losses: u32,
    last_early_loss: Millis,
    /// When the latest cause to avoid it arose, and until when it is avoided.
    avoided: (Millis, Millis),
    /// What went wrong with the offering, unless an instance of it has booted since.
    pub last_failure: Option<String>,
}

/// Stored, so that restarting the server does not start the spending again.
#[derive(Serialize, Deserialize)]
pub struct BootFailures {
    /// The offering's fingerprint. Changed settings deserve a new try.
    settings: u64,
    tokens: Vec<Name>,
    cause: String,
}

impl Stock for Manager {
    fn available(&self, offering: usize) -> u32 {
        let supply = &self.fleet.supply[offering];
        if self.is_troubled(offering) {
            return 0;
        }
        self.config.offerings[offering].limit.map_or(u32::MAX, |limit| limit.saturating_sub(supply.in_use))
    }
}

impl Manager {
    pub fn instances_of(&self, offering: usize) -> u32 {
        self.fleet.supply[offering].in_use
    }

    /// Why none of the offering can be launched.
    pub fn shortage_reason(&self, offering: usize) -> Reason {
        let instance_type = &self.config.offerings[offering].key;
        let supply = &self.fleet.supply[offering];
        self.halt_reason(offering).unwrap_or_else(|| match supply.last_failure.as_ref().filter(|_| supply.cooling) {
            Some(cause) => {
                Reason::new("unavailable", format!("waiting to try instances of type {instance_type} again: {cause}"))
            }
            None if self.is_avoided(offering) => Reason::new(
                "unavailable",
                format!("type {instance_type} has just lost an instance, so it is launched only if no other will do"),
            ),
            None => Reason::new(
                "no-machines",
                "the machines or types that suit it are all in use, with too little room left; \
                 stop another cluster, add a machine, or raise a type's limit",
            ),
        })
    }

    /// Whether it is resting after one of its first few failures.
    pub fn may_soon_return(&self, offering: usize) -> bool {
        let supply = &self.fleet.supply[offering];
        if supply.cooling { supply.failures <= BRIEF_FAILURES } else { self.is_avoided(offering) }
    }

    /// Whether something is wrong with the offering, as opposed to all of it being in use.
    pub fn is_troubled(&self, offering: usize) -> bool {
        self.fleet.supply[offering].cooling || self.is_avoided(offering) || self.halt_reason(offering).is_some()
    }

    fn is_avoided(&self, offering: usize) -> bool {
        self.now < self.fleet.supply[offering].avoided.1
    }

    /// A cause that is known already changes nothing, so it can be told again.
    fn avoid(&mut self, offering: usize, at: Millis) {
        let avoided = &mut self.fleet.supply[offering].avoided;
        if at > avoided.0 {
            *avoided = (at, self.now + AVOIDED_FOR);
        }
    }

    /// The cloud is short of that type, so the next one would most likely be taken too.
    pub(super) fn note_reclaim(&mut self, id: InstanceId, at: Millis) {
        let instance = &self.records.instances[&id];
        if let Some(offering) = instance.offering.filter(|_| instance.key.market.as_deref() == Some("spot")) {
            self.avoid(offering, at);
        }
    }

    /// A type of which only one can exist is one machine, and would come back as it is.
    pub fn note_unhealthy(&mut self, id: InstanceId) {
        let offering = self.records.instances[&id].offering;
        if let Some(offering) = offering.filter(|offering| self.config.offerings[*offering].limit == Some(1)) {
            self.avoid(offering, self.now);
        }
    }

    /// The other types have not been enough for the cluster, and waiting would be worse.
    pub fn stop_avoiding_for(&mut self, cluster: &Name) {
        let avoided: Vec<_> = (0..self.config.offerings.len()).filter(|offering| self.is_avoided(*offering)).collect();
        let needs = if avoided.is_empty() { Vec::new() } else { self.needs_in(cluster, self.zone_of(cluster)) };
        for offering in avoided {
            let (offered, supply) = (&self.config.offerings[offering], &mut self.fleet.supply[offering]);
            let has_stock = offered.limit.is_none_or(|limit| supply.in_use < limit);
            if has_stock && needs.iter().any(|need| need.want.count_on(offered) > 0) {
                (supply.avoided.1, self.ledger.gains.any) = (0, true);
            }
        }
    }

    pub(super) fn halt_reason(&self, offering: usize) -> Option<Reason> {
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

    pub(super) fn cool_off(&mut self, key: &OfferingKey, cause: String) {
        let Some(offering) = self.config.offering_of(key) else { return };
        let supply = &mut self.fleet.supply[offering];
        supply.last_failure = Some(cause);
        // A hundred instances that fail together count once.
        if !supply.cooling {
            supply.cooling = true;
            supply.failures += 1;
            self.agenda.push_at(Work::Offering(offering), self.now + COOL_OFF.after(supply.failures));
        }
    }

    pub(super) fn note_loss(&mut self, id: InstanceId, cause: &str) {
        let instance = &self.records.instances[&id];
        let Some(offering) = self.offering_behind(id).filter(|_| self.now < instance.since + EARLY_LOSS_WITHIN) else {
            return;
        };
        let supply = &mut self.fleet.supply[offering];
        supply.last_failure = Some(format!("instance {} was lost right after its boot: {cause}", instance.label(id)));
        if !std::mem::replace(&mut supply.cooling, true) {
            let is_series = self.now < supply.last_early_loss + EARLY_LOSSES_FORGOTTEN_AFTER;
            (supply.early_losses, supply.last_early_loss) =
                (if is_series { supply.early_losses + 1 } else { 1 }, self.now);
            self.agenda.push_at(Work::Offering(offering), self.now + EARLY_LOSS.after(supply.early_losses));
        }
    }

    pub fn reopen_offering(&mut self, offering: usize) {
        self.fleet.supply[offering].cooling = false;
        self.ledger.gains.any = true;
    }

    /// An instance that was launched with other settings says nothing about the offering as it is now.
    pub(super) fn offering_behind(&self, id: InstanceId) -> Option<usize> {
        let instance = &self.records.instances[&id];
        instance.offering.filter(|_| instance.drift(&self.config).is_none())
    }

    pub(super) fn note_boot_failure(&mut self, id: InstanceId, cause: &str) {
        let Some(offering) = self.offering_behind(id).filter(|offering| self.halt_reason(*offering).is_none()) else {
            return;
        };
        let instance = &self.records.instances[&id];
        let (key, name, settings) =
            (instance.key.clone(), self.config.offerings[offering].name.clone(), instance.settings);
        let cause = format!("instance {}: {cause}", instance.label(id));

        let earlier = self.records.boot_failures.get(&name).filter(|failures| failures.settings == settings);
        let mut tokens = earlier.map(|failures| failures.tokens.clone()).unwrap_or_default();
        if !tokens.contains(&instance.token) {
            tokens.push(instance.token.clone());
        }
        self.records.boot_failures.insert(name, BootFailures { settings, tokens, cause: cause.clone() });
        self.cool_off(&key, cause);
        if let Some(reason) = self.halt_reason(offering) {
            self.log_event("launches-halted", None, reason.message);
        }
    }

    pub(super) fn note_boot(&mut self, id: InstanceId) {
        let Some(offering) = self.offering_behind(id) else { return };
        self.forget_boot_failures(offering);
        let supply = &mut self.fleet.supply[offering];
        if !supply.cooling {
            (supply.failures, supply.last_failure) = (0, None);
        }
    }

    pub fn resume_launches(&mut self) -> Vec<String> {
        let is_held_back = |offering: &usize| {
            self.halt_reason(*offering).is_some() || self.undersize_of(&self.config.offerings[*offering]).is_some()
        };
        let held_back: Vec<_> = (0..self.config.offerings.len()).filter(is_held_back).collect();
        let resume = |offering: usize| {
            self.forget_boot_failures(offering);
            self.forget_undersize(offering);
            self.agenda.push_at(Work::Offering(offering), self.now);
            let name = self.config.offerings[offering].name.to_string();
            self.log_event("launches-resumed", None, format!("launches of type {name} are resumed"));
            name
        };
        held_back.into_iter().map(resume).collect()
    }

    fn forget_boot_failures(&mut self, offering: usize) {
        let name = &self.config.offerings[offering].name;
        if self.records.boot_failures.contains(name) {
            self.records.boot_failures.remove(name);
            self.ledger.gains.any = true;
        }
    }
}
