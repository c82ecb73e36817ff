//! Runs, samples, notices and plans, as a test asks for them.

use berth_host::internals::contract::{Bill, Consumer, Home, Millis, Property, Refusal, RunSpec, RunStatus, Sample};
use serde_json::{Value, json};

use super::{World, spec};

/// A run of a 1 GiB container. `group` can add to that what a group's spec can.
pub fn run_spec(name: &str, home: Home, timeout: Option<Millis>, group: Value) -> RunSpec {
    let mut own = json!({"name": "run", "count": 1, "resources": {"memory": "1g"}});
    own.as_object_mut().unwrap().extend(group.as_object().cloned().unwrap_or_default());
    let group = spec(name, json!({"groups": [own]})).groups.remove(0);
    let (template, placement) = (group.template, group.placement);
    RunSpec { name: name.to_owned(), home, template, placement, timeout, annotations: vec![], extensions: vec![] }
}

/// The annotations that have a run or job recorded in the history.
pub fn workload(name: &str) -> Vec<Property> {
    vec![Property { name: "workload".to_owned(), value: name.to_owned() }]
}

/// A complete sample of a plain metric, in thousandths.
pub fn load(total: u64) -> Sample {
    let consumers =
        vec![Consumer { name: String::new(), wanted: total, granted: None, needs: vec![], extensions: Vec::new() }];
    Sample { consumers, offer: vec![], is_complete: true, idle: vec![], extensions: vec![] }
}

impl World {
    #[track_caller]
    pub fn run(&mut self, name: &str) -> RunStatus {
        self.read(|session| session.get_run(name)).expect("the run exists")
    }

    pub fn interrupt(&mut self, id: &str, notice: Millis) -> Result<(), Refusal> {
        let id = id.to_owned();
        self.write(move |session| session.interrupt(&id, notice)).unwrap()
    }

    pub fn bill(&mut self) -> Bill {
        self.read(|session| session.get_bill())
    }
}
