//! Checks the promises about runs, autoscaling, draining, interruptions and costs.

use std::collections::{BTreeSet, HashMap, HashSet};

use berth_host::internals::contract::{Millis, RunStatus};
use berth_host::internals::effect::Action;
use berth_tests::world::{SECOND, World};

use crate::audit::View;
use crate::workload::ELASTIC;

#[derive(Default)]
pub struct Elasticity {
    acknowledged_runs: BTreeSet<String>,
    /// Each run's state, once that is final.
    outcomes: HashMap<String, String>,
    /// The code that each container was made to exit with.
    exits: HashMap<String, i32>,
    /// By the manager's id.
    interrupted_until: HashMap<String, Millis>,
    /// The same instances, and those whose notice may not have been stored.
    pub notified: HashSet<String>,
    /// The elastic group's count at the last check, unless a request or a sample that allows a fall has come since.
    count_to_keep: Option<u32>,
    draining_since: HashMap<String, Millis>,
    signalled: HashSet<String>,
    calls_checked: usize,
    spent: u64,
}

impl Elasticity {
    pub fn run_acknowledged(&mut self, name: &str) {
        self.acknowledged_runs.insert(name.to_owned());
    }

    pub fn exited(&mut self, container: &str, code: i32) {
        self.exits.insert(container.to_owned(), code);
    }

    pub fn interrupted(&mut self, instance: &str, until: Millis) {
        // If the first notice went unanswered, this one may not be the one that counts, but it is no earlier.
        self.interrupted_until.entry(instance.to_owned()).or_insert(until);
    }

    pub fn may_shrink(&mut self) {
        self.count_to_keep = None;
    }

    pub fn check(&mut self, world: &mut World, view: &View) {
        let runs = world.read(|session| session.list_runs(None, None, None, None, u32::MAX));
        self.runs_are_kept_and_start_once(world, view, &runs);
        self.it_shrinks_only_on_evidence(view);
        self.a_drain_begins_with_its_signal(world, view);
        self.every_price_is_charged_once(world, view);
        for instance in view.instances.iter().filter(|instance| self.interrupted_until.contains_key(&instance.id)) {
            let mut here = view.containers.iter().filter(|container| container.instance == instance.id);
            let is_leaving = |container: &berth_host::internals::contract::ContainerStatus| {
                matches!(container.state.as_str(), "draining" | "stopping") || container.group.starts_with("run.")
            };
            assert!(here.all(is_leaving), "{} was interrupted, and keeps containers", instance.id);
        }
    }

    /// Only once the manager has had a step at this time.
    pub fn check_deadlines(&self, world: &mut World) {
        for instance in world.instances().iter().filter(|instance| instance.address.is_some()) {
            let is_overdue =
                self.interrupted_until.get(&instance.id).is_some_and(|until| world.now > until + 120 * SECOND);
            assert!(!is_overdue || instance.state == "terminating", "{} has outlived its notice", instance.id);
        }
    }

    fn runs_are_kept_and_start_once(&mut self, world: &World, view: &View, runs: &[RunStatus]) {
        for name in &self.acknowledged_runs {
            assert!(runs.iter().any(|run| run.name == *name), "run {name} was forgotten");
        }
        for run in runs {
            let group = format!("run.{}", run.name);
            let started: Vec<_> =
                world.network.started.values().filter(|(_, request)| request.group == group).collect();
            assert!(
                started.iter().all(|(_, request)| Some(&request.id) == run.container.as_ref()),
                "{run:?} started twice"
            );
            if matches!(run.state.as_str(), "queued" | "starting" | "running" | "stopping") {
                assert!(!self.outcomes.contains_key(&run.name), "{run:?} has come back");
                assert!(run.reason.is_some() || run.state == "running", "{run:?} waits with no reason");
                continue;
            }
            let is_new = self
                .outcomes
                .insert(run.name.clone(), run.state.clone())
                .inspect(|before| assert_eq!(*before, run.state))
                .is_none();
            let exit = run.container.as_ref().and_then(|container| {
                let is_on_broken =
                    world.network.started.get(container).is_some_and(|(home, _)| world.network.broken.contains(home));
                self.exits.get(container).or(is_on_broken.then_some(&1))
            });
            assert!(run.state != "succeeded" || exit == Some(&0), "{run:?} did not exit with 0");
            assert!(run.exit.as_ref().is_none_or(|own| own.code.as_ref() == exit), "{run:?} has the wrong exit");
            assert!(view.containers.iter().all(|container| container.group != group), "{run:?} still holds room");
            let home = view
                .clusters
                .get(&run.cluster)
                .filter(|home| is_new && run.is_ephemeral && home.created_at == run.created_at);
            let is_taken_over = runs.iter().any(|other| {
                other.name != run.name && other.cluster == run.cluster && other.created_at == run.created_at
            });
            let has_ended = home.is_none_or(|home| matches!(home.state.as_str(), "stopping" | "stopped" | "failed"));
            assert!(has_ended || is_taken_over, "{run:?} has left its cluster up");
        }
    }

    fn it_shrinks_only_on_evidence(&mut self, view: &View) {
        let group = view.clusters.get(ELASTIC).and_then(|cluster| cluster.groups.last());
        let count = group.map(|group| group.count);
        assert!(count.is_none() || count >= self.count_to_keep, "the count fell to {count:?} with no complete sample");
        self.count_to_keep = count;
    }

    fn a_drain_begins_with_its_signal(&mut self, world: &World, view: &View) {
        for container in view.containers.iter().filter(|container| container.state == "draining") {
            if (&*container.cluster, &*container.group) != (ELASTIC, "worker") {
                assert!(self.notified.contains(&container.instance), "it has no drain step, and no notice to use");
                continue;
            }
            self.draining_since.entry(container.id.clone()).or_insert(world.now);
        }
        for (_, effect) in &world.calls[std::mem::replace(&mut self.calls_checked, world.calls.len())..] {
            match &effect.action {
                Action::Signal { container_id, .. } => {
                    let state = view
                        .containers
                        .iter()
                        .find(|container| container.id == *container_id)
                        .map(|container| &*container.state);
                    assert_ne!(state, Some("running"), "{container_id} was signalled, and is still counted on");
                    self.signalled.insert(container_id.clone());
                }
                Action::AwaitReady { container_id, .. } if self.draining_since.contains_key(container_id) => {
                    assert!(self.signalled.contains(container_id), "{container_id} was waited for with no signal");
                }
                _ => {}
            }
        }
    }

    fn every_price_is_charged_once(&mut self, world: &mut World, view: &View) {
        let bill = world.bill();
        let accounts = || bill.clusters.iter().map(|cluster| cluster.spend).chain([bill.idle]);
        let paid_for = view.instances.iter().filter(|instance| instance.provider_id.is_some());
        let hourly: u64 = paid_for.filter_map(|instance| instance.price).sum();
        assert_eq!(accounts().map(|spend| spend.per_hour).sum::<u64>(), hourly, "{bill:?}");
        // Each account is rounded down to a millionth, and a restart can divide the last moments' spend anew.
        let (spent, rounding) = (accounts().map(|spend| spend.amount).sum::<u64>(), accounts().count() as u64);
        assert!(spent + rounding > self.spent, "spend was forgotten: it was {}, and is {bill:?}", self.spent);
        self.spent = self.spent.max(spent);
    }
}
