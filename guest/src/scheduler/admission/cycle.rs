//! One scheduling cycle: a simulation for every cluster that lacks capacity, in bounded steps.
//!
//! It first tries everything at once, largest pods first, which packs best. Only if that meets a limit are the
//! tenants' queues served in turn, so fairness costs nothing until capacity is scarce.

use std::collections::{BTreeMap, VecDeque};

use super::pending::Pending;
use super::queues::{Grant, Item, Precedence, TenantQueues};
use super::reserving;
use super::step::{Decision, Serving, Stage, Step};
use crate::base::{Budget, Name};
use crate::model::{Ask, Obstacle};
use crate::scheduler::catalog::Catalog;
use crate::scheduler::feasibility::are_mixed;
use crate::scheduler::needs::PackingRank;
use crate::scheduler::proposal::Demand;
use crate::scheduler::simulation::{Bin, Placed, Simulation, put_in_order};
use crate::scheduler::zones::Merit;
use crate::scheduler::{catalog, needs};
use crate::state::{Reservation, State};

/// What the plans under way may yet need. A cycle sets that aside, so it neither waits for them nor takes their place.
#[derive(Default)]
pub struct InFlight {
    /// Oldest first.
    pub demands: Vec<Demand>,
    pub launches: usize,
}

pub struct Cycle {
    pub decisions: Vec<Decision>,
    pub demands: Vec<Demand>,
    pub simulation: Simulation,
    pub queues: TenantQueues,
    /// Those of clusters that are no part of this simulation, and those that it has come to.
    pub reservations: Vec<Reservation>,
    steps: VecDeque<Step>,
    /// By demand. Pods are simulated in falling order of this.
    ranks: Vec<Option<PackingRank>>,
    /// How much of `max_instances` the plans under way may need.
    held: usize,
    /// How many pods of an ask were found to fit at most. That saves trying a long queue of the same.
    ceilings: BTreeMap<Ask, (u32, Obstacle)>,
    /// For each job that limits its launches: how many instances it has had simulated, and where the simulation stood before.
    launched: BTreeMap<Name, Vec<(usize, usize)>>,
}

impl Cycle {
    pub fn new(state: &State, clusters: Vec<Pending>, in_flight: InFlight) -> Self {
        let InFlight { mut demands, launches: held } = in_flight;
        demands.retain(|demand| demand.count > 0 && state.is_current(&demand.cluster, demand.revision));
        let earlier = demands.len();

        let mut queues = TenantQueues::new();
        for Demand { cluster, ask, count, .. } in &demands {
            queues.used(state, state.tenant_of(cluster)).add(&ask.size, *count);
        }
        let mut reservations = state.queue().reservations().to_vec();
        reservations.retain(|reservation| clusters.iter().all(|pending| pending.name != reservation.cluster));
        reservations.iter().for_each(|reservation| _ = queues.used(state, &reservation.position.tenant));

        let (mut decisions, mut zoning) = (Vec::new(), Vec::new());
        for (index, mut pending) in clusters.into_iter().enumerate() {
            let first = demands.len();
            let minimums = pending.enter(state, index, &mut demands, &mut queues);
            let choice = (!pending.zones.is_empty()).then_some(Stage::Chosen);
            let trials = pending.zones.drain(..).map(|zone| Stage::Trial(zone, Merit::default()));
            zoning.extend(trials.chain(choice).map(|stage| (stage, index, first..demands.len())));
            decisions.push(Decision {
                name: pending.name,
                revision: pending.revision,
                obstacle: None,
                is_turned_away: false,
                minimums,
                demands: first..demands.len(),
                best_zone: None,
                left_out: Vec::new(),
            });
        }

        let mut known = BTreeMap::new();
        let mut rank_of = |ask| known.entry(ask).or_insert_with(|| needs::packing_rank(state, ask)).clone();
        let ranks: Vec<_> = demands.iter().map(|demand| (demands.len() > 1).then(|| rank_of(&demand.ask))).collect();
        let everything = (Stage::Everything, 0, earlier..demands.len());
        let steps = [(Stage::Earlier, 0, 0..earlier)].into_iter().chain(zoning).chain([everything]);
        let steps = steps.map(|(stage, cluster, range)| Step::new(stage, cluster, range, &ranks)).collect();

        let (simulation, (ceilings, launched)) = (Simulation::of(state.ledger()), Default::default());
        Self { decisions, demands, simulation, queues, reservations, steps, ranks, held, ceilings, launched }
    }

    /// What the plans under way leave.
    pub fn catalog<'a>(&self, state: &'a State) -> Catalog<'a> {
        let catalog = catalog::catalog(state);
        Catalog { headroom: catalog.headroom.saturating_sub(self.held), ..catalog }
    }

    /// Returns whether the simulation is complete.
    pub fn advance(&mut self, state: &State, budget: &mut Budget) -> bool {
        while let Some(mut step) = self.steps.pop_front().or_else(|| self.next_item(state, budget)) {
            let mut has_failed = step.mark.is_none() && !self.open(&mut step);
            while !has_failed && let Some(index) = step.demands.last().copied() {
                if !budget.remains() {
                    self.steps.push_front(step);
                    return false;
                }
                step.demands.pop();
                has_failed = !self.try_demand(state, &mut step, index, budget);
            }
            self.close(state, step, has_failed);
        }
        true
    }

    /// Returns whether the step is worth trying.
    fn open(&mut self, step: &mut Step) -> bool {
        match step.stage {
            Stage::Chosen => {
                let decision = &self.decisions[step.cluster];
                let zone = decision.best_zone.as_ref().map(|(_, zone)| zone);
                self.demands[decision.demands.clone()]
                    .iter_mut()
                    .for_each(|demand| demand.ask.constraints.scope.zone = zone.cloned());
            }
            Stage::Everything => {
                self.roll_back(0);
                self.ceilings.clear();
            }
            _ => {}
        }
        step.mark = Some(self.simulation.mark());
        !matches!(step.stage, Stage::Everything)
            || self.reservations.is_empty() && self.queues.quotas_allow_everything()
    }

    /// Returns whether the step goes on.
    fn try_demand(&mut self, state: &State, step: &mut Step, index: usize, budget: &mut Budget) -> bool {
        let mut catalog = self.catalog(state);
        let (mut ask, mut count) = (self.demands[index].ask.clone(), self.demands[index].count);
        let mut takes_part = matches!(step.stage, Stage::Earlier);
        match &step.stage {
            Stage::Earlier => catalog.headroom = usize::MAX,
            Stage::Trial(zone, _) => ask.constraints.scope.zone = Some(zone.clone()),
            Stage::Item(serving) => {
                takes_part = !serving.item.is_admission;
                count = if takes_part { serving.count } else { count };
                catalog.headroom = if serving.restriction.forbids_launch { 0 } else { catalog.headroom };
                ask.constraints.scope.reserved = serving.restriction.offerings.clone();
            }
            _ => {}
        }
        let (cluster, mark, opened) =
            (&self.demands[index].cluster, self.simulation.mark(), self.simulation.new_instances());
        let simulated = || self.launched.get(cluster).into_iter().flatten().map(|(_, count)| count).sum();
        let left = state.launch_allowance(cluster).filter(|_| !matches!(step.stage, Stage::Earlier));
        let allowance =
            left.map(|left| opened + left.saturating_sub(simulated())).filter(|most| *most <= catalog.headroom);
        catalog.headroom = allowance.unwrap_or(catalog.headroom);
        let is_first = step.mark == Some(mark);
        let mut placed = match self.ceilings.get(&ask).filter(|(most, _)| count > *most && (!takes_part || *most == 0))
        {
            Some(&(most, obstacle)) => {
                Placed { steps: 1, overflow: count, left: count - most, obstacle: Some(obstacle) }
            }
            None => self.simulation.place(&catalog, index, &ask, count),
        };
        budget.spend(placed.steps);
        if left.is_some() && self.simulation.new_instances() > opened {
            self.launched.entry(cluster.clone()).or_default().push((mark, self.simulation.new_instances() - opened));
        }
        if allowance.is_some() && placed.obstacle == Some(Obstacle::MaxInstances) {
            placed.obstacle = Some(Obstacle::JobLimit);
        }
        match &mut step.stage {
            Stage::Trial(_, merit) => budget.spend(merit.add(&catalog, &ask, &placed, state.config().objective)),
            Stage::Item(serving) => (serving.placed, serving.obstacle) = (count - placed.left, placed.obstacle),
            _ => {}
        }
        let Some(obstacle) = placed.obstacle else { return true };
        if is_first && allowance.is_none() && !matches!(step.stage, Stage::Earlier) {
            self.ceilings.insert(ask, (if takes_part { 0 } else { count - placed.left }, obstacle));
        }
        takes_part || matches!(step.stage, Stage::Trial(..))
    }

    fn roll_back(&mut self, mark: usize) {
        self.simulation.roll_back(mark);
        self.launched.values_mut().for_each(|launches| launches.retain(|(before, _)| *before < mark));
    }

    fn close(&mut self, state: &State, step: Step, has_failed: bool) {
        let is_trial = match &step.stage {
            Stage::Item(serving) => serving.is_probe,
            stage => matches!(stage, Stage::Trial(..)),
        };
        if has_failed || is_trial {
            self.roll_back(step.mark.unwrap_or(0));
        }
        match step.stage {
            Stage::Earlier => self.simulation.seal(),
            Stage::Trial(zone, merit) => {
                let best = &mut self.decisions[step.cluster].best_zone;
                if best.as_ref().is_none_or(|(best, _)| merit < *best) {
                    *best = Some((merit, zone));
                }
            }
            Stage::Everything if has_failed => self.queues.begin(state),
            Stage::Item(serving) => self.settle(state, *serving, has_failed || is_trial),
            Stage::Chosen | Stage::Everything => {}
        }
    }

    /// Settles the items that need no look at the capacity, up to the next that does.
    fn next_item(&mut self, state: &State, budget: &mut Budget) -> Option<Step> {
        loop {
            let (item, grant) = self.queues.next()?;
            budget.spend(1);
            if self.decisions[item.cluster].is_turned_away || self.would_wait_in_vain(state, &item) {
                self.queues.settle(item, 0, false);
                continue;
            }
            let restriction = reserving::restriction(state, &self.reservations, &self.queues, &item);
            let (count, is_probe, obstacle) = match grant {
                Grant::OverQuota => (0, false, Some(Obstacle::Quota)),
                _ if restriction.forbids_all => (0, false, Some(Obstacle::Reserved)),
                Grant::Probe => (1, true, None),
                Grant::Place(count) => (count, false, None),
            };
            let (cluster, demands) = (item.cluster, item.demands.clone());
            let serving = Serving { item, count, is_probe, restriction, placed: 0, obstacle };
            if obstacle.is_none() {
                return Some(Step::new(Stage::Item(serving.into()), cluster, demands, &self.ranks));
            }
            self.settle(state, serving, true);
        }
    }

    /// A run must not take the capacity that the group which it needs is waiting for.
    fn would_wait_in_vain(&self, state: &State, item: &Item) -> bool {
        item.precedence == Precedence::Run && {
            let Demand { cluster, group, .. } = &self.demands[item.demands.start];
            let needed = state.clusters().get(cluster).and_then(|known| known.groups.get(group)?.needs.as_ref());
            needed.is_some_and(|needed| {
                self.decisions[item.cluster].left_out.contains(needed)
                    && state.index(cluster).members(needed).count() == 0
            })
        }
    }

    /// `is_undone` if the simulation has kept nothing of it.
    fn settle(&mut self, state: &State, serving: Serving, is_undone: bool) {
        let Serving { item, placed, obstacle, restriction, .. } = serving;
        let placed = if is_undone { 0 } else { placed.min(item.left) };
        if placed > 0 {
            // The packer must keep out of what is reserved too, but cannot be forbidden what the simulation has done.
            for demand in &mut self.demands[item.demands.clone()] {
                let is_first = item.is_admission || item.left == demand.count;
                let reserved = &mut demand.ask.constraints.scope.reserved;
                *reserved =
                    restriction.offerings.clone().filter(|offerings| is_first || reserved.as_ref() == Some(offerings));
            }
        }
        let Some(obstacle) = obstacle else { return self.queues.settle(item, placed, true) };
        let demands = &self.demands[item.demands.clone()];
        if item.precedence == Precedence::Overdue && !restriction.forbids_all {
            self.reservations.extend(reserving::reserve(state, &item, demands, &restriction, obstacle));
        }
        let is_kept_out = obstacle == Obstacle::MaxInstances && restriction.forbids_launch
            || obstacle != Obstacle::Quota
                && demands.iter().any(|demand| reserving::is_kept_out(state, demand, &restriction));
        let decision = &mut self.decisions[item.cluster];
        decision.obstacle.get_or_insert(if is_kept_out { Obstacle::Reserved } else { obstacle });
        decision.is_turned_away |= item.is_admission;
        if item.precedence < Precedence::Run && placed == 0 && item.left == demands[0].count {
            decision.left_out.push(demands[0].group.clone());
        }
        self.queues.settle(item, placed, false);
    }

    /// The minimums of a cluster that was turned away, if a search might still find a way to fit them.
    pub fn minimums_to_search(&self, decision: &Decision) -> Option<&[Demand]> {
        let lacks_capacity = !matches!(decision.obstacle, Some(Obstacle::Quota | Obstacle::Reserved));
        let minimums = &self.demands[decision.minimums.clone()];
        (decision.is_turned_away && lacks_capacity && are_mixed(minimums)).then_some(minimums)
    }

    /// The result. From here on the demands count only what has been placed.
    pub fn take_bins(&mut self, catalog: &Catalog) -> Vec<Bin> {
        let mut bins = self.simulation.downsized(catalog, |demand| &self.demands[demand].ask);
        self.demands.iter_mut().for_each(|demand| demand.count = 0);
        for bin in &bins {
            bin.contents.iter().for_each(|(demand, each)| self.demands[*demand].count += each * bin.copies);
        }
        put_in_order(&mut bins, catalog);
        bins
    }
}
