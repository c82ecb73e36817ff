//! Decides who is admitted, and gives a first answer to where containers go.
//!
//! It first tries everything at once, largest containers first, which packs best. If that meets a limit,
//! demands take [`Turns`].

mod serving;

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use serving::Service;

use super::Demand;
use super::applicant::Applicant;
use super::hold::Hold;
use super::limits::PackingRank;
use super::turns::Turns;
use super::zones::Merit;
use crate::constraints::Want;
use crate::ids::Name;
use crate::ledger::{Bin, Draft, Market, Obstacle, Placed};
use crate::manager::Manager;
use crate::work::Budget;

pub struct Outcome {
    pub name: Name,
    pub revision: u64,
    pub obstacle: Option<Obstacle>,
    pub is_turned_away: bool,
    minimums: Range<usize>,
    demands: Range<usize>,
    best_zone: Option<(Merit, Name)>,
    /// Its groups that have been given none of their minimum.
    left_out: Vec<Name>,
}

impl Outcome {
    /// It chose its zone for room that an earlier cluster then took a part of, so another may do better.
    pub fn was_misled(&self) -> bool {
        matches!(self.obstacle, Some(Obstacle::Unavailable | Obstacle::MaxInstances))
            && self.best_zone.as_ref().is_some_and(|(merit, _)| merit.has_room_for_all())
    }
}

enum Terms {
    /// What plans under way have still to place.
    Earlier,
    /// How a cluster would fare in this zone. It is taken back.
    Trial(Name, Merit),
    /// A cluster in the zone where it fared best, so that the next one chooses by the room that is left.
    Chosen,
    /// Every demand of every cluster, or none.
    Everything,
    Turn(Box<Service>),
}

struct Bid {
    terms: Terms,
    /// Its place among the outcomes.
    applicant: usize,
    /// Indexes of the demands that are still to try, the next one last.
    demands: Vec<usize>,
    /// Where the draft stood when the bid began.
    mark: Option<usize>,
}

pub struct Drafting {
    pub outcomes: Vec<Outcome>,
    pub demands: Vec<Demand>,
    pub draft: Draft,
    pub turns: Turns,
    /// Those of clusters that are no part of this draft, and those that it has come to.
    pub holds: Vec<Hold>,
    bids: VecDeque<Bid>,
    /// By demand. Pods are drafted in falling order of this.
    ranks: Vec<Option<PackingRank>>,
    /// How much of `max_instances` the plans under way may need.
    held: usize,
    /// How many pods of a want were found to fit at most. That saves trying a long queue of the same.
    ceilings: BTreeMap<Want, (u32, Obstacle)>,
    /// For each job that limits its launches: how many instances it has had drafted, and where the draft stood before.
    launched: BTreeMap<Name, Vec<(usize, usize)>>,
}

impl Drafting {
    /// It comes after the plans under way, but for what they hold for the cluster that it `supersedes`.
    pub fn new(manager: &Manager, applicants: Vec<Applicant>, supersedes: Option<&Name>) -> Self {
        let plans = &manager.planner.plans;
        let mut demands: Vec<_> = plans.iter().rev().flat_map(|plan| &plan.demands).cloned().collect();
        demands.retain(|demand| {
            demand.count > 0
                && manager.is_current(&demand.cluster, demand.revision)
                && Some(&demand.cluster) != supersedes
        });
        let earlier = demands.len();

        let mut turns = Turns::default();
        for Demand { cluster, want, count, .. } in &demands {
            turns.used(manager, manager.tenant_of(cluster)).add(&want.size, *count);
        }
        let mut holds = manager.planner.holds.clone();
        holds.retain(|hold| applicants.iter().all(|applicant| applicant.name != hold.cluster));
        holds.iter().for_each(|hold| _ = turns.used(manager, &hold.ticket.tenant));

        let (mut outcomes, mut zoning) = (Vec::new(), Vec::new());
        for (index, mut applicant) in applicants.into_iter().enumerate() {
            let first = demands.len();
            let minimums = applicant.enter(manager, index, &mut demands, &mut turns);
            let choice = (!applicant.zones.is_empty()).then_some(Terms::Chosen);
            let trials = applicant.zones.drain(..).map(|zone| Terms::Trial(zone, Merit::default()));
            zoning.extend(trials.chain(choice).map(|terms| (terms, index, first..demands.len())));
            outcomes.push(Outcome {
                name: applicant.name,
                revision: applicant.revision,
                obstacle: None,
                is_turned_away: false,
                minimums,
                demands: first..demands.len(),
                best_zone: None,
                left_out: Vec::new(),
            });
        }

        let mut known = BTreeMap::new();
        let mut rank_of = |want| known.entry(want).or_insert_with(|| manager.packing_rank(want)).clone();
        let ranks: Vec<_> = demands.iter().map(|demand| (demands.len() > 1).then(|| rank_of(&demand.want))).collect();
        let everything = (Terms::Everything, 0, earlier..demands.len());
        let bids = [(Terms::Earlier, 0, 0..earlier)].into_iter().chain(zoning).chain([everything]);
        let bids = bids.map(|(terms, applicant, range)| Bid::new(terms, applicant, range, &ranks)).collect();
        let held = plans.iter().map(|plan| plan.instances_held()).sum();
        let (draft, (ceilings, launched)) = (Draft::of(&manager.ledger), Default::default());
        Self { outcomes, demands, draft, turns, holds, bids, ranks, held, ceilings, launched }
    }

    /// What the plans under way leave.
    pub fn market<'a>(&self, manager: &'a Manager) -> Market<'a> {
        let market = manager.market();
        Market { headroom: market.headroom.saturating_sub(self.held), ..market }
    }

    /// Returns whether the draft is complete.
    pub fn advance(&mut self, manager: &Manager, budget: &mut Budget) -> bool {
        while let Some(mut bid) = self.bids.pop_front().or_else(|| self.next_turn(manager, budget)) {
            let mut has_failed = bid.mark.is_none() && !self.open(&mut bid);
            while !has_failed && let Some(index) = bid.demands.last().copied() {
                if !budget.remains() {
                    self.bids.push_front(bid);
                    return false;
                }
                bid.demands.pop();
                has_failed = !self.try_demand(manager, &mut bid, index, budget);
            }
            self.close(manager, bid, has_failed);
        }
        true
    }

    /// Returns whether the bid is worth trying.
    fn open(&mut self, bid: &mut Bid) -> bool {
        match bid.terms {
            Terms::Chosen => {
                let outcome = &self.outcomes[bid.applicant];
                let zone = outcome.best_zone.as_ref().map(|(_, zone)| zone);
                self.demands[outcome.demands.clone()]
                    .iter_mut()
                    .for_each(|demand| demand.want.rule.scope.zone = zone.cloned());
            }
            Terms::Everything => {
                self.roll_back(0);
                self.ceilings.clear();
            }
            _ => {}
        }
        bid.mark = Some(self.draft.mark());
        !matches!(bid.terms, Terms::Everything) || self.holds.is_empty() && self.turns.quotas_allow_everything()
    }

    /// Returns whether the bid goes on.
    fn try_demand(&mut self, manager: &Manager, bid: &mut Bid, index: usize, budget: &mut Budget) -> bool {
        let mut market = self.market(manager);
        let (mut want, mut count) = (self.demands[index].want.clone(), self.demands[index].count);
        let mut takes_part = matches!(bid.terms, Terms::Earlier);
        match &bid.terms {
            Terms::Earlier => market.headroom = usize::MAX,
            Terms::Trial(zone, _) => want.rule.scope.zone = Some(zone.clone()),
            Terms::Turn(service) => {
                takes_part = !service.turn.is_admission;
                count = if takes_part { service.count } else { count };
                market.headroom = if service.restriction.forbids_launch { 0 } else { market.headroom };
                want.rule.scope.held = service.restriction.offerings.clone();
            }
            _ => {}
        }
        let (cluster, mark, opened) = (&self.demands[index].cluster, self.draft.mark(), self.draft.new_instances());
        let drafted = || self.launched.get(cluster).into_iter().flatten().map(|(_, count)| count).sum();
        let left = manager.launch_allowance(cluster).filter(|_| !matches!(bid.terms, Terms::Earlier));
        let allowance =
            left.map(|left| opened + left.saturating_sub(drafted())).filter(|most| *most <= market.headroom);
        market.headroom = allowance.unwrap_or(market.headroom);
        let is_first = bid.mark == Some(mark);
        let mut placed = match self.ceilings.get(&want).filter(|(most, _)| count > *most && (!takes_part || *most == 0))
        {
            Some(&(most, obstacle)) => {
                Placed { steps: 1, overflow: count, left: count - most, obstacle: Some(obstacle) }
            }
            None => self.draft.place(&market, index, &want, count),
        };
        budget.spend(placed.steps);
        if left.is_some() && self.draft.new_instances() > opened {
            self.launched.entry(cluster.clone()).or_default().push((mark, self.draft.new_instances() - opened));
        }
        if allowance.is_some() && placed.obstacle == Some(Obstacle::MaxInstances) {
            placed.obstacle = Some(Obstacle::JobLimit);
        }
        match &mut bid.terms {
            Terms::Trial(_, merit) => budget.spend(merit.add(&market, &want, &placed, manager.config.objective)),
            Terms::Turn(service) => (service.placed, service.obstacle) = (count - placed.left, placed.obstacle),
            _ => {}
        }
        let Some(obstacle) = placed.obstacle else { return true };
        if is_first && allowance.is_none() && !matches!(bid.terms, Terms::Earlier) {
            self.ceilings.insert(want, (if takes_part { 0 } else { count - placed.left }, obstacle));
        }
        takes_part || matches!(bid.terms, Terms::Trial(..))
    }

    fn roll_back(&mut self, mark: usize) {
        self.draft.roll_back(mark);
        self.launched.values_mut().for_each(|launches| launches.retain(|(before, _)| *before < mark));
    }

    fn close(&mut self, manager: &Manager, bid: Bid, has_failed: bool) {
        let is_trial = match &bid.terms {
            Terms::Turn(service) => service.is_probe,
            terms => matches!(terms, Terms::Trial(..)),
        };
        if has_failed || is_trial {
            self.roll_back(bid.mark.unwrap_or(0));
        }
        match bid.terms {
            Terms::Earlier => self.draft.seal(),
            Terms::Trial(zone, merit) => {
                let best = &mut self.outcomes[bid.applicant].best_zone;
                if best.as_ref().is_none_or(|(best, _)| merit < *best) {
                    *best = Some((merit, zone));
                }
            }
            Terms::Everything if has_failed => self.turns.begin(manager),
            Terms::Turn(service) => self.end_service(manager, *service, has_failed || is_trial),
            Terms::Chosen | Terms::Everything => {}
        }
    }

    /// What a cluster needs to be admitted.
    pub fn minimums(&self, outcome: &Outcome) -> &[Demand] {
        &self.demands[outcome.minimums.clone()]
    }

    /// The result. From here on the demands count only what has been placed.
    pub fn take_bins(&mut self, market: &Market) -> Vec<Bin> {
        let mut bins = self.draft.downsized(market, |demand| &self.demands[demand].want);
        self.demands.iter_mut().for_each(|demand| demand.count = 0);
        for bin in &bins {
            bin.contents.iter().for_each(|(demand, each)| self.demands[*demand].count += each * bin.copies);
        }
        super::improve::put_in_order(&mut bins, market);
        bins
    }
}

impl Bid {
    fn new(terms: Terms, applicant: usize, demands: Range<usize>, ranks: &[Option<PackingRank>]) -> Self {
        let mut demands: Vec<usize> = demands.collect();
        demands.sort_by_key(|index| (&ranks[*index], Reverse(*index)));
        Self { terms, applicant, demands, mark: None }
    }
}
