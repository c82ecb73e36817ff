//! What can be launched. An offering rests after it sells out or fails to boot, so that other types get their
//! turn, and is halted when its boots keep failing, since each of those is paid for.

use serde::{Deserialize, Serialize};

use crate::backoff::Backoff;
use crate::contract::Reason;
use crate::ids::{InstanceId, Name};
use crate::manager::Manager;
use crate::work::Work;

const COOL_OFF: Backoff = Backoff { first: 1000, longest: 120_000 };

/// This many launches in a row whose instances fail to boot halt their type.
const HALT_AFTER_LAUNCHES: usize = 3;

#[derive(Default)]
pub struct Supply {
    /// How many instances of the type there are, in any state.
    pub in_use: u32,
    cooling: bool,
    failures: u32,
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

impl Manager {
    /// How many more instances of the offering may be launched now.
    pub fn available(&self, offering: usize) -> u32 {
        let supply = &self.fleet.supply[offering];
        if supply.cooling || self.halt_reason(offering).is_some() {
            return 0;
        }
        self.config.offerings[offering].limit.map_or(u32::MAX, |limit| limit.saturating_sub(supply.in_use))
    }

    /// Why none of the offering can be launched.
    pub fn shortage_reason(&self, offering: usize) -> Reason {
        let instance_type = &self.config.offerings[offering].instance_type;
        let supply = &self.fleet.supply[offering];
        self.halt_reason(offering).unwrap_or_else(|| match supply.last_failure.as_ref().filter(|_| supply.cooling) {
            Some(cause) => {
                Reason::new("unavailable", format!("waiting to try instances of type {instance_type} again: {cause}"))
            }
            None => Reason::new(
                "no-machines",
                "the machines that are large enough have too little room left; stop another cluster, or add a machine",
            ),
        })
    }

    /// Whether something is wrong with the offering, as opposed to all of it being in use.
    pub fn is_troubled(&self, offering: usize) -> bool {
        self.fleet.supply[offering].cooling || self.halt_reason(offering).is_some()
    }

    pub(super) fn halt_reason(&self, offering: usize) -> Option<Reason> {
        let offering = &self.config.offerings[offering];
        let failures = self.records.boot_failures.get(&offering.instance_type)?;
        (failures.settings == offering.fingerprint && failures.tokens.len() >= HALT_AFTER_LAUNCHES).then(|| {
            let message = format!(
                "launches of type {} are halted, because {HALT_AFTER_LAUNCHES} in a row failed to boot ({}); \
                 change its settings, or run `berth instances resume`",
                offering.instance_type, failures.cause,
            );
            Reason::new("halted", message)
        })
    }

    pub(super) fn cool_off(&mut self, instance_type: &str, cause: String) {
        let Some(offering) = self.config.offering_of(instance_type) else { return };
        let supply = &mut self.fleet.supply[offering];
        supply.last_failure = Some(cause);
        // A hundred instances that fail together count once.
        if !supply.cooling {
            supply.cooling = true;
            supply.failures += 1;
            self.agenda.push_at(Work::Offering(offering), self.now + COOL_OFF.after(supply.failures));
        }
    }

    pub fn reopen_offering(&mut self, offering: usize) {
        self.fleet.supply[offering].cooling = false;
        self.ledger.gains.any = true;
    }

    /// An instance that was launched with other settings says nothing about the offering as it is now.
    fn offering_behind(&self, id: InstanceId) -> Option<usize> {
        let instance = &self.records.instances[&id];
        self.config.offering_of(&instance.instance_type).filter(|_| instance.drift(&self.config).is_none())
    }

    pub(super) fn note_boot_failure(&mut self, id: InstanceId, cause: &str) {
        let Some(offering) = self.offering_behind(id).filter(|offering| self.halt_reason(*offering).is_none()) else {
            return;
        };
        let instance = &self.records.instances[&id];
        let (instance_type, settings) = (instance.instance_type.clone(), instance.settings);
        let cause = format!("instance {}: {cause}", instance.label(id));

        let earlier = self.records.boot_failures.get(&instance_type).filter(|failures| failures.settings == settings);
        let mut tokens = earlier.map(|failures| failures.tokens.clone()).unwrap_or_default();
        if !tokens.contains(&instance.token) {
            tokens.push(instance.token.clone());
        }
        self.records
            .boot_failures
            .insert(instance_type.clone(), BootFailures { settings, tokens, cause: cause.clone() });
        self.cool_off(&instance_type, cause);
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
        let halted: Vec<_> =
            (0..self.config.offerings.len()).filter(|offering| self.halt_reason(*offering).is_some()).collect();
        let resume = |offering: usize| {
            self.forget_boot_failures(offering);
            self.agenda.push_at(Work::Offering(offering), self.now);
            let instance_type = self.config.offerings[offering].instance_type.to_string();
            self.log_event("launches-resumed", None, format!("launches of type {instance_type} are resumed"));
            instance_type
        };
        halted.into_iter().map(resume).collect()
    }

    fn forget_boot_failures(&mut self, offering: usize) {
        let instance_type = &self.config.offerings[offering].instance_type;
        if self.records.boot_failures.contains(instance_type) {
            self.records.boot_failures.remove(instance_type);
            self.ledger.gains.any = true;
        }
    }
}
