//! Takes room from others for a cluster that launching cannot help: from lower priorities, and for a tenant within
//! its guarantee, from anyone.
//!
//! Nothing is taken from another tenant that its guarantee covers, so nothing preempts in a cycle. Victims are
//! evicted and their room is reserved in one step, so nobody else gets it and a crash cannot part the two.

mod attempt;
mod field;
mod forecast;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Bound;

use attempt::Attempt;
use field::{Field, Site, Unit};
pub use forecast::Forecast;

use super::applicant::{Need, total_size};
use crate::clusters::{Phase, Terms};
use crate::constraints::Want;
use crate::containers::Choice;
use crate::ids::Name;
use crate::manager::{Manager, counted};
use crate::sharing::{Cover, Tenant};
use crate::work::Budget;

/// Of a group above its minimum, this many pods at a time.
const MOST_GROWTH: u32 = 2000;
const MOST_GROUPS: usize = 8;

/// The most kinds of pod times instances that one claim may have to look at.
const LARGEST_FIELD: usize = 1_000_000;

const STEPS_PER_ADVANCE: usize = 8000;

/// Other ways to choose victims are tried until the search has taken this many steps.
const SEARCH_STEPS: usize = 20_000;

/// What a cluster would preempt for.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Claim {
    tenant: Tenant,
    priority: i32,
    /// The hardest to fit first.
    pods: Vec<(Want, u32)>,
    /// All of them, or none.
    is_whole: bool,
    /// Its tenant's guarantee covers it.
    is_promised: bool,
}

impl Claim {
    fn needs_devices(&self) -> bool {
        self.pods.iter().any(|(want, _)| !want.rule.devices.is_empty())
    }
}

type Place = (Reverse<i32>, u64, Name);

#[derive(Default)]
pub struct Preemptors {
    queue: BTreeSet<Place>,
    /// How far this pass over the queue has come. Whoever joins before that waits for the next, so all get their turn.
    reached: Option<Place>,
    /// The claims that have failed in this pass. It saves trying a long queue of the same.
    hopeless: BTreeSet<Claim>,
    /// Apart from the other work's, which a long queue must not hold up.
    steps_left: usize,
}

impl Preemptors {
    pub fn is_pending(&self) -> bool {
        !self.queue.is_empty()
    }

    pub fn begin_round(&mut self) {
        self.steps_left = STEPS_PER_ADVANCE;
    }

    fn next(&mut self) -> Option<Place> {
        if self.reached.as_ref().is_none_or(|reached| self.queue.last().is_none_or(|last| last <= reached)) {
            self.reached = None;
            self.hopeless.clear();
        }
        let after = self.reached.as_ref().map_or(Bound::Unbounded, Bound::Excluded);
        self.queue.range((after, Bound::Unbounded)).next().cloned()
    }
}

impl Manager {
    pub(super) fn may_preempt(&self, terms: &Terms) -> bool {
        let has_guarantee = !self.config.tenants.of(&terms.tenant).guarantee.is_empty();
        self.tenancy.by_priority.first().is_some_and(|(lowest, _)| has_guarantee || *lowest < terms.priority)
    }

    pub(super) fn consider_preemption(&mut self, name: &Name) {
        let cluster = &self.records.clusters[name];
        if self.may_preempt(&cluster.terms) {
            self.planner.preemptors.queue.insert((Reverse(cluster.terms.priority), cluster.arrival, name.clone()));
        }
    }

    /// Returns whether there was anything to do. It comes before containers are started, so that one which has only
    /// just been given room loses a reservation and no work.
    pub fn preempt_next(&mut self) -> bool {
        let preemptors = &self.planner.preemptors;
        if !preemptors.is_pending()
            || preemptors.steps_left == 0
            || self.planner.is_busy()
            || self.agenda.may_free_room()
        {
            return false;
        }
        // One that is being searched for may yet fit without a victim.
        let Some(place) = self.planner.preemptors.next().filter(|(_, _, name)| !self.planner.rescues.has(name)) else {
            return false;
        };
        let (name, mut budget) = (&place.2, Budget::new(self.planner.preemptors.steps_left - 1));
        if self.planner.blocked.get(name).is_some_and(|obstacle| obstacle.allows_preemption()) && self.lacks_room(name)
        {
            self.try_to_preempt(name, &mut budget);
        }
        let preemptors = &mut self.planner.preemptors;
        preemptors.queue.remove(&place);
        (preemptors.reached, preemptors.steps_left) = (preemptors.is_pending().then_some(place), budget.left());
        true
    }

    fn try_to_preempt(&mut self, name: &Name, budget: &mut Budget) {
        let (cluster, zone) = (&self.records.clusters[name], self.zone_of(name));
        let choice = self.zones_to_choose_from(name, &cluster.groups, &cluster.terms, zone.is_some());
        let zones = if choice.is_empty() { vec![zone] } else { choice.into_iter().map(Some).collect() };
        let by_zone: Vec<_> = zones.into_iter().map(|zone| self.needs_in(name, zone)).collect();
        if by_zone.iter().flatten().any(|need| self.may_soon_launch(&need.want)) {
            return;
        }
        let mut best: Option<(Vec<Name>, Field, Attempt)> = None;
        for (groups, claim) in by_zone.iter().flat_map(|needs| self.claims(name, needs)).collect::<Vec<_>>() {
            if !self.is_worth_a_search(&claim) || self.planner.preemptors.hopeless.contains(&claim) {
                continue;
            }
            let field = Field::new(self, name, claim);
            let (found, steps) = search(&field);
            budget.spend(field.size() + steps);
            match found {
                Some(attempt) if best.as_ref().is_none_or(|(_, _, best)| attempt.merit() < best.merit()) => {
                    best = Some((groups, field, attempt));
                }
                Some(_) => {}
                None => drop(self.planner.preemptors.hopeless.insert(field.claim)),
            }
        }
        // Room that has just come free is the next draft's to divide. That asks again if the cluster gets too little.
        let is_due = |attempt: &Attempt| !attempt.evicted.is_empty() || !self.ledger.gains.any;
        if let Some((groups, field, attempt)) = best.filter(|(_, _, attempt)| is_due(attempt)) {
            self.evict_victims(name, &field, &attempt);
            self.take_their_room(name, &groups, &attempt);
        }
    }

    fn is_worth_a_search(&self, claim: &Claim) -> bool {
        let has_victims =
            claim.is_promised || self.tenancy.by_priority.first().is_some_and(|(lowest, _)| *lowest < claim.priority);
        has_victims && claim.pods.len().saturating_mul(self.records.instances.len()) <= LARGEST_FIELD
    }

    /// Whether an offering that would do has only just run out.
    pub fn may_soon_launch(&self, want: &Want) -> bool {
        let market = self.market();
        market.headroom > 0 && market.holding(want).any(|(offering, _)| self.may_soon_return(offering))
    }

    /// Its minimums if it lacks any, or else each group's growth. Each comes with the groups of its pods.
    fn claims(&self, name: &Name, needs: &[Need]) -> Vec<(Vec<Name>, Claim)> {
        let terms = &self.records.clusters[name].terms;
        let guarantee = &self.config.tenants.of(&terms.tenant).guarantee;
        let (used, cover) = (self.tenancy.used(&terms.tenant), self.cover_of(&terms.tenant, None));
        let covered = |need: &Need| self.still_covered(&cover, name, need);
        let claim = |parts: &[(&Need, u32)], is_whole| {
            (
                parts.iter().map(|(need, _)| need.group.clone()).collect(),
                self.claim(name, terms, &cover, parts, is_whole),
            )
        };
        let mut minimums: Vec<_> = needs.iter().map(|need| (need, need.minimum)).filter(|part| part.1 > 0).collect();
        if !minimums.is_empty() {
            minimums.sort_by_cached_key(|(need, _)| Reverse(self.packing_rank(&need.want)));
            return vec![claim(&minimums, true)];
        }
        let growth = |need: &Need| {
            let promised =
                Some(covered(need).min(guarantee.room_for(&used, &need.want.size))).filter(|count| *count > 0);
            claim(&[(need, need.total.min(promised.unwrap_or(u32::MAX)).min(MOST_GROWTH))], false)
        };
        needs.iter().take(MOST_GROUPS).map(growth).collect()
    }

    fn claim(&self, name: &Name, terms: &Terms, cover: &Cover, parts: &[(&Need, u32)], is_whole: bool) -> Claim {
        let guarantee = &self.config.tenants.of(&terms.tenant).guarantee;
        Claim {
            tenant: terms.tenant.clone(),
            priority: terms.priority,
            pods: parts.iter().map(|(need, count)| (need.want.clone(), *count)).collect(),
            is_whole,
            is_promised: parts.iter().all(|(need, count)| *count <= self.still_covered(cover, name, need))
                && guarantee.promises(&self.tenancy.used(&terms.tenant), &total_size(parts)),
        }
    }

    /// How many more pods of the group its tenant's guarantee covers.
    fn still_covered(&self, cover: &Cover, name: &Name, need: &Need) -> u32 {
        let placed = self.rosters.get(name).map_or(0, |roster| roster.members(&need.group).count());
        cover.of(name, &need.group).saturating_sub(placed)
    }

    fn evict_victims(&mut self, name: &Name, field: &Field, attempt: &Attempt) {
        let mut losses = BTreeMap::<usize, Vec<Unit>>::new();
        attempt.evicted.iter().for_each(|unit| losses.entry(field.victim_of(*unit)).or_default().push(*unit));
        for (victim, units) in losses {
            let victim = &field.victims[victim];
            // A tenant is not told the names of another's clusters.
            let cause =
                match (*self.tenant_of(&victim.name) == field.claim.tenant, victim.priority < field.claim.priority) {
                    (true, _) => format!("preempted by cluster {name}, of priority {}", field.claim.priority),
                    (false, true) => format!("preempted by another tenant's work of priority {}", field.claim.priority),
                    (false, false) => "preempted by a tenant that takes back its guarantee".to_owned(),
                };
            let pods: Vec<_> = units.iter().flat_map(|unit| field.pods_of(*unit)).collect();
            let containers = counted(pods.iter().map(|pod| field.pods[*pod].containers as usize).sum(), "container");
            self.log_event(
                "preempted",
                Some(&victim.name),
                format!("cluster {} loses {containers}: {cause}", victim.name),
            );
            pods.into_iter().for_each(|pod| self.preempt(field.pods[pod].id, &cause));

            let cluster = self.records.clusters.edit(&victim.name);
            cluster.preempted_at = Some(self.now);
            if cluster.is_active() && matches!(units[..], [Unit::Cluster(_)]) {
                self.set_phase(&victim.name, Phase::Queued);
            }
        }
        if !attempt.evicted.is_empty() {
            let message = format!("cluster {name} preempts {}", counted(attempt.containers_evicted(), "container"));
            self.log_event("preempting", Some(name), message);
        }
    }

    fn take_their_room(&mut self, name: &Name, groups: &[Name], attempt: &Attempt) {
        self.admit(name);
        let mut launched = BTreeMap::new();
        for &(pod, spot) in &attempt.placed {
            let (instance, choice) = match attempt.site_of(spot) {
                Site::Existing(instance) => (instance, Choice::Preempting),
                Site::New(offering) => {
                    let instance = launched.entry(spot).or_insert_with(|| {
                        let instance = self.request_instance(offering);
                        self.charge_launch(name, instance);
                        instance
                    });
                    (*instance, Choice::Launch)
                }
            };
            self.reserve(name, &groups[pod], instance, choice);
        }
        self.note_shortfall(name);
        self.planner.preemptors.hopeless.clear();
    }
}

/// The best of many greedy attempts, and the steps that they took. Each begins with another set of whole clusters gone,
/// smaller sets first, so with few victims every set that could do better is tried.
fn search(field: &Field) -> (Option<Attempt>, usize) {
    let mut steps = 0;
    let openings = [false, true].map(|may_take_whole| Attempt::make(field, &[], may_take_whole, &mut steps));
    let Some(mut best) = openings.into_iter().flatten().min_by_key(Attempt::merit) else { return (None, steps) };
    let mut sets = VecDeque::from([Vec::new()]);
    while let Some(set) = sets.pop_front() {
        for next in set.last().map_or(0, |last| last + 1)..field.victims.len() {
            let larger = [&set[..], &[next]].concat();
            steps += 1;
            if steps >= SEARCH_STEPS {
                return (Some(best), steps);
            }
            if best.could_be_beaten_without(field, &larger) {
                let attempt = Attempt::make(field, &larger, true, &mut steps);
                best = attempt.filter(|attempt| attempt.merit() < best.merit()).unwrap_or(best);
                sets.push_back(larger);
            }
        }
    }
    (Some(best), steps)
}
