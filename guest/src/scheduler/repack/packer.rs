//! Hands a simulation to the packer, and turns its patterns back into bins.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::spread;
use crate::algorithms::packing;
use crate::algorithms::packing::{Kind, Pattern, Problem, Shape};
use crate::model::{Ask, Constraints, Objective};
use crate::scheduler::catalog::{Catalog, Stock};
use crate::scheduler::proposal::Demand;
use crate::scheduler::simulation::{Bin, Origin, Simulation, new_instances, put_in_order};
use crate::scheduler::{filter, rank};
use crate::state::State;

/// With more kinds of existing capacity than this, the simulation's use of it stands, and only the rest is packed.
const MOST_SITES: usize = 256;

pub struct Repacking {
    search: packing::Search,
    objective: Objective,
    /// By kind.
    origins: Vec<Origin>,
    /// By shape: the demands that it stands for, with how many of each.
    members: Vec<VecDeque<(usize, u32)>>,
    /// Bins that are not up for change.
    settled: Vec<Bin>,
    settled_value: u64,
    /// The simulation's answer for the rest.
    quick: Option<Vec<Bin>>,
    /// How many instances the simulation needs. A cheaper packing may need more.
    pub launches: usize,
}

/// A catalogue's stock of one pool alone, if there is one.
struct OnePool<'a> {
    catalog: &'a Catalog<'a>,
    pool: Option<usize>,
}

impl Stock for OnePool<'_> {
    fn available(&self, offering: usize) -> u32 {
        let is_own = self.pool.is_none_or(|pool| self.catalog.offerings[offering].pool == pool);
        if is_own { self.catalog.stock.available(offering) } else { 0 }
    }
}

/// Pods that the packer need not tell apart. The number is the least preference that a new instance must have.
type Class<'a> = (&'a Ask, usize);

impl Repacking {
    /// Looks for a better way to place what `bins` hold.
    pub fn improve(
        state: &State,
        catalog: &Catalog,
        simulation: &Simulation,
        demands: &[Demand],
        bins: Vec<Bin>,
        steps: u64,
    ) -> Self {
        let wants: BTreeSet<&Ask> =
            demands.iter().filter(|demand| demand.count > 0).map(|demand| &demand.ask).collect();
        // Pods that are all alike fill existing capacity in the same way, whoever places them.
        let sites = (wants.len() > 1).then(|| simulation.sites(catalog, wants.into_iter(), MOST_SITES));
        let sites = sites.filter(|sites| sites.len() <= MOST_SITES);
        // The search would empty a preferred pool into another to save an instance, and knows only one limit.
        let pool_of = |bin: &Bin| bin.offering().map(|offering| &catalog.offerings[offering]);
        let pool = bins.iter().filter_map(pool_of).min_by_key(|offering| offering.pool_rank).map(|last| last.pool);
        let is_open = |bin: &Bin| pool_of(bin).map_or(sites.is_some(), |offering| Some(offering.pool) == pool);
        let (quick, settled): (Vec<_>, Vec<_>) = bins.into_iter().partition(is_open);
        let (stock, elsewhere) = (OnePool { catalog, pool }, new_instances(&settled));
        let in_pool = pool.map_or(u32::MAX, |pool| simulation.pool_stock(catalog, pool)) as usize;
        let headroom = catalog.headroom.saturating_sub(elsewhere).min(in_pool);
        let catalog = &Catalog { stock: &stock, headroom, ..*catalog };

        let mut counts = vec![0; demands.len()];
        // By ask, not by demand: a group must be one shape, or its limit on an instance would count twice.
        let mut preferences = BTreeMap::<&Ask, usize>::new();
        for (bin, (demand, each)) in quick.iter().flat_map(|bin| bin.contents.iter().map(move |entry| (bin, entry))) {
            counts[*demand] += each * bin.copies;
            if let Some(offering) = bin.offering() {
                let ask = &demands[*demand].ask;
                let preference = rank::preference(&ask.constraints, &catalog.offerings[offering]);
                preferences.entry(ask).and_modify(|least| *least = preference.min(*least)).or_insert(preference);
            }
        }
        let entries = demands.iter().enumerate().filter(|(index, _)| counts[*index] > 0).map(|(index, demand)| {
            let preference =
                preferences.get(&demand.ask).copied().unwrap_or_else(|| rank::best_preference(catalog, &demand.ask));
            ((&demand.ask, preference), (index, counts[index]))
        });
        let sites = sites.into_iter().flatten().map(|(site, copies)| (Origin::Existing(site), copies));
        let open = Self::new(state.config().objective, catalog, simulation, entries, sites, Some(quick), steps);
        Self {
            settled_value: value(&settled, catalog, open.objective).0,
            settled,
            launches: open.launches + elsewhere,
            ..open
        }
    }

    /// Looks for any way to place all of the demands, which the simulation could not.
    pub fn find_any(state: &State, catalog: &Catalog, simulation: &Simulation, demands: &[Demand], steps: u64) -> Self {
        let entries = demands.iter().enumerate().map(|(index, demand)| ((&demand.ask, 0), (index, demand.count)));
        let sites = simulation.sites(catalog, demands.iter().map(|demand| &demand.ask), MOST_SITES);
        let sites = sites.into_iter().take(MOST_SITES).map(|(site, copies)| (Origin::Existing(site), copies));
        Self::new(state.config().objective, catalog, simulation, entries, sites, None, steps)
    }

    /// The same for a fleet that has no instances yet.
    pub fn from_scratch(catalog: &Catalog, demands: &[Demand], steps: u64) -> Self {
        let entries = demands.iter().enumerate().map(|(index, demand)| ((&demand.ask, 0), (index, demand.count)));
        Self::new(Objective::Count, catalog, &Simulation::default(), entries, [].into_iter(), None, steps)
    }

    fn new<'a>(
        objective: Objective,
        catalog: &Catalog,
        simulation: &Simulation,
        entries: impl Iterator<Item = (Class<'a>, (usize, u32))>,
        sites: impl Iterator<Item = (Origin, u32)>,
        quick: Option<Vec<Bin>>,
        steps: u64,
    ) -> Self {
        let mut classes: BTreeMap<Class, VecDeque<(usize, u32)>> = BTreeMap::new();
        entries.for_each(|(class, member)| classes.entry(class).or_default().push_back(member));
        let used: BTreeSet<_> = quick.iter().flatten().filter_map(Bin::offering).collect();
        let offerings = (0..catalog.offerings.len()).filter_map(|offering| {
            let stock = simulation.stock_of(catalog, offering);
            let is_of_use =
                || classes.keys().any(|(ask, _)| filter::count_on_new(ask, &catalog.offerings[offering]) > 0);
            (used.contains(&offering) || stock > 0 && is_of_use()).then_some((Origin::New(offering), stock))
        });
        let (origins, stocks): (Vec<_>, Vec<_>) = sites.chain(offerings).unzip();

        let pods: usize = classes.values().flatten().map(|(_, count)| *count as usize).sum();
        let most_new = if catalog.headroom < pods { catalog.headroom as u32 } else { u32::MAX };
        let (shapes, kinds) = describe(catalog, &classes, &origins, &stocks);
        let members: Vec<_> = classes.into_values().collect();
        let first = quick.as_ref().map(|bins| to_patterns(bins, &origins, &members));
        Self {
            search: packing::Search::new(Problem { shapes, kinds, objective, most_new }, first, steps),
            launches: quick.as_ref().map_or(0, new_instances),
            objective,
            origins,
            members,
            settled: Vec::new(),
            settled_value: 0,
            quick,
        }
    }

    /// Returns whether the search is over.
    pub fn run(&mut self, steps: usize) -> bool {
        self.search.run(steps as u64);
        self.search.is_done()
    }

    /// No packing has a lower value.
    pub fn bound(&self) -> u64 {
        self.search.bound().saturating_add(self.settled_value)
    }

    /// The simulation's answer stands unless it has been bettered, since it has ranked the existing capacity with more care.
    pub fn result(&self, demands: &[Demand], catalog: &Catalog) -> Option<Vec<Bin>> {
        let found = self.search.best().map(|patterns| self.to_bins(patterns, demands));
        let found = found.filter(|bins| self.quick.is_some() || keeps_to_pools(bins, catalog));
        let mut bins =
            self.quick.clone().into_iter().chain(found).min_by_key(|bins| value(bins, catalog, self.objective))?;
        bins.extend(self.settled.iter().cloned());
        let mut bins = spread::even_out(bins, demands, catalog);
        put_in_order(&mut bins, catalog);
        Some(bins)
    }

    /// A pattern is split wherever one of its shapes moves on to the next demand.
    fn to_bins(&self, patterns: &[Pattern], demands: &[Demand]) -> Vec<Bin> {
        let mut members = self.members.clone();
        let mut bins = Vec::new();
        for pattern in patterns {
            let mut left = pattern.copies;
            while left > 0 {
                let whole =
                    |(shape, each): &(usize, u32)| members[*shape].front().map_or(left, |(_, count)| count / each);
                let copies = pattern.contents.iter().map(whole).min().unwrap_or(left).clamp(1, left);
                let mut bin = Bin::empty(self.origins[pattern.kind].clone(), copies);
                for &(shape, mut wanted) in &pattern.contents {
                    while wanted > 0
                        && let Some((demand, count)) = members[shape].pop_front()
                    {
                        let each = wanted.min(count);
                        bin.add(demand, &demands[demand].ask, each);
                        wanted -= each;
                        if count > each * copies {
                            members[shape].push_front((demand, count - each * copies));
                        }
                    }
                }
                bins.push(bin);
                left -= copies;
            }
        }
        bins
    }
}

fn describe(
    catalog: &Catalog,
    classes: &BTreeMap<Class, VecDeque<(usize, u32)>>,
    origins: &[Origin],
    stocks: &[u32],
) -> (Vec<Shape>, Vec<Kind>) {
    let others: BTreeSet<&str> = classes.keys().flat_map(|(ask, _)| ask.size.iter()).map(|(name, _)| name).collect();
    let names: Vec<&str> = ["memory"].into_iter().chain(others.into_iter().filter(|name| *name != "memory")).collect();
    // Each with the least memory of its pods, which come in rising order of that.
    let rules: BTreeMap<(&Constraints, usize), u64> =
        classes.keys().rev().map(|(ask, preference)| ((&ask.constraints, *preference), ask.size.memory)).collect();
    let rules: Vec<_> = rules.into_iter().collect();

    let shape = |((ask, preference), members): (&Class, &VecDeque<(usize, u32)>)| Shape {
        size: names.iter().map(|name| ask.size.get(name)).collect(),
        count: members.iter().map(|(_, count)| count).sum(),
        rule: rules.partition_point(|(constraints, _)| *constraints < (&ask.constraints, *preference)),
    };
    let kind = |(origin, stock): (&Origin, &u32)| {
        let (free, is_new) = (origin.free(catalog), matches!(origin, Origin::New(_)));
        let offering = &catalog.offerings[free.offering];
        let allowance = |((constraints, least), memory): &((&Constraints, usize), u64)| {
            let is_eligible = filter::accepts(constraints, offering)
                && (!is_new || rank::preference(constraints, offering) >= *least);
            // A limit that cannot bind would only keep the packer from merging shapes.
            let most = Some(filter::most_on(constraints, offering))
                .filter(|most| is_new && u64::from(*most) < free.soon.memory / memory);
            if is_eligible { filter::allowance(constraints, &free.tallies).min(most.unwrap_or(u32::MAX)) } else { 0 }
        };
        Kind {
            capacity: names.iter().map(|name| free.soon.get(name)).collect(),
            price: offering.weight,
            stock: *stock,
            is_new,
            allowances: rules.iter().map(allowance).collect(),
        }
    };
    (classes.iter().map(shape).collect(), origins.iter().zip(stocks).map(kind).collect())
}

fn to_patterns(bins: &[Bin], origins: &[Origin], members: &[VecDeque<(usize, u32)>]) -> Vec<Pattern> {
    let shape_of: BTreeMap<usize, usize> = members
        .iter()
        .enumerate()
        .flat_map(|(shape, members)| members.iter().map(move |(demand, _)| (*demand, shape)))
        .collect();
    let pattern = |bin: &Bin| {
        let mut contents = BTreeMap::new();
        bin.contents.iter().for_each(|(demand, each)| *contents.entry(shape_of[demand]).or_default() += each);
        let kind = origins.binary_search(&bin.origin).expect("the origins are sorted, and include every bin's");
        Pattern { kind, copies: bin.copies, contents: contents.into_iter().collect() }
    };
    bins.iter().map(pattern).collect()
}

/// What the new instances come to: by the objective, and then by the other measure.
fn value(bins: &[Bin], catalog: &Catalog, objective: Objective) -> (u64, u64) {
    let price = |bin: &Bin| Some(catalog.offerings[bin.offering()?].weight * u64::from(bin.copies));
    objective.order(new_instances(bins) as u64, bins.iter().filter_map(price).sum())
}

fn keeps_to_pools(bins: &[Bin], catalog: &Catalog) -> bool {
    let mut launches = BTreeMap::<usize, u32>::new();
    for (offering, copies) in bins.iter().filter_map(|bin| Some((bin.offering()?, bin.copies))) {
        *launches.entry(catalog.offerings[offering].pool).or_default() += copies;
    }
    launches.into_iter().all(|(pool, count)| count <= catalog.stock.available_in(pool))
}
