//! Counts instance time from what the cloud is asked to do, and so takes no figure on the component's word.

use std::collections::{BTreeMap, HashMap};

use crate::model::contract::Millis;

struct Instance {
    instance_type: String,
    /// Per hour, in millionths.
    price: Option<u64>,
    launched_at: Millis,
    containers: u32,
    /// Since when it is ready and empty.
    idle_since: Option<Millis>,
}

/// What the instances of one type came to. Times are in milliseconds.
#[derive(Default)]
pub struct Usage {
    pub launched: u32,
    pub time: u128,
    pub unpriced_time: u128,
    /// Time multiplied by price.
    pub cost: u128,
}

#[derive(Default)]
pub struct Meter {
    instances: HashMap<String, Instance>,
    pub by_type: BTreeMap<String, Usage>,
    pub idle_time: u128,
    pub peak: usize,
}

impl Meter {
    pub fn launched(&mut self, now: Millis, id: &str, instance_type: &str, price: Option<u64>) {
        let instance_type = instance_type.to_owned();
        let instance = Instance { instance_type, price, launched_at: now, containers: 0, idle_since: None };
        self.instances.entry(id.to_owned()).or_insert(instance);
    }

    /// The instance is ready, and gains or loses this many containers.
    pub fn change(&mut self, now: Millis, id: &str, containers: i32) {
        let Some(instance) = self.instances.get_mut(id) else { return };
        self.idle_time += u128::from(now - instance.idle_since.unwrap_or(now));
        instance.containers = instance.containers.saturating_add_signed(containers);
        instance.idle_since = (instance.containers == 0).then_some(now);
    }

    pub fn terminated(&mut self, now: Millis, id: &str) {
        let Some(instance) = self.instances.remove(id) else { return };
        let (usage, time) =
            (self.by_type.entry(instance.instance_type).or_default(), u128::from(now - instance.launched_at));
        usage.launched += 1;
        usage.time += time;
        match instance.price {
            Some(price) => usage.cost += time * u128::from(price),
            None => usage.unpriced_time += time,
        }
        self.idle_time += u128::from(now - instance.idle_since.unwrap_or(now));
    }

    /// Call it once a moment has settled, so that an instance and its successor do not count as two.
    pub fn note_peak(&mut self) {
        self.peak = self.peak.max(self.instances.len());
    }

    pub fn stop(&mut self, now: Millis) {
        let ids: Vec<_> = self.instances.keys().cloned().collect();
        ids.iter().for_each(|id| self.terminated(now, id));
    }
}
