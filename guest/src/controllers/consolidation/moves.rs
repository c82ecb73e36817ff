//! One instance's consolidation, from binding its replacements to its release.
//!
//! The originals are drained only once every replacement has run for a moment. Whatever goes wrong before that, the
//! replacements are stopped, and the instance is as it was.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::{Backoff, ContainerId, InstanceId, Millis, counted};
use crate::controllers::applier;
use crate::controllers::bad_instances::verdicts::SHORTEST_PROOF;
use crate::controllers::stopping::pods;
use crate::model::describe_price;
use crate::scheduler::consolidation::{Pin, Plan, pin_of, residents};
use crate::scheduler::filter;
use crate::state::{
    Cause, Choice, Consolidation, Container, ContainerChange, ContainerState, InstanceChange, Relocation, Saving,
    Stage, State, Work,
};

const SHORTEST_WAIT: Millis = 1000;

/// Stores the plan, and binds its replacements. Returns how many instances it launches.
pub fn begin(state: &mut State, mut plan: Plan) -> usize {
    let mut originals = BTreeMap::<_, Vec<_>>::new();
    for pod in plan.sources.iter().flat_map(|source| &source.pods) {
        let container = &state.containers()[pod];
        originals.entry((container.cluster.clone(), container.group.clone())).or_default().push(*pod);
    }

    // First, so that no replacement is bound to one of them.
    let blank = Consolidation {
        cause: plan.cause,
        stage: Stage::Queued,
        since: state.now(),
        launched: Vec::new(),
        saving: Saving::default(),
        convoy: plan.sources.first().map(|first| first.id).filter(|_| plan.cause == Cause::Home),
    };
    plan.sources.iter().for_each(|source| set(state, source.id, Some(blank.clone())));

    let newest = (state.containers().ids().last(), state.instances().ids().last());
    applier::apply(state, std::mem::take(&mut plan.proposal));
    let launched: Vec<_> = state.instances().ids().after(newest.1).collect();
    for id in state.containers().ids().after(newest.0).collect::<Vec<_>>() {
        let container = &state.containers()[&id];
        let key = (container.cluster.clone(), container.group.clone());
        if let Some(original) = originals.get_mut(&key).and_then(Vec::pop) {
            link(state, id, original);
        }
    }
    for source in &plan.sources {
        let saving = saving_of(state, &plan, source.id);

        set(state, source.id, Some(Consolidation { launched: launched.clone(), saving, ..blank.clone() }));
    }
    launched.len()
}

fn link(state: &mut State, replacement: ContainerId, original: ContainerId) {
    let container = &state.containers()[&original];
    let (relocation, started) = (Relocation::Incoming { original, source: container.instance }, container.started_at());
    for member in state.pod_of(replacement) {
        state.change_container(member, ContainerChange::Relocated(relocation, Some(started)));
    }
    let (now, target) = (state.now(), state.containers()[&replacement].instance);
    state.instance_transient(target).review.needed_at = now;
}

fn saving_of(state: &State, plan: &Plan, source: InstanceId) -> Saving {
    let price = state.instances()[&source].price(state.config()).filter(|_| plan.saving.is_some()).unwrap_or(0);
    Saving {
        rate: (price as f64 * plan.part_saved).round() as u64,
        is_of_capacity: plan.gives_up_capacity,
        containers: state.replacements_for(source).collect(),
    }
}

/// It and those that move with it, unless they have handed over.
fn convoy_of(state: &State, id: InstanceId) -> Vec<InstanceId> {
    let convoy = |id: &InstanceId| {
        state.instances()[id]
            .consolidation
            .as_ref()
            .filter(|own| own.stage != Stage::Draining)
            .and_then(|own| own.convoy)
    };
    let Some(own) = convoy(&id) else { return vec![id] };
    state.emptying().iter().filter(|other| convoy(other) == Some(own)).collect()
}

fn is_at(state: &State, id: InstanceId, stage: Stage) -> bool {
    state.instances()[&id].consolidation.as_ref().is_some_and(|own| own.stage == stage)
}

/// The disruption budget allows an instance that was queued to be emptied.
pub fn admit(state: &mut State, id: InstanceId) {
    for id in convoy_of(state, id) {
        if is_at(state, id, Stage::Queued) {
            admit_one(state, id);
        }
    }
}

fn admit_one(state: &mut State, id: InstanceId) {
    let instance = &state.instances()[&id];
    let Some(Consolidation { cause, saving, launched, .. }) = instance.consolidation.as_deref() else { return };
    let (label, (_, cause)) = (instance.label(id), cause.describe());
    let mut news = vec![format!("moving {}", counted(saving.containers.len(), "container"))];
    news.extend((!launched.is_empty()).then(|| format!("launching {}", counted(launched.len(), "instance"))));
    news.extend((saving.rate > 0).then(|| format!("saving {} an hour", describe_price(saving.rate))));
    state.log_event("consolidating", None, format!("emptying instance {label}, since {cause}: {}", news.join(", ")));
    enter(state, id, Stage::Reserving);
}

fn set(state: &mut State, id: InstanceId, consolidation: Option<Consolidation>) {
    state.change_instance(id, InstanceChange::Consolidating(consolidation.map(Box::new)));
}

/// Takes the instance's consolidation to its next stage. The instance may be gone.
pub fn reconcile(state: &mut State, id: InstanceId) {
    if !state.emptying().contains(&id) && state.replacements_for(id).next().is_none() {
        return;
    }
    state.replacements_for(id).collect::<Vec<_>>().into_iter().for_each(|replacement| fill_gap(state, replacement));
    // After a restore, the replacements may be all that is left.
    let is_paused = |replacement| state.clusters()[&state.containers()[&replacement].cluster].is_paused;
    if state.instances().get(&id).is_some_and(|instance| instance.is_unchecked)
        || state.replacements_for(id).any(is_paused)
    {
        return state.wake_at(Work::Instance(id), state.now() + state.config().reconcile_every);
    }
    let Some(consolidation) = state.instances().get(&id).and_then(|instance| instance.consolidation.as_deref()) else {
        return discard_replacements(state, id);
    };
    let Consolidation { stage, since, .. } = *consolidation;
    if let Some(cause) = hindrance(state, id, stage) {
        return abandon(state, id, cause);
    }
    let replacements: Vec<_> = state.replacements_for(id).collect();
    let convoy = convoy_of(state, id);
    let proven_at = |state: &State| {
        let is_ready =
            |other: &InstanceId| is_at(state, *other, Stage::Starting) && hindrance(state, *other, stage).is_none();
        convoy.iter().filter(|other| **other != id).all(is_ready).then_some(())?;
        let replacements: Vec<_> = convoy.iter().flat_map(|id| state.replacements_for(*id)).collect();
        let members = replacements.iter().flat_map(|pod| state.pod_of(*pod)).map(|id| &state.containers()[&id]);
        let mut starts = members.map(|member| (member.state == ContainerState::Running).then_some(member.since));
        let latest = starts.try_fold(state.awake_since(), |latest, start| Some(latest.max(start?)))?;
        let mut originals = replacements.iter().filter_map(|pod| state.containers()[pod].replaces());
        originals.all(|(original, _)| pin_of(state, original).is_none()).then_some(())?;
        Some(latest + SHORTEST_PROOF.min(state.config().consolidation.after))
    };
    match stage {
        Stage::Reserving if replacements.iter().all(|pod| state.containers()[pod].transient.can_start) => {
            enter(state, id, Stage::Starting);
            replacements.into_iter().for_each(|pod| state.wake(Work::Container(pod)));
        }
        Stage::Starting if let Some(at) = proven_at(state) => {
            if state.now() < at {
                state.wake_at(Work::Instance(id), at)
            } else {
                convoy.iter().for_each(|id| hand_over(state, *id))
            }
        }
        Stage::Queued | Stage::Draining => {}
        // A container has that long to start, and again to become ready.
        Stage::Reserving | Stage::Starting => {
            if state.has_timed_out(since, 2 * state.config().boot_timeout, Work::Instance(id)) {
                abandon(state, id, "the replacements could not take over in time");
            }
        }
    }
}

/// A replacement whose original has ended takes its place if the group needs it.
fn fill_gap(state: &mut State, id: ContainerId) {
    let container = &state.containers()[&id];
    let original = container.replaces().and_then(|(original, _)| state.containers().get(&original));
    if original.is_some_and(|original| original.state == ContainerState::Running) {
        return;
    }
    let is_wanted =
        state.clusters()[&container.cluster].is_active() && state.shortfall(&container.cluster, &container.group) > 0;
    if is_wanted && container.state != ContainerState::Draining { take_over(state, id) } else { send_off(state, id) }
}

/// Why the consolidation cannot go on.
fn hindrance(state: &State, id: InstanceId, stage: Stage) -> Option<&'static str> {
    if state.instances()[&id].disruption.is_some() {
        return Some("the instance is being drained anyway");
    }
    let mut replaced = BTreeSet::new();
    for container in state.replacements_for(id).map(|replacement| &state.containers()[&replacement]) {
        let target = &state.instances()[&container.instance];
        let is_usable = filter::open_offering(state, container.instance).is_some() && !target.is_unchecked;
        if container.state == ContainerState::Draining || !is_usable {
            return Some("the instance of a replacement takes no containers");
        }
        replaced.extend(container.replaces().map(|(original, _)| original));
    }
    let staying =
        residents(state, id).filter(|(_, own)| own.state != ContainerState::Draining || own.replaces().is_some());
    let newest_before = state.instances()[&id].consolidation.as_ref().and_then(|own| own.saving.containers.first());
    staying.into_iter().find_map(|(pod, _)| match replaced.contains(&pod) {
        // The host's pins come and go, so those only put off the hand-over.
        true => pin_of(state, pod).filter(|pin| *pin != Pin::Reported).map(|_| "a container can no longer be moved"),
        false if stage == Stage::Draining || newest_before.is_some_and(|first| pod > *first) => {
            Some("another container needs its capacity")
        }
        false => Some("a replacement has failed, or has lost its capacity"),
    })
}

fn enter(state: &mut State, id: InstanceId, stage: Stage) {
    let consolidation = state.instances()[&id].consolidation.as_deref().cloned();
    let since = state.now();
    set(state, id, consolidation.map(|consolidation| Consolidation { stage, since, ..consolidation }));
}

fn hand_over(state: &mut State, id: InstanceId) {
    let cause = state.instances()[&id].consolidation.as_ref().map_or("", |own| own.cause.describe().1);
    for replacement in &state.replacements_for(id).collect::<Vec<_>>() {
        let new = &state.containers()[replacement];
        let Some((original, _)) = new.replaces() else { continue };
        let (old, cluster) = (&state.containers()[&original].name, new.cluster.clone());
        let message = format!(
            "container {} on instance {} replaces {old} on {id}, which is being emptied since {cause}",
            new.name, new.instance
        );
        state.log_event("container-moved", Some(&cluster), message);
        take_over(state, *replacement);
        send_off(state, original);
    }
    enter(state, id, Stage::Draining);
}

fn take_over(state: &mut State, id: ContainerId) {
    state.pod_of(id).into_iter().for_each(|member| state.change_container(member, ContainerChange::TookOver));
    state.requeue(&state.containers()[&id].cluster.clone());
}

/// Takes the pod out of its group, and drains it.
fn send_off(state: &mut State, id: ContainerId) {
    for member in state.pod_of(id) {
        state.change_container(member, ContainerChange::Relocated(Relocation::Outgoing, None));
    }
    pods::drain(state, id);
}

fn discard_replacements(state: &mut State, id: InstanceId) {
    state.replacements_for(id).collect::<Vec<_>>().into_iter().for_each(|replacement| send_off(state, replacement));
}

/// Leaves the instance as it is, and gives back what was launched for its containers.
pub fn abandon(state: &mut State, id: InstanceId, cause: &str) {
    let Some(consolidation) = state.instances()[&id].consolidation.clone() else { return };
    let convoy = convoy_of(state, id);
    set(state, id, None);
    convoy.into_iter().for_each(|other| abandon(state, other, "another instance of the same plan stays"));
    if consolidation.cause == Cause::Unneeded {
        return;
    }
    discard_replacements(state, id);
    give_back(state, &consolidation);
    // A try that has started nothing has disturbed nobody, so the next may come sooner.
    let first = state.config().consolidation.after.max(SHORTEST_WAIT);
    let backoff = Backoff {
        first,
        longest: first * if matches!(consolidation.stage, Stage::Queued | Stage::Reserving) { 4 } else { 64 },
    };
    let (now, review) = (state.now(), &mut state.instance_transient(id).review);
    review.setbacks = review.setbacks.saturating_add(1);
    review.next_try = now + backoff.after(review.setbacks.into());
    let message = format!("instance {} is no longer being emptied: {cause}", state.instances()[&id].label(id));
    state.log_event("consolidation-abandoned", None, message);
    review_soon(state);
}

/// The instance is about to be terminated.
pub fn note_release(state: &mut State, id: InstanceId) {
    let Some(consolidation) = state.instances()[&id].consolidation.clone() else { return };
    if consolidation.saving.rate > 0 {
        state.add_saving(id, consolidation.saving);
    }
    review_soon(state);
}

/// The other instances of the same plan would not pay for its launches alone, so they give up too, unless one of them
/// has handed over.
fn give_back(state: &mut State, abandoned: &Consolidation) {
    let launched = || abandoned.launched.iter().copied().filter(|id| state.instances().contains(id));
    let has_taken_over = |(_, own): (_, &Container)| own.choice == Choice::Consolidated && own.relocation.is_none();
    let is_in_use = launched().any(|id| state.containers_at(id).any(has_taken_over));
    let replacements = launched().flat_map(|id| state.containers_at(id)).filter_map(|(_, own)| own.replaces());
    let fellows: BTreeSet<_> =
        replacements.map(|(_, source)| source).filter(|id| state.emptying().contains(id)).collect();
    for fellow in fellows.into_iter().filter(|_| !is_in_use) {
        abandon(state, fellow, "another instance of the same plan stays");
    }
    for id in abandoned.launched.iter().copied() {
        if filter::open_offering(state, id).is_some() && !state.emptying().contains(&id) {
            let (launched, saving) = (Vec::new(), Saving::default());
            set(
                state,
                id,
                Some(Consolidation {
                    cause: Cause::Unneeded,
                    stage: Stage::Draining,
                    launched,
                    saving,
                    convoy: None,
                    ..*abandoned
                }),
            );
            state.queue_mut().given_back.push(id);
            state.wake_at(Work::GivenBack, state.now() + state.config().call_timeout);
        }
    }
}

/// A review looks at every instance, so in a large fleet it serves many releases at once.
fn review_soon(state: &mut State) {
    if !state.work().has_deadline(&Work::EarlyReview) {
        state.wake_at(Work::EarlyReview, state.now() + state.instances().len() as Millis / 10);
    }
}
