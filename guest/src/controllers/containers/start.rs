//! From a bind to a running container.

use super::pressure;
use crate::base::{ContainerId, Name};
use crate::controllers::history::observations;
use crate::controllers::stopping::pods;
use crate::controllers::{applier, availability, run_costs};
use crate::model::{Ask, Resources, WORKLOAD};
use crate::scheduler::filter;
use crate::scheduler::{Fit, Sampler, devices, moves};
use crate::state::{
    Choice, Container, ContainerChange, ContainerState, Inheritance, JobChange, Leader, Operation, Phase, PortNumbers,
    RunChange, State, TaskAttempt, Work, task_key,
};

/// Ports come free without any sign, and running out of them is rare, so a timer will do.
const PORT_RETRY_MS: u64 = 1000;
const NO_ROOM_RETRY_MS: u64 = 10_000;

/// Places a pod that waits, once nothing is in its way. Whatever is wakes it again.
pub fn try_to_start(state: &mut State, id: ContainerId, sampler: &mut Sampler) {
    let container = &state.containers()[&id];
    // A cluster that is not active is about to stop it.
    if !state.clusters()[&container.cluster].is_active() || !container.is_main(id) {
        return;
    }
    let ask = state.ask_of(container);
    let Some(address) = await_capacity(state, id, &ask) else { return };
    state.queue_mut().remove_movable(id);

    let container = &state.containers()[&id];
    let leader = state.template_of(container).after.as_ref().map(|group| state.leader_of(&container.cluster, group));
    // Two attempts at once could write the same output.
    if matches!(leader, Some(None)) || container.role.run().is_some_and(|run| state.is_last_attempt_leaving(run)) {
        return;
    }
    if state.instances()[&container.instance].is_unchecked {
        return state.call(Operation::Inspect(container.instance));
    }
    if state.is_quota_being_freed(&container.cluster, &ask.size) {
        return state.wait_for_quota(id);
    }
    if let Some((_, source)) = container.replaces().filter(|_| state.is_held_back(container)) {
        if !std::mem::replace(&mut state.container_transient(id).can_start, true) {
            state.wake(Work::Instance(source));
        }
        return;
    }
    if may_lose_its_pool(state, container) {
        return state.wake_at(Work::Container(id), state.now() + PORT_RETRY_MS / 4);
    }
    if state.is_placing_enough(container) {
        return state.wait_for_placing(id);
    }
    if moves::by_job_ranking(state, id, sampler).is_some_and(|proposal| applier::apply(state, proposal)) {
        return;
    }
    match state.allocate_ports(id, &address) {
        Some(pod) => start(state, pod, leader.flatten(), &ask.size),
        None => state.wake_at(Work::Container(id), state.now() + PORT_RETRY_MS),
    }
}

/// A cluster can leave a pool that has no room for a run's Workers only while that run has not started.
fn may_lose_its_pool(state: &State, container: &Container) -> bool {
    let cluster = &state.clusters()[&container.cluster];
    let needed = cluster.groups[&container.group].needs.as_ref();
    needed.filter(|_| state.config().has_pools() && cluster.phase == Phase::Starting).is_some_and(|group| {
        let members = state.index(&container.cluster).members(group);
        let is_wanted = cluster.groups.get(group).is_some_and(|group| group.count > 0);
        is_wanted && members.running.is_empty() && members.starting.len() == members.placing
    })
}

/// The instance's address, once the pod's back-off is over and its capacity and devices are free.
fn await_capacity(state: &mut State, id: ContainerId, ask: &Ask) -> Option<Name> {
    let are_devices_free = assign_devices(state, id, ask)?;
    let Container { instance, since, choice, .. } = state.containers()[&id];
    if state.now() < since {
        state.wake_at(Work::Container(id), since);
        return None;
    }
    let peers = || ask.constraints.tally(state.ledger().left_on(instance).1);
    if ask.constraints.placement.max_per_instance.is_some_and(|most| peers() > most) {
        // The predecessor that it counted on is stuck.
        state.unbind(id);
        return None;
    }
    let address = state.instances()[&instance].address.clone();
    let address = address.filter(|_| are_devices_free && state.ledger().can_start(instance, ask));
    // An outside scheduler or a consolidation has chosen its instance, so that one does not move.
    if address.is_none() && choice != Choice::Assigned && state.containers()[&id].relocation.is_none() {
        state.queue_mut().add_movable(id, ask);
        state.gains_mut().ready = true;
    }
    address
}

/// Gives the pod its devices, or unbinds it. Returns whether they are free now.
///
/// Capacity that it could not use is stranded until something changes there, or it would be given the same again.
fn assign_devices(state: &mut State, id: ContainerId, ask: &Ask) -> Option<bool> {
    let instance = state.containers()[&id].instance;
    let (grants, are_free) = match devices::fit_on(state, instance, id, ask) {
        Fit::Now(grants) => (grants, true),
        Fit::Later(grants) => (grants, false),
        Fit::Never(resource, amount) => {
            state.unbind(id);
            state.strand(instance, &resource, amount);
            return None;
        }
    };
    if !grants.is_empty() {
        // They come in the order of the pod's containers.
        let mut grants = grants.into_iter();
        for member in state.pod_of(id) {
            let own = grants.by_ref().take(state.template_of(&state.containers()[&member]).devices.len());
            let devices = own.map(|grant| (grant.need.resource, grant.numbers)).collect();
            state.change_container(member, ContainerChange::GotDevices(devices));
        }
    }
    Some(are_free)
}

fn start(state: &mut State, pod: Vec<(ContainerId, PortNumbers)>, leader: Option<Leader>, size: &Resources) {
    let (id, mut leader) = (pod[0].0, leader.map(Box::new));
    for (member, ports) in pod {
        let task = begin_attempt(state, member);
        state.change_container(member, ContainerChange::Started { ports, leader: leader.take(), task });
    }
    note_run_started(state, id);
    observations::note_start(state, id);
    if size.memory > 0 {
        pressure::reclaim_for(state, id, size);
    }
}

/// Gives a job's container the next task. Retries come last, which spaces them out.
fn begin_attempt(state: &mut State, id: ContainerId) -> Option<TaskAttempt> {
    let container = &state.containers()[&id];
    let name = container.role.job()?.clone();
    let job = &state.jobs()[&name];
    let on_trial = state.index(&container.cluster).transient.failures.trial.as_ref().and_then(|trial| trial.task);
    let index = match on_trial.filter(|index| job.retry_queue.contains(index)) {
        Some(index) => index,
        None if job.begun < job.tasks => job.begun,
        None => *job.retry_queue.front()?,
    };
    let (of, workload) = (job.tasks, job.annotations.get(WORKLOAD).cloned());
    state.change_job(&name, JobChange::AttemptBegan { index, container: container.name.clone() });
    workload.into_iter().for_each(|workload| observations::begin(state, id, &name, &workload, false));
    Some(TaskAttempt { index, number: state.tasks()[&task_key(&name, index)].attempts, of })
}

fn note_run_started(state: &mut State, id: ContainerId) {
    let container = &state.containers()[&id];
    let Some(name) = container.role.run().cloned() else { return };
    let run = &state.runs()[&name];
    let (workload, uses_cluster) =
        (run.annotations.get(WORKLOAD).cloned(), run.is_ephemeral || container.leader.is_some());
    state.change_run(&name, RunChange::Started(container.name.clone()));
    run_costs::check_prices(state, &name);
    workload.into_iter().for_each(|workload| observations::begin(state, id, &name, &workload, uses_cluster));
}

/// The runtime has confirmed it.
pub fn placed(state: &mut State, id: ContainerId) {
    state.container_transient(id).confirmed = state.operations().last_serial();
    let container = &state.containers()[&id];
    if container.state != ContainerState::Placing {
        // Its unplace has been waiting for this.
        state.wake(Work::Container(id));
    } else if state.template_of(container).ready.is_some() {
        state.change_container(id, ContainerChange::Entered(ContainerState::Starting));
    } else {
        became_ready(state, id);
    }
}

/// The runtime has a scheduler of its own, which has turned the container away. That is no failure of its group's.
pub fn found_no_room(state: &mut State, id: ContainerId, cause: String) {
    let container = &state.containers()[&id];
    let (cluster, instance, name) = (container.cluster.clone(), container.instance, container.name.clone());
    if container.state == ContainerState::Placing {
        if let Some(run) = container.role.run().cloned() {
            state.change_run(&run, RunChange::Unstarted);
        }
        state.log_event("no-capacity", Some(&cluster), format!("there is no room for container {name}: {cause}"));
        if has_other_offering(state, id) {
            availability::note_refusal(state, instance, cause);
        } else {
            // It may be one that never fits, and would keep everybody else out.
            let (group, not_before) = (state.containers()[&id].group.clone(), state.now() + NO_ROOM_RETRY_MS);
            state.pass_on(&cluster, &group, Inheritance { not_before, ..Inheritance::default() });
        }
        pods::stop(state, id);
        state.requeue(&cluster);
    }
    state.wake(Work::Container(id));
}

fn has_other_offering(state: &State, id: ContainerId) -> bool {
    let container = &state.containers()[&id];
    let (mut ask, own) = (state.ask_of(container), state.instances()[&container.instance].offering);
    if state.clusters()[&container.cluster].phase == Phase::Starting {
        ask.constraints.scope.zone = None;
    }
    let mut offerings = state.config().offerings.iter().enumerate();
    offerings.any(|(index, offering)| Some(index) != own && filter::count_on_new(&ask, offering) > 0)
}

pub fn became_ready(state: &mut State, id: ContainerId) {
    let container = &state.containers()[&id];
    if container.state.is_active() {
        let (cluster, group) = (container.cluster.clone(), container.group.clone());
        if let Some(job) = container.role.job().filter(|job| !state.jobs()[*job].has_worked()).cloned() {
            state.change_job(&job, JobChange::TaskRan);
        }
        state.change_container(id, ContainerChange::Entered(ContainerState::Running));
        state.wake_followers_of(&cluster, group);
    }
}
