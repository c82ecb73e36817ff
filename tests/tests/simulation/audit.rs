//! The promises, checked against the cloud's books and the calls that were made.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use berth_host::internals::contract::{
    Amount, ClusterStatus, ContainerStatus, GroupStatus, InstanceStatus, LaunchRequest, Millis, Property, amount_of,
};
use berth_host::internals::effect::Action;
use berth_tests::world::{OWNER, World};

use crate::audit_pace::AuditPace;
use crate::elasticity::Elasticity;
use crate::placement;
use crate::workload::{MOST_PICKY, PICKY, SPANNING, may_use, pod_size};

/// What a client last asked of a cluster.
#[derive(Clone, Debug, PartialEq)]
pub enum Wish {
    /// `None` for a group whose count is not the client's to fix.
    Counts(Vec<Option<u32>>),
    Stopped,
}

impl Wish {
    fn is_met_by(&self, cluster: Option<&ClusterStatus>) -> bool {
        let Some(cluster) = cluster else { return *self == Self::Stopped };
        let was_stopped = cluster.state == "stopped" || cluster.state == "stopping" && !has_failed(cluster);
        match self {
            Self::Stopped => was_stopped,
            Self::Counts(counts) => {
                let is_as_asked = |(group, count): (&GroupStatus, &Option<u32>)| match (count, group.autoscale) {
                    (Some(count), _) => group.count == *count,
                    (None, limits) => limits.is_none_or(|limits| group.count <= limits.max),
                };
                !was_stopped
                    && cluster.groups.len() == counts.len()
                    && cluster.groups.iter().zip(counts).all(is_as_asked)
            }
        }
    }
}

fn has_failed(cluster: &ClusterStatus) -> bool {
    cluster.reason.as_ref().is_some_and(|reason| matches!(reason.code.as_str(), "fatal" | "crash-loop"))
}

pub fn is_blamed(instance: &InstanceStatus) -> bool {
    instance.reason.as_ref().is_some_and(|reason| matches!(&*reason.code, "suspect" | "unhealthy"))
}

fn has_had_a_mishap(world: &World, instance: &InstanceStatus) -> bool {
    instance.provider_id.as_ref().is_some_and(|id| world.network.mishaps.contains(id))
}

/// The manager's own account of things.
pub struct View {
    pub clusters: BTreeMap<String, ClusterStatus>,
    pub instances: Vec<InstanceStatus>,
    pub containers: Vec<ContainerStatus>,
}

impl View {
    pub fn of(world: &mut World) -> Self {
        let clusters = world.clusters().into_iter().map(|cluster| (cluster.name.clone(), cluster)).collect();
        Self { clusters, instances: world.instances(), containers: world.containers() }
    }

    pub fn is_terminating(&self, provider_id: &str) -> bool {
        self.instances
            .iter()
            .any(|instance| instance.state == "terminating" && instance.provider_id.as_deref() == Some(provider_id))
    }
}

#[derive(Default)]
pub struct Auditor {
    pub elasticity: Elasticity,
    pace: AuditPace,
    /// By cluster: the acknowledged wish, and any later ones whose fate the client does not know.
    wishes: HashMap<String, Vec<Wish>>,
    last_request: HashMap<String, Millis>,
    calls_checked: usize,
    launches: HashMap<String, LaunchRequest>,
    /// The parameters that were configured when each token first showed.
    tokens_seen: HashMap<String, Vec<Property>>,
    /// The manager's ids of the instances that an operator has touched.
    operated_on: HashSet<String>,
    /// The cloud's ids of those that have been frozen.
    pub frozen: HashSet<String>,
    /// When each container was first shown as running.
    seen_running: HashMap<String, Millis>,
    /// At the last check. A guest that is rebuilt right after it has decided no longer knows this.
    closed: HashSet<String>,
    /// At the last check, if capacity may then have been held: the containers that waited, with their instances.
    held_in_place: Vec<(String, String)>,
    starts: u64,
    /// The cloud's ids of those that have been shown as unhealthy.
    seen_unhealthy: HashSet<String>,
    seen_stopping: HashSet<String>,
    seen_failed: HashSet<String>,
}

impl Auditor {
    pub fn requested(&mut self, now: Millis, cluster: &str, wish: Wish, acknowledged: bool) {
        let wishes = self.wishes.entry(cluster.to_owned()).or_insert_with(|| vec![Wish::Stopped]);
        if acknowledged {
            wishes.clear();
        }
        wishes.push(wish);
        self.last_request.insert(cluster.to_owned(), now);
    }

    /// A sample may resize the cluster, and one that shows it idle may stop it.
    pub fn sampled(&mut self, now: Millis, cluster: &str, is_idle: bool) {
        self.last_request.insert(cluster.to_owned(), now);
        self.wishes.get_mut(cluster).filter(|_| is_idle).into_iter().for_each(|wishes| wishes.push(Wish::Stopped));
    }

    pub fn interrupted(&mut self, instance: &InstanceStatus) {
        self.operated_on(&instance.id);
        self.elasticity.notified.insert(instance.id.clone());
    }

    pub fn operated_on(&mut self, instance: &str) {
        self.operated_on.insert(instance.to_owned());
    }

    pub fn check(&mut self, world: &mut World) {
        if !self.pace.is_due(world) {
            return;
        }
        nothing_is_overcommitted(world);
        if !world.is_up() {
            return;
        }
        let view = View::of(world);
        nothing_is_forgotten(world, &view);
        the_census_agrees(world, &view);
        self.what_was_acknowledged_stands(&view);
        self.room_is_used_before_it_is_bought(world, &view);
        let is_closed = |instance: &&InstanceStatus| {
            is_blamed(instance) || instance.reason.as_ref().is_some_and(|reason| reason.code == "unresponsive")
        };
        self.closed = view.instances.iter().filter(is_closed).map(|instance| instance.id.clone()).collect();
        for instance in view.instances.iter().filter(|instance| is_blamed(instance)) {
            assert!(has_had_a_mishap(world, instance), "{instance:?} is blamed, and nothing has failed there");
            let is_unhealthy = instance.reason.as_ref().is_some_and(|reason| reason.code == "unhealthy");
            self.seen_unhealthy.extend(instance.provider_id.clone().filter(|_| is_unhealthy));
        }
        self.starts = world.starts();
        let may_be_held = view.clusters.values().any(|cluster| is_overdue(world, cluster));
        let waiting = view.containers.iter().filter(|container| may_be_held && container.state == "waiting");
        self.held_in_place = waiting.map(|container| (container.id.clone(), container.instance.clone())).collect();
        self.calls_are_justified(world, &view);
        self.states_are_truthful(world, &view);
        placement::check(world, &view);
        self.elasticity.check(world, &view);
    }

    fn what_was_acknowledged_stands(&self, view: &View) {
        for (name, wishes) in &self.wishes {
            let cluster = view.clusters.get(name);
            // One that failed long ago is no longer listed.
            let has_expired = cluster.is_none() && self.seen_failed.contains(name);
            assert!(
                has_expired || wishes.iter().any(|wish| wish.is_met_by(cluster)),
                "{name} is not as asked: {wishes:?}, {cluster:?}"
            );
        }
    }

    fn room_is_used_before_it_is_bought(&mut self, world: &mut World, view: &View) {
        let (new, old): (Vec<_>, Vec<_>) =
            view.instances.iter().partition(|instance| !self.tokens_seen.contains_key(&instance.token));
        let on = |instance: &InstanceStatus| {
            view.containers.iter().filter(|container| container.instance == instance.id).collect::<Vec<_>>()
        };
        let mut unused = Vec::new();
        for bought in &new {
            let mut is_needed = false;
            for container in on(bought).into_iter().filter(|container| container.group != "sidecar") {
                let ContainerStatus { cluster, group, resources, .. } = container;
                let has_room = |instance: &&&InstanceStatus| {
                    let used = |name: &str| {
                        on(instance).iter().filter_map(|other| amount_of(&other.resources, name)).sum::<u64>()
                    };
                    let fits = |Amount { name, .. }: &Amount| {
                        used(name) + pod_size(cluster, group, resources, name)
                            <= amount_of(&instance.capacity, name).unwrap_or(0)
                    };
                    let fellows =
                        on(instance).iter().filter(|other| (&other.cluster, &other.group) == (cluster, group)).count();
                    let is_allowed = may_use(cluster, group, instance)
                        && (instance.zone == bought.zone || cluster == SPANNING)
                        && (cluster != PICKY || fellows < MOST_PICKY);
                    self.is_open(world, instance) && is_allowed && resources.iter().all(fits)
                };
                let mut spare = old.iter().filter(has_room).max_by_key(|instance| instance.state == "ready").copied();
                // The container that it was ordered for may have left within the step, and another have taken its place.
                is_needed |= spare.is_none() || !took_ordered_room(world, &container.id);
                spare.take_if(|spare| may_be_reserved_apart(world, view, cluster, spare, bought));
                // Within one step, a later plan may use capacity that an earlier one has ordered, as it does any other.
                spare.take_if(|spare| spare.state != "ready" && took_ordered_room(world, &container.id));
                // Those that a hold has kept from ready capacity move there only once its cluster has been planned.
                spare.take_if(|spare| {
                    let has_left = |id: &String| on(spare).iter().all(|container| container.id != *id);
                    self.held_in_place.iter().any(|(id, home)| *home == spare.id && has_left(id))
                });
                assert!(spare.is_none(), "{} was ordered for {}, which fits {spare:?}", bought.id, container.id);
            }
            unused.extend((!is_needed).then(|| (&bought.id, on(bought))));
        }
        assert!(unused.len() <= world.config.warm_instances as usize, "ordered for no container: {unused:?}");
        self.tokens_seen.extend(new.into_iter().map(|instance| (instance.token.clone(), parameters(world, instance))));
    }

    fn is_open(&self, world: &World, instance: &InstanceStatus) -> bool {
        let is_doubtful =
            instance.reason.as_ref().is_some_and(|reason| matches!(&*reason.code, "launch-unknown" | "unresponsive"));
        // Or it became unresponsive in the very step whose commit failed.
        let failed_at = instance.provider_id.as_ref().and_then(|id| world.network.failed_inspections.get(id));
        let may_have_been_unresponsive =
            world.starts() > self.starts && failed_at.is_some_and(|at| world.now <= at + 2 * world.config.call_timeout);
        let may_have_been_blamed = world.starts() > self.starts && has_had_a_mishap(world, instance);
        instance.state != "terminating"
            && !is_doubtful
            && !may_have_been_unresponsive
            && !is_blamed(instance)
            && !may_have_been_blamed
            && !self.closed.contains(&instance.id)
            && !self.is_to_go(world, instance)
    }

    fn is_to_go(&self, world: &World, instance: &InstanceStatus) -> bool {
        self.operated_on.contains(&instance.id) || self.tokens_seen[&instance.token] != parameters(world, instance)
    }

    fn calls_are_justified(&mut self, world: &World, view: &View) {
        for (at, effect) in &world.calls[std::mem::replace(&mut self.calls_checked, world.calls.len())..] {
            match &effect.action {
                Action::Launch(request) => {
                    let first = self.launches.entry(request.token.clone()).or_insert_with(|| request.clone());
                    assert_eq!(first, request, "a retry changed its launch");
                }
                Action::Terminate { id } => {
                    let Ok(instance) = world.cloud.find(id) else { continue };
                    assert_eq!(instance.owner, OWNER, "another owner's instance was terminated");
                    let is_ours = |known: &&InstanceStatus| known.provider_id.as_ref() == Some(id);
                    if view
                        .instances
                        .iter()
                        .find(is_ours)
                        .is_some_and(|known| self.elasticity.notified.contains(&known.id))
                        || self.frozen.contains(id)
                    {
                        continue;
                    }
                    for container in world.cloud.list_containers(id) {
                        assert!(
                            self.seen_stopping.contains(&container.id),
                            "{id} was terminated under {}",
                            container.id
                        );
                    }
                    let has_served = world.network.started.values().any(|(home, _)| home == id);
                    let justified = !has_served && *at >= instance.launched_at + world.config.boot_timeout
                        || view.instances.iter().find(is_ours).is_none_or(|known| self.is_to_go(world, known))
                        || world.events.iter().any(|event| {
                            event.code == "instance-unhealthy" && event.message.contains(&format!("({id})"))
                        })
                        // That event is never seen if its commit was stored and yet reported as failed.
|| self.seen_unhealthy.contains(id)
|| world.network.broken.contains(id) && world.network.mishaps.contains(id)
|| releases_idle_instances(world);
                    assert!(justified, "healthy {id} was terminated");
                }
                Action::Unplace { container_id, .. } => self.unplace_is_justified(world, view, container_id),
                _ => {}
            }
        }
    }

    /// Containers are adopted, not restarted: one that runs goes only for a reason.
    fn unplace_is_justified(&self, world: &World, view: &View, id: &str) {
        let (Some(since), Some((_, request))) = (self.seen_running.get(id), world.network.started.get(id)) else {
            return;
        };
        let is_follower = request.env.iter().any(|variable| variable.name == "BERTH_AFTER_HOST");
        let home = view.containers.iter().find(|container| container.id == id).map(|container| &container.instance);
        let has_had = |code: &str| {
            let mut news = world.events.iter().rev().take_while(|event| event.at >= *since);
            news.any(|event| event.code == code && event.cluster.as_ref() == Some(&request.cluster))
        };
        let has_lost_its_mate = request.cluster == PICKY && has_had("container-died");
        let justified = is_follower
            || request.group.starts_with("run.")
            || has_lost_its_mate
            || world.network.unwell.contains_key(id)
            || has_had("zone-left")
            || self.seen_stopping.contains(id)
            || home.is_some_and(|instance| self.operated_on.contains(instance))
            || !world.running(&request.cluster).iter().any(|running| running == id)
            || self.last_request.get(&request.cluster).is_some_and(|at| at >= since)
            || view.clusters.get(&request.cluster).is_some_and(|cluster| cluster.state == "stopping");
        assert!(justified, "healthy {id} was unplaced");
    }

    fn states_are_truthful(&mut self, world: &World, view: &View) {
        for container in view.containers.iter().filter(|container| container.state == "running") {
            assert!(
                world.network.started.contains_key(&container.id),
                "{} is shown as running, but never started",
                container.id
            );
            self.seen_running.entry(container.id.clone()).or_insert(world.now);
        }
        let stopping = view.containers.iter().filter(|container| container.state == "stopping");
        self.seen_stopping.extend(stopping.map(|container| container.id.clone()));
        for (name, cluster) in &view.clusters {
            let is_at_rest = matches!(cluster.state.as_str(), "running" | "stopped");
            assert_eq!(
                cluster.reason.as_ref().is_none_or(|reason| reason.message.is_empty()),
                is_at_rest,
                "{cluster:?}"
            );
            if matches!(cluster.state.as_str(), "queued" | "stopped" | "failed") {
                let holds_nothing = view.containers.iter().all(|container| container.cluster != *name);
                // One whose unplace was stuck ends with its instance.
                let is_doomed = |id: &String| view.is_terminating(&world.network.started[id].0);
                assert!(
                    holds_nothing && world.running(name).iter().all(is_doomed),
                    "{name} is {}, but has containers",
                    cluster.state
                );
            }
            if cluster.state == "failed" {
                self.seen_failed.insert(name.clone());
            }
        }
    }

    pub fn is_as_wished(world: &mut World) -> bool {
        has_settled(world, |_| false)
    }

    pub fn is_as_wished_or_at_the_limit(world: &mut World) -> bool {
        // At the limit there may be nowhere else for them to go.
        let broken = world.config.max_instances.map(|_| world.network.broken.clone()).unwrap_or_default();
        let is_on_broken =
            |container: &ContainerStatus| container.provider_id.as_ref().is_some_and(|id| broken.contains(id));
        let stuck: Vec<_> =
            world.containers().into_iter().filter(is_on_broken).map(|container| container.cluster).collect();
        has_settled(world, |cluster| {
            stuck.contains(&cluster.name)
                || cluster.reason.as_ref().is_some_and(|reason| matches!(&*reason.code, "max-instances" | "held"))
        })
    }
}

fn took_ordered_room(world: &mut World, container: &str) -> bool {
    let explanations = world.read(|session| session.explain(container)).unwrap();
    explanations.iter().flat_map(|explanation| &explanation.reasons).any(|reason| reason.code == "ordered")
}

fn is_overdue(world: &World, cluster: &ClusterStatus) -> bool {
    cluster.state == "queued" && world.config.hold_after.is_some_and(|limit| world.now >= cluster.created_at + limit)
}

/// An overdue cluster's reservation covers the offerings that it can use in one zone, so others may have to buy another.
fn may_be_reserved_apart(
    world: &World,
    view: &View,
    buyer: &str,
    spare: &InstanceStatus,
    bought: &InstanceStatus,
) -> bool {
    let mut overdue = view.clusters.values().filter(|cluster| cluster.name != buyer && is_overdue(world, cluster));
    overdue.any(|ClusterStatus { name, groups, .. }| {
        let is_elsewhere = name != SPANNING && spare.zone != bought.zone;
        groups
            .iter()
            .any(|group| may_use(name, &group.name, spare) && (is_elsewhere || !may_use(name, &group.name, bought)))
    })
}

fn parameters(world: &World, instance: &InstanceStatus) -> Vec<Property> {
    let key = (&instance.instance_type, &instance.zone, &instance.market);
    let offering = world
        .config
        .offerings
        .iter()
        .find(|offering| (&offering.instance_type, &offering.zone, &offering.market) == key);
    offering.unwrap().parameters.clone()
}

pub fn releases_idle_instances(world: &World) -> bool {
    world.config.release_idle_after.is_some()
}

/// The manager's instances are exactly the cloud's, and each cluster runs exactly its containers.
fn has_settled(world: &mut World, is_excused: impl Fn(&ClusterStatus) -> bool) -> bool {
    let instances = world.instances();
    let known: BTreeSet<_> = instances.iter().filter_map(|instance| instance.provider_id.clone()).collect();
    let is_complete = |world: &World, cluster: &ClusterStatus| match cluster.state.as_str() {
        "running" => {
            let running = world.running(&cluster.name);
            running.len() as u32 == cluster.groups.iter().map(|group| group.count).sum::<u32>()
                && !running.iter().any(|id| world.network.unwell.contains_key(id))
        }
        state => matches!(state, "stopped" | "failed") || is_excused(cluster),
    };
    instances.iter().all(|instance| matches!(&*instance.state, "ready" | "draining"))
        && known == world.alive().into_iter().collect()
        && world.clusters().iter().all(|cluster| is_complete(world, cluster))
}

pub fn nothing_is_overcommitted(world: &World) {
    let alive = world.alive();
    assert!(alive.len() as u32 <= world.config.max_instances.unwrap_or(u32::MAX), "{alive:?} is past max_instances");
    for id in &alive {
        let instance_type = &world.cloud.find(id).unwrap().instance_type;
        let offering = world.config.offerings.iter().find(|offering| offering.instance_type == *instance_type).unwrap();
        for resource in ["memory", "cpus", "gpus"] {
            let measured = amount_of(&world.cloud.measure(id).unwrap(), resource);
            let capacity = measured.or(amount_of(&offering.resources, resource)).unwrap_or(0);
            assert!(world.network.held(&world.cloud, id, resource) <= capacity, "{id} has too little {resource}");
        }
    }
}

/// Whatever exists in the cloud is in the journal, by its id or at least by its token.
pub fn nothing_is_forgotten(world: &World, view: &View) {
    for id in world.alive() {
        let token = &world.cloud.find(&id).unwrap().token;
        let covers = |instance: &InstanceStatus| {
            instance.provider_id.as_ref().map_or(instance.token == *token, |known| *known == id)
        };
        assert!(view.instances.iter().any(covers), "instance {id} was forgotten");
        for listed in world.cloud.list_containers(&id).into_iter().filter(|_| !view.is_terminating(&id)) {
            let is_known = |container: &ContainerStatus| {
                container.id == listed.id && container.provider_id.as_ref() == Some(&id) && container.state != "waiting"
            };
            assert!(view.containers.iter().any(is_known), "container {} was forgotten", listed.id);
        }
    }
}

/// The guest keeps these counts as it goes, where the lists look at each record.
fn the_census_agrees(world: &mut World, view: &View) {
    let (census, mut differences) = (world.read(|session| session.get_census()), BTreeMap::<_, i128>::new());
    let mut add = |what: &'static str, state: &String, amount: i128| {
        *differences.entry((what, state.clone())).or_default() += amount;
    };
    let memory = |amounts: &[Amount]| {
        amounts.iter().filter(|one| one.name == "memory").map(|one| i128::from(one.value)).sum::<i128>()
    };
    census.containers.iter().for_each(|counted| add("containers", &counted.state, counted.count.into()));
    view.containers.iter().for_each(|container| add("containers", &container.state, -1));
    for counted in &census.instances {
        add("instances", &counted.state, counted.count.into());
        add("memory", &counted.state, memory(&counted.used));
    }
    for instance in &view.instances {
        add("instances", &instance.state, -1);
        add("memory", &instance.state, -memory(&instance.used));
    }
    assert!(differences.values().all(|difference| *difference == 0), "the census is off by {differences:?}");
}
