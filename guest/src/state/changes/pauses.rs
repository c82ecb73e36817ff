//! Back-offs and throttles, as they are stored and taken up again.

use crate::base::{Millis, Name};
use crate::state::queues::{Operation, Work};
use crate::state::records::Pause;
use crate::state::store::State;

impl State {
    /// The offering's back-off has begun.
    pub fn pause_offering(&mut self, offering: usize, until: Millis) {
        let availability = &self.availability[offering];
        let (failures, cause) = (availability.failures, availability.last_failure.clone().unwrap_or_default());
        self.records.pauses.insert(self.offering_pause(offering), Pause { until, failures, cause });
        self.wake_at(Work::Offering(offering), until);
    }

    /// The provider has just throttled it.
    pub fn store_throttle(&mut self, operation: &Operation) {
        if let Some((pool, until, cause)) = self.operations.throttle_of(operation) {
            self.records
                .pauses
                .insert(self.throttle_pause(pool, operation.method()), Pause { until, failures: 0, cause });
        }
    }

    /// At a start. Those that are over are dropped.
    pub(in crate::state) fn resume_pauses(&mut self) {
        for key in self.records.pauses.keys() {
            if self.records.pauses[&key].until <= self.now {
                self.records.pauses.remove(&key);
            }
        }
        for offering in 0..self.config.offerings.len() {
            let Some(pause) = self.records.pauses.get(&self.offering_pause(offering)) else { continue };
            let (availability, until) = (&mut self.availability[offering], pause.until);
            (availability.is_backing_off, availability.failures) = (true, pause.failures);
            availability.last_failure = Some(pause.cause.clone());
            self.wake_at(Work::Offering(offering), until);
        }
        for (pool, method) in
            (0..self.config.pools.len()).flat_map(|pool| Operation::METHODS.map(|method| (pool, method)))
        {
            if let Some(Pause { until, cause, .. }) = self.records.pauses.get(&self.throttle_pause(pool, method)) {
                self.operations.throttle(pool, method, *until, cause);
            }
        }
    }

    /// With its settings, since changed ones deserve a new try.
    fn offering_pause(&self, offering: usize) -> Name {
        let offering = &self.config.offerings[offering];
        format!("offering {} {}", offering.name, offering.fingerprint).into()
    }

    fn throttle_pause(&self, pool: usize, method: &str) -> Name {
        format!("throttle {} {method}", self.config.pools[pool].name).into()
    }
}
