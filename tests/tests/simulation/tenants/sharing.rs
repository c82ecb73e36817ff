//! Checks quotas, partitions, gangs, preemption and evictions.

use std::collections::{HashMap, HashSet};

use berth_host::internals::contract::{Amount, ContainerStatus, InstanceStatus, amount_of};
use berth_tests::world::World;

use crate::audit::View;

#[derive(Default)]
pub struct Sharing {
    events_checked: usize,
    /// Each container's, from when it was first seen.
    classes: HashMap<String, String>,
    instances_seen: HashSet<String>,
}

fn sum<'a>(sizes: impl Iterator<Item = &'a Vec<Amount>>, resource: &str) -> u64 {
    sizes.filter_map(|size| amount_of(size, resource)).sum()
}

fn is_staying(container: &ContainerStatus) -> bool {
    !matches!(&*container.state, "stopping" | "draining")
}

fn may_use(world: &World, tenant: &str, instance: &InstanceStatus) -> bool {
    let uses_shared = world.config.tenants.iter().any(|known| known.name == "apart" && known.use_shared_types);
    if instance.instance_type == "own" { tenant == "apart" } else { tenant != "apart" || uses_shared }
}

impl Sharing {
    pub fn check(&mut self, world: &mut World, view: &View) {
        quotas_hold(world, view);
        for instance in &view.instances {
            let mut here = view.containers.iter().filter(|container| container.instance == instance.id);
            assert!(
                here.clone().all(|container| may_use(world, &container.tenant, instance)),
                "a stranger is on {instance:?}"
            );
            let is_cause = |container: &ContainerStatus| {
                container.class != "best-effort" && !container.cluster.starts_with("placed.")
            };
            assert!(
                !self.instances_seen.insert(instance.id.clone()) || here.any(is_cause),
                "{} was ordered for nothing that may launch",
                instance.id
            );
        }
        for cluster in view.clusters.values().filter(|cluster| cluster.state == "queued") {
            let mut own = view.containers.iter().filter(|container| container.cluster == cluster.name);
            assert!(!own.any(is_staying), "{} is queued, and holds room", cluster.name);
        }
        self.classes.extend(view.containers.iter().map(|container| (container.id.clone(), container.class.clone())));
        self.victims_are_fair_game(world, view);
    }

    fn victims_are_fair_game(&mut self, world: &mut World, view: &View) {
        let news = world.events[std::mem::replace(&mut self.events_checked, world.events.len())..].to_vec();
        for event in news.iter().filter(|event| event.code == "container-evicted") {
            let id = event.message.split(' ').nth(1).unwrap();
            assert_ne!(self.classes.get(id).map(String::as_str), Some("guaranteed"), "{id} was evicted");
        }
        let guaranteed: Vec<_> = world
            .config
            .tenants
            .iter()
            .filter(|tenant| !tenant.guarantee.is_empty())
            .map(|tenant| Some(tenant.name.clone()))
            .collect();
        let mut priority_of = |cluster: &Option<String>| {
            let name = cluster.as_deref().unwrap();
            world.read(|session| session.get_cluster(name)).map(|cluster| cluster.priority)
        };
        for (index, event) in news.iter().enumerate().filter(|(_, event)| event.code == "preempted") {
            let taker = news[index..].iter().find(|event| event.code == "preempting").expect("somebody gains by it");
            let is_reclaim = guaranteed.contains(&taker.tenant) && taker.tenant != event.tenant;
            assert!(is_reclaim || priority_of(&event.cluster) < priority_of(&taker.cluster), "{event:?} for {taker:?}");
        }
        // The last of a step cannot have been preempted in turn.
        if let Some(taker) = news.iter().rfind(|event| event.code == "preempting")
            && let Some(cluster) = view.clusters.get(taker.cluster.as_ref().unwrap())
        {
            assert!(
                cluster.groups.iter().all(|group| group.placed >= group.min_count),
                "{cluster:?} preempted in vain"
            );
        }
    }
}

/// By the manager's books, and by the cloud's.
fn quotas_hold(world: &World, view: &View) {
    let instances = world.alive().into_iter().filter(|id| !view.is_terminating(id));
    let listed = instances.flat_map(|id| world.cloud.list_containers(&id)).filter(|container| container.exit.is_none());
    let running: Vec<_> = listed.map(|container| &world.network.started[&container.id].1).collect();
    for tenant in &world.config.tenants {
        for Amount { name, value } in &tenant.quota {
            let held =
                view.containers.iter().filter(|container| container.tenant == tenant.name && is_staying(container));
            let started = running.iter().filter(|request| request.tenant == tenant.name);
            let most = sum(held.map(|container| &container.resources), name)
                .max(sum(started.map(|request| &request.resources), name));
            assert!(most <= *value, "tenant {} has {most} of {name}", tenant.name);
        }
    }
}

/// For a fleet at rest. It looks at the clusters that need only one more container to get on.
pub fn nothing_that_fits_waits(world: &mut World) {
    let view = View::of(world);
    for cluster in view.clusters.values() {
        let reason = cluster.reason.as_ref().map_or("", |reason| &reason.code);
        assert!(
            ["", "max-instances", "no-machines", "quota", "held", "no-spare-room", "fatal", "crash-loop"]
                .contains(&reason),
            "{cluster:?}"
        );
        let needs_one =
            cluster.state != "queued" || cluster.groups.iter().map(|group| group.min_count).sum::<u32>() == 1;
        let is_short = |group: &&berth_host::internals::contract::GroupStatus| {
            group.class != "best-effort"
                && group.placed < if cluster.state == "queued" { group.min_count } else { group.count }
        };
        for group in cluster.groups.iter().filter(is_short).filter(|_| needs_one) {
            let quota = &world.config.tenants.iter().find(|tenant| tenant.name == cluster.tenant).unwrap().quota;
            let own = view.containers.iter().filter(|container| container.tenant == cluster.tenant);
            let is_within = |Amount { name, value }: &Amount| {
                sum(own.clone().map(|container| &container.resources).chain([&group.resources]), name) <= *value
            };
            let has_room = |instance: &&InstanceStatus| {
                let fits = |Amount { name, value }: &Amount| {
                    sum([&instance.used, &group.resources].into_iter(), name) <= *value
                };
                !crate::audit::is_blamed(instance)
                    && may_use(world, &cluster.tenant, instance)
                    && instance.capacity.iter().all(fits)
            };
            let idle = view.instances.iter().find(has_room).filter(|_| quota.iter().all(is_within));
            let is_excused =
                matches!(reason, "held" | "fatal" | "crash-loop") || matches!(&*cluster.state, "stopped" | "failed");
            assert!(idle.is_none() || is_excused, "{cluster:?} waits, and fits {idle:?}");
        }
    }
}
