//! A fleet that keeps decaying, and is consolidated under faults and crashes.

mod audit;
mod workload;

use std::collections::BTreeSet;

use berth_host::internals::contract::{Millis, Property};
use berth_tests::world::{DiskMode, MINUTE, SECOND, World, spec};
use fastrand::Rng;

use self::audit::Auditor;
use self::workload::{LONGEST_WAIT, NAMES};
use crate::audit::Auditor as Promises;
use crate::faults::{History, fate};

const TURNS: usize = 150;
const NOTICE: Millis = 10 * SECOND;

/// Parts of events' messages, of which the default seeds must come to each.
pub const TO_COVER: [&str; 8] = [
    "fit on other instances",
    "can run on cheaper instances",
    "containers prefer can be had",
    "has drifted or is unhealthy",
    "another container needs its capacity",
    "a replacement has failed",
    "a request is waiting",
    "its containers have been moved",
];

pub struct Simulation {
    pub world: World,
    pub history: History,
    random: Rng,
    auditor: Auditor,
    /// When the cloud takes back the instances that it has given notice for.
    notices: Vec<(Millis, String)>,
}

impl Simulation {
    pub fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let (config, budget) = workload::config(&mut random);
        let mut world = World::new(&config);
        let (mut network_random, fault_percent) = (random.fork(), [0, 5, 20, 40][random.usize(..4)]);
        world.chance = Some(Box::new(move |action| fate(&mut network_random, fault_percent, action)));
        let mut simulation =
            Self { world, history: History::default(), random, auditor: Auditor::new(budget), notices: Vec::new() };
        simulation.change_the_cloud();
        simulation
    }

    pub fn run(&mut self) {
        for _ in 0..TURNS {
            self.take_turn();
            self.auditor.check(&mut self.world);
        }
        self.come_to_an_end();
    }

    pub fn seen(&self) -> BTreeSet<&'static str> {
        let has_come = |part: &&str| self.world.events.iter().any(|event| event.message.contains(part));
        TO_COVER.into_iter().filter(has_come).collect()
    }

    fn take_turn(&mut self) {
        match self.random.u32(..100) {
            _ if !self.world.is_up() => self.restart(),
            0..16 => self.request(),
            16..21 => {
                self.note("crash");
                self.world.crash();
            }
            21..26 => self.fail_a_commit(),
            26..28 => self.kill_a_container(),
            28..30 => self.take_an_instance(),
            30..34 => self.change_the_cloud(),
            34..40 => {
                self.note("consolidate");
                let _unanswered = self.world.write(|session| session.consolidate());
            }
            40..55 => self.run_for(20 * SECOND),
            _ => {
                let time = self.random.u64(..2 * SECOND);
                self.run_for(time);
            }
        }
    }

    fn run_for(&mut self, time: Millis) {
        let limit = self.world.now + time;
        while self.world.tick(limit) {
            let now = self.world.now;
            for (_, id) in self.notices.extract_if(.., |(at, _)| *at <= now) {
                self.world.cloud.lose(now, &id);
                NAMES.into_iter().for_each(|name| self.auditor.disturb(name));
            }
            self.auditor.check(&mut self.world);
        }
    }

    fn restart(&mut self) {
        let downtime = [0, SECOND, 10 * MINUTE][self.random.usize(..3)];
        self.run_for(downtime);
        if self.random.u32(..5) == 0 {
            let offering = self.random.usize(..self.world.config.offerings.len());
            let image = Property { name: "image".into(), value: self.random.u32(..).to_string() };
            self.world.config.offerings[offering].parameters = vec![image];
        }
        self.note("restart");
        self.world.restart();
    }

    fn request(&mut self) {
        let name = NAMES[self.random.usize(..NAMES.len())];
        self.auditor.disturb(name);
        if self.random.u32(..5) == 0 {
            self.note(&format!("stop {name}"));
            return drop(self.world.write(move |session| session.stop(name)));
        }
        let body = workload::body(&mut self.random, name);
        self.note(&format!("apply {name} {body}"));
        let spec = spec(name, body);
        let _unanswered_or_refused = self.world.write(move |session| session.apply(&spec, true));
    }

    fn fail_a_commit(&mut self) {
        let mode = [DiskMode::Full, DiskMode::Unconfirmed][self.random.usize(..2)];
        self.note(&format!("disk {mode:?}"));
        self.world.disk.set_mode(mode);
        self.world.tick(self.world.now + MINUTE);
        self.world.disk.set_mode(DiskMode::Healthy);
    }

    fn kill_a_container(&mut self) {
        let name = NAMES[self.random.usize(..NAMES.len())];
        if let Some(id) = self.random.choice(self.world.running(name)) {
            self.note(&format!("kill {id}"));
            self.auditor.disturb(name);
            self.world.kill(&id, 1, self.random.bool());
        }
    }

    /// With or without a warning.
    fn take_an_instance(&mut self) {
        let Some(id) = self.random.choice(self.world.alive()) else { return };
        let way = self.random.u32(..3);
        self.note(&format!("take {id} in way {way}"));
        NAMES.into_iter().for_each(|name| self.auditor.disturb(name));
        match way {
            0 => self.world.cloud.lose(self.world.now, &id),
            1 => {
                self.notices.push((self.world.now + NOTICE, id.clone()));
                drop(self.world.write(move |session| session.interrupt(&id, NOTICE)));
            }
            _ => drop(self.world.write(move |session| session.release(&id, true))),
        }
    }

    fn change_the_cloud(&mut self) {
        let (random, behaviour) = (&mut self.random, &mut self.world.cloud.behaviour);
        // At its longest, some instances do not boot in time.
        (behaviour.boot_time, behaviour.boot_jitter) = (random.u64(..8 * SECOND), [0, 0, MINUTE][random.usize(..3)]);
        let scarce = ["small", "large/east/spot"].map(|name| random.bool().then(|| (name.to_owned(), random.u32(..2))));
        behaviour.stock = scarce.into_iter().flatten().collect();
        self.note(&format!("{:?}", self.world.cloud.behaviour));
    }

    /// With steady demand and no faults, every move that is of use is made, and then no other.
    fn come_to_an_end(&mut self) {
        self.note("heal");
        (self.world.chance, self.world.cloud.behaviour) = (None, Default::default());
        self.world.config.max_instances = None;
        self.world.restart();
        self.world.write(|session| session.resume_launches()).unwrap();
        self.auditor.check(&mut self.world);
        let limit = self.world.now + 120 * MINUTE;
        loop {
            let moves = self.world.count_events("consolidating");
            self.run_for(LONGEST_WAIT);
            let survey = self.world.read(|session| session.get_survey());
            let is_over = survey.under_way.is_empty() && survey.steps.iter().all(|step| step.instances.len() > 1);
            if moves == self.world.count_events("consolidating") && is_over && Promises::is_as_wished(&mut self.world) {
                return;
            }
            assert!(self.world.now < limit, "the moves come to no end: {survey:#?} {:#?}", self.world.clusters());
        }
    }

    fn note(&mut self, text: &str) {
        self.history.note(&self.world, text);
    }
}
