//! Three pools whose clouds have the same ids, under outages, throttles, lost answers and crashes.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use berth_host::internals::contract::{CallError, ErrorKind};
use berth_host::internals::effect::Action;
use berth_host::internals::sim::Cloud;
use berth_tests::world::{Fate, MINUTE, SECOND, World, method, take_pool};
use serde_json::json;

use crate::{chosen_or, seeds};

const SEEDS: u64 = 40;
const LIMITS: [(&str, usize); 3] = [("rack", 3), ("pods", 2), ("default", 60)];

const CONFIG: &str = "fleet = { release_idle_after = '5m', consolidate_after = '2m' }
    pools.rack = { priority = 2, max_instances = 3, provider.kind = 'sim' }
    pools.pods = { priority = 1, max_instances = 2, provider.kind = 'sim' }
    pools.default.max_instances = 60
    tenants.guest.pools = ['default', 'pods']
    instance_types = [
        { name = 'small', pool = 'rack', resources.memory = '30g' },
        { name = 'large', pool = 'rack', resources.memory = '60g' },
        { name = 'large', pool = 'pods', resources.memory = '90g' },
        { name = 'large', zones = ['a', 'b'], resources.memory = '120g', price = 1 },
    ]";

struct Simulation {
    world: World,
    random: fastrand::Rng,
}

/// By the clouds' own books: each container's pool, by cluster.
fn audit(world: &World) -> BTreeMap<String, Vec<&'static str>> {
    let (mut clusters, mut seen) = (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new());
    for (pool, limit) in LIMITS {
        let cloud = world.network.pools.get(pool).unwrap_or(&world.cloud);
        assert!(cloud.alive().count() <= limit, "pool {pool} has passed its limit");
        for container in cloud.alive().flat_map(|(id, _)| cloud.list_containers(id)) {
            let request = &world.network.started[&container.id].1;
            assert!(request.tenant != "guest" || pool != "rack", "{} is in a pool that is closed to it", container.id);
            assert!(seen.insert(container.id), "a container runs twice");
            clusters.entry(request.cluster.clone()).or_default().push(pool);
        }
    }
    clusters
}

impl Simulation {
    fn new(seed: u64) -> Self {
        let mut world = World::new(CONFIG);
        world
            .network
            .pools
            .extend(["rack", "pods"].map(|pool| (pool.to_owned(), Cloud::new("vm", Default::default()))));
        Self { world, random: fastrand::Rng::with_seed(seed) }
    }

    fn run(&mut self) {
        let (Self { world, random }, down) = (self, Rc::new(Cell::new("")));
        let (mut dice, outage) = (random.fork(), down.clone());
        world.chance = Some(Box::new(move |action| {
            let pool = take_pool(&mut action.clone()).unwrap_or("default".to_owned());
            match (dice.u8(..40), method(action)) {
                _ if pool == outage.get() => Fate::refused(CallError::unknown("down")),
                (0, _) => Fate { loses_answer: true, ..Fate::default() },
                (1, _) => Fate::refused(CallError::throttled("later", dice.u64(..2 * MINUTE))),
                _ if pool == "pods"
                    && matches!(action, Action::Place { container, .. } if container.id.len() % 2 == 0) =>
                {
                    Fate::refused(CallError::new(ErrorKind::NoCapacity, "no node"))
                }
                _ => Fate::taking(dice.u64(..SECOND)),
            }
        }));
        let mut wanted = BTreeMap::new();
        for turn in 0..40 {
            match random.u8(..10) {
                0 => world.restart(),
                1 => down.set(["", "rack", "pods", "default"][random.usize(..4)]),
                2..5 => drop(wanted.pop_first().inspect(|(name, _): &(String, _)| world.down(name))),
                _ => {
                    let (count, is_wide, is_movable) = (random.usize(1..5), random.bool(), random.bool());
                    let group = json!({"name": "w", "count": count, "movable": is_movable});
                    let tenant = random.bool().then_some("guest");
                    world.put(&format!("c{turn}"), json!({"multi_pool": is_wide, "tenant": tenant, "groups": [group]}));
                    wanted.insert(format!("c{turn}"), (count, is_wide));
                }
            }
            let until = world.now + random.u64(..3 * MINUTE);
            while world.tick(until) {
                audit(world);
            }
        }
        world.chance = None;
        world.run_for(90 * MINUTE);
        let running = audit(world);
        for (name, (count, is_wide)) in &wanted {
            let pools = running.get(name).cloned().unwrap_or_default();
            // One that has been complete waits in its pool for room.
            assert!(pools.len() == *count || world.reason(name).contains("its max_instances"), "{name}: {pools:?}");
            assert!(*is_wide || BTreeSet::from_iter(&pools).len() <= 1, "{name} is in {pools:?}");
        }
        wanted.keys().for_each(|name| world.down(name));
        world.run_for(30 * MINUTE);
        assert!(world.alive().is_empty() && world.network.pools.values().all(|cloud| cloud.alive().count() == 0));
    }
}

#[test]
fn several_pools_keep_their_limits_and_converge() {
    seeds::try_each(chosen_or(SEEDS, &[]), Simulation::new, Simulation::run, |simulation| {
        simulation.world.events.iter().for_each(|event| println!("{} {}", event.at, event.message))
    });
}
