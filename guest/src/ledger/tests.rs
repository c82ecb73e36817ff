use super::*;
use crate::constraints::{Placement, Rule};
use crate::offering::Offering;
use crate::resources::tests::amounts;

const A: InstanceId = InstanceId(1);
const B: InstanceId = InstanceId(2);

fn want(memory: u64) -> Want {
    Want { size: Resources::of_memory(memory), rule: Rule::default() }
}

fn claim(memory: u64, hold: Hold) -> Claim {
    Claim { size: Resources::of_memory(memory), tag: None, hold }
}

fn standing(memory: u64, has_booted: bool) -> Standing {
    Standing { capacity: Resources::of_memory(memory), has_booted, intake: Intake::Any(0), ..Standing::default() }
}

fn offering(memory: u64, weight: u64) -> Offering {
    Offering { room: Resources::of_memory(memory), weight, ..Offering::default() }
}

fn market(offerings: &[Offering], headroom: usize) -> Market<'_> {
    Market { offerings, stock: &u32::MAX, headroom, now: 0 }
}

fn ledger(free: &[u64]) -> Ledger {
    let mut ledger = Ledger::default();
    (1..).zip(free).for_each(|(id, memory)| ledger.open(InstanceId(id), 0, standing(*memory, true)));
    ledger
}

fn find_any(ledger: &Ledger, memory: u64) -> Option<InstanceId> {
    ledger.find_any(&want(memory), &market(&[offering(60, 0)], 0))
}

fn draft(ledger: &Ledger, market: &Market, demands: &[(u64, u32)]) -> Vec<Bin> {
    let wants: Vec<_> = demands.iter().map(|(memory, _)| want(*memory)).collect();
    let mut draft = Draft::of(ledger);
    for (index, (_, count)) in demands.iter().enumerate() {
        assert_eq!(draft.place(market, index, &wants[index], *count).obstacle, None);
    }
    draft.downsized(market, |demand| &wants[demand])
}

fn launches(bins: &[Bin]) -> Vec<(usize, u32)> {
    bins.iter().filter_map(|bin| Some((bin.offering()?, bin.copies))).collect()
}

#[test]
fn ready_room_beats_a_tighter_fit_that_is_still_booting() {
    let mut ledger = ledger(&[60]);
    ledger.open(B, 0, standing(30, false));
    assert_eq!(find_any(&ledger, 30), Some(A));

    ledger.set_standing(B, standing(30, true));
    assert_eq!(find_any(&ledger, 30), Some(B));
}

#[test]
fn of_two_equally_tight_fits_the_one_that_strands_less_wins() {
    let size = |memory, cpus| Resources::request(&amounts(&[("memory", memory), ("cpus", cpus)])).unwrap();
    let offerings = [Offering { room: size(100, 100), ..Offering::default() }];
    let mut ledger = Ledger::default();
    for (id, used) in [(A, size(90, 10)), (B, size(50, 50))] {
        ledger.open(id, 0, Standing { capacity: size(100, 100), ..standing(0, true) });
        ledger.claim(id, ContainerId(id.0), Claim { size: used, tag: None, hold: Hold::Taken });
    }
    assert_eq!(ledger.find_any(&Want { size: size(10, 10), rule: Rule::default() }, &market(&offerings, 0)), Some(B));
}

#[test]
fn the_instance_that_emptied_last_is_used_first() {
    let mut ledger = ledger(&[60, 60]);
    for instance in [A, B, A] {
        ledger.claim(instance, ContainerId(1), claim(30, Hold::Taken));
        ledger.release(instance, ContainerId(1));
        assert_eq!(find_any(&ledger, 30), Some(instance));
    }
}

#[test]
fn room_being_freed_can_be_reserved_but_not_used() {
    let mut ledger = ledger(&[60]);
    ledger.claim(A, ContainerId(1), claim(60, Hold::Freeing));
    let ready = ledger.find(Search::READY, &want(60), &market(&[offering(60, 0)], 0));
    assert_eq!((ready, find_any(&ledger, 60)), (None, Some(A)));

    ledger.claim(A, ContainerId(2), claim(60, Hold::Reserved));
    assert!(!ledger.can_start(A, &want(60)));
    assert_eq!(ledger.used(A), Resources::of_memory(60));

    ledger.release(A, ContainerId(1));
    assert!(ledger.can_start(A, &want(60)));
    assert_eq!(find_any(&ledger, 1), None);
}

#[test]
fn a_successor_does_not_start_beside_its_predecessor_if_only_one_is_allowed() {
    let placement = Placement { max_per_instance: Some(1), ..Placement::default() }.into();
    let lone = Want { rule: Rule { placement, tag: Some("a/b".into()), ..Rule::default() }, ..want(10) };
    let tagged = |hold| Claim { tag: lone.rule.tag.clone(), ..claim(10, hold) };
    let (mut ledger, offerings) = (ledger(&[60]), [offering(60, 0)]);
    ledger.claim(A, ContainerId(1), tagged(Hold::Taken));
    assert_eq!(ledger.find_any(&lone, &market(&offerings, 0)), None);

    ledger.claim(A, ContainerId(1), tagged(Hold::Freeing));
    assert_eq!((ledger.find_any(&lone, &market(&offerings, 0)), ledger.can_start(A, &lone)), (Some(A), false));
    assert_eq!(ledger.find(Search::READY, &lone, &market(&offerings, 0)), None);
}

#[test]
fn a_stuck_unplace_breaks_only_the_reservations_that_counted_on_it() {
    let mut ledger = ledger(&[60]);
    ledger.claim(A, ContainerId(1), claim(30, Hold::Freeing));
    ledger.claim(A, ContainerId(2), claim(30, Hold::Reserved));
    ledger.claim(A, ContainerId(3), claim(30, Hold::Reserved));
    assert_eq!(ledger.broken_reservation(A), None);

    ledger.claim(A, ContainerId(1), claim(30, Hold::Taken));
    assert_eq!(ledger.broken_reservation(A), Some(ContainerId(3)));
    ledger.release(A, ContainerId(3));
    assert_eq!(ledger.broken_reservation(A), None);
}

#[test]
fn a_million_identical_containers_take_two_bins() {
    let bins = draft(&ledger(&[]), &market(&[offering(60, 0)], usize::MAX), &[(30, 1_000_001)]);
    assert_eq!(launches(&bins), [(0, 500_000), (0, 1)]);
}

#[test]
fn existing_room_is_filled_before_anything_is_launched() {
    let bins = draft(&ledger(&[60, 45, 10]), &market(&[offering(60, 0)], usize::MAX), &[(30, 5), (10, 2)]);
    assert_eq!(launches(&bins), [(0, 1)]);
}

#[test]
fn each_new_instance_is_the_cheapest_that_holds_its_share() {
    let offerings = [offering(240, 9), offering(60, 3), offering(90, 2)];
    let bins = draft(&ledger(&[]), &market(&offerings, usize::MAX), &[(30, 10)]);
    assert_eq!(launches(&bins), [(0, 1), (2, 1)]);
}

#[test]
fn no_offering_is_drafted_more_often_than_it_can_be_had() {
    let offerings = [offering(90, 90), offering(60, 60), offering(30, 30)];
    let one_of_each = Market { stock: &1, ..market(&offerings, usize::MAX) };
    assert_eq!(launches(&draft(&ledger(&[]), &one_of_each, &[(30, 4)])), [(0, 1), (2, 1)]);
    let too_many = Draft::default().place(&one_of_each, 0, &want(30), 7);
    assert_eq!((too_many.obstacle, too_many.left), (Some(Obstacle::Unavailable), 1));
}

#[test]
fn a_roll_back_returns_both_room_and_headroom() {
    let (ledger, offerings) = (ledger(&[60]), [offering(60, 0)]);
    let market = market(&offerings, 1);
    let mut draft = Draft::of(&ledger);
    assert_eq!(draft.place(&market, 0, &want(30), 5).obstacle, Some(Obstacle::MaxInstances));
    draft.roll_back(0);
    assert_eq!(draft.place(&market, 1, &want(30), 4).obstacle, None);
    assert!(draft.filled().all(|bin| bin.contents == [(1, 2)]));
}

#[test]
fn a_sealed_draft_leaves_its_room_and_its_stock_to_the_earlier_plan() {
    let (ledger, offerings) = (ledger(&[60]), [offering(60, 0)]);
    let market = Market { stock: &2, ..market(&offerings, usize::MAX) };
    let mut draft = Draft::of(&ledger);
    draft.place(&market, 0, &want(40), 2);
    draft.seal();
    let placed = draft.place(&market, 1, &want(20), 5);
    assert_eq!((placed.overflow, placed.left), (4, 1));
    assert!(draft.filled().flat_map(|bin| &bin.contents).all(|(demand, _)| *demand == 1));
}

#[test]
fn the_obstacle_tells_sold_out_from_unsuitable() {
    let offerings = [offering(60, 0)];
    let closed = Market { stock: &0, ..market(&offerings, 9) };
    let obstacle = |memory| Draft::default().place(&closed, 0, &want(memory), 1).obstacle;
    assert_eq!((obstacle(60), obstacle(61)), (Some(Obstacle::Unavailable), Some(Obstacle::Unsuitable)));
}

#[test]
fn random_drafts_place_everything_once_and_overfill_nothing() {
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let free: Vec<u64> = (0..random.usize(..8)).map(|_| random.u64(1..=6) * 10).collect();
        let demands: Vec<_> = (0..random.usize(1..6)).map(|_| (random.u64(1..=60), random.u32(1..12))).collect();
        let offerings = [offering(60, 2), offering(25, 1)];
        let market = market(&offerings, usize::MAX);
        let bins = draft(&ledger(&free), &market, &demands);

        let mut placed = vec![0; demands.len()];
        let mut unused = free.clone();
        for bin in &bins {
            let capacity = bin.origin.room(&market).soon.memory;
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
