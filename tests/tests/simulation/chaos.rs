//! The random part: one seed chooses the fleet, the requests, the faults and the crashes.

use berth_host::internals::contract::{CheckResult, GroupSpec, Home, InstanceStatus, LaunchRequest, Millis, Property};
use berth_host::internals::engine::Request;
use berth_host::internals::sim::Behaviour;
use berth_host::internals::units::{Resources, Size};
use berth_tests::world::{DiskMode, MINUTE, SECOND, World, load, run_spec, spec};
use fastrand::Rng;
use serde_json::json;

use crate::audit::{Auditor, Wish, releases_idle_instances};
use crate::faults::{History, fate};
use crate::workload::{self, ELASTIC, EPHEMERAL, NAMES, SPANNING, WATCHED, cluster_body};

const TURNS: usize = 200;

pub struct Simulation {
    pub world: World,
    random: Rng,
    auditor: Auditor,
    /// The ways in which a commit can go wrong.
    disk_faults: [DiskMode; 2],
    pub history: History,
}

impl Simulation {
    pub fn new(seed: u64, disk_faults: [DiskMode; 2]) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut world = World::new(&workload::config(&mut random));
        if random.bool() {
            world.cloud.behaviour.measured.insert("plain".to_owned(), Resources::of_memory(Size::gib(58)));
        }
        let foreign = LaunchRequest::new("theirs", "them", "other", 1);
        world.cloud.launch(world.now, &foreign).unwrap();

        let (mut network_random, fault_percent) = (random.fork(), [0, 5, 20, 50][random.usize(..4)]);
        world.chance = Some(Box::new(move |action| fate(&mut network_random, fault_percent, action)));
        let mut simulation =
            Self { world, random, auditor: Auditor::default(), disk_faults, history: History::default() };
        simulation.change_the_cloud();
        simulation
    }

    pub fn run(&mut self) {
        for _ in 0..TURNS {
            self.take_turn();
            self.auditor.check(&mut self.world);
        }
        self.heal();
        self.converge();
    }

    fn take_turn(&mut self) {
        match self.random.u32(..100) {
            _ if !self.world.is_up() => self.restart_after_a_while(),
            0..14 => self.send_requests(true),
            14..17 => {
                self.note("crash");
                self.world.crash();
            }
            17..22 => self.fail_a_commit(),
            22..27 => self.kill_a_container(),
            27..29 => self.lose_an_instance(),
            29..31 => self.change_the_cloud(),
            31..33 => self.run_for(20 * SECOND),
            33..36 => self.operate(),
            36..43 => self.send_sample(),
            43..47 => self.submit_or_cancel(),
            47..49 => self.interrupt(),
            49..51 => self.hang_a_container(),
            51..53 => self.spoil_an_instance(),
            53..55 => self.suspend(),
            _ => drop(self.world.tick(self.world.now + MINUTE)),
        }
    }

    fn run_for(&mut self, time: Millis) {
        let limit = self.world.now + time;
        while self.world.tick(limit) {
            self.auditor.check(&mut self.world);
        }
    }

    fn restart_after_a_while(&mut self) {
        let downtime = [0, SECOND, 10 * SECOND, 20 * MINUTE][self.random.usize(..4)];
        self.run_for(downtime);
        if self.random.u32(..4) == 0 {
            // Instances drift, and a retry must repeat the parameters that were committed, not these.
            let image = Property { name: "image".into(), value: self.random.u32(..).to_string() };
            self.world.config.offerings[0].parameters = vec![image];
        }
        self.note("restart");
        self.world.restart();
    }

    /// One to three requests in a batch, for different clusters.
    fn send_requests(&mut self, acknowledgements_count: bool) {
        let mut names = NAMES;
        self.random.shuffle(&mut names);
        let (mut requests, mut tickets) = (Vec::new(), Vec::new());
        for name in names.into_iter().take(self.random.usize(1..=3)) {
            let (request, ticket, wish) = if self.random.u32(..4) == 0 {
                self.note(&format!("stop {name}"));
                let (request, ticket) = Request::write(move |session| session.stop(name));
                (request, ticket, Wish::Stopped)
            } else {
                let (body, replace) = (cluster_body(&mut self.random, name), self.random.bool());
                self.note(&format!("apply {name} {body} replace={replace}"));
                let spec = spec(name, body);
                let fixed = |group: &GroupSpec| {
                    (group.autoscale.is_none() && group.sidecar_of.is_none()).then_some(group.count)
                };
                let wish = Wish::Counts(spec.groups.iter().map(fixed).collect());
                if name == ELASTIC {
                    self.auditor.elasticity.may_shrink();
                }
                let (request, ticket) = Request::write(move |session| session.apply(&spec, replace));
                (request, ticket, wish)
            };
            requests.push(request);
            tickets.push((name, ticket, wish));
        }
        self.world.step(requests);
        for (name, mut ticket, wish) in tickets {
            match ticket.try_recv().expect("every request gets a reply") {
                Ok(Err(_refused)) => {}
                reply => self.auditor.requested(self.world.now, name, wish, reply.is_ok() && acknowledgements_count),
            }
        }
    }

    fn send_sample(&mut self) {
        let random = &mut self.random;
        let mut sample = load([0, 0, random.u64(..9000)][random.usize(..3)]);
        sample.is_complete = random.u32(..4) > 0;
        sample.consumers[0].granted = (random.u32(..4) == 0).then(|| random.u64(..2) * 1000);
        sample.idle = self.world.running(ELASTIC).into_iter().filter(|_| random.bool()).collect();
        self.note(&format!("sample {sample:?}"));
        self.auditor.sampled(self.world.now, ELASTIC, sample.is_complete && sample.consumers[0].wanted == 0);
        if sample.is_complete {
            self.auditor.elasticity.may_shrink();
        }
        let _unanswered_or_refused = self.world.write(move |session| session.report_sample(ELASTIC, "worker", &sample));
    }

    /// There are few names, so that some submissions are repeats.
    fn submit_or_cancel(&mut self) {
        let name = format!("r{}", self.random.u32(..12));
        if self.random.u32(..5) == 0 {
            self.note(&format!("cancel {name}"));
            return drop(self.world.write(move |session| session.cancel_run(&name)));
        }
        let home = match self.random.choice(NAMES).filter(|_| self.random.bool()) {
            Some(cluster) => Home::Shared(cluster.to_owned()),
            None => Home::Ephemeral(spec(EPHEMERAL, cluster_body(&mut self.random, EPHEMERAL))),
        };
        let group = json!({"after": self.random.bool().then_some("leader")});
        let mut run = run_spec(&name, home, Some(self.random.u64(..2 * MINUTE)), group);
        run.annotations = berth_tests::world::workload("run");
        self.note(&format!("submit {name} to {:?}", run.home));
        if let Ok(Ok(())) = self.world.write(move |session| session.submit_run(&run)) {
            self.auditor.elasticity.run_acknowledged(&name);
        }
    }

    fn interrupt(&mut self) {
        let Some(instance) = self.random.choice(self.world.instances()) else { return };
        let (id, notice) = (instance.id.clone(), self.random.u64(..30 * SECOND));
        self.note(&format!("interrupt {id} within {notice}"));
        self.auditor.interrupted(&instance);
        if let Ok(Ok(())) = self.world.write(move |session| session.interrupt(&id, notice)) {
            self.auditor.elasticity.interrupted(&instance.id, self.world.now + notice);
        }
    }

    /// Drains, undrains or releases an instance, and resumes launches.
    fn operate(&mut self) {
        let Some(id) = self.random.choice(self.world.instances()).map(|instance| instance.id) else {
            return self.resume();
        };
        let action = self.random.u32(..4);
        self.note(&format!("operator's action {action} on {id}"));
        self.auditor.operated_on(&id);
        let _unanswered_or_refused = self.world.write(move |session| match action {
            0 => session.drain(&id),
            1 => session.undrain(&id),
            _ => session.release(&id, action == 2),
        });
    }

    fn resume(&mut self) {
        let _unanswered = self.world.write(|session| session.resume_launches());
        self.auditor.check(&mut self.world);
    }

    fn fail_a_commit(&mut self) {
        let mode = self.disk_faults[self.random.usize(..2)];
        self.note(&format!("disk {mode:?}"));
        self.world.disk.set_mode(mode);
        if self.random.bool() {
            self.send_requests(mode != DiskMode::Lying);
        } else {
            self.world.tick(self.world.now + MINUTE);
        }
        self.world.disk.set_mode(DiskMode::Healthy);
        // While the settings are still those under which it was decided.
        self.auditor.check(&mut self.world);
        if mode == DiskMode::Lying || self.random.bool() {
            self.note("crash");
            self.world.crash();
        }
    }

    fn kill_a_container(&mut self) {
        let running: Vec<_> = NAMES.iter().chain([&EPHEMERAL]).flat_map(|name| self.world.running(name)).collect();
        if let Some(id) = self.random.choice(running) {
            self.note(&format!("kill {id}"));
            let code = self.random.i32(0..2);
            self.auditor.elasticity.exited(&id, code);
            self.world.kill(&id, code, self.random.bool());
        }
    }

    fn hang_a_container(&mut self) {
        let is_worker = |id: &String| self.world.network.started[id].1.group == "worker";
        let workers: Vec<_> = self.world.running(WATCHED).into_iter().filter(is_worker).collect();
        if let Some(id) = self.random.choice(workers) {
            self.note(&format!("hang {id}"));
            self.world.network.mishaps.insert(self.world.network.started[&id].0.clone());
            self.world.network.unwell.insert(id, CheckResult::Failed("no answer".to_owned()));
        }
    }

    /// From now on it fails every new container, or answers nothing.
    fn spoil_an_instance(&mut self) {
        let Some(id) = self.random.choice(self.world.alive()) else { return };
        // A trial closes no more than three.
        let freezes = self.random.bool() || self.broken().count() >= 3;
        self.note(&format!("{} {id}", if freezes { "freeze" } else { "break" }));
        self.auditor.frozen.extend(freezes.then(|| id.clone()));
        let network = &mut self.world.network;
        if freezes { &mut network.frozen } else { &mut network.broken }.insert(id);
    }

    fn broken(&self) -> impl Iterator<Item = String> {
        self.world.alive().into_iter().filter(|id| self.world.network.broken.contains(id))
    }

    fn suspend(&mut self) {
        let time = [2 * SECOND, MINUTE, 20 * MINUTE][self.random.usize(..3)];
        self.note(&format!("suspend for {time}"));
        self.world.suspend(time);
    }

    fn lose_an_instance(&mut self) {
        if let Some(id) = self.random.choice(self.world.alive()) {
            self.note(&format!("lose {id}"));
            self.world.cloud.lose(self.world.now, &id);
        }
    }

    fn change_the_cloud(&mut self) {
        let random = &mut self.random;
        let scarce = ["plain", "plain/west", "gpu"]
            .map(|name| (random.u32(..3) == 0).then(|| (name.to_owned(), random.u32(..5))));
        self.world.cloud.behaviour = Behaviour {
            boot_time: random.u64(..8 * SECOND),
            // At its longest, some instances do not boot in time.
            boot_jitter: [0, 10 * SECOND, MINUTE][random.usize(..3)],
            list_lag: random.u64(..10 * SECOND),
            calls_per_second: random.bool().then_some(1),
            stock: scarce.into_iter().flatten().collect(),
            measured: self.world.cloud.behaviour.measured.clone(),
        };
        self.note(&format!("{:?}", self.world.cloud.behaviour));
    }

    /// The limit goes too, so that nothing has an excuse to wait.
    fn heal(&mut self) {
        self.note("heal");
        self.world.chance = None;
        // Broken instances stay so. Silent ones may be most of the fleet, which nothing is done about.
        self.world.network.frozen.clear();
        self.world.cloud.behaviour =
            Behaviour { measured: self.world.cloud.behaviour.measured.clone(), ..Behaviour::default() };
        if !self.world.is_up() {
            self.world.restart();
        }
        // Past the longest pause that failed commits can have caused.
        self.run_for(30 * SECOND);
        self.auditor.elasticity.check_deadlines(&mut self.world);
        self.settle("the limited fleet to settle", Auditor::is_as_wished_or_at_the_limit);
        if self.world.config.max_instances.take().is_some() {
            self.world.restart();
        }
    }

    fn converge(&mut self) {
        self.settle("every cluster to be as it was asked for", Auditor::is_as_wished);
        self.stop_all();
        if self.broken().count() == 1 {
            self.outlast_the_broken_instance();
        }
        if releases_idle_instances(&self.world) {
            let is_drained =
                |instance: &InstanceStatus| instance.reason.as_ref().is_some_and(|reason| reason.code == "drained");
            for id in self.world.instances().into_iter().filter(is_drained).map(|instance| instance.id) {
                self.world.write(move |session| session.undrain(&id)).unwrap().ok();
                self.auditor.check(&mut self.world);
            }
            self.settle("every idle instance to go", |world| {
                world.alive().len() == world.config.warm_instances as usize
            });
        }
        self.settle("the warm pool to be full", |world| {
            let ready = world.instances().into_iter().filter(|instance| instance.state == "ready");
            ready.count() >= world.config.warm_instances as usize
        });
    }

    fn outlast_the_broken_instance(&mut self) {
        self.note("a cluster that needs every instance");
        let count = 2 * self.world.alive().len() as u32;
        self.world.put(SPANNING, json!({"multi_zone": true, "groups": [{"name": "worker", "count": count, "resources": {"memory": "25g"}, "placement": {"tolerate": ["gpu"]}}]}));
        self.auditor.requested(self.world.now, SPANNING, Wish::Counts(vec![Some(count)]), true);
        self.auditor.check(&mut self.world);
        self.run_for(3 * MINUTE);
        self.settle("it to run", |world| world.cluster(SPANNING).state == "running" && Auditor::is_as_wished(world));
        self.stop_all();
    }

    fn stop_all(&mut self) {
        for cluster in self.world.clusters() {
            self.world.down(&cluster.name);
            self.auditor.requested(self.world.now, &cluster.name, Wish::Stopped, true);
            self.auditor.check(&mut self.world);
        }
        self.settle("every cluster to stop", Auditor::is_as_wished);
    }

    fn settle(&mut self, what: &str, is_settled: fn(&mut World) -> bool) {
        // A trial that finds no room, or another broken instance, is repeated after ten minutes.
        let limit = self.world.now + 10 * MINUTE + 12 * MINUTE * self.broken().count() as u64;
        while !is_settled(&mut self.world) {
            assert!(
                self.world.tick(limit),
                "waited in vain for {what}: {:#?}",
                (self.world.clusters(), self.world.instances())
            );
            self.auditor.check(&mut self.world);
            if !self.world.read(|session| session.get_fleet()).warnings.is_empty() {
                self.resume();
            }
        }
    }

    fn note(&mut self, text: &str) {
        self.history.note(&self.world, text);
    }
}
