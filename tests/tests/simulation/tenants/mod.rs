//! A second simulation, of a fleet that is too small for its tenants' clusters, jobs and outside schedulers.

mod jobs;
mod schedulers;
mod sharing;
mod workload;

use std::collections::BTreeSet;

use berth_host::internals::contract::{Amount, InstanceStatus, Measurement, Millis, amount_of};
use berth_host::internals::sim::Behaviour;
use berth_tests::world::{DiskMode, MINUTE, SECOND, World, spec};
use fastrand::Rng;
use jobs::Jobs;
use schedulers::Schedulers;
use sharing::Sharing;

use crate::audit::{View, nothing_is_forgotten, nothing_is_overcommitted};
use crate::audit_pace::AuditPace;
use crate::faults::{History, fate};

const TURNS: usize = 250;

/// Events, reasons and verdicts that some seed must come to, or the checks would prove little.
pub const TO_COVER: [&str; 14] = [
    "preempted",
    "container-evicted",
    "held",
    "quota",
    "no-spare-room",
    "job-succeeded",
    "job-failed",
    "job-max-instances",
    "instance-lost",
    "overcommit",
    "aborted",
    "already-placed",
    "offer-accepted",
    "offer-gone",
];

pub struct Simulation {
    pub world: World,
    pub history: History,
    seed: u64,
    random: Rng,
    sharing: Sharing,
    jobs: Jobs,
    schedulers: Schedulers,
    seen: BTreeSet<String>,
    pace: AuditPace,
}

impl Simulation {
    pub fn new(seed: u64) -> Self {
        let (mut random, mut history) = (Rng::with_seed(seed), History::default());
        let config = workload::config(&mut random);
        let mut world = World::new(&config);
        history.note(&world, &config);
        let (mut network_random, fault_percent) = (random.fork(), [0, 0, 5, 20][random.usize(..4)]);
        world.chance = Some(Box::new(move |action| fate(&mut network_random, fault_percent, action)));
        world.cloud.behaviour = Behaviour { boot_time: random.u64(..8 * SECOND), ..Behaviour::default() };
        let (sharing, jobs, schedulers, seen, pace) = Default::default();
        Self { world, history, seed, random, sharing, jobs, schedulers, seen, pace }
    }

    pub fn run(&mut self) {
        for _ in 0..TURNS {
            self.take_turn();
            self.check();
        }
        self.heal();
        self.finish_the_jobs();
    }

    pub fn seen(&self) -> impl Iterator<Item = String> {
        self.world.events.iter().map(|event| event.code.clone()).chain(self.seen.iter().cloned())
    }

    fn take_turn(&mut self) {
        if !self.world.is_up() {
            let downtime = [0, 10 * SECOND, 5 * MINUTE][self.random.usize(..3)];
            self.run_for(downtime);
            return self.world.restart();
        }
        let disk = if self.random.u32(..25) == 0 {
            [DiskMode::Full, DiskMode::Unconfirmed][self.random.usize(..2)]
        } else {
            DiskMode::Healthy
        };
        self.world.disk.set_mode(disk);
        let (world, random) = (&mut self.world, &mut self.random);
        let note = match random.u32(..100) {
            0..12 => {
                let (name, body) = workload::cluster(random, self.seed);
                let (note, spec) = (format!("apply {name} {body}"), spec(&name, body));
                format!("{note}: {:?}", world.write(move |session| session.apply(&spec, false)))
            }
            12..18 => {
                let (name, _) = workload::cluster(random, self.seed);
                format!(
                    "stop {name}: {:?}",
                    world.write({
                        let name = name.clone();
                        move |session| session.stop(&name)
                    })
                )
            }
            18..23 => self.jobs.submit_or_cancel(world, random),
            23..35 => self.end_a_container(),
            35..41 => self.schedulers.commit(world, random, &mut self.seen),
            41..45 => self.schedulers.take_offers(world, random),
            45..49 => self.schedulers.answer_offers(world, random, &mut self.seen),
            49..55 => self.measure(),
            55..58 => {
                world.crash();
                "crash".to_owned()
            }
            58..60 => {
                let lost = random.choice(world.alive());
                lost.iter().for_each(|id| world.cloud.lose(world.now, id));
                format!("lose {lost:?}")
            }
            60..66 if disk == DiskMode::Healthy => return self.run_for(20 * SECOND),
            _ => {
                world.tick(world.now + MINUTE);
                String::new()
            }
        };
        if !note.is_empty() || disk != DiskMode::Healthy {
            self.history.note(&self.world, &format!("{note} (disk {disk:?})"));
        }
        self.world.disk.set_mode(DiskMode::Healthy);
    }

    /// By the cloud's books.
    fn running(&self) -> Vec<String> {
        let listed = self.world.alive().into_iter().flat_map(|id| self.world.cloud.list_containers(&id));
        listed.filter(|container| container.exit.is_none()).map(|container| container.id).collect()
    }

    fn end_a_container(&mut self) -> String {
        let (tasks, others): (Vec<_>, Vec<_>) = self.running().into_iter().partition(|id| id.starts_with("job."));
        let from = if self.random.u32(..4) > 0 { tasks } else { others };
        let Some(id) = self.random.choice(from) else { return String::new() };
        let code = (self.random.u32(..3) == 0).into();
        self.jobs.exited(&id, code);
        self.world.kill(&id, code, self.random.bool());
        format!("{id} exits with {code}")
    }

    /// Each uses anything up to its limit.
    fn measure(&mut self) -> String {
        let running = self.running();
        let measure = |container: String| {
            let limit = amount_of(&self.world.network.started[&container].1.limits, "memory").unwrap();
            let value = [limit / 10, self.random.u64(..=limit), limit][self.random.usize(..3)];
            Measurement { container, used: vec![Amount { name: "memory".to_owned(), value }], extensions: Vec::new() }
        };
        let measured: Vec<_> = running.into_iter().map(measure).collect();
        let note = format!("{measured:?}");
        let _unanswered = self.world.write(move |session| session.report_usage(&measured));
        note
    }

    fn run_for(&mut self, time: Millis) {
        let limit = self.world.now + time;
        while self.world.tick(limit) {
            self.check();
        }
    }

    fn check(&mut self) {
        let world = &mut self.world;
        if !self.pace.is_due(world) {
            return;
        }
        nothing_is_overcommitted(world);
        if world.is_up() {
            let view = View::of(world);
            nothing_is_forgotten(world, &view);
            self.sharing.check(world, &view);
            self.jobs.check(world, &view, &mut self.seen);
            self.schedulers.check(world, &view);
            self.seen.extend(view.clusters.into_values().filter_map(|cluster| Some(cluster.reason?.code)));
        }
    }

    /// With nothing more asked and nothing failing, preemption must come to an end, and leave no room idle.
    fn heal(&mut self) {
        self.history.note(&self.world, "heal");
        self.world.chance = None;
        self.world.config.reconcile_every = 30 * SECOND;
        self.world.restart();
        // Twice, since the failed boot that halts a type may come to light only after the restart.
        for _ in 0..2 {
            self.world.write(|session| session.resume_launches()).unwrap();
            self.run_for(3 * MINUTE);
        }
        // The end of a trial reopens its instance, and with it a chance to preempt.
        let is_on_trial = |instance: &InstanceStatus| {
            instance.reason.as_ref().is_some_and(|own| own.message.contains("tried elsewhere"))
        };
        let limit = self.world.now + 60 * MINUTE;
        while self.world.instances().iter().any(is_on_trial) {
            assert!(self.world.now < limit, "a trial goes on");
            self.run_for(3 * MINUTE);
        }
        let preempted = self.world.count_events("preempted");
        self.run_for(3 * MINUTE);
        assert_eq!(self.world.count_events("preempted"), preempted, "preemption goes on");
        sharing::nothing_that_fits_waits(&mut self.world);
    }

    /// Once the limit has gone, every task gets its turn.
    fn finish_the_jobs(&mut self) {
        self.history.note(&self.world, "finish the jobs");
        self.world.config.max_instances = None;
        self.world.restart();
        for cluster in self.world.clusters() {
            self.world.down(&cluster.name);
            self.check();
        }
        let limit = self.world.now + 30 * MINUTE;
        while !self.jobs.are_over(&mut self.world) {
            for id in self.running() {
                self.jobs.exited(&id, 0);
                self.world.kill(&id, 0, true);
            }
            assert!(
                self.world.tick(limit),
                "a job never ends: {:#?}",
                self.world.read(|session| session.list_jobs(None, None, None, 99))
            );
            self.check();
        }
    }
}
