//! What moves promise, checked against the cloud's books and the calls that were made.

use std::collections::{BTreeSet, HashMap, HashSet};

use berth_host::internals::contract::{ClusterStatus, InstanceStatus, amount_of};
use berth_host::internals::effect::Action;
use berth_tests::world::World;

use super::workload::{Budget, FIXED, MOST_PICKY, QUOTA};
use crate::audit::{View, nothing_is_forgotten, nothing_is_overcommitted};
use crate::audit_pace::AuditPace;

pub struct Auditor {
    budget: Budget,
    pace: AuditPace,
    /// The clusters that were whole and at rest, and that nothing but a move has touched since, with their containers then.
    undisturbed: HashMap<String, Vec<String>>,
    /// Containers that have been signalled, or whose unplace has been asked for.
    told_to_go: HashSet<String>,
    calls_checked: usize,
    /// At the last check.
    emptying: BTreeSet<String>,
    booted: usize,
}

impl Auditor {
    pub fn new(budget: Budget) -> Self {
        let (pace, undisturbed, told_to_go, emptying) = Default::default();
        Self { budget, pace, undisturbed, told_to_go, calls_checked: 0, emptying, booted: 0 }
    }

    pub fn disturb(&mut self, cluster: &str) {
        self.undisturbed.remove(cluster);
    }

    pub fn check(&mut self, world: &mut World) {
        if !self.pace.is_due(world) {
            return;
        }
        nothing_is_overcommitted(world);
        let team = world.running("plain").into_iter().map(|id| &world.network.started[&id].1.resources);
        assert!(team.filter_map(|size| amount_of(size, "memory")).sum::<u64>() <= QUOTA, "the quota is passed");
        for (_, effect) in &world.calls[std::mem::replace(&mut self.calls_checked, world.calls.len())..] {
            if let Action::Signal { container_id, .. } | Action::Unplace { container_id, .. } = &effect.action {
                self.told_to_go.insert(container_id.clone());
            }
        }
        if world.is_up() {
            let view = View::of(world);
            nothing_is_forgotten(world, &view);
            constraints_hold(&view);
            self.the_budget_holds(&view);
            view.clusters.values().for_each(|cluster| self.no_move_leaves_a_group_short(world, &view, cluster));
        }
    }

    fn the_budget_holds(&mut self, view: &View) {
        let is_being_emptied = |instance: &&InstanceStatus| {
            let is_waiting = |message: &str| message.contains("given up") || message.contains("disruption_budget");
            instance.reason.as_ref().is_some_and(|own| own.code == "consolidating" && !is_waiting(&own.message))
        };
        let emptying: BTreeSet<_> = view.instances.iter().filter(is_being_emptied).map(|one| one.id.clone()).collect();
        let booted = view.instances.iter().filter(|instance| matches!(&*instance.state, "ready" | "draining")).count();
        let most = match self.budget {
            Budget::Instances(most) => most,
            Budget::Percent(percent) => (booted.max(self.booted) * percent).div_ceil(100),
        };
        // The fleet may shrink under those that have begun.
        assert!(
            emptying.len() <= most || emptying.is_subset(&self.emptying),
            "{emptying:?} is past the budget of {most}"
        );
        (self.emptying, self.booted) = (emptying, booted);
    }

    fn no_move_leaves_a_group_short(&mut self, world: &World, view: &View, cluster: &ClusterStatus) {
        let mut serving = world.running(&cluster.name);
        serving.retain(|id| !self.told_to_go.contains(id));
        let Some(at_rest) = self.undisturbed.get(&cluster.name) else {
            let own = || view.containers.iter().filter(|container| container.cluster == cluster.name);
            let count: usize = cluster.groups.iter().map(|group| group.count as usize).sum();
            let is_whole =
                serving.len() == count && own().count() == count && own().all(|one| serving.contains(&one.id));
            self.undisturbed.extend((cluster.state == "running" && is_whole).then(|| (cluster.name.clone(), serving)));
            return;
        };
        assert_eq!(cluster.state, "running", "{cluster:?}");
        let group_of = |id: &String| &world.network.started[id].1.group;
        for group in &cluster.groups {
            let count = serving.iter().filter(|id| *group_of(id) == group.name).count();
            assert!(count >= group.count as usize, "{} has only {serving:?} at work", cluster.name);
        }
        let mut staying = at_rest.iter().filter(|id| cluster.name == FIXED || group_of(id) == "leader");
        assert!(staying.all(|id| serving.contains(id)), "one of {at_rest:?} was moved, and must not be");
    }
}

fn constraints_hold(view: &View) {
    let mut zones = HashMap::new();
    for instance in &view.instances {
        let here = view.containers.iter().filter(|one| one.instance == instance.id && one.state != "stopping");
        let mut picky = 0;
        for container in here.filter(|container| container.cluster != "thrifty") {
            let zone = *zones.entry(&container.cluster).or_insert(&instance.zone);
            assert_eq!(*zone, instance.zone, "{} spans zones", container.cluster);
            picky += usize::from(container.cluster == "picky" && container.group == "worker");
        }
        let most = if instance.market.as_deref() == Some("spot") { 0 } else { MOST_PICKY };
        assert!(picky <= most, "{instance:?} has {picky} picky containers");
    }
}
