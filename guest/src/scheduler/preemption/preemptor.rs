//! What a cluster would preempt for.

use std::cmp::Reverse;

use super::guarantees;
use super::guarantees::Guaranteed;
use crate::base::Name;
use crate::model::{Ask, Settings, Tenant};
use crate::scheduler::needs;
use crate::scheduler::needs::{Need, total_size};
use crate::state::State;

/// Of a group above its minimum, this many pods at a time.
const MOST_GROWTH: u32 = 2000;

const MOST_GROUPS: usize = 8;

/// The most kinds of pod times instances that one preemptor may have to look at.
const LARGEST_SEARCH: usize = 1_000_000;

/// What a cluster would preempt for.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Preemptor {
    pub tenant: Tenant,
    pub priority: i32,
    /// The hardest to fit first.
    pub pods: Vec<(Ask, u32)>,
    /// All of them, or none.
    pub is_whole: bool,
    /// Its tenant's guarantee covers it.
    pub is_promised: bool,
}

impl Preemptor {
    pub fn needs_devices(&self) -> bool {
        self.pods.iter().any(|(ask, _)| !ask.constraints.devices.is_empty())
    }
}

pub fn may_preempt(state: &State, settings: &Settings) -> bool {
    let has_guarantee = !state.config().tenants.of(&settings.tenant).guarantee.is_empty();
    state.tenants().by_priority.first().is_some_and(|(lowest, _)| has_guarantee || *lowest < settings.priority)
}

pub fn is_worth_a_search(state: &State, preemptor: &Preemptor) -> bool {
    let has_victims = preemptor.is_promised
        || state.tenants().by_priority.first().is_some_and(|(lowest, _)| *lowest < preemptor.priority);
    has_victims && preemptor.pods.len().saturating_mul(state.instances().len()) <= LARGEST_SEARCH
}

/// Its minimums if it lacks any, or else each group's growth. Each comes with the groups of its pods.
pub fn preemptors(state: &State, name: &Name, needs: &[Need]) -> Vec<(Vec<Name>, Preemptor)> {
    let settings = &state.clusters()[name].settings;
    let guarantee = &state.config().tenants.of(&settings.tenant).guarantee;
    let (used, guaranteed) =
        (state.tenants().used(&settings.tenant), guarantees::guaranteed_to(state, &settings.tenant, None));
    let covered = |need: &Need| still_covered(state, &guaranteed, name, need);
    let for_parts = |parts: &[(&Need, u32)], is_whole| {
        (
            parts.iter().map(|(need, _)| need.group.clone()).collect(),
            preemptor(state, name, settings, &guaranteed, parts, is_whole),
        )
    };
    let mut minimums: Vec<_> = needs.iter().map(|need| (need, need.minimum)).filter(|part| part.1 > 0).collect();
    if !minimums.is_empty() {
        minimums.sort_by_cached_key(|(need, _)| Reverse(needs::packing_rank(state, &need.ask)));
        return vec![for_parts(&minimums, true)];
    }
    let growth = |need: &Need| {
        let promised =
            Some(covered(need).min(guarantee.count_within(&used, &need.ask.size))).filter(|count| *count > 0);
        for_parts(&[(need, need.total.min(promised.unwrap_or(u32::MAX)).min(MOST_GROWTH))], false)
    };
    needs.iter().take(MOST_GROUPS).map(growth).collect()
}

pub fn preemptor(
    state: &State,
    name: &Name,
    settings: &Settings,
    guaranteed: &Guaranteed,
    parts: &[(&Need, u32)],
    is_whole: bool,
) -> Preemptor {
    let guarantee = &state.config().tenants.of(&settings.tenant).guarantee;
    Preemptor {
        tenant: settings.tenant.clone(),
        priority: settings.priority,
        pods: parts.iter().map(|(need, count)| (need.ask.clone(), *count)).collect(),
        is_whole,
        is_promised: parts.iter().all(|(need, count)| *count <= still_covered(state, guaranteed, name, need))
            && guarantee.promises(&state.tenants().used(&settings.tenant), &total_size(parts)),
    }
}

/// How many more pods of the group its tenant's guarantee covers.
pub fn still_covered(state: &State, guaranteed: &Guaranteed, name: &Name, need: &Need) -> u32 {
    let placed = state.find_index(name).map_or(0, |index| index.members(&need.group).count());
    guaranteed.of(name, &need.group).saturating_sub(placed)
}
