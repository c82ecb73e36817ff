//! Hands a draft to the packer, and turns its patterns back into bins.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::Demand;
use crate::constraints::{Rule, Want};
use crate::ledger::{Bin, Draft, Market, Origin};
use crate::manager::Manager;
use crate::packing::{Kind, Objective, Pattern, Problem, Search, Shape};

/// With more kinds of existing room than this, the draft's use of it stands, and only the rest is packed.
const MOST_SITES: usize = 256;

pub struct Packing {
    search: Search,
    objective: Objective,
    /// By kind.
    origins: Vec<Origin>,
    /// By shape: the demands that it stands for, with how many of each.
    members: Vec<VecDeque<(usize, u32)>>,
    /// Bins that are not up for change.
    settled: Vec<Bin>,
    /// The draft's answer for the rest.
    quick: Option<Vec<Bin>>,
    /// How many instances the draft needs. A cheaper packing may need more.
    pub held: usize,
}

/// Pods that the packer need not tell apart. The number is the least preference that a new instance must have.
type Class<'a> = (&'a Want, usize);

impl Packing {
    /// Looks for a better way to place what `bins` hold.
    pub fn improve(
        manager: &Manager,
        market: &Market,
        draft: &Draft,
        demands: &[Demand],
        bins: Vec<Bin>,
        steps: u64,
    ) -> Self {
        let wants: BTreeSet<&Want> =
            demands.iter().filter(|demand| demand.count > 0).map(|demand| &demand.want).collect();
        // Pods that are all alike fill existing room in the same way, whoever places them.
        let sites = (wants.len() > 1).then(|| draft.sites(market, wants.into_iter(), MOST_SITES));
        let sites = sites.filter(|sites| sites.len() <= MOST_SITES);
        let (quick, settled): (Vec<_>, Vec<_>) =
            bins.into_iter().partition(|bin| sites.is_some() || bin.offering().is_some());

        let mut counts = vec![0; demands.len()];
        // By want, not by demand: a group must be one shape, or its limit on an instance would count twice.
        let mut preferences = BTreeMap::<&Want, usize>::new();
        for (bin, (demand, each)) in quick.iter().flat_map(|bin| bin.contents.iter().map(move |entry| (bin, entry))) {
            counts[*demand] += each * bin.copies;
            if let Some(offering) = bin.offering() {
                let want = &demands[*demand].want;
                let preference = want.rule.preference(&market.offerings[offering]);
                preferences.entry(want).and_modify(|least| *least = preference.min(*least)).or_insert(preference);
            }
        }
        let entries = demands.iter().enumerate().filter(|(index, _)| counts[*index] > 0).map(|(index, demand)| {
            let preference =
                preferences.get(&demand.want).copied().unwrap_or_else(|| market.best_preference(&demand.want));
            ((&demand.want, preference), (index, counts[index]))
        });
        let sites = sites.into_iter().flatten().map(|(site, copies)| (Origin::Existing(site), copies));
        Self { settled, ..Self::new(manager.config.objective, market, draft, entries, sites, Some(quick), steps) }
    }

    /// Looks for any way to place all of the demands, which the draft could not.
    pub fn rescue(manager: &Manager, market: &Market, draft: &Draft, demands: &[Demand], steps: u64) -> Self {
        let entries = demands.iter().enumerate().map(|(index, demand)| ((&demand.want, 0), (index, demand.count)));
        let sites = draft.sites(market, demands.iter().map(|demand| &demand.want), MOST_SITES);
        let sites = sites.into_iter().take(MOST_SITES).map(|(site, copies)| (Origin::Existing(site), copies));
        Self::new(manager.config.objective, market, draft, entries, sites, None, steps)
    }

    /// The same for a fleet that has no instances yet.
    pub fn from_scratch(market: &Market, demands: &[Demand], steps: u64) -> Self {
        let entries = demands.iter().enumerate().map(|(index, demand)| ((&demand.want, 0), (index, demand.count)));
        Self::new(Objective::Count, market, &Draft::default(), entries, [].into_iter(), None, steps)
    }

    fn new<'a>(
        objective: Objective,
        market: &Market,
        draft: &Draft,
        entries: impl Iterator<Item = (Class<'a>, (usize, u32))>,
        sites: impl Iterator<Item = (Origin, u32)>,
        quick: Option<Vec<Bin>>,
        steps: u64,
    ) -> Self {
        let mut classes: BTreeMap<Class, VecDeque<(usize, u32)>> = BTreeMap::new();
        entries.for_each(|(class, member)| classes.entry(class).or_default().push_back(member));
        let used: BTreeSet<_> = quick.iter().flatten().filter_map(Bin::offering).collect();
        let offerings = (0..market.offerings.len()).filter_map(|offering| {
            let stock = draft.stock_of(market, offering);
            let is_of_use = || classes.keys().any(|(want, _)| want.count_on(&market.offerings[offering]) > 0);
            (used.contains(&offering) || stock > 0 && is_of_use()).then_some((Origin::New(offering), stock))
        });
        let (origins, stocks): (Vec<_>, Vec<_>) = sites.chain(offerings).unzip();

        let pods: usize = classes.values().flatten().map(|(_, count)| *count as usize).sum();
        let most_new = if market.headroom < pods { market.headroom as u32 } else { u32::MAX };
        let (shapes, kinds) = describe(market, &classes, &origins, &stocks);
        let members: Vec<_> = classes.into_values().collect();
        let first = quick.as_ref().map(|bins| to_patterns(bins, &origins, &members));
        Self {
            search: Search::new(Problem { shapes, kinds, objective, most_new }, first, steps),
            held: quick.as_ref().map_or(0, new_instances),
            objective,
            origins,
            members,
            settled: Vec::new(),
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
        self.search.bound()
    }

    /// The draft's answer stands unless it has been bettered, since it has ranked the existing room with more care.
    pub fn result(&self, demands: &[Demand], market: &Market) -> Option<Vec<Bin>> {
        let found = self.search.best().map(|patterns| self.to_bins(patterns, demands));
        let mut bins =
            self.quick.clone().into_iter().chain(found).min_by_key(|bins| value(bins, market, self.objective))?;
        bins.extend(self.settled.iter().cloned());
        let mut bins = super::spread::even_out(bins, demands, market);
        put_in_order(&mut bins, market);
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
                        bin.add(demand, &demands[demand].want, each);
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
    market: &Market,
    classes: &BTreeMap<Class, VecDeque<(usize, u32)>>,
    origins: &[Origin],
    stocks: &[u32],
) -> (Vec<Shape>, Vec<Kind>) {
    let others: BTreeSet<&str> = classes.keys().flat_map(|(want, _)| want.size.iter()).map(|(name, _)| name).collect();
    let names: Vec<&str> = ["memory"].into_iter().chain(others.into_iter().filter(|name| *name != "memory")).collect();
    // Each with the least memory of its pods, which come in rising order of that.
    let rules: BTreeMap<(&Rule, usize), u64> =
        classes.keys().rev().map(|(want, preference)| ((&want.rule, *preference), want.size.memory)).collect();
    let rules: Vec<_> = rules.into_iter().collect();

    let shape = |((want, preference), members): (&Class, &VecDeque<(usize, u32)>)| Shape {
        size: names.iter().map(|name| want.size.get(name)).collect(),
        count: members.iter().map(|(_, count)| count).sum(),
        rule: rules.partition_point(|(rule, _)| *rule < (&want.rule, *preference)),
    };
    let kind = |(origin, stock): (&Origin, &u32)| {
        let (room, is_new) = (origin.room(market), matches!(origin, Origin::New(_)));
        let offering = &market.offerings[room.offering];
        let allowance = |((rule, least), memory): &((&Rule, usize), u64)| {
            let is_eligible = rule.accepts(offering) && (!is_new || rule.preference(offering) >= *least);
            // A limit that cannot bind would only keep the packer from merging shapes.
            let most =
                Some(rule.most_on(offering)).filter(|most| is_new && u64::from(*most) < room.soon.memory / memory);
            if is_eligible { rule.allowance(&room.tallies).min(most.unwrap_or(u32::MAX)) } else { 0 }
        };
        Kind {
            capacity: names.iter().map(|name| room.soon.get(name)).collect(),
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

pub fn new_instances<'a>(bins: impl IntoIterator<Item = &'a Bin>) -> usize {
    bins.into_iter().filter(|bin| bin.offering().is_some()).map(|bin| bin.copies as usize).sum()
}

pub fn by_objective(objective: Objective, count: u64, price: u64) -> (u64, u64) {
    if objective == Objective::Count { (count, price) } else { (price, count) }
}

/// What the new instances come to: by the objective, and then by the other measure.
pub fn value(bins: &[Bin], market: &Market, objective: Objective) -> (u64, u64) {
    let price = |bin: &Bin| Some(market.offerings[bin.offering()?].weight * u64::from(bin.copies));
    by_objective(objective, new_instances(bins) as u64, bins.iter().filter_map(price).sum())
}

/// Existing instances first, then new ones, fullest first: if room appears, it is the emptiest that are saved.
pub fn put_in_order(bins: &mut [Bin], market: &Market) {
    let free = |bin: &Bin| Some(market.offerings[bin.offering()?].room.memory.saturating_sub(bin.load.memory));
    bins.sort_by_key(free);
}
