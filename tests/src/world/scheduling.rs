//! Jobs and outside schedulers, as a test asks for them.

use berth_host::internals::contract::{
    Assignment, FrameworkSpec, GroupSpec, JobSpec, JobStatus, Millis, Offer, Refusal, TaskStatus, Transaction, Verdict,
};
use serde_json::{Value, json};

use super::{SECOND, World, spec};

/// Containers have 30 GiB. `more` can add to that what a group's spec can.
fn group(more: Value) -> GroupSpec {
    let mut own = json!({"name": "g", "count": 1});
    own.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
    spec("c", json!({"groups": [own]})).groups.remove(0)
}

/// With two retries, and no timeouts.
pub fn job_spec(name: &str, tasks: u32, more: Value) -> JobSpec {
    let GroupSpec { template, placement, .. } = group(more);
    JobSpec {
        name: name.to_owned(),
        tenant: None,
        priority: 0,
        tasks,
        template,
        placement,
        ranking: "best-fit".to_owned(),
        retries: 2,
        task_timeout: None,
        timeout: None,
        max_instances: None,
        annotations: vec![],
        extensions: vec![],
    }
}

pub fn assignment(name: &str, instance: &str, more: Value) -> Assignment {
    let (GroupSpec { template, placement, .. }, name, instance) = (group(more), name.to_owned(), instance.to_owned());
    Assignment {
        name,
        instance,
        offer: None,
        template,
        placement,
        timeout: None,
        annotations: vec![],
        extensions: vec![],
    }
}

/// An incremental one.
pub fn transaction(scheduler: &str, assignments: Vec<Assignment>) -> Transaction {
    Transaction {
        scheduler: scheduler.to_owned(),
        tenant: None,
        priority: 0,
        is_atomic: false,
        assignments,
        extensions: vec![],
    }
}

/// It has 30 s to answer.
pub fn framework(name: &str, tenant: &str) -> FrameworkSpec {
    FrameworkSpec {
        name: name.to_owned(),
        tenant: Some(tenant.to_owned()),
        placement: group(json!({})).placement,
        minimum: vec![],
        offer_timeout: 30 * SECOND,
        extensions: vec![],
    }
}

impl World {
    pub fn submit_job(&mut self, spec: JobSpec) -> Result<(), Refusal> {
        self.write(move |session| session.submit_job(&spec)).unwrap()
    }

    #[track_caller]
    pub fn job(&mut self, name: &str) -> JobStatus {
        self.read(|session| session.get_job(name)).expect("the job exists")
    }

    pub fn tasks(&mut self, job: &str) -> Vec<TaskStatus> {
        self.read(|session| session.list_tasks(job, 0, u32::MAX)).unwrap()
    }

    pub fn commit(&mut self, transaction: Transaction) -> Result<Vec<Verdict>, Refusal> {
        self.write(move |session| session.commit(&transaction)).unwrap()
    }

    pub fn register(&mut self, spec: FrameworkSpec) -> Result<(), Refusal> {
        self.write(move |session| session.register(&spec)).unwrap()
    }

    /// Those that were open before this call's own step.
    pub fn offers(&mut self, framework: &str) -> Vec<Offer> {
        let name = framework.to_owned();
        self.write(move |session| session.take_offers(&name, None, u32::MAX)).unwrap().unwrap()
    }

    pub fn decline(&mut self, framework: &str, offers: &[Offer], filter: Millis) {
        let (name, ids) = (framework.to_owned(), offers.iter().map(|offer| offer.id.clone()).collect::<Vec<_>>());
        self.write(move |session| session.decline(&name, &ids, filter)).unwrap().unwrap();
    }
}
