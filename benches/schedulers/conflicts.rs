//! Schedulers that are never idle, on a virtual clock: each reads the changes, decides for a while, and commits.

use std::collections::{BTreeMap, HashSet};

use berth_host::internals::contract::{Amount, Assignment, Changes, Millis, Transaction, amount_of};
use berth_host::internals::engine::Request;
use berth_tests::world::{World, assignment, transaction};
use fastrand::Rng;
use serde_json::json;

const INSTANCES: u64 = 500;
/// In MiB, as are the tasks.
const CAPACITY: u64 = 64 << 10;
const TASK_SIZES: [u64; 3] = [4 << 10, 8 << 10, 16 << 10];
const MOST_TASKS_IN_A_JOB: usize = 8;
/// After each commit, tasks end at random until no more than this is used.
const FULL: u64 = INSTANCES * CAPACITY * 80 / 100;

const DECIDING_A_JOB: Millis = 100;
const DECIDING_A_TASK: Millis = 5;

/// Enough to fill the fleet, and then to replace most of its tasks.
const WARM_UP_TRANSACTIONS: u32 = 1500;

#[derive(Clone, Copy, Debug)]
enum Strategy {
    /// Any instance with room.
    Random,
    /// Any of those that are left with the least.
    BestFit,
}

#[derive(Default)]
struct Scheduler {
    version: Option<String>,
    free: BTreeMap<String, u64>,
    /// The sizes of its job's tasks that are not placed yet, and the instances that it has chosen for them.
    tasks: Vec<u64>,
    chosen: Vec<String>,
    commits_at: Millis,
}

#[derive(Default)]
struct Tally {
    transactions: u32,
    conflicted: u32,
    /// Those with an instance that had changed since the scheduler looked.
    stale: u32,
    tasks: usize,
    tasks_conflicted: usize,
    placed: usize,
    took: Millis,
}

struct Cell {
    world: World,
    strategy: Strategy,
    random: Rng,
    template: Assignment,
    last_task: u64,
    running: Vec<(String, u64)>,
    used: u64,
}

pub fn report(transactions: u32) {
    for strategy in [Strategy::Random, Strategy::BestFit] {
        let mut cell = Cell::new(strategy);
        println!("\n{strategy:?}:\n");
        println!(
            "| Schedulers | Atomic: conflicts | Coarse | Tasks a second | Incremental: conflicts | Coarse | Of tasks | Tasks a second |"
        );
        println!("|---|---|---|---|---|---|---|---|");
        for count in [1, 2, 4, 8, 16, 32] {
            let [atomic, incremental] = [true, false].map(|is_atomic| cell.run(count, is_atomic, transactions));
            let of_tasks = 100.0 * incremental.tasks_conflicted as f64 / incremental.tasks as f64;
            let ([first, second], rates) =
                ([&atomic, &incremental].map(Tally::fractions), [&atomic, &incremental].map(Tally::rate));
            println!("| {count} | {first} | {} | {second} | {of_tasks:.1}% | {} |", rates[0], rates[1]);
        }
    }
}

impl Tally {
    fn fractions(&self) -> String {
        let percent = |count: u32| 100.0 * f64::from(count) / f64::from(self.transactions);
        format!("{:.1}% | {:.1}%", percent(self.conflicted), percent(self.stale))
    }

    fn rate(&self) -> u64 {
        self.placed as u64 * 1000 / self.took
    }
}

impl Cell {
    fn new(strategy: Strategy) -> Self {
        let mut world = World::new(&format!(
            "fleet.warm_instances = {INSTANCES}
            fleet.max_instances = {INSTANCES}
            instance_types = [{{ name = 't', resources.memory = '{CAPACITY}m' }}]"
        ));
        world.run_for(0);
        assert_eq!(world.instances().iter().filter(|instance| instance.state == "ready").count() as u64, INSTANCES);
        let (random, template) = (Rng::with_seed(1), assignment("", "", json!({})));
        let mut cell = Self { world, strategy, random, template, last_task: 0, running: Vec::new(), used: 0 };
        cell.run(1, false, WARM_UP_TRANSACTIONS);
        assert!(cell.used + TASK_SIZES[2] > FULL, "the fleet has filled");
        cell
    }

    fn run(&mut self, count: usize, is_atomic: bool, transactions: u32) -> Tally {
        let mut schedulers: Vec<_> = std::iter::repeat_with(Scheduler::default).take(count).collect();
        schedulers.iter_mut().for_each(|scheduler| self.decide(scheduler));
        let (mut tally, mut began) = (Tally::default(), self.world.now);
        // They all start at once, so the first commits meet fewer rivals than the rest, and are not counted.
        let uncounted = 2 * count as u32;
        for turn in 1..=uncounted + transactions {
            let (number, next) = schedulers.iter_mut().enumerate().min_by_key(|(_, it)| it.commits_at).unwrap();
            self.world.run_for(next.commits_at - self.world.now);
            self.commit(&format!("s{number}"), next, is_atomic, &mut tally);
            self.end_tasks();
            self.decide(next);
            if turn == uncounted {
                (tally, began) = (Tally::default(), self.world.now);
            }
        }
        for instance in self.world.alive() {
            assert!(
                self.world.network.held(&self.world.cloud, &instance, "memory") <= CAPACITY,
                "{instance} is overcommitted"
            );
        }
        Tally { took: (self.world.now - began).max(1), ..tally }
    }

    fn changes(&mut self, scheduler: &Scheduler) -> Changes {
        self.world.read(|session| session.read_changes(None, scheduler.version.as_deref(), u32::MAX)).unwrap()
    }

    fn decide(&mut self, scheduler: &mut Scheduler) {
        let Changes { version, instances, .. } = self.changes(scheduler);
        scheduler.version = Some(version);
        scheduler
            .free
            .extend(instances.into_iter().map(|room| (room.id, amount_of(&room.free, "memory").unwrap_or(0))));
        if scheduler.tasks.is_empty() {
            let size = TASK_SIZES[self.random.usize(..TASK_SIZES.len())];
            scheduler.tasks = vec![size; self.random.usize(1..=MOST_TASKS_IN_A_JOB)];
        }
        let mut free: Vec<_> = scheduler.free.iter().map(|(id, free)| (id, *free)).collect();
        let choose = |size: &u64| {
            let mut fitting: Vec<_> = free.iter_mut().filter(|(_, free)| free >= size).collect();
            if let (Strategy::BestFit, Some(least)) = (self.strategy, fitting.iter().map(|(_, free)| *free).min()) {
                fitting.retain(|(_, free)| *free == least);
            }
            let (id, free) = self.random.choice(fitting).expect("a fifth of the fleet is free");
            *free -= size;
            id.clone()
        };
        scheduler.chosen = scheduler.tasks.iter().map(choose).collect();
        scheduler.commits_at = self.world.now + DECIDING_A_JOB + DECIDING_A_TASK * scheduler.tasks.len() as Millis;
    }

    /// What conflicts is left for the scheduler's next turn.
    fn commit(&mut self, name: &str, scheduler: &mut Scheduler, is_atomic: bool, tally: &mut Tally) {
        let changed: HashSet<_> = self.changes(scheduler).instances.into_iter().map(|room| room.id).collect();
        let assign = |(size, instance): (&u64, &String)| {
            self.last_task += 1;
            let mut one =
                Assignment { name: self.last_task.to_string(), instance: instance.clone(), ..self.template.clone() };
            one.template.resources = vec![Amount { name: "memory".to_owned(), value: *size }];
            one
        };
        let assignments = scheduler.tasks.iter().zip(&scheduler.chosen).map(assign).collect();
        let verdicts = self.world.commit(Transaction { is_atomic, ..transaction(name, assignments) }).unwrap();

        let conflicts: Vec<_> = verdicts.iter().filter_map(|verdict| verdict.conflict.as_ref()).collect();
        assert!(conflicts.iter().all(|conflict| conflict.code == "overcommit"), "{conflicts:?}");
        tally.transactions += 1;
        tally.conflicted += u32::from(!conflicts.is_empty());
        tally.stale += u32::from(scheduler.chosen.iter().any(|instance| changed.contains(instance)));
        tally.tasks += verdicts.len();
        tally.tasks_conflicted += conflicts.len();
        for (size, verdict) in std::mem::take(&mut scheduler.tasks).into_iter().zip(verdicts) {
            if verdict.outcome == "placed" {
                self.running.push((verdict.run, size));
                self.used += size;
                tally.placed += 1;
            } else {
                scheduler.tasks.push(size);
            }
        }
    }

    fn end_tasks(&mut self) {
        let mut requests = Vec::new();
        while self.used > FULL {
            let (run, size) = self.running.swap_remove(self.random.usize(..self.running.len()));
            self.used -= size;
            requests.push(Request::write(move |session| session.cancel_run(&run)).0);
        }
        self.world.step(requests);
        self.world.run_for(0);
    }
}
