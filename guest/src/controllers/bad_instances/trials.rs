//! Counts failures and successes by instance, and begins a trial when one instance stands out.

use super::verdicts;
use super::verdicts::SHORTEST_PROOF;
use crate::base::{ContainerId, InstanceId, Millis, Name};
use crate::state::{
    Container, ContainerState, Death, FailureTracker, InstanceChange, STRIKES, State, Subject, Trial, Work, task_key,
};

/// Tasks that have failed and succeeded on one instance fail by chance, so up to this many more are needed.
const MOST_EXTRA_STRIKES: u32 = 7;

/// While some of the group run well, this many more instances can be closed along with a suspect.
const MOST_FELLOW_SUSPECTS: usize = 2;

/// After a trial that has shown nothing, the next must wait for this long.
const PAUSE: Millis = 600_000;

/// Users' own mistakes also fail runs one after another, so it takes more of those.
const RUN_STRIKES: u32 = 5;
/// A container that has run for this long did not die young.
pub const SETTLED_AFTER: Millis = 60_000;

/// What a death may say about a container, and about its instance.
#[derive(Clone, Copy, PartialEq)]
pub enum Blame {
    /// Either may be at fault.
    Unknown,
    /// The same, and the runtime says that repeating the start will not help.
    Refusal,
    /// The runtime has named a cause that is the container's own, such as passing a limit.
    Container,
    /// It was evicted, which never fails its cluster.
    Pressure,
}

/// `is_hopeless` if its cluster is about to fail for it. Returns whether its successor is to be tried elsewhere.
pub fn note_failure(state: &mut State, id: ContainerId, death: &Death, blame: Blame, is_hopeless: bool) -> bool {
    let container = &state.containers()[&id];
    let (cluster, subject, instance) = (container.cluster.clone(), subject_of(container), container.instance);
    let (now, since, is_series) = (state.now(), container.since, container.failures + 1 >= STRIKES);
    if !may_blame_instance(state, id, blame) {
        return false;
    }
    // A trial for runs must not keep a cluster from saving itself.
    if tracker(state, &cluster).trial.as_ref().is_some_and(|trial| trial.subject == Subject::Runs) {
        verdicts::end_trial(state, &cluster, false, false);
    }
    forget_gone_instances(state, &cluster);
    let (task, is_on_trial) = (task_progress(state, id), trial_of(state, id).is_some());
    let failures = &mut state.cluster_transient(&cluster).failures;
    let earlier = failures.strikes_on(instance, &subject);
    let strikes = earlier + strikes_for(blame);
    failures.strikes.insert((instance, subject.clone()), strikes);
    if failures.trial.is_some() {
        // An instance that has failed before may be a second bad one.
        if is_on_trial && earlier == 0 {
            verdicts::end_trial(state, &cluster, false, false);
        }
        return false;
    }

    let recent = failures.last_trial.filter(|(at, _)| now < at + PAUSE).map(|(_, did_well)| did_well);
    let is_suspect = match task {
        // A task's last try is never where all the others have failed.
        Some(task) => {
            failures.is_enough(strikes)
                || task.retries_left == 1 && strikes > task.failures && failures.extra_strikes < STRIKES
        }
        None => failures.is_enough(strikes) && (is_series || blame == Blame::Refusal),
    };
    let is_only_here = || failures.strikes.keys().all(|(other, own)| *other == instance || *own != subject);
    let begins = is_suspect && recent != Some(false) || is_hopeless && recent.is_none() && is_only_here();
    if begins {
        let longest = if task.is_some() { Millis::MAX } else { SETTLED_AFTER };
        let proof = (2 * (now - since)).clamp(SHORTEST_PROOF, longest);
        let task = task.filter(|task| task.retries_left > 0).map(|task| task.index);
        let trial = Trial::new(instance, subject, Some(proof), death.cause.clone());
        begin_trial(state, &cluster, Trial { task, fellows: fellow_suspects(state, id), ..trial });
    }
    begins
}

/// A run's failure only counts towards trying the cluster's next run elsewhere.
pub fn note_run_failure(state: &mut State, id: ContainerId, blame: Blame) {
    let container = &state.containers()[&id];
    let (cluster, key) = (container.cluster.clone(), (container.instance, Subject::Runs));
    if trial_of(state, id).is_some() {
        verdicts::end_trial(state, &cluster, false, false);
    } else if may_blame_instance(state, id, blame) {
        *state.cluster_transient(&cluster).failures.strikes.entry(key).or_default() += strikes_for(blame);
    }
}

/// When a run is submitted, and no sooner, since the suspect is closed to everybody meanwhile.
pub fn steer_new_run(state: &mut State, cluster: &Name) {
    let failures = tracker(state, cluster);
    let suspect = failures.strikes.iter().find(|((instance, subject), strikes)| {
        *subject == Subject::Runs && **strikes >= RUN_STRIKES && state.instances().contains(instance)
    });
    if let Some(((suspect, _), _)) = suspect.filter(|_| failures.trial.is_none()) {
        begin_trial(state, cluster, Trial::new(*suspect, Subject::Runs, None, "failed".to_owned()));
    }
}

/// The container is known to have run until now.
pub fn note_lifetime(state: &mut State, id: ContainerId) {
    let container = &state.containers()[&id];
    let has_lasted = |trial: &Trial| trial.proof.is_some_and(|proof| state.now() >= container.since + proof);
    if container.state == ContainerState::Running && trial_of(state, id).is_some_and(has_lasted) {
        note_success(state, id);
    }
}

pub fn note_success(state: &mut State, id: ContainerId) {
    let container = &state.containers()[&id];
    let (cluster, key, is_task) =
        (container.cluster.clone(), (container.instance, subject_of(container)), container.task.is_some());
    let is_decisive = trial_of(state, id).is_some();
    let failures = &mut state.cluster_transient(&cluster).failures;
    let forgiven = failures.strikes.remove(&key).unwrap_or(0);
    if is_task {
        failures.extra_strikes = (failures.extra_strikes + forgiven).min(MOST_EXTRA_STRIKES);
    }
    if let Some(trial) = failures.trial.as_ref().filter(|_| is_decisive) {
        // If it has failed here too, the cause was common to both, and has passed.
        let is_unhealthy = forgiven == 0 && failures.is_still_suspect(trial);
        verdicts::end_trial(state, &cluster, true, is_unhealthy);
    }
}

/// Whether none of its group does well, and no trial may yet put the blame on its instance.
pub fn fails_everywhere(state: &State, id: ContainerId) -> bool {
    let container = &state.containers()[&id];
    let mut others =
        state.index(&container.cluster).members(&container.group).running.iter().filter(|other| *other != id);
    tracker(state, &container.cluster).trial.as_ref().is_none_or(|trial| trial.suspect != container.instance)
        && !others.any(|other| verdicts::is_sound(&state.containers()[&other]))
}

fn begin_trial(state: &mut State, cluster: &Name, trial: Trial) {
    // Time for an instance to boot, and for a container to start.
    let ends_at =
        state.now() + 2 * (state.config().boot_timeout + state.config().reconcile_every) + trial.proof.unwrap_or(0);
    let latest = state.index(cluster).all.last().unwrap_or(trial.latest);
    let label = state.instances()[&trial.suspect].label(trial.suspect);
    let message = format!("group {} keeps failing on instance {label}, so it is tried elsewhere", trial.subject);
    state.log_event("instance-suspect", Some(cluster), message);
    for suspect in trial.suspects() {
        state.change_instance(suspect, InstanceChange::TrialBegan);
        if state.clusters()[cluster].kind.job().is_some() {
            verdicts::bound_to(state, cluster, suspect).into_iter().for_each(|id| state.unbind(id));
        }
    }
    state.cluster_transient(cluster).failures.trial = Some(Trial { latest, ends_at, ..trial }.into());
    state.wake_at(Work::Trial(cluster.clone()), ends_at);
}

fn fellow_suspects(state: &State, id: ContainerId) -> Vec<InstanceId> {
    let container = &state.containers()[&id];
    let (failures, subject) = (tracker(state, &container.cluster), subject_of(container));
    let suspects = failures.strikes.iter().filter(|((instance, own), strikes)| {
        *own == subject
            && *instance != container.instance
            && failures.is_enough(**strikes)
            && state.instances().get(instance).is_some_and(|instance| instance.unhealthy.is_none())
    });
    let running = &state.index(&container.cluster).members(&container.group).running;
    let some_run_well = running.iter().any(|other| other != id && verdicts::runs_well(state, other));
    suspects.map(|((instance, _), _)| *instance).take(if some_run_well { MOST_FELLOW_SUSPECTS } else { 0 }).collect()
}

fn may_blame_instance(state: &State, id: ContainerId, blame: Blame) -> bool {
    let container = &state.containers()[&id];
    let is_closed = state.instances()[&container.instance].unhealthy.is_some();
    // Best-effort work is not worth a launch, nor does it prove much.
    matches!(blame, Blame::Unknown | Blame::Refusal) && !is_closed && !container.is_best_effort()
}

/// The trial that this container can decide.
fn trial_of(state: &State, id: ContainerId) -> Option<&Trial> {
    let container = &state.containers()[&id];
    let trial = tracker(state, &container.cluster).trial.as_deref()?;
    let decides = match trial.task {
        Some(index) => container.instance != trial.suspect && container.task.is_some_and(|task| task.index == index),
        None => id > trial.latest && subject_of(container) == trial.subject,
    };
    decides.then_some(trial)
}

/// How a task has done before its present attempt.
#[derive(Clone, Copy)]
struct TaskProgress {
    index: u32,
    failures: u32,
    retries_left: u32,
}

fn task_progress(state: &State, id: ContainerId) -> Option<TaskProgress> {
    let container = &state.containers()[&id];
    let (job, index) = (container.role.job()?, container.task?.index);
    let failures = state.tasks().get(&task_key(job, index))?.failures;
    Some(TaskProgress { index, failures, retries_left: state.jobs().get(job)?.retries.saturating_sub(failures) })
}

fn forget_gone_instances(state: &mut State, cluster: &Name) {
    let strikes = &tracker(state, cluster).strikes;
    if strikes.len() > 2 * state.instances().len() {
        let mut strikes = strikes.clone();
        strikes.retain(|(instance, _), _| state.instances().contains(instance));
        state.cluster_transient(cluster).failures.strikes = strikes;
    }
}

fn tracker<'a>(state: &'a State, cluster: &Name) -> &'a FailureTracker {
    &state.index(cluster).transient.failures
}

fn subject_of(container: &Container) -> Subject {
    if container.role.is_run() { Subject::Runs } else { Subject::Group(container.group.clone()) }
}

fn strikes_for(blame: Blame) -> u32 {
    if blame == Blame::Refusal { STRIKES } else { 1 }
}
