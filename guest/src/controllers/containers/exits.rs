//! A container that dies is replaced, more slowly each time, until that is plainly no use.

use crate::base::{Backoff, ContainerId, LONGEST_MESSAGE, last_bytes};
use crate::controllers::applier;
use crate::controllers::bad_instances::{Blame, SETTLED_AFTER, trials};
use crate::controllers::stopping::{Ending, endings, pods};
use crate::model::wit::{Exit, Reason};
use crate::model::{Outcome, Role, Verdict, extensions};
use crate::scheduler::moves;
use crate::state::{ClusterChange, ContainerChange, ContainerState, Death, Inheritance, PortNumbers, State, Work};

const RESTART: Backoff = Backoff { first: 500, longest: 30_000 };

/// This many young deaths in a row, of a container and its replacements, are a crash loop.
pub const CRASH_LOOP_DEATHS: u32 = 5;

const LOG_TAIL_BYTES: usize = 2000;

pub const NO_EXIT: Exit = Exit { code: None, log_tail: String::new(), extensions: Vec::new() };

/// A runtime has reported it as it happened, so the container is known to have run until now.
pub fn container_exited(state: &mut State, name: &str, exit: Exit) {
    if let Some(id) = state.find_container(name) {
        seen_running(state, id);
        exit_found(state, id, exit);
    }
}

/// A death that a listing finds may lie far back, so only being seen alive shows that a container has settled.
pub fn seen_running(state: &mut State, id: ContainerId) {
    let container = &state.containers()[&id];
    if container.failures > 0
        && container.state == ContainerState::Running
        && state.now() >= container.since + SETTLED_AFTER
    {
        state.change_container(id, ContainerChange::Settled);
        trials::note_success(state, id);
    }
    trials::note_lifetime(state, id);
}

pub fn exit_found(state: &mut State, id: ContainerId, mut exit: Exit) {
    let (cause, blame) = match (extensions::take_text(&mut exit.extensions, "cause"), exit.code) {
        (Some(cause), _) => (cause[..cause.floor_char_boundary(LONGEST_MESSAGE)].to_owned(), Blame::Container),
        (None, Some(code)) => (format!("exited with code {code}"), Blame::Unknown),
        (None, None) => ("exited".to_owned(), Blame::Unknown),
    };
    handle_death(state, id, cause, exit, blame);
}

pub fn fail(state: &mut State, id: ContainerId, cause: String) {
    handle_death(state, id, cause, NO_EXIT, Blame::Unknown);
}

pub fn start_refused(state: &mut State, id: ContainerId, message: &str) {
    handle_death(state, id, format!("could not start ({message})"), NO_EXIT, Blame::Refusal);
    state.wake(Work::Container(id));
}

pub fn handle_death(state: &mut State, id: ContainerId, cause: String, exit: Exit, blame: Blame) {
    let container = &state.containers()[&id];
    if container.state == ContainerState::Draining {
        return pods::stop(state, id);
    }
    if !container.state.is_active() {
        return;
    }
    let log_tail = last_bytes(exit.log_tail.trim_end(), LOG_TAIL_BYTES).to_owned();
    let outcome = Outcome::of_death(cause.clone(), exit.code, blame == Blame::Container, log_tail.clone());
    let death = Death { container: container.name.clone(), at: state.now(), cause, exit_code: exit.code, log_tail };
    match container.role.clone() {
        Role::Run(run) => {
            if outcome.verdict == Verdict::Succeeded {
                trials::note_success(state, id)
            } else {
                trials::note_run_failure(state, id, blame)
            }
            let is_unhealthy = state.instances()[&state.containers()[&id].instance].unhealthy.is_some();
            endings::end_run_attempt(
                state,
                &run,
                if is_unhealthy { Ending::InstanceLost } else { Ending::Own },
                outcome,
            );
        }
        Role::Task(_) if container.task.is_some() => task_ended(state, id, outcome, death, blame),
        Role::Task(_) | Role::Service => service_died(state, id, death, blame),
    }
}

fn service_died(state: &mut State, id: ContainerId, death: Death, blame: Blame) {
    let container = &state.containers()[&id];
    let (cluster, group) = (container.cluster.clone(), container.group.clone());
    let failures = if state.instances()[&container.instance].unhealthy.is_some() { 0 } else { container.failures + 1 };
    state.log_event("container-died", Some(&cluster), format!("container {} {}", death.container, death.cause));
    if state.containers()[&id].relocation.is_some() {
        // Its original still runs, so only the move has failed.
        return pods::stop(state, id);
    }
    let is_hopeless = failures >= CRASH_LOOP_DEATHS || blame == Blame::Refusal && state.is_new(&cluster);
    let moves = trials::note_failure(state, id, &death, blame, is_hopeless);
    if is_hopeless && blame != Blame::Pressure && trials::fails_everywhere(state, id) {
        endings::fail_cluster(state, &cluster, failure_reason(&death, &group, failures, blame));
    }
    state.change_cluster(&cluster, ClusterChange::ContainerDied(death));
    replace(state, id, ContainerState::Dead, failures, moves);
}

fn task_ended(state: &mut State, id: ContainerId, outcome: Outcome, death: Death, blame: Blame) {
    let container = &state.containers()[&id];
    let (cluster, group) = (container.cluster.clone(), container.group.clone());
    let mut ending = Ending::Own;
    if outcome.verdict == Verdict::Succeeded {
        trials::note_success(state, id);
    } else if state.instances()[&container.instance].unhealthy.is_some() {
        ending = Ending::InstanceLost;
    } else {
        let is_hopeless = blame == Blame::Refusal && state.is_new(&cluster);
        trials::note_failure(state, id, &death, blame, is_hopeless);
        if is_hopeless && trials::fails_everywhere(state, id) {
            endings::fail_cluster(state, &cluster, failure_reason(&death, &group, 1, blame));
        }
    }
    if let Some(failures) = endings::end_attempt(state, id, ending, outcome) {
        let not_before = state.now() + RESTART.after(failures);
        state.pass_on(&cluster, &group, Inheritance { failures, not_before, ports: PortNumbers::new() });
        state.change_cluster(&cluster, ClusterChange::ContainerDied(Death { log_tail: String::new(), ..death }));
    }
    pods::stop(state, id);
    state.requeue(&cluster);
}

/// Ends a pod and has another take its place: on the same instance, unless it `moves`.
pub fn replace(state: &mut State, id: ContainerId, ending: ContainerState, failures: u32, moves: bool) {
    let pod = state.pod_of(id);
    let main = &state.containers()[&pod[0]];
    if main.relocation.is_some() {
        return pods::stop(state, id);
    }
    if let Some(run) = main.role.run().cloned() {
        let outcome = Outcome::failed("leader-lost", "the container that it started after has been replaced");
        return endings::end_run_attempt(state, &run, Ending::Interrupted, outcome);
    }
    let (cluster, group, instance, ask) = (main.cluster.clone(), main.group.clone(), main.instance, state.ask_of(main));
    // Ports that worked keep the address stable. Ports that did not may be the cause.
    let ports = if main.state == ContainerState::Running { main.ports.clone() } else { PortNumbers::new() };
    for member in pod {
        state.change_container(member, ContainerChange::Entered(ending));
        state.wake_followers_of(&cluster, state.containers()[&member].group.clone());
    }
    if !state.clusters()[&cluster].is_active() {
        return;
    }
    let not_before = state.now() + if failures == 0 { 0 } else { RESTART.after(failures) };
    state.pass_on(&cluster, &group, Inheritance { failures, not_before, ports });
    let may_stay = !moves && !state.clusters()[&cluster].is_paused;
    let successor = may_stay.then(|| moves::in_place(state, &cluster, &group, instance, &ask)).flatten();
    if !successor.is_some_and(|proposal| applier::apply(state, proposal)) {
        state.requeue(&cluster);
    }
}

fn failure_reason(death: &Death, group: &str, failures: u32, blame: Blame) -> Reason {
    let Death { container, cause, log_tail, .. } = death;
    if blame == Blame::Refusal && failures < CRASH_LOOP_DEATHS {
        return Reason::new("fatal", format!("container {container} {cause}"));
    }
    let log = if log_tail.is_empty() { String::new() } else { format!("; its last log lines:\n{log_tail}") };
    Reason::new(
        "crash-loop",
        format!("group {group} keeps crashing ({failures} times in a row): container {container} {cause}{log}"),
    )
}
