//! Looks over the fleet from time to time, and begins the consolidations that are due.

use super::moves;
use crate::base::{Backoff, Budget, InstanceId, Millis};
use crate::model::refusal;
use crate::model::wit::{Reason, Refusal};
use crate::scheduler::Simulation;
use crate::scheduler::consolidation::{Candidate, Plan, Planner, Slack, is_replaceable};
use crate::state::{Stage, State, Work};

const REVIEWS_PER_WAIT: Millis = 8;
const SHORTEST_PAUSE: Millis = 250;

/// About this many instances can be looked at in one step.
const LOOKS_PER_STEP: usize = 4;

/// Of the instances that cannot go alone, this many are tried together.
const MOST_PARTNERS: usize = 32;

const LONGEST_HURRY: Millis = 3_600_000;

#[derive(Default)]
pub struct Reviews {
    round: Option<Round>,
    /// An operator has asked for it, so nothing waits to be due until then, or until there is nothing more to do.
    hurried_until: Millis,
    /// The newest instance that the last review saw, and how many have been launched for moves since.
    newest: Option<InstanceId>,
    own_launches: usize,
}

struct Round {
    planner: Planner,
    /// How many more instances may be emptied.
    allowed: usize,
    /// The instances still to look at.
    unseen: Vec<InstanceId>,
    /// Those that are worth a plan, with the fewest containers last.
    due: Vec<(usize, InstanceId)>,
    /// Those that another could be replaced together with.
    partners: Vec<(usize, InstanceId)>,
}

/// Why no consolidation begins by itself at present.
pub fn hold(state: &State) -> Option<Reason> {
    let settings = &state.config().consolidation;
    if settings.is_off() {
        Some(Reason::new("off", "consolidation is off, since disruption_budget is 0"))
    } else if budget_left(state) == 0 && !state.emptying().is_empty() {
        Some(Reason::new("budget", "as many instances are being emptied as disruption_budget allows"))
    } else {
        settings.is_quiet(state.now()).then(|| Reason::new("quiet-hours", "no move begins during quiet_hours"))
    }
}

fn budget_left(state: &State) -> usize {
    let used = state.emptying().iter().filter(|id| state.instances()[id].is_being_emptied()).count();
    state.config().consolidation.budget(state.ready_instances().len()).saturating_sub(used)
}

/// These come before any new plan. Returns how many more instances may be emptied.
fn admit_queued(state: &mut State, allowed: usize) -> usize {
    let is_queued =
        |id: &InstanceId| state.instances()[id].consolidation.as_ref().is_some_and(|own| own.stage == Stage::Queued);
    let queued: Vec<_> = state.emptying().iter().filter(is_queued).collect();
    if state.config().consolidation.is_off() {
        queued.iter().for_each(|id| moves::abandon(state, *id, "disruption_budget is 0"));
    }
    queued.iter().take(allowed).for_each(|id| moves::admit(state, *id));
    allowed.saturating_sub(queued.len())
}

impl Reviews {
    pub fn hurry(&mut self, state: &mut State) -> Result<(), Refusal> {
        if state.config().consolidation.is_off() {
            return Err(refusal::invalid("consolidation is off; raise disruption_budget under [fleet]"));
        }
        self.hurried_until = if state.may_consolidate() { state.now() + LONGEST_HURRY } else { 0 };
        self.round = None;
        state.wake(Work::Review);
        Ok(())
    }

    pub fn begin(&mut self, state: &mut State) {
        self.end_savings(state);
        let is_quiet = !self.is_hurried(state) && state.config().consolidation.is_quiet(state.now());
        let allowed = admit_queued(state, if is_quiet { 0 } else { budget_left(state) });
        self.round.iter_mut().for_each(|round| round.allowed = allowed);
        if state.may_consolidate() && self.round.is_none() {
            let unseen = state.ready_instances().iter().collect();
            self.round =
                Some(Round { planner: Planner::new(state), allowed, unseen, due: Vec::new(), partners: Vec::new() });
        }
        if state.may_consolidate() || !state.savings().is_empty() {
            // A review looks at every instance, so a large fleet is reviewed less often.
            let pause = (state.config().consolidation.after / REVIEWS_PER_WAIT).max(state.instances().len() as Millis);
            state.wake_at(Work::Review, state.now() + pause.max(SHORTEST_PAUSE));
        }
    }

    /// Returns whether there was anything to do.
    pub fn step(&mut self, state: &mut State, budget: &mut Budget) -> bool {
        let Some(mut round) = self.round.take() else { return false };
        budget.spend(1);

        if !round.unseen.is_empty() {
            for id in round.unseen.split_off(round.unseen.len().saturating_sub(LOOKS_PER_STEP)) {
                self.look_at(state, &mut round, id);
            }
            if round.unseen.is_empty() {
                round.due.sort_unstable_by(|one, other| other.cmp(one));
                round.partners.sort_unstable();
            }
        } else if let Some((_, id)) = round.due.pop().filter(|_| round.allowed > 0) {
            if let Some(plan) = self.plan_if_due(state, &round, id, budget) {
                let sources: Vec<_> = plan.sources.iter().map(|source| source.id).take(round.allowed).collect();
                self.own_launches += moves::begin(state, plan);
                round.allowed -= sources.len();
                sources.into_iter().for_each(|source| moves::admit(state, source));
            }
        } else {
            if round.allowed > 0 || state.emptying().is_empty() {
                self.hurried_until = 0;
            }
            return true;
        }
        self.round = Some(round);
        true
    }

    fn is_hurried(&self, state: &State) -> bool {
        state.now() < self.hurried_until
    }

    fn look_at(&self, state: &mut State, round: &mut Round, id: InstanceId) {
        let (now, planner) = (state.now(), &round.planner);
        let Some(review) = state.instances().get(&id).map(|instance| instance.transient.review.clone()) else { return };
        let is_replaceable = is_replaceable(state, id);
        let is_spare = is_replaceable && planner.slack.covers(state, id);
        if !is_spare {
            state.instance_transient(id).review.needed_at = now;
        }
        if !is_replaceable || now < review.next_try {
            return;
        }

        let is_settled = now >= review.changed_at.max(state.awake_since()) + state.config().consolidation.after;
        let may_be_due = planner.has_alternatives(state, id)
            || is_spare && (self.is_hurried(state) || Slack::due_in(state, id) == 0);
        let entry = (state.ledger().count_claims(id), id);
        round
            .due
            .extend((may_be_due && (self.is_hurried(state) || is_settled && now >= review.next_look)).then_some(entry));
        round
            .partners
            .extend(((self.is_hurried(state) || is_settled) && planner.may_be_dear(state, id)).then_some(entry));
    }

    fn plan_if_due(&self, state: &mut State, round: &Round, id: InstanceId, budget: &mut Budget) -> Option<Plan> {
        let plan = movable(state, id, budget).and_then(|source| {
            let mut simulation = Simulation::of(state.ledger());
            round.planner.plan(state, &mut simulation, &source, budget).or_else(|| {
                round.planner.may_be_dear(state, id).then_some(())?;
                let others = round.partners.iter().filter(|(_, other)| *other != id).take(MOST_PARTNERS);
                let others = others.filter_map(|(_, other)| movable(state, *other, budget));
                let sources: Vec<_> = [source].into_iter().chain(others).collect();
                round.planner.merge(state, &mut simulation, &sources, budget)
            })
        });
        let due_in = plan.as_ref().map(|plan| plan.due_in);
        if plan.is_some() && (self.is_hurried(state) || due_in == Some(0)) {
            return plan;
        }
        // Planning takes time, so an instance that stays as it is gets less and less of it.
        let (now, after) = (state.now(), state.config().consolidation.after);
        let review = &mut state.instances().contains(&id).then(|| state.instance_transient(id))?.review;
        review.misses = review.misses.saturating_add(1);
        let wait = Backoff { first: after / 4, longest: 4 * after }.after(review.misses.into());
        review.next_look = now + wait.min(due_in.unwrap_or(wait));
        None
    }

    /// Each launch for a request ends the latest saving of capacity, since that capacity could have served it.
    fn end_savings(&mut self, state: &mut State) {
        let newest = state.instances().ids().last().max(self.newest);
        let launches = newest.zip(self.newest).map_or(0, |(newest, before)| (newest.0 - before.0) as usize);
        let mut growth = launches.saturating_sub(std::mem::take(&mut self.own_launches));
        self.newest = newest;
        for id in state.savings().keys().into_iter().rev() {
            let saving = &state.savings()[&id];
            let is_undone = saving.is_of_capacity && growth > 0;
            growth -= usize::from(is_undone);
            if is_undone || !saving.containers.iter().any(|container| state.containers().contains(container)) {
                state.end_saving(id);
            }
        }
    }
}

/// `None` unless all that the instance holds can move now.
fn movable(state: &State, id: InstanceId, budget: &mut Budget) -> Option<Candidate> {
    (state.instances().contains(&id) && is_replaceable(state, id)).then_some(())?;
    budget.spend(state.ledger().count_claims(id) / LOOKS_PER_STEP);
    Candidate::of(state, id).filter(|candidate| candidate.pins(state).next().is_none())
}
