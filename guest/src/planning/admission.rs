//! Gathers the clusters that lack room into a draft, and turns that into admissions and a plan.

use std::collections::BTreeSet;

use super::applicant::Applicant;
use super::drafting::{Drafting, Outcome};
use super::improve::{self, Packing};
use super::{FIRST_TURN, MOST_LONG_PLANS, Stage};
use crate::clusters::Phase;
use crate::ids::Name;
use crate::ledger::Obstacle;
use crate::manager::Manager;
use crate::packing::Objective;
use crate::work::Budget;

impl Manager {
    /// Returns whether there was anything to do.
    pub(super) fn draft_next(&mut self, budget: &mut Budget) -> bool {
        let Some(mut drafting) = self.planner.drafting.take().or_else(|| self.begin_draft(budget)) else {
            return false;
        };
        if drafting.advance(self, budget) {
            self.conclude_draft(drafting);
        } else {
            self.planner.drafting = Some(drafting);
        }
        true
    }

    fn begin_draft(&mut self, budget: &mut Budget) -> Option<Drafting> {
        if self.planner.unplanned.is_empty() && self.planner.would_pass_over() {
            return None;
        }
        let mut names = std::mem::take(&mut self.planner.unplanned);
        if std::mem::take(&mut self.ledger.gains.any) | std::mem::take(&mut self.planner.is_outdated) {
            names.extend(self.planner.blocked.keys().cloned());
            self.planner.rescues.forget_queue();
        }
        let mut clusters = self.still_to_plan(names);
        if self.is_memory_full() {
            self.planner.blocked.extend(clusters.drain(..).map(|name| (name, Obstacle::Memory)));
        }
        if clusters.is_empty() {
            return None;
        }
        clusters.sort_by_cached_key(|name| self.records.clusters[name].arrival);
        // Zones are chosen in this order too.
        let (queued, admitted): (Vec<_>, Vec<_>) =
            clusters.into_iter().partition(|name| self.records.clusters[name].phase == Phase::Queued);
        let applicant = |name: Name| {
            let cluster = &self.records.clusters[&name];
            let zone = self.zone_of(&name);
            Applicant {
                revision: self.rosters[&name].revision,
                is_queued: cluster.phase == Phase::Queued,
                zones: self.zones_to_choose_from(&name, &cluster.groups, &cluster.terms, zone.is_some()),
                needs: self.needs_in(&name, zone),
                ticket: self.ticket_of(&name),
                name,
            }
        };
        let drafting = Drafting::new(self, admitted.into_iter().chain(queued).map(applicant).collect(), None);
        budget.spend(drafting.demands.len());
        Some(drafting)
    }

    fn still_to_plan(&mut self, names: BTreeSet<Name>) -> Vec<Name> {
        let is_due = |name: &Name| {
            if !self.lacks_room(name) {
                self.planner.forget(name);
                self.planner.hasty.remove(name);
                return false;
            }
            let is_in_plan = self.planner.in_plan.get(name) == Some(&self.rosters[name].revision);
            self.planner.passed_over.extend(is_in_plan.then(|| name.clone()));
            !is_in_plan
        };
        names.into_iter().filter(is_due).collect()
    }

    fn conclude_draft(&mut self, mut drafting: Drafting) {
        let mut is_hasty = self.planner.plans.len() >= MOST_LONG_PLANS;
        let mut clusters = Vec::new();
        for outcome in &drafting.outcomes {
            let name = &outcome.name;
            if !self.is_current(name, outcome.revision) {
                continue;
            }
            match outcome.obstacle {
                Some(obstacle) => self.planner.blocked.insert(name.clone(), obstacle),
                None => self.planner.blocked.remove(name),
            };
            if matches!(outcome.obstacle, Some(Obstacle::MaxInstances | Obstacle::Unavailable)) {
                self.stop_avoiding_for(name);
            }
            if outcome.obstacle.is_some_and(Obstacle::allows_preemption) {
                self.consider_preemption(name);
            }
            if outcome.is_turned_away {
                if !matches!(outcome.obstacle, Some(Obstacle::Quota | Obstacle::Held)) {
                    self.planner.rescues.consider(drafting.minimums(outcome));
                }
                continue;
            }
            self.admit(name);
            is_hasty |= self.planner.hasty.contains(name);
            clusters.push((name.clone(), outcome.revision));
        }
        drafting.holds.retain(|hold| self.planner.blocked.contains_key(&hold.cluster));
        self.set_holds(std::mem::take(&mut drafting.holds));
        let market = drafting.market(self);
        let bins = drafting.take_bins(&market);
        let calls_for_redraft = !bins.is_empty() && drafting.outcomes.iter().any(Outcome::was_misled);
        // A cheaper packing may need more instances than a job allows.
        let is_limited = |demand: &super::Demand| demand.count > 0 && self.launch_allowance(&demand.cluster).is_some();
        let must_stand = self.config.objective == Objective::Cost && drafting.demands.iter().any(is_limited);
        let stage = if improve::new_instances(&bins) == 0 || must_stand {
            Stage::CarryingOut(bins.into())
        } else {
            let steps =
                if is_hasty { self.config.search_steps.min(FIRST_TURN as u64) } else { self.config.search_steps };
            Stage::Packing(Box::new(Packing::improve(self, &market, &drafting.draft, &drafting.demands, bins, steps)))
        };
        let stuck = drafting.outcomes.iter().filter(|outcome| outcome.obstacle.is_some() && !outcome.is_turned_away);
        let stuck = stuck.filter(|outcome| self.is_current(&outcome.name, outcome.revision));
        let stuck: Vec<_> = stuck.map(|outcome| outcome.name.clone()).collect();
        self.planner.is_outdated |= calls_for_redraft;
        self.start_plan(clusters, drafting.demands, stage);
        stuck.iter().for_each(|name| self.consider_leaving_zone(name));
    }
}
