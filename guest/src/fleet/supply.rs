//! Rests an offering after it sells out or fails to boot, so that other types get their turn.

use crate::backoff::Backoff;
use crate::manager::Manager;
use crate::work::Work;

const COOL_OFF: Backoff = Backoff { first: 1000, longest: 120_000 };

#[derive(Default)]
pub struct Supply {
    cooling: bool,
    failures: u32,
    last_failure: Option<String>,
}

impl super::Fleet {
    pub fn is_open(&self, offering: usize) -> bool {
        !self.supply[offering].cooling
    }

    /// What went wrong with the offering, unless an instance of it has booted since.
    pub fn last_failure(&self, offering: usize) -> Option<&str> {
        self.supply[offering].last_failure.as_deref()
    }
}

impl Manager {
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

    pub(super) fn trust_offering(&mut self, instance_type: &str) {
        if let Some(offering) = self.config.offering_of(instance_type)
            && self.fleet.is_open(offering)
        {
            self.fleet.supply[offering] = Supply::default();
        }
    }
}
