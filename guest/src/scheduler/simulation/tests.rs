use super::bin::Bin;
use super::overlay::Simulation;
use crate::base::{ContainerId, InstanceId};
use crate::model::{Ask, Constraints, Obstacle, Offering, Placement, Resources, amounts};
use crate::scheduler::catalog::Catalog;
use crate::scheduler::scan::{Pass, best_existing};
use crate::state::{Claim, ClaimState, Eligibility, InstanceInfo, Ledger, Tenure};

const A: InstanceId = InstanceId(1);

const B: InstanceId = InstanceId(2);

fn ask(memory: u64) -> Ask {
    Ask { size: Resources::of_memory(memory), constraints: Constraints::default(), lifetime: None }
}

fn claim(memory: u64, state: ClaimState) -> Claim {
    Claim { size: Resources::of_memory(memory), tag: None, state, tenure: Tenure::NONE }
}

fn info(memory: u64, has_booted: bool) -> InstanceInfo {
    InstanceInfo {
        capacity: Resources::of_memory(memory),
        has_booted,
        eligibility: Eligibility::Eligible(0),
        ..InstanceInfo::default()
    }
}

fn offering(memory: u64, weight: u64) -> Offering {
    Offering { allocatable: Resources::of_memory(memory), weight, ..Offering::default() }
}

fn catalog(offerings: &[Offering], headroom: usize) -> Catalog<'_> {
    Catalog { offerings, stock: &u32::MAX, headroom, now: 0, has_pools: false }
}

fn ledger(free: &[u64]) -> Ledger {
    let mut ledger = Ledger::default();
    (1..).zip(free).for_each(|(id, memory)| ledger.open(InstanceId(id), info(*memory, true)));
    ledger
}

fn find_any(ledger: &Ledger, memory: u64) -> Option<InstanceId> {
    best_existing(ledger, &ask(memory), &catalog(&[offering(60, 0)], 0))
}

fn simulation(ledger: &Ledger, catalog: &Catalog, demands: &[(u64, u32)]) -> Vec<Bin> {
    let wants: Vec<_> = demands.iter().map(|(memory, _)| ask(*memory)).collect();
    let mut simulation = Simulation::of(ledger);
    for (index, (_, count)) in demands.iter().enumerate() {
        assert_eq!(simulation.place(catalog, index, &wants[index], *count).obstacle, None);
    }
    simulation.downsized(catalog, |demand| &wants[demand])
}

fn launches(bins: &[Bin]) -> Vec<(usize, u32)> {
    bins.iter().filter_map(|bin| Some((bin.offering()?, bin.copies))).collect()
}

#[test]
fn ready_capacity_beats_a_tighter_fit_that_is_still_booting() {
    let mut ledger = ledger(&[60]);
    ledger.open(B, info(30, false));
    assert_eq!(find_any(&ledger, 30), Some(A));

    ledger.set_info(B, info(30, true));
    assert_eq!(find_any(&ledger, 30), Some(B));
}

#[test]
fn of_two_equally_tight_fits_the_one_that_strands_less_wins() {
    let size = |memory, cpus| Resources::request(&amounts(&[("memory", memory), ("cpus", cpus)])).unwrap();
    let offerings = [Offering { allocatable: size(100, 100), ..Offering::default() }];
    let mut ledger = Ledger::default();
    for (id, used) in [(A, size(90, 10)), (B, size(50, 50))] {
        ledger.open(id, InstanceInfo { capacity: size(100, 100), ..info(0, true) });
        ledger.claim(id, ContainerId(id.0), Claim { size: used, ..claim(0, ClaimState::InUse) });
    }
    assert_eq!(
        best_existing(
            &ledger,
            &Ask { size: size(10, 10), constraints: Constraints::default(), lifetime: None },
            &catalog(&offerings, 0)
        ),
        Some(B)
    );
}

#[test]
fn the_instance_that_emptied_last_is_used_first() {
    let mut ledger = ledger(&[60, 60]);
    for instance in [A, B, A] {
        ledger.claim(instance, ContainerId(1), claim(30, ClaimState::InUse));
        ledger.release(instance, ContainerId(1));
        assert_eq!(find_any(&ledger, 30), Some(instance));
    }
}

#[test]
fn capacity_being_freed_can_be_bound_to_but_not_used() {
    let mut ledger = ledger(&[60]);
    ledger.claim(A, ContainerId(1), claim(60, ClaimState::Freeing));
    let ready = Pass::READY.best_fit(&ledger, &ask(60), &catalog(&[offering(60, 0)], 0));
    assert_eq!((ready, find_any(&ledger, 60)), (None, Some(A)));

    ledger.claim(A, ContainerId(2), claim(60, ClaimState::Bound));
    assert!(!ledger.can_start(A, &ask(60)));
    assert_eq!(ledger.used(A), Resources::of_memory(60));

    ledger.release(A, ContainerId(1));
    assert!(ledger.can_start(A, &ask(60)));
    assert_eq!(find_any(&ledger, 1), None);
}

#[test]
fn a_successor_does_not_start_beside_its_predecessor_if_only_one_is_allowed() {
    let placement = Placement { max_per_instance: Some(1), ..Placement::default() }.into();
    let lone =
        Ask { constraints: Constraints { placement, tag: Some("a/b".into()), ..Constraints::default() }, ..ask(10) };
    let tagged = |state| Claim { tag: lone.constraints.tag.clone(), ..claim(10, state) };
    let (mut ledger, offerings) = (ledger(&[60]), [offering(60, 0)]);
    ledger.claim(A, ContainerId(1), tagged(ClaimState::InUse));
    assert_eq!(best_existing(&ledger, &lone, &catalog(&offerings, 0)), None);

    ledger.claim(A, ContainerId(1), tagged(ClaimState::Freeing));
    assert_eq!((best_existing(&ledger, &lone, &catalog(&offerings, 0)), ledger.can_start(A, &lone)), (Some(A), false));
    assert_eq!(Pass::READY.best_fit(&ledger, &lone, &catalog(&offerings, 0)), None);
}

#[test]
fn a_stuck_unplace_breaks_only_the_reservations_that_counted_on_it() {
    let mut ledger = ledger(&[60]);
    ledger.claim(A, ContainerId(1), claim(30, ClaimState::Freeing));
    ledger.claim(A, ContainerId(2), claim(30, ClaimState::Bound));
    ledger.claim(A, ContainerId(3), claim(30, ClaimState::Bound));
    assert_eq!(ledger.broken_binding(A), None);

    ledger.claim(A, ContainerId(1), claim(30, ClaimState::InUse));
    assert_eq!(ledger.broken_binding(A), Some(ContainerId(3)));
    ledger.release(A, ContainerId(3));
    assert_eq!(ledger.broken_binding(A), None);
}

#[test]
fn a_million_identical_containers_take_two_bins() {
    let bins = simulation(&ledger(&[]), &catalog(&[offering(60, 0)], usize::MAX), &[(30, 1_000_001)]);
    assert_eq!(launches(&bins), [(0, 500_000), (0, 1)]);
}

#[test]
fn existing_capacity_is_filled_before_anything_is_launched() {
    let bins = simulation(&ledger(&[60, 45, 10]), &catalog(&[offering(60, 0)], usize::MAX), &[(30, 5), (10, 2)]);
    assert_eq!(launches(&bins), [(0, 1)]);
}

#[test]
fn each_new_instance_is_the_cheapest_that_holds_its_share() {
    let offerings = [offering(240, 9), offering(60, 3), offering(90, 2)];
    let bins = simulation(&ledger(&[]), &catalog(&offerings, usize::MAX), &[(30, 10)]);
    assert_eq!(launches(&bins), [(0, 1), (2, 1)]);
}

#[test]
fn no_offering_is_drafted_more_often_than_it_can_be_had() {
    let offerings = [offering(90, 90), offering(60, 60), offering(30, 30)];
    let one_of_each = Catalog { stock: &1, ..catalog(&offerings, usize::MAX) };
    assert_eq!(launches(&simulation(&ledger(&[]), &one_of_each, &[(30, 4)])), [(0, 1), (2, 1)]);
    let too_many = Simulation::default().place(&one_of_each, 0, &ask(30), 7);
    assert_eq!((too_many.obstacle, too_many.left), (Some(Obstacle::Unavailable), 1));
}

#[test]
fn a_roll_back_returns_both_capacity_and_headroom() {
    let (ledger, offerings) = (ledger(&[60]), [offering(60, 0)]);
    let catalog = catalog(&offerings, 1);
    let mut simulation = Simulation::of(&ledger);
    assert_eq!(simulation.place(&catalog, 0, &ask(30), 5).obstacle, Some(Obstacle::MaxInstances));
    simulation.roll_back(0);
    assert_eq!(simulation.place(&catalog, 1, &ask(30), 4).obstacle, None);
    assert!(simulation.filled().all(|bin| bin.contents == [(1, 2)]));
}

#[test]
fn a_sealed_simulation_leaves_its_capacity_and_its_stock_to_the_earlier_plan() {
    let (ledger, offerings) = (ledger(&[60]), [offering(60, 0)]);
    let catalog = Catalog { stock: &2, ..catalog(&offerings, usize::MAX) };
    let mut simulation = Simulation::of(&ledger);
    simulation.place(&catalog, 0, &ask(40), 2);
    simulation.seal();
    let placed = simulation.place(&catalog, 1, &ask(20), 5);
    assert_eq!((placed.overflow, placed.left), (4, 1));
    assert!(simulation.filled().flat_map(|bin| &bin.contents).all(|(demand, _)| *demand == 1));
}

#[test]
fn the_obstacle_tells_sold_out_from_unsuitable() {
    let offerings = [offering(60, 0)];
    let closed = Catalog { stock: &0, ..catalog(&offerings, 9) };
    let obstacle = |memory| Simulation::default().place(&closed, 0, &ask(memory), 1).obstacle;
    assert_eq!((obstacle(60), obstacle(61)), (Some(Obstacle::Unavailable), Some(Obstacle::Unsuitable)));
}

#[test]
fn random_drafts_place_everything_once_and_overfill_nothing() {
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let free: Vec<u64> = (0..random.usize(..8)).map(|_| random.u64(1..=6) * 10).collect();
        let demands: Vec<_> = (0..random.usize(1..6)).map(|_| (random.u64(1..=60), random.u32(1..12))).collect();
        let offerings = [offering(60, 2), offering(25, 1)];
        let catalog = catalog(&offerings, usize::MAX);
        let bins = simulation(&ledger(&free), &catalog, &demands);

        let mut placed = vec![0; demands.len()];
        let mut unused = free.clone();
        for bin in &bins {
            let capacity = bin.origin.free(&catalog).soon.memory;
            for _ in (0..bin.copies).filter(|_| bin.offering().is_none()) {
                let instance = unused.iter().position(|memory| *memory == capacity);
                unused.remove(instance.unwrap_or_else(|| panic!("seed {seed}: an instance was used twice")));
            }
            let load: u64 = bin.contents.iter().map(|(demand, each)| demands[*demand].0 * u64::from(*each)).sum();
            assert!(load <= capacity, "seed {seed}: {bin:?}");
            bin.contents.iter().for_each(|(demand, each)| placed[*demand] += each * bin.copies);
        }
        assert_eq!(placed, demands.iter().map(|(_, count)| *count).collect::<Vec<_>>(), "seed {seed}");
    }
}
