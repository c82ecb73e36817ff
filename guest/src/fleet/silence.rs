//! Replaces an instance that the provider lists and that answers nothing.
//!
//! When most of the fleet is silent, the fault is more likely on the way there. Then nothing is replaced, and every
//! count starts again. Nothing here is stored, so the manager's own downtime counts for nothing.

use std::collections::BTreeMap;

use crate::config::describe_duration;
use crate::contract::Millis;
use crate::ids::InstanceId;
use crate::manager::Manager;
use crate::operations::Attempt;

#[derive(Default)]
pub struct Silence {
    /// From the first listing of its containers that got no answer.
    since: BTreeMap<InstanceId, Millis>,
    /// When most of the fleet was last found silent.
    outage_at: Millis,
    /// When any instance last answered.
    answer_at: Millis,
}

impl Silence {
    pub fn forget(&mut self, id: InstanceId) {
        self.since.remove(&id);
    }
}

impl Manager {
    pub fn note_answer(&mut self, id: InstanceId) {
        self.fleet.silence.forget(id);
        self.fleet.silence.answer_at = self.now;
    }

    pub fn note_silence(&mut self, id: InstanceId, listing: &Attempt) {
        let (silence, grace) = (&mut self.fleet.silence, self.config.missing_grace);
        let since = *silence.since.entry(id).or_insert(self.now);
        if silence.since.len() * 2 > self.fleet.ready.len() {
            silence.outage_at = self.now;
        }
        let since = since.max(silence.outage_at).max(self.awake_since);
        // A large fleet takes long to list, so the others must be known to have answered meanwhile.
        if listing.at >= since + grace && silence.answer_at >= since + grace / 2 {
            self.lose_instance(
                id,
                &format!("it has answered nothing for missing_grace = {}", describe_duration(grace)),
            );
        }
    }
}
