//! Drives the real component with random requests, provider faults and crashes. After every step it checks the
//! promises against the simulated cloud's own books; then it heals the faults, and requires convergence.
//!
//! `BERTH_SEED=N` runs one seed, `BERTH_SEEDS=N` the first N, and `BERTH_SEEDS=FROM..TO` a range. With
//! `BERTH_AUDIT=changes`, steps that store nothing and change nothing in the cloud are not audited.

mod audit;
mod audit_pace;
mod chaos;
mod churn;
mod elasticity;
mod faults;
mod moves;
mod placement;
mod pools;
mod seeds;
mod tenants;
mod workload;

use std::collections::BTreeSet;
use std::panic::catch_unwind;

use berth_tests::world::DiskMode;
use chaos::Simulation;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const DEFAULT_SEEDS: u64 = 60;
const DEFAULT_TENANT_SEEDS: u64 = 30;
const DEFAULT_MOVE_SEEDS: u64 = 30;

/// Each has found a fault that the first seeds miss.
const PAST_FAILURES: [u64; 8] = [88, 151, 2038, 8847, 13_885, 20_233, 23_644, 84_134];
const PAST_TENANT_FAILURES: [u64; 8] = [228, 247, 433, 464, 1085, 25_434, 25_438, 87_304];

fn chosen_or(count: u64, past_failures: &[u64]) -> Box<dyn Iterator<Item = u64> + '_> {
    match seeds::chosen() {
        Some(seeds) => Box::new(seeds),
        None => Box::new((0..count).chain(past_failures.iter().copied())),
    }
}

#[test]
fn the_promises_hold_under_faults_and_the_fleet_converges_afterwards() {
    seeds::try_each(
        chosen_or(DEFAULT_SEEDS, &PAST_FAILURES),
        |seed| Simulation::new(seed, [DiskMode::Full, DiskMode::Unconfirmed]),
        Simulation::run,
        |simulation| simulation.history.print(&simulation.world),
    );
}

#[test]
fn they_hold_for_tenants_with_jobs_and_outside_schedulers() {
    let mut seen = BTreeSet::new();
    seeds::try_each(
        chosen_or(DEFAULT_TENANT_SEEDS, &PAST_TENANT_FAILURES),
        tenants::Simulation::new,
        |simulation| {
            simulation.run();
            seen.extend(simulation.seen());
        },
        |simulation| simulation.history.print(&simulation.world),
    );
    let unseen: Vec<_> = tenants::TO_COVER.into_iter().filter(|code| !seen.contains(*code)).collect();
    let are_few = seeds::chosen().is_some_and(|seeds| seeds.count() < DEFAULT_TENANT_SEEDS as usize);
    assert!(unseen.is_empty() || are_few, "no seed came to {unseen:?}");
}

#[test]
fn moves_keep_groups_whole_and_within_the_budget_and_come_to_an_end() {
    let mut seen = BTreeSet::new();
    seeds::try_each(
        chosen_or(DEFAULT_MOVE_SEEDS, &[]),
        moves::Simulation::new,
        |simulation| {
            simulation.run();
            seen.extend(simulation.seen());
        },
        |simulation| simulation.history.print(&simulation.world),
    );
    let unseen: Vec<_> = moves::TO_COVER.into_iter().filter(|part| !seen.contains(part)).collect();
    let are_few = seeds::chosen().is_some_and(|seeds| seeds.count() < DEFAULT_MOVE_SEEDS as usize);
    assert!(unseen.is_empty() || are_few, "no seed came to {unseen:?}");
}

#[test]
fn a_seed_always_gives_the_same_run() {
    let calls = || {
        let mut simulation = Simulation::new(1, [DiskMode::Full, DiskMode::Unconfirmed]);
        simulation.run();
        simulation.world.calls
    };
    assert!(calls() == calls());
}

/// A commit that is acknowledged and then lost in a crash is the same as acting before the commit.
#[test]
fn it_notices_effects_that_were_released_without_a_commit() {
    let broken_promise = |seed| {
        let panic = catch_unwind(|| Simulation::new(seed, [DiskMode::Lying; 2]).run()).err()?;
        panic.downcast::<String>().ok().filter(|message| message.contains("forgotten"))
    };
    assert!((0..DEFAULT_SEEDS).any(|seed| broken_promise(seed).is_some()));
}
