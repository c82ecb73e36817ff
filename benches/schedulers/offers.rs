//! One round, from frameworks becoming active until every instance is on offer.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use berth_host::internals::engine::Request;
use berth_tests::world::{World, framework, sized};

const ROUNDS: usize = 5;
const TENANTS: u32 = 20;

pub fn report(instances: u32, frameworks: u32) {
    let mut world = World::new("instance_types = [{ name = 't', resources = { memory = '64g', cpus = 16 } }]");
    world.put("seed", sized(instances, "64g"));
    world.wait("seed", "running");
    world.down("seed");
    world.wait("seed", "stopped");
    assert_eq!(world.instances().iter().filter(|instance| instance.state == "ready").count(), instances as usize);

    let names: Vec<_> = (0..frameworks).map(|number| format!("f{number}")).collect();
    let (deciding, with_reading): (Vec<_>, Vec<_>) = (0..ROUNDS).map(|_| round(&mut world, &names, instances)).unzip();
    println!(
        "\n| {frameworks} frameworks, {instances} instances | Median (least to most) | Under 1 s |\n|---|---|---|"
    );
    print_row("Until every instance is on offer", deciding);
    print_row("Until every framework has read all its offers", with_reading);
}

fn round(world: &mut World, names: &[String], instances: u32) -> (Duration, Duration) {
    for (name, number) in names.iter().zip(0..) {
        world.register(framework(name, &format!("t{}", number % TENANTS))).unwrap();
    }
    let activate = |name: String| Request::write(move |session| session.take_offers(&name, None, 0)).0;

    let began = Instant::now();
    world.step(names.iter().cloned().map(activate).collect());
    world.run_for(0);
    let decided = began.elapsed();
    let made: u32 = world.read(|session| session.list_frameworks(None)).iter().map(|known| known.offers).sum();
    let began = Instant::now();
    let offers: Vec<_> = names.iter().map(|name| world.offers(name)).collect();
    let read = began.elapsed();

    let offered: HashSet<_> = offers.iter().flatten().map(|offer| &offer.instance.id).collect();
    assert_eq!((made, offered.len()), (instances, instances as usize), "every instance is on offer, once");
    if (names.len() as u32).is_multiple_of(TENANTS) {
        let even = instances as usize / names.len();
        assert!(offers.iter().all(|own| own.len().abs_diff(even) <= 1), "the shares are even");
    }
    let remove = |name: String| Request::write(move |session| session.unregister(&name)).0;
    world.step(names.iter().cloned().map(remove).collect());
    world.run_for(0);
    (decided, decided + read)
}

fn print_row(what: &str, mut times: Vec<Duration>) {
    times.sort();
    let [least, median, most] = [0, ROUNDS / 2, ROUNDS - 1].map(|index| times[index].as_millis());
    println!("| {what} | {median} ms ({least} to {most}) | {} |", if median < 1000 { "yes" } else { "**no**" });
}
