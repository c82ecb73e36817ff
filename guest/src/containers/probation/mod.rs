//! Tells a bad instance from a bad command.
//!
//! When a group keeps failing on one instance, that is closed, and the next container is tried elsewhere. If it does
//! well there, the instance is unhealthy, and is replaced. If not, the instance is opened again. A cluster has one such
//! trial at a time, so a command that fails everywhere buys one instance at most. Only the verdict is stored.

mod runs;
mod verdict;

use std::collections::BTreeMap;

use runs::{RUNS, kind_of};

use super::death::SETTLED_AFTER;
use super::{Blame, ContainerState, Death};
use crate::clusters::internal::job_of;
use crate::contract::Millis;
use crate::ids::{ContainerId, InstanceId, Name};
use crate::jobs::TaskRecord;
use crate::manager::Manager;
use crate::work::Work;

/// This many failures in a row on one instance make it suspect.
const STRIKES: u32 = 3;
/// Tasks that have failed and succeeded on one instance fail by chance, so up to this many more are needed.
const MOST_EXTRA_STRIKES: u32 = 7;
/// While some of the group run well, this many more instances can be closed along with a suspect.
const MOST_FELLOW_SUSPECTS: usize = 2;
/// A container does well once it has lasted for this long, and for twice as long as the one that failed.
const SHORTEST_PROOF: Millis = 5000;
/// After a trial that has shown nothing, the next must wait for this long.
const PAUSE: Millis = 600_000;

#[derive(Default)]
pub struct Probation {
    /// By instance and group: failures since the last success.
    strikes: BTreeMap<(InstanceId, Name), u32>,
    extra_strikes: u32,
    trial: Option<Box<Trial>>,
    /// When the latest trial ended, and whether the container did well.
    last_trial: Option<(Millis, bool)>,
}

struct Trial {
    suspect: InstanceId,
    /// Others where the group keeps failing. Without closing those, it would only go to and fro.
    fellows: Vec<InstanceId>,
    group: Name,
    /// Only containers after this one can give the verdict.
    latest: ContainerId,
    /// Only this task can, since the others may have better input.
    task: Option<u32>,
    /// How long one must last to do well, if it need not succeed.
    proof: Option<Millis>,
    ends_at: Millis,
    has_launched: bool,
    /// Of the failure that began it.
    cause: String,
}

impl Trial {
    fn suspects(&self) -> Vec<InstanceId> {
        self.fellows.iter().copied().chain([self.suspect]).collect()
    }
    fn new(suspect: InstanceId, group: Name, proof: Option<Millis>, cause: String) -> Self {
        let (fellows, latest) = (Vec::new(), ContainerId(0));
        Self { suspect, fellows, group, latest, task: None, proof, ends_at: 0, has_launched: false, cause }
    }
}

impl Probation {
    /// Its retry comes before all other tasks.
    pub fn task_on_trial(&self) -> Option<u32> {
        self.trial.as_ref()?.task
    }
    /// For a job, all of whose tasks leave the suspect.
    pub fn launches_left(&self) -> Option<usize> {
        self.trial.as_ref().map(|trial| usize::from(!trial.has_launched))
    }

    pub fn note_launch(&mut self) {
        self.trial.iter_mut().for_each(|trial| trial.has_launched = true);
    }

    fn strikes_on(&self, instance: InstanceId, group: &Name) -> u32 {
        self.strikes.get(&(instance, group.clone())).copied().unwrap_or(0)
    }

    fn is_enough(&self, strikes: u32) -> bool {
        strikes >= STRIKES + self.extra_strikes
    }
}

impl Manager {
    /// `is_hopeless` if its cluster is about to fail for it. Returns whether its successor is to be tried elsewhere.
    pub(super) fn note_failure(&mut self, id: ContainerId, death: &Death, blame: Blame, is_hopeless: bool) -> bool {
        let container = &self.records.containers[&id];
        let (cluster, group, instance) = (container.cluster.clone(), container.group.clone(), container.instance);
        let (lifetime, is_series) = (self.now - container.since, container.failures + 1 >= STRIKES);
        if !self.may_blame_instance(id, blame) {
            return false;
        }
        // A trial for runs must not keep a cluster from saving itself.
        if self.rosters[&cluster].probation.trial.as_ref().is_some_and(|trial| *trial.group == *RUNS) {
            self.end_trial(&cluster, false, false);
        }
        let (task, is_on_trial) = (self.task_record(id), self.trial_of(id).is_some());
        let instances = &self.records.instances;
        let probation = &mut self.rosters.entry(cluster.clone()).or_default().probation;
        if probation.strikes.len() > 2 * instances.len() {
            probation.strikes.retain(|(instance, _), _| instances.contains(instance));
        }
        let earlier = probation.strikes_on(instance, &group);
        let strikes = earlier + if blame == Blame::Refusal { STRIKES } else { 1 };
        probation.strikes.insert((instance, group.clone()), strikes);
        if probation.trial.is_some() {
            // An instance that has failed before may be a second bad one.
            if is_on_trial && earlier == 0 {
                self.end_trial(&cluster, false, false);
            }
            return false;
        }
        let recent = probation.last_trial.filter(|(at, _)| self.now < at + PAUSE).map(|(_, did_well)| did_well);
        let is_suspect = match task {
            // A task's last try is never where all the others have failed.
            Some(TaskRecord { failures, retries_left, .. }) => {
                probation.is_enough(strikes)
                    || retries_left == 1 && strikes > failures && probation.extra_strikes < STRIKES
            }
            None => probation.is_enough(strikes) && (is_series || blame == Blame::Refusal),
        };
        let is_only_here = || probation.strikes.keys().all(|(other, own)| *other == instance || *own != group);
        let begins = is_suspect && recent != Some(false) || is_hopeless && recent.is_none() && is_only_here();
        if begins {
            let longest = if task.is_some() { Millis::MAX } else { SETTLED_AFTER };
            let proof = (2 * lifetime).clamp(SHORTEST_PROOF, longest);
            let task = task.filter(|task| task.retries_left > 0).map(|task| task.index);
            let trial = Trial::new(instance, group, Some(proof), death.cause.clone());
            self.begin_trial(&cluster, Trial { task, fellows: self.fellow_suspects(id), ..trial });
        }
        begins
    }

    fn fellow_suspects(&self, id: ContainerId) -> Vec<InstanceId> {
        let container = &self.records.containers[&id];
        let roster = &self.rosters[&container.cluster];
        let is_suspect = |(instance, group): &(InstanceId, Name), strikes: u32| {
            *group == container.group
                && *instance != container.instance
                && roster.probation.is_enough(strikes)
                && self.records.instances.get(instance).is_some_and(|instance| instance.unhealthy.is_none())
        };
        let suspects = roster.probation.strikes.iter().filter(|(key, strikes)| is_suspect(key, **strikes));
        let is_sound =
            roster.members(&container.group).running.iter().any(|other| *other != id && self.runs_well(*other));
        suspects.map(|((instance, _), _)| *instance).take(if is_sound { MOST_FELLOW_SUSPECTS } else { 0 }).collect()
    }

    fn runs_well(&self, id: ContainerId) -> bool {
        let container = &self.records.containers[&id];
        container.state == ContainerState::Running
            && container.failures == 0
            && self.now >= container.since + SHORTEST_PROOF
    }

    fn may_blame_instance(&self, id: ContainerId, blame: Blame) -> bool {
        let container = &self.records.containers[&id];
        let is_closed = self.records.instances[&container.instance].unhealthy.is_some();
        // Best-effort work is not worth a launch, nor does it prove much.
        matches!(blame, Blame::Unknown | Blame::Refusal) && !is_closed && !container.is_best_effort()
    }

    fn begin_trial(&mut self, cluster: &Name, trial: Trial) {
        let (suspect, group) = (trial.suspect, &trial.group);
        // Time for an instance to boot, and for a container to start.
        let ends_at =
            self.now + 2 * (self.config.boot_timeout + self.config.reconcile_every) + trial.proof.unwrap_or(0);
        let latest = self.rosters[cluster].all.last().copied().unwrap_or(trial.latest);
        let label = self.records.instances[&suspect].label(suspect);
        let message = format!("group {group} keeps failing on instance {label}, so it is tried elsewhere");
        self.log_event("instance-suspect", Some(cluster), message);
        for suspect in trial.suspects() {
            self.edit_instance(suspect, |instance| instance.suspicions += 1);
            if job_of(cluster).is_some() {
                self.reservations_of(cluster, suspect).into_iter().for_each(|id| self.evict(id));
            }
        }
        self.roster_mut(cluster).probation.trial = Some(Trial { latest, ends_at, ..trial }.into());
        self.agenda.push_at(Work::Trial(cluster.clone()), ends_at);
    }

    fn reservations_of(&self, cluster: &Name, instance: InstanceId) -> Vec<ContainerId> {
        self.ledger.reservations_on(instance).filter(|id| self.records.containers[id].cluster == *cluster).collect()
    }

    /// The trial that this container can decide.
    fn trial_of(&self, id: ContainerId) -> Option<&Trial> {
        let container = &self.records.containers[&id];
        let trial = self.rosters[&container.cluster].probation.trial.as_deref()?;
        let decides = match trial.task {
            Some(index) => {
                container.instance != trial.suspect && container.task.is_some_and(|task| task.index == index)
            }
            None => id > trial.latest && kind_of(&container.group) == trial.group,
        };
        decides.then_some(trial)
    }

    /// The container is known to have run until now.
    pub(super) fn note_lifetime(&mut self, id: ContainerId) {
        let container = &self.records.containers[&id];
        let has_lasted = |trial: &Trial| trial.proof.is_some_and(|proof| self.now >= container.since + proof);
        if container.state == ContainerState::Running && self.trial_of(id).is_some_and(has_lasted) {
            self.note_success(id);
        }
    }

    pub(super) fn note_success(&mut self, id: ContainerId) {
        let container = &self.records.containers[&id];
        let (cluster, instance) = (container.cluster.clone(), container.instance);
        let (key, is_task) = ((instance, kind_of(&container.group)), container.task.is_some());
        let is_decisive = self.trial_of(id).is_some();
        let probation = &mut self.roster_mut(&cluster).probation;
        let forgiven = probation.strikes.remove(&key).unwrap_or(0);
        if is_task {
            probation.extra_strikes = (probation.extra_strikes + forgiven).min(MOST_EXTRA_STRIKES);
        }
        if let Some(trial) = probation.trial.as_ref().filter(|_| is_decisive) {
            // If it has failed here too, the cause was common to both, and has passed.
            let is_unhealthy = forgiven == 0 && probation.is_enough(probation.strikes_on(trial.suspect, &trial.group));
            self.end_trial(&cluster, true, is_unhealthy);
        }
    }

    /// Whether none of its group does well, and no trial may yet put the blame on its instance.
    pub(super) fn fails_everywhere(&self, id: ContainerId) -> bool {
        let container = &self.records.containers[&id];
        let roster = &self.rosters[&container.cluster];
        let does_well = |other: &ContainerId| *other != id && self.records.containers[other].failures == 0;
        roster.probation.trial.as_ref().is_none_or(|trial| trial.suspect != container.instance)
            && !roster.members(&container.group).running.iter().any(does_well)
    }
}
