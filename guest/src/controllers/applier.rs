//! The one place where a proposal becomes evictions, moves, launches and binds.
//!
//! The state may have moved on since the scheduler read it, so every step is checked again. What no longer holds is
//! dropped, and its pods stay in the proposal's demands.

use super::stopping::{endings, evictions};
use crate::base::{Budget, InstanceId, Name, counted};
use crate::scheduler::{Bind, Demand, Eviction, Fit, Move, Proposal, Target, best_existing, catalog, devices};
use crate::state::{Choice, ClusterChange, ContainerChange, Eligibility, Phase, State};

/// Applies all of it. Returns whether every step has held.
pub fn apply(state: &mut State, mut proposal: Proposal) -> bool {
    proposal.evictions.drain(..).for_each(|eviction| preempt(state, eviction));
    proposal.moves.retain(|step| !relocate(state, step));
    apply_binds(state, &mut proposal, &mut Budget::unlimited());
    proposal.moves.is_empty() && proposal.unbound_pods() == 0
}

/// For a plan, which may take several calls. It leaves in the proposal what the budget does not reach.
pub fn apply_binds(state: &mut State, proposal: &mut Proposal, budget: &mut Budget) {
    let Proposal { demands, binds, choice, .. } = proposal;
    // A plan may be old enough for capacity to have appeared since.
    let mut should_look_again = *choice == Choice::Existing;
    while let Some(bind) = binds.front_mut() {
        if bind.offering().is_some() && std::mem::take(&mut should_look_again) {
            use_new_capacity(state, demands, budget);
        }
        if !budget.remains() {
            return;
        }
        budget.spend(1);
        let Some(instance) = instance_for(state, bind, demands, *choice) else {
            binds.pop_front();
            continue;
        };
        bind.copies -= 1;
        let choice =
            if bind.offering().is_some() && *choice != Choice::Consolidated { Choice::Launch } else { *choice };
        for (index, each) in &bind.pods {
            let demand = &mut demands[*index];
            let pods = still_wanted(state, demand, choice).min(*each);
            if pods > 0 {
                bind_pods(state, demand, instance, choice, pods, budget);
            }
        }
    }
}

/// Taking pods out of the plan this way trims its last, emptiest launches.
fn use_new_capacity(state: &mut State, demands: &mut [Demand], budget: &mut Budget) {
    for demand in demands {
        while budget.remains()
            && !state.is_memory_full()
            && still_wanted(state, demand, Choice::Existing) > 0
            && let Some(instance) = best_existing(state.ledger(), &demand.ask, &catalog::catalog(state))
        {
            bind_pods(state, demand, instance, Choice::Existing, 1, budget);
        }
    }
}

/// The instance for the bind's next copy, if that is still needed and still to be had.
fn instance_for(state: &mut State, bind: &Bind, demands: &[Demand], choice: Choice) -> Option<InstanceId> {
    let own = || bind.pods.iter().map(|(index, _)| &demands[*index]);
    let may_cause = |demand: &Demand| bind.offering().is_none() || state.launch_allowance(&demand.cluster) != Some(0);
    let is_needed =
        bind.pods.is_empty() || own().any(|demand| still_wanted(state, demand, choice) > 0 && may_cause(demand));
    // Memory is asked about before the instance takes some, or one could be launched that gets no pod.
    if bind.copies == 0 || !is_needed || is_limited(choice) && state.is_memory_full() {
        return None;
    }
    match bind.target {
        Target::Class(ref class) => state.ledger().member_like(class),
        Target::Instance(id) => {
            let is_open = state.ledger().info(id)?.eligibility != Eligibility::Ineligible;
            // Best-effort work claims nothing, and a successor takes over a claim that stood until now.
            let claims_more = !matches!(choice, Choice::Spare | Choice::Inherited);
            (is_open && (!claims_more || state.ledger().left_on(id).0.fits(&bind.load(demands)))).then_some(id)
        }
        Target::Launch(offering) => {
            let catalog = catalog::catalog(state);
            if catalog.launchable(offering) == 0 || !catalog.offerings[offering].allocatable.fits(&bind.load(demands)) {
                return None;
            }
            let has_allowance = |cluster: &&Name| state.launch_allowance(cluster).is_some_and(|left| left > 0);
            let charged_to = own().map(|demand| &demand.cluster).find(has_allowance);
            Some(state.request_instance(offering, charged_to))
        }
    }
}

/// A limit that has been lowered stops nothing that runs, and an assignment has just been accepted.
fn is_limited(choice: Choice) -> bool {
    !matches!(choice, Choice::Inherited | Choice::Assigned)
}

fn still_wanted(state: &State, demand: &Demand, choice: Choice) -> u32 {
    if demand.count == 0 || !state.is_current(&demand.cluster, demand.revision) {
        return 0;
    }
    if !is_limited(choice) {
        return demand.count;
    }
    let allowed = state.quota_left(&demand.cluster, &demand.ask.size);
    // A replacement comes on top of its group's count.
    let lacking =
        if choice == Choice::Consolidated { u32::MAX } else { state.shortfall(&demand.cluster, &demand.group) };
    demand.count.min(lacking).min(allowed)
}

fn bind_pods(
    state: &mut State,
    demand: &mut Demand,
    instance: InstanceId,
    choice: Choice,
    pods: u32,
    budget: &mut Budget,
) {
    let is_ordered = choice == Choice::Existing && !state.instances()[&instance].is_ready();
    state.bind(&demand.cluster, &demand.group, instance, if is_ordered { Choice::Ordered } else { choice }, pods);
    demand.count -= pods;
    budget.spend(pods as usize);
}

/// Capacity that the pod turns out unable to use is stranded, or it would be proposed again.
fn relocate(state: &mut State, &Move { pod, to, choice }: &Move) -> bool {
    if let Fit::Never(resource, amount) = devices::fit_on(state, to, pod, &state.ask_of(&state.containers()[&pod])) {
        state.strand(to, &resource, amount);
        return false;
    }
    state.pod_of(pod).into_iter().for_each(|member| state.change_container(member, ContainerChange::Moved(to, choice)));
    true
}

fn preempt(state: &mut State, Eviction { cluster, pods, containers, is_whole, cause }: Eviction) {
    let message = format!("cluster {cluster} loses {}: {cause}", counted(containers as usize, "container"));
    state.log_event("preempted", Some(&cluster), message);
    pods.into_iter().for_each(|pod| evictions::preempt(state, pod, &cause));
    state.change_cluster(&cluster, ClusterChange::Preempted);
    if is_whole && state.clusters()[&cluster].is_active() {
        endings::set_phase(state, &cluster, Phase::Queued);
    }
}
