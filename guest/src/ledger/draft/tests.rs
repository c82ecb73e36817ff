use super::*;
use crate::ids::InstanceId;
use crate::ledger::Standing;

fn offering(memory: u64, price: Option<u64>) -> Offering {
    let capacity = Resources::of_memory(memory);
    Offering {
        instance_type: memory.to_string().into(),
        capacity,
        price,
        parameters: [].into(),
        fingerprint: 0,
        limit: None,
    }
}

fn market(offerings: &[Offering], headroom: usize) -> Market<'_> {
    Market { offerings, available: &|_| u32::MAX, headroom }
}

fn ledger(free: &[u64]) -> Ledger {
    let mut ledger = Ledger::default();
    for (id, memory) in (0..).zip(free) {
        ledger.open(InstanceId(id), Resources::of_memory(*memory), Standing::READY);
    }
    ledger
}

fn draft(ledger: &Ledger, market: &Market, demands: &[(u64, u32)]) -> Vec<Bin> {
    let mut draft = Draft::default();
    for (index, (memory, count)) in demands.iter().enumerate() {
        assert_eq!(draft.place(ledger, market, index, &Resources::of_memory(*memory), *count).1, None);
    }
    draft.into_bins(market)
}

fn launches(bins: &[Bin]) -> Vec<(usize, u32)> {
    let new = |bin: &Bin| if let Origin::New(offering) = bin.origin { Some((offering, bin.copies)) } else { None };
    bins.iter().filter_map(new).collect()
}

#[test]
fn a_million_identical_containers_take_two_bins() {
    let bins = draft(&ledger(&[]), &market(&[offering(60, None)], usize::MAX), &[(30, 1_000_001)]);
    assert_eq!(launches(&bins), [(0, 500_000), (0, 1)]);
}

#[test]
fn existing_room_is_filled_before_anything_is_launched() {
    let bins = draft(&ledger(&[60, 45, 10]), &market(&[offering(60, None)], usize::MAX), &[(30, 5), (10, 2)]);
    assert_eq!(launches(&bins), [(0, 1)]);
}

#[test]
fn each_new_instance_is_the_cheapest_that_holds_its_share() {
    let offerings = [offering(240, Some(9)), offering(60, Some(3)), offering(90, Some(2))];
    let bins = draft(&ledger(&[]), &market(&offerings, usize::MAX), &[(30, 10)]);
    assert_eq!(launches(&bins), [(0, 1), (2, 1)]);
}

#[test]
fn no_offering_is_drafted_more_often_than_it_can_be_had() {
    let offerings = [offering(90, None), offering(60, None), offering(30, None)];
    let one_of_each = Market { offerings: &offerings, available: &|_| 1, headroom: usize::MAX };
    assert_eq!(launches(&draft(&ledger(&[]), &one_of_each, &[(30, 4)])), [(0, 1), (2, 1)]);
    let too_many = Draft::default().place(&ledger(&[]), &one_of_each, 0, &Resources::of_memory(30), 7);
    assert_eq!(too_many.1, Some(Obstacle::Unavailable));
}

#[test]
fn a_roll_back_returns_both_room_and_headroom() {
    let (ledger, offerings, size) = (ledger(&[60]), [offering(60, None)], Resources::of_memory(30));
    let market = market(&offerings, 1);
    let mut draft = Draft::default();
    assert_eq!(draft.place(&ledger, &market, 0, &size, 5).1, Some(Obstacle::MaxInstances));
    draft.roll_back();
    assert_eq!(draft.place(&ledger, &market, 1, &size, 4).1, None);
    assert!(draft.into_bins(&market).iter().all(|bin| bin.contents == [(1, 2)]));
}

#[test]
fn the_obstacle_tells_sold_out_from_too_large() {
    let offerings = [offering(60, None)];
    let closed = Market { offerings: &offerings, available: &|_| 0, headroom: 9 };
    let obstacle = |memory| Draft::default().place(&ledger(&[]), &closed, 0, &Resources::of_memory(memory), 1).1;
    assert_eq!((obstacle(60), obstacle(61)), (Some(Obstacle::Unavailable), Some(Obstacle::TooLarge)));
}

#[test]
fn random_drafts_place_everything_once_and_overfill_nothing() {
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let free: Vec<u64> = (0..random.usize(..8)).map(|_| random.u64(1..=6) * 10).collect();
        let demands: Vec<_> = (0..random.usize(1..6)).map(|_| (random.u64(1..=60), random.u32(1..12))).collect();
        let offerings = [offering(60, Some(2)), offering(25, Some(1))];
        let bins = draft(&ledger(&free), &market(&offerings, usize::MAX), &demands);

        let mut placed = vec![0; demands.len()];
        let mut unused = free.clone();
        for bin in &bins {
            let capacity = match &bin.origin {
                Origin::New(offering) => offerings[*offering].capacity.memory,
                Origin::Existing(room) => {
                    for _ in 0..bin.copies {
                        let instance = unused.iter().position(|memory| *memory == room.soon.memory);
                        unused.remove(instance.unwrap_or_else(|| panic!("seed {seed}: an instance was used twice")));
                    }
                    room.soon.memory
                }
            };
            let load: u64 = bin.contents.iter().map(|(demand, each)| demands[*demand].0 * u64::from(*each)).sum();
            assert!(load <= capacity, "seed {seed}: {bin:?}");
            bin.contents.iter().for_each(|(demand, each)| placed[*demand] += each * bin.copies);
        }
        assert_eq!(placed, demands.iter().map(|(_, count)| *count).collect::<Vec<_>>(), "seed {seed}");
    }
}
