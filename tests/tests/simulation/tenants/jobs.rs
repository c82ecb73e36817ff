//! Submits jobs, and checks that none is lost and that each task's outcome is what happened to it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use berth_host::internals::contract::{JobSpec, JobStatus};
use berth_tests::world::{MINUTE, World, job_spec};
use fastrand::Rng;
use serde_json::json;

use super::workload::{self, TENANTS};
use crate::audit::View;

const RETRIES: u32 = 1;

#[derive(Default)]
pub struct Jobs {
    acknowledged: BTreeSet<String>,
    may_be_cancelled: BTreeSet<String>,
    /// The code that each container was made to exit with.
    exits: HashMap<String, i32>,
    /// By job: how many tasks had succeeded at the last check, and its state if that was final.
    progress: BTreeMap<String, (u32, Option<String>)>,
}

fn is_over(job: &JobStatus) -> bool {
    !matches!(&*job.state, "queued" | "running" | "stopping")
}

impl Jobs {
    /// There are few names, so that some submissions are repeats.
    pub fn submit_or_cancel(&mut self, world: &mut World, random: &mut Rng) -> String {
        let number = random.usize(..12);
        let name = format!("j{number}");
        if random.u32(..8) == 0 {
            self.may_be_cancelled.insert(name.clone());
            let note = format!("cancel {name}");
            let _unanswered_or_refused = world.write(move |session| session.cancel_job(&name));
            return note;
        }
        let timeout = (random.u32(..4) == 0).then(|| random.u64(..5 * MINUTE));
        let spec = JobSpec {
            annotations: berth_tests::world::workload("job"),
            tenant: Some(TENANTS[number % TENANTS.len()].to_owned()),
            priority: workload::priority(random),
            ranking: ["best-fit", "spread", "sampling"][random.usize(..3)].to_owned(),
            retries: RETRIES,
            timeout,
            // Only with a timeout, since it may then never find room.
            max_instances: timeout.map(|_| random.u32(..2)),
            ..job_spec(&name, random.u32(1..8), json!({"resources": workload::size(random)}))
        };
        let note = format!("{spec:?}");
        if let Ok(Ok(())) = world.write(move |session| session.submit_job(&spec)) {
            self.acknowledged.insert(name);
        }
        note
    }

    pub fn exited(&mut self, container: &str, code: i32) {
        self.exits.insert(container.to_owned(), code);
    }

    pub fn are_over(&self, world: &mut World) -> bool {
        world.read(|session| session.list_jobs(None, None, None, u32::MAX)).iter().all(is_over)
    }

    pub fn check(&mut self, world: &mut World, view: &View, seen: &mut BTreeSet<String>) {
        let jobs = world.read(|session| session.list_jobs(None, None, None, u32::MAX));
        for name in &self.acknowledged {
            assert!(jobs.iter().any(|job| job.name == *name), "job {name} was forgotten");
        }
        for job in &jobs {
            let (succeeded, outcome) = self
                .progress
                .insert(job.name.clone(), (job.succeeded, is_over(job).then(|| job.state.clone())))
                .unwrap_or_default();
            assert!(
                job.succeeded >= succeeded && outcome.as_ref().is_none_or(|state| *state == job.state),
                "{job:?} has gone back"
            );
            if outcome.is_none() {
                self.check_tasks(world, view, job);
                seen.extend(job.reason.iter().map(|reason| reason.code.clone()));
            }
        }
    }

    fn check_tasks(&self, world: &mut World, view: &View, job: &JobStatus) {
        let tasks = world.tasks(&job.name);
        let cluster = format!("job.{}", job.name);
        let own = || view.containers.iter().filter(|container| container.cluster == cluster);
        let placed: BTreeSet<_> = own()
            .filter(|container| !matches!(&*container.state, "waiting" | "stopping"))
            .map(|container| &container.id)
            .collect();
        let bound: BTreeSet<_> =
            tasks.iter().filter(|task| task.state == "running").filter_map(|task| task.container.as_ref()).collect();
        assert_eq!(placed, bound, "each container of {job:?} has one task");

        for task in &tasks {
            let is_its = |request: &&berth_host::internals::contract::ContainerRequest| {
                request.cluster == cluster
                    && request
                        .env
                        .iter()
                        .any(|variable| variable.name == "BERTH_TASK_INDEX" && variable.value == task.index.to_string())
            };
            let started: Vec<_> = world.network.started.values().map(|(_, request)| request).filter(is_its).collect();
            assert!(started.len() <= task.attempts as usize, "{task:?} was started {} times", started.len());
            let exit = task.container.as_ref().and_then(|id| self.exits.get(id));
            assert!(task.state != "succeeded" || exit == Some(&0), "{task:?} did not exit with 0");
            assert!(task.state != "failed" || task.attempts > RETRIES, "{task:?} was given up early");
        }
        let count = |state| tasks.iter().filter(|task| task.state == state).count() as u32;
        assert_eq!((job.succeeded, job.failed), (count("succeeded"), count("failed")));
        let is_truthful = match &*job.state {
            "succeeded" => job.succeeded == job.tasks,
            "failed" => {
                job.succeeded + job.failed == job.tasks
                    || job.succeeded == 0 && job.reason.as_ref().unwrap().code == "fatal"
            }
            "cancelled" => self.may_be_cancelled.contains(&job.name),
            "queued" | "running" => job.reason.is_some() || job.running + job.succeeded + job.failed == job.tasks,
            _ => true,
        };
        assert!(is_truthful && (!is_over(job) || own().next().is_none()), "{job:?}");
    }
}
