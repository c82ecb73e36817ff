//! Fleets that containers have left half empty.

use serde_json::{Value, json};

use super::World;

/// One type, whose instances hold two containers of 30 GiB.
pub const PRICED: &str = "instance_types = [{ name = 'standard', resources.memory = '60g', price = 2 }]\n";

/// The same, and a type of half the size and price.
pub const SIZES: &str = "instance_types = [
    { name = 'small', resources.memory = '30g', price = 1 },
    { name = 'standard', resources.memory = '60g', price = 2 },
]\n";

/// One movable group of 30 GiB. `more` can add to that what a group's spec can.
pub fn movable(count: u32, more: Value) -> Value {
    let mut group = json!({"name": "worker", "count": count, "movable": true});
    group.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
    json!({"groups": [group]})
}

impl World {
    /// Leaves each of these alone on an instance that has 30 GiB to spare.
    pub fn decay(&mut self, clusters: &[(&str, Value)]) {
        for (name, body) in clusters {
            self.put(name, body.clone());
            self.wait(name, "running");
            self.up_and_running(&format!("{name}-filler"), 1);
        }
        for (name, _) in clusters {
            self.down(&format!("{name}-filler"));
            self.wait(&format!("{name}-filler"), "stopped");
        }
    }

    /// Two instances, of which the first has the container of `a`, and the second that of `b`, which is not movable.
    pub fn decayed(settings: &str, a: Value) -> Self {
        let mut world = Self::new(settings);
        world.decay(&[("a", a), ("b", super::workers(1))]);
        assert_eq!(world.alive().len(), 2);
        world
    }

    /// The message of the latest event with this code.
    #[track_caller]
    pub fn last_event(&self, code: &str) -> &str {
        &self.events.iter().rfind(|event| event.code == code).unwrap_or_else(|| panic!("no event {code}")).message
    }
}
