//! Works out where the containers of some instances would go without them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::candidates::Candidate;
use super::contention::Contention;
use super::value::{LEAST_SAVING, Slack, Trade};
use crate::base::{Budget, InstanceId, Millis, Name};
use crate::model::{Ask, Offering, Placement, Resources, UnitPrices, Zone};
use crate::scheduler::catalog::{self, Catalog};
use crate::scheduler::proposal::{Demand, Proposal};
use crate::scheduler::repack::Repacking;
use crate::scheduler::simulation::{Bin, Origin, Simulation, new_instances, plan_of};
use crate::scheduler::{needs, rank};
use crate::state::{Cause, Choice, State};

/// For packing the launches of one plan.
const SEARCH_STEPS: usize = 1000;

/// How many instances are tried together, for a launch that replaces them all.
const MERGES: [usize; 4] = [2, 3, 4, 8];

pub struct Plan {
    pub sources: Vec<Candidate>,
    pub cause: Cause,
    /// It has a demand for each group of the sources.
    pub proposal: Proposal,
    /// Per hour, in millionths, if the prices are known.
    pub saving: Option<i64>,
    pub part_saved: f64,
    pub gives_up_capacity: bool,
    pub due_in: Millis,
}

/// What one look at the fleet shares between its plans.
pub struct Planner {
    pub slack: Slack,
    contention: Contention,
    /// Of what can be launched. `None` if there is only one kind of instance.
    unit_prices: Option<UnitPrices>,
}

impl Planner {
    pub fn new(state: &State) -> Self {
        let catalog = catalog::catalog(state);
        let usable = catalog
            .offerings
            .iter()
            .enumerate()
            .filter(|(index, _)| catalog.stock.available(*index) > 0 || state.instances_of(*index) > 0);
        let prices = || UnitPrices::new(usable.map(|(_, offering)| (offering, least_cost(offering))));
        let unit_prices = (catalog.offerings.len() > 1).then(prices);
        Self { slack: Slack::of(state), contention: Contention::of(state), unit_prices }
    }

    /// Whether anything but emptying it into the others could come of a plan.
    pub fn has_alternatives(&self, state: &State, id: InstanceId) -> bool {
        self.unit_prices.is_some() || state.instances()[&id].is_outdated(state.config())
    }

    /// The plan for one instance. If there is one, `simulation` has it, and is otherwise left as it was.
    pub fn plan(
        &self,
        state: &State,
        simulation: &mut Simulation,
        source: &Candidate,
        budget: &mut Budget,
    ) -> Option<Plan> {
        let (instance, sources) = (&state.instances()[&source.id], std::slice::from_ref(source));
        if let Some(plan) = self.homecoming(state, simulation, source, budget) {
            return Some(plan);
        }
        if instance.is_outdated(state.config()) {
            return self.try_for(state, simulation, sources, Cause::Outdated, budget);
        }
        let may_save = self.slack.covers(state, source.id) || self.may_be_dear(state, source.id);
        self.unit_prices
            .as_ref()
            .and_then(|_| self.try_for(state, simulation, sources, Cause::Preferred, budget))
            .or_else(|| may_save.then(|| self.try_for(state, simulation, sources, Cause::Cheaper, budget))?)
    }

    fn homecoming(
        &self,
        state: &State,
        simulation: &mut Simulation,
        source: &Candidate,
        budget: &mut Budget,
    ) -> Option<Plan> {
        let config = state.config();
        let rank_of =
            |zone: &Zone| config.pools.iter().find(|pool| zone.pool.as_ref() == Some(&pool.name)).map(|pool| pool.rank);
        let present = Some(config.pools[state.pool_of(source.id)].rank);
        let mut zones: Vec<_> = config.zones.iter().filter(|zone| rank_of(zone) > present).collect();
        zones.sort_by_key(|zone| Reverse(rank_of(zone)));
        let sources = zones.first().and_then(|_| source.with_fellows(state, budget))?;
        zones.into_iter().find_map(|zone| self.try_in(state, simulation, &sources, Cause::Home, Some(zone), budget))
    }

    /// The plan for the first of these together with some of the others.
    pub fn merge(
        &self,
        state: &State,
        simulation: &mut Simulation,
        sources: &[Candidate],
        budget: &mut Budget,
    ) -> Option<Plan> {
        let zone_of = |source: &Candidate| state.config().zone_of(&state.instances()[&source.id].key);
        let first = sources.first().filter(|first| self.may_be_dear(state, first.id))?;
        let alike =
            sources.iter().filter(|other| zone_of(other) == zone_of(first) && self.may_be_dear(state, other.id));
        let alike: Vec<_> = alike.take(MERGES[MERGES.len() - 1]).cloned().collect();
        MERGES
            .into_iter()
            .find_map(|count| self.try_for(state, simulation, alike.get(..count)?, Cause::Cheaper, budget))
    }

    /// Whether its load could cost clearly less on other types.
    pub fn may_be_dear(&self, state: &State, id: InstanceId) -> bool {
        let offering = state.offering_behind(id).map(|offering| &state.config().offerings[offering]);
        self.unit_prices.as_ref().zip(offering).is_some_and(|(prices, offering)| {
            prices.bound(&state.ledger().used(id)) as f64 <= (1.0 - LEAST_SAVING) * least_cost(offering) as f64
        })
    }

    fn try_for(
        &self,
        state: &State,
        simulation: &mut Simulation,
        sources: &[Candidate],
        cause: Cause,
        budget: &mut Budget,
    ) -> Option<Plan> {
        self.try_in(state, simulation, sources, cause, None, budget)
    }

    /// With `zone`, in place of those that the clusters are held to.
    fn try_in(
        &self,
        state: &State,
        simulation: &mut Simulation,
        sources: &[Candidate],
        cause: Cause,
        zone: Option<&Zone>,
        budget: &mut Budget,
    ) -> Option<Plan> {
        let catalog = catalog::catalog(state);
        let catalog =
            Catalog { headroom: if self.contention.forbids_launch { 0 } else { catalog.headroom }, ..catalog };
        budget.spend(sources.iter().map(|source| 1 + source.pods.len() / 4).sum());
        let mut demands = self.demands(state, &catalog, sources, cause)?;
        for demand in demands.iter_mut().filter(|_| zone.is_some()) {
            demand.ask.constraints.scope.zone = zone.cloned();
        }
        let mark = simulation.mark();
        let bins = place(state, &catalog, simulation, sources, &demands, budget);
        let is_wanted = |offering: usize| self.contention.wanted.contains(&catalog.offerings[offering].name);
        let bins = bins.filter(|bins| !bins.iter().filter_map(Bin::offering).any(is_wanted));
        let plan = bins.and_then(|bins| judge(state, sources, cause, demands, bins));
        if plan.is_none() {
            simulation.roll_back(mark);
        }
        plan
    }

    /// In the order in which they are to be placed. `None` if a quota is short, or no preference can be met better.
    fn demands(&self, state: &State, catalog: &Catalog, sources: &[Candidate], cause: Cause) -> Option<Vec<Demand>> {
        // By group: how many, the most on one instance, and the best that an instance does for its preferences.
        let mut groups = BTreeMap::<(&Name, &Name), (u32, u32, usize)>::new();
        for source in sources {
            let mut here = BTreeMap::<_, u32>::new();
            for container in source.pods.iter().map(|pod| &state.containers()[pod]) {
                *here.entry((&container.cluster, &container.group)).or_default() += 1;
            }
            let offering = state.offering_behind(source.id).filter(|_| cause != Cause::Outdated);
            for (key @ (cluster, group), pods) in here {
                let placement = &state.clusters()[cluster].groups[group].placement;
                let met = offering.map_or(0, |offering| rank::preference_of(placement, &catalog.offerings[offering]));
                let (count, crowd, preference) = groups.entry(key).or_default();
                (*count, *crowd, *preference) = (*count + pods, pods.max(*crowd), met.max(*preference));
            }
        }
        let has_preferences =
            |(cluster, group): &(&Name, &Name)| !state.clusters()[*cluster].groups[*group].placement.prefer.is_empty();
        (cause != Cause::Preferred || groups.keys().any(has_preferences)).then_some(())?;

        let (mut demands, mut by_tenant, mut is_better) = (Vec::new(), BTreeMap::<_, Resources>::new(), false);
        for ((cluster, group), (count, crowd, preference)) in groups {
            let mut ask = state.ask_of_group(cluster, group);
            let best = if cause == Cause::Preferred { rank::best_preference(catalog, &ask) } else { 0 };
            is_better |= best > preference;
            self.restrict(catalog, &mut ask, crowd, preference.max(best));
            by_tenant.entry(state.tenant_of(cluster)).or_default().add(&ask.size, count);
            let revision = state.index(cluster).revision;
            demands.push(Demand { cluster: cluster.clone(), revision, group: group.clone(), ask, count });
        }
        let is_short = by_tenant.iter().any(|(tenant, more)| {
            self.contention.tenants.contains_key(tenant) || state.lack_of_best_effort_quota(tenant, more).is_some()
        });
        (!is_short && (is_better || cause != Cause::Preferred)).then_some(())?;
        demands.sort_by_cached_key(|demand| Reverse(needs::packing_rank(state, &demand.ask)));
        Some(demands)
    }

    /// A move must not make a soft rule hold less well, or the next could undo it.
    fn restrict(&self, catalog: &Catalog, ask: &mut Ask, crowd: u32, least_preference: usize) {
        let constraints = &mut ask.constraints;
        let offerings = catalog.offerings.iter().take_while(|_| least_preference > 0);
        let worse = offerings.filter(|offering| rank::preference(constraints, offering) < least_preference);
        let closed: BTreeSet<_> =
            worse.map(|offering| &offering.name).chain(self.contention.fought_over.keys()).cloned().collect();
        (constraints.scope.reserved, constraints.scope.is_move) = ((!closed.is_empty()).then(|| closed.into()), true);
        if constraints.placement.spread {
            let max_per_instance = Some(crowd.min(constraints.placement.max_per_instance.unwrap_or(crowd)));
            constraints.placement = Rc::new(Placement { max_per_instance, ..Placement::clone(&constraints.placement) });
        }
    }
}

/// As [`Trade`] counts it.
fn least_cost(offering: &Offering) -> u64 {
    offering.price.unwrap_or(if offering.is_kept_idle { 0 } else { offering.capacity.memory })
}

fn place(
    state: &State,
    catalog: &Catalog,
    simulation: &mut Simulation,
    sources: &[Candidate],
    demands: &[Demand],
    budget: &mut Budget,
) -> Option<Vec<Bin>> {
    let mut classes = sources.iter().filter_map(|source| state.ledger().free_on(source.id));
    classes.all(|class| simulation.take_out(class)).then_some(())?;
    for (index, demand) in demands.iter().enumerate() {
        let placed = simulation.place(catalog, index, &demand.ask, demand.count);
        budget.spend(placed.steps);
        (placed.left == 0).then_some(())?;
    }
    let bins = simulation.downsized(catalog, |demand| &demands[demand].ask);
    if new_instances(&bins) == 0 || matches!(demands, [Demand { count: 1, .. }]) {
        return Some(bins);
    }
    let mut packing = Repacking::improve(state, catalog, simulation, demands, bins, SEARCH_STEPS as u64);
    packing.run(SEARCH_STEPS);
    budget.spend(SEARCH_STEPS / 4);
    packing.result(demands, catalog)
}

fn judge(state: &State, sources: &[Candidate], cause: Cause, demands: Vec<Demand>, bins: Vec<Bin>) -> Option<Plan> {
    let paid_for = bins.iter().filter_map(|bin| {
        let (offering, is_empty) = match &bin.origin {
            Origin::New(offering) => (&state.config().offerings[*offering], true),
            Origin::Existing(site) => (&state.config().offerings[site.class.offering], site.outlook.is_empty),
        };
        // An empty instance would be released, unless it is of a type that is kept.
        let is_added = is_empty && (bin.offering().is_some() || !offering.is_kept_idle);
        is_added.then(|| std::iter::repeat_n(offering, bin.copies as usize))
    });
    let trade = Trade { sources, added: paid_for.flatten().collect() };
    let (part_saved, is_saving) = (trade.part_saved(state), cause == Cause::Cheaper);
    (!is_saving || part_saved >= LEAST_SAVING).then(|| Plan {
        sources: sources.to_vec(),
        cause: if is_saving && trade.added.is_empty() { Cause::Spare } else { cause },
        saving: trade.saving(state),
        part_saved,
        gives_up_capacity: trade.part_kept(state) < 1.0,
        due_in: trade.due_in(state, if is_saving { part_saved } else { 1.0 }, is_saving),
        proposal: Proposal { choice: Choice::Consolidated, ..plan_of(demands, bins) },
    })
}
