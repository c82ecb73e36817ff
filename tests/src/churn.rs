//! A fleet on which clusters, runs, jobs and instances come and go for ever, each under a new name.

use std::collections::VecDeque;

use berth_host::internals::contract::{Home, Millis};
use fastrand::Rng;
use serde_json::json;

use crate::world::{Disk, MINUTE, World, job_spec, owned, run_spec, workload};

pub const DAY: Millis = 24 * 60 * MINUTE;

const CONFIG: &str = "
    instance_types = [{ name = 'standard', resources = { memory = '60g', cpus = 16 }, price = 1 }]
    tenants = { first = {}, second = {} }
    fleet = { release_idle_after = '2m', reconcile_every = '30s' }";

/// Where the runs go.
const STANDING: &str = "standing";
const CLUSTER_MINUTES: usize = 5;

/// How many begin in each minute.
#[derive(Clone, Copy)]
pub struct Pace {
    pub clusters: u32,
    pub runs: u32,
    pub jobs: u32,
    pub tasks_of_a_job: u32,
}

pub struct Churn {
    pub world: World,
    pace: Pace,
    random: Rng,
    serial: u64,
    clusters: VecDeque<String>,
    /// How many containers have come and gone.
    pub containers: usize,
}

impl Churn {
    pub fn new(pace: Pace, disk: Disk) -> Self {
        let mut world = World::new(CONFIG);
        world.disk = disk;
        world.restart();
        world.put(STANDING, owned("first", 1, 1, json!({"memory": "1g"})));
        Self { world, pace, random: Rng::with_seed(1), serial: 0, clusters: VecDeque::new(), containers: 0 }
    }

    pub fn run_a_minute(&mut self) {
        self.begin_work();
        self.world.run_for(MINUTE / 2);
        self.end_work();
        if self.random.u32(..10) == 0 {
            let lost = self.random.choice(self.world.alive()).expect("there is a fleet");
            self.world.cloud.lose(self.world.now, &lost);
        }
        self.world.run_for(MINUTE / 2);
        self.forget_what_the_test_has_seen();
    }

    /// Stops all but the standing cluster, and waits until its room is released.
    pub fn come_to_rest(&mut self) {
        self.clusters.drain(..).for_each(|name| self.world.down(&name));
        for _ in 0..10 {
            self.end_work();
            self.world.run_for(MINUTE);
        }
    }

    pub fn guest_bytes(&mut self) -> usize {
        self.world.read(|session| Ok(session.memory_bytes()))
    }

    fn fresh_name(&mut self, kind: &str) -> String {
        self.serial += 1;
        format!("{kind}-{:08}", self.serial)
    }

    fn begin_work(&mut self) {
        for _ in 0..self.pace.clusters {
            let (name, count) = (self.fresh_name("cluster"), self.random.u32(1..6));
            let size = json!({"memory": format!("{}m", self.random.u32(1000..30_000)), "cpus": self.random.u32(1..5)});
            self.world.put(&name, owned(["first", "second"][self.random.usize(..2)], count, count, size));
            self.clusters.push_back(name);
        }
        let run = |name: String| run_spec(&name, Home::Shared(STANDING.to_owned()), None, json!({}));
        let runs: Vec<_> = (0..self.pace.runs).map(|_| run(self.fresh_name("run"))).collect();
        let submitted = self
            .world
            .write(move |session| runs.iter().map(|run| session.submit_run(run)).collect::<Result<Result<(), _>, _>>());
        submitted.unwrap().unwrap();
        for _ in 0..self.pace.jobs {
            let mut job =
                job_spec(&self.fresh_name("job"), self.pace.tasks_of_a_job, json!({"resources": {"memory": "1g"}}));
            (job.tenant, job.annotations) = (Some("second".to_owned()), workload("nightly"));
            self.world.submit_job(job).unwrap();
        }
    }

    fn end_work(&mut self) {
        while self.clusters.len() > CLUSTER_MINUTES * self.pace.clusters as usize {
            self.clusters.pop_front().inspect(|name| self.world.down(name));
        }
        for container in self.world.containers() {
            let ends_by_itself = container.cluster.starts_with("job.") || container.group.starts_with("run.");
            if ends_by_itself && container.state == "running" {
                self.world.kill(&container.id, 0, true);
            }
        }
    }

    /// So that the process's own memory says something about Berth.
    fn forget_what_the_test_has_seen(&mut self) {
        let World { now, cloud, network, calls, events, .. } = &mut self.world;
        calls.clear();
        events.clear();
        cloud.forget_expired(*now + DAY);
        let known = network.started.len();
        network.started.retain(|id, (home, _)| cloud.list_containers(home).iter().any(|listed| listed.id == *id));
        self.containers += known - network.started.len();
    }
}
