//! One greedy way to make room: each pod goes where that costs the least, and then whoever can be spared is.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use super::field::{Field, Site, Spot, Unit, Victim};
use crate::constraints::Want;
use crate::resources::Resources;

/// Lower is better.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Harm {
    highest_priority: Option<i32>,
    containers: u32,
    whole_clusters: u32,
}

/// What a victim has left.
#[derive(Clone)]
struct Remains {
    containers: u32,
    size: Resources,
}

/// What evictions change, but for room. A trial keeps only its own changes.
#[derive(Clone, Default)]
struct Books {
    surpluses: BTreeMap<usize, u32>,
    remains: BTreeMap<usize, Remains>,
    /// Those of the claim's tenant, which make room in its quota.
    own_losses: Resources,
}

pub struct Attempt {
    pub evicted: Vec<Unit>,
    /// Each pod's kind, and its spot.
    pub placed: Vec<(usize, usize)>,
    spots: Vec<Spot>,
    harm: Harm,
}

struct Search<'a> {
    field: &'a Field,
    may_take_whole: bool,
    attempt: Attempt,
    books: Books,
    /// By pod.
    is_gone: Vec<bool>,
    stock: Vec<u32>,
    /// What the pods that have been placed come to.
    claimed: Resources,
    /// Spots by a harm that theirs is not below.
    queue: BinaryHeap<Reverse<(Harm, usize)>>,
    steps: usize,
}

impl Attempt {
    /// `first` are the victims that go, whole, before anything else is looked at.
    pub fn make(field: &Field, first: &[usize], may_take_whole: bool, steps: &mut usize) -> Option<Self> {
        let mut search = Search::new(field, may_take_whole);
        let succeeded = search.run(first).is_some() || !field.claim.is_whole && !search.attempt.placed.is_empty();
        *steps += search.steps;
        succeeded.then(|| search.finish())
    }

    /// Lower is better.
    pub fn merit(&self) -> (Reverse<usize>, Harm) {
        (Reverse(self.placed.len()), self.harm)
    }

    pub fn containers_evicted(&self) -> usize {
        self.harm.containers as usize
    }

    /// Whether evicting these whole clusters would do less harm.
    pub fn could_be_beaten_without(&self, field: &Field, victims: &[usize]) -> bool {
        let harms = victims.iter().map(|victim| &field.victims[*victim]).map(|victim| Harm {
            highest_priority: Some(victim.priority),
            containers: victim.containers,
            whole_clusters: 1,
        });
        harms.fold(Harm::default(), Harm::and) < self.harm
    }

    pub fn site_of(&self, spot: usize) -> Site {
        self.spots[spot].site
    }
}

impl<'a> Search<'a> {
    fn new(field: &'a Field, may_take_whole: bool) -> Self {
        let remains = |victim: &Victim| Remains {
            containers: victim.containers,
            size: field.pods[victim.pods.clone()].iter().fold(Resources::default(), |sum, pod| sum.plus(&pod.size, 1)),
        };
        Self {
            field,
            may_take_whole,
            attempt: Attempt {
                evicted: Vec::new(),
                placed: Vec::new(),
                spots: field.spots.clone(),
                harm: Harm::default(),
            },
            books: Books {
                surpluses: field.surpluses.iter().copied().enumerate().collect(),
                remains: field.victims.iter().map(remains).enumerate().collect(),
                own_losses: Resources::default(),
            },
            is_gone: vec![false; field.pods.len()],
            stock: field.stock.iter().map(|(_, available)| *available).collect(),
            claimed: Resources::default(),
            queue: BinaryHeap::new(),
            steps: field.size(),
        }
    }

    /// `None` at the first pod that finds no room.
    fn run(&mut self, first: &[usize]) -> Option<()> {
        first.iter().all(|victim| self.evict(Unit::Cluster(*victim))).then_some(())?;
        let mut own = self.own_units().into_iter();
        for (kind, (want, count)) in self.field.claim.pods.iter().enumerate() {
            self.queue = (0..self.attempt.spots.len()).map(|spot| Reverse((Harm::default(), spot))).collect();
            for _ in 0..*count {
                while let Some(name) = self.quota_lack(&want.size) {
                    let helps =
                        |unit: &Unit| self.field.pods_of(*unit).any(|pod| self.field.pods[pod].size.get(name) > 0);
                    let unit = own.find(helps)?;
                    self.evict(unit);
                }
                let spot = self.make_room(kind, want)?;
                let devices = &mut self.attempt.spots[spot].devices;
                devices.add(&devices.choose(&want.rule.devices).ok()?);
                self.attempt.spots[spot].free.subtract(&want.size, 1);
                self.attempt.spots[spot].allowances[kind] -= 1;
                self.claimed.add(&want.size, 1);
                self.attempt.placed.push((kind, spot));
            }
        }
        Some(())
    }

    /// The claim's tenant's own, in the order in which they make way within its quota.
    fn own_units(&self) -> Vec<Unit> {
        let field = self.field;
        let has_quota = !field.policy.quota.is_empty();
        let own = (0..field.victims.len()).filter(|victim| has_quota && field.victims[*victim].is_own);
        let mut units: Vec<_> = own
            .flat_map(|victim| field.victims[victim].pods.clone().map(Unit::Pod).chain([Unit::Cluster(victim)]))
            .collect();
        units.sort_by_key(|unit| {
            (
                field.victims[field.victim_of(*unit)].priority,
                matches!(unit, Unit::Cluster(_)),
                field.pods_of(*unit).len(),
            )
        });
        units
    }

    fn quota_lack(&self, size: &Resources) -> Option<&'a str> {
        let wanted = self.claimed.clone().plus(size, 1);
        self.field.policy.quota.lack(&self.field.used.clone().minus(&self.books.own_losses), &wanted)
    }

    fn make_room(&mut self, kind: usize, want: &Want) -> Option<usize> {
        let size = &want.size;
        while let Some(Reverse((known, spot))) = self.queue.pop() {
            let Some((harm, units)) = self.clear(spot, kind, want) else { continue };
            if harm > known {
                self.queue.push(Reverse((harm, spot)));
                continue;
            }
            self.queue.push(Reverse((Harm::default(), spot)));
            if !units.is_empty()
                && let Some(launched) = self.launch(kind, size)
            {
                return Some(launched);
            }
            if units.into_iter().all(|unit| self.evict(unit)) {
                return Some(spot);
            }
        }
        self.launch(kind, size)
    }

    fn launch(&mut self, kind: usize, size: &Resources) -> Option<usize> {
        let field = self.field;
        (self.attempt.spots.len() - field.spots.len() < field.headroom).then_some(())?;
        let holds =
            |index: &usize| field.stock[*index].0.free.count_of(size).min(field.stock[*index].0.allowances[kind]);
        let index =
            (0..self.stock.len()).filter(|index| self.stock[*index] > 0 && holds(index) > 0).max_by_key(holds)?;
        self.stock[index] -= 1;
        self.attempt.spots.push(field.stock[index].0.clone());
        self.queue.push(Reverse((Harm::default(), self.attempt.spots.len() - 1)));
        Some(self.attempt.spots.len() - 1)
    }

    /// What would have to go for one pod to fit at the spot.
    fn clear(&mut self, spot: usize, kind: usize, Want { size, rule }: &Want) -> Option<(Harm, Vec<Unit>)> {
        let (field, mut devices) = (self.field, self.attempt.spots[spot].devices.clone());
        (self.attempt.spots[spot].allowances[kind] > 0).then_some(())?;
        let (mut free, mut trial) = (self.attempt.spots[spot].free.clone(), Books::default());
        let mut residents: Vec<_> = field.residents.get(spot).into_iter().flatten().copied().collect();
        residents.retain(|pod| !self.is_gone[*pod]);
        let (mut harm, mut units) = (Harm::default(), Vec::new());
        self.steps += 1;
        while let Some(name) = free.lack(size).or_else(|| Some(&devices.choose(&rule.devices).err()?.resource)) {
            self.steps += 1 + residents.len() / 8;
            let choice = |(place, pod): (usize, &usize)| {
                let unit = if self.surplus(&trial, *pod) > 0 {
                    Unit::Pod(*pod)
                } else {
                    Unit::Cluster(field.pods[*pod].victim)
                };
                let (gain, short) = (field.pods[*pod].size.get(name), size.get(name).saturating_sub(free.get(name)));
                // The smallest that is enough, or else the largest.
                (gain > 0).then(|| (self.harm_of(&trial, unit), gain < short, gain.abs_diff(short), place, unit))
            };
            let (more, _, _, place, unit) = residents.iter().enumerate().filter_map(choice).min()?;
            if !self.book(&mut trial, unit) {
                residents.remove(place);
                continue;
            }
            let going = residents.extract_if(.., |pod| field.pods_of(unit).contains(pod));
            for pod in going {
                free.add(&field.pods[pod].size, 1);
                devices.remove(&field.pods[pod].devices);
            }
            harm = harm.and(more);
            units.push(unit);
        }
        Some((harm, units))
    }

    fn surplus(&self, trial: &Books, pod: usize) -> u32 {
        let of = |group| *trial.surpluses.get(&group).unwrap_or(&self.books.surpluses[&group]);
        self.field.pods[pod].group.map_or(0, of)
    }

    fn remains<'b>(&'b self, trial: &'b Books, victim: usize) -> &'b Remains {
        trial.remains.get(&victim).unwrap_or(&self.books.remains[&victim])
    }

    fn harm_of(&self, trial: &Books, unit: Unit) -> Harm {
        let (containers, whole_clusters) = match unit {
            Unit::Pod(pod) => (self.field.pods[pod].containers, 0),
            Unit::Cluster(victim) => (self.remains(trial, victim).containers, 1),
        };
        Harm {
            highest_priority: Some(self.field.victims[self.field.victim_of(unit)].priority),
            containers,
            whole_clusters,
        }
    }

    /// Enters an eviction in `trial`, unless it is not allowed.
    fn book(&self, trial: &mut Books, unit: Unit) -> bool {
        let (field, index) = (self.field, self.field.victim_of(unit));
        let (victim, mut remains) = (&field.victims[index], self.remains(trial, index).clone());
        let size = match unit {
            Unit::Pod(pod) if self.is_gone[pod] || self.surplus(trial, pod) == 0 => return false,
            Unit::Cluster(_) if !self.may_take_whole || victim.is_covered || remains.containers == 0 => return false,
            Unit::Pod(pod) => field.pods[pod].size.clone(),
            Unit::Cluster(_) => remains.size.clone(),
        };
        trial.own_losses.add(&size, victim.is_own.into());
        remains.containers -= self.harm_of(trial, unit).containers;
        remains.size.subtract(&size, 1);
        if let Unit::Pod(pod) = unit {
            let surplus = self.surplus(trial, pod);
            trial.surpluses.extend(field.pods[pod].group.map(|group| (group, surplus - 1)));
        }
        trial.remains.insert(index, remains);
        true
    }

    /// Returns whether that is allowed.
    fn evict(&mut self, unit: Unit) -> bool {
        let mut trial = Books::default();
        if !self.book(&mut trial, unit) {
            return false;
        }
        self.books.surpluses.extend(trial.surpluses);
        self.books.remains.extend(trial.remains);
        self.books.own_losses.add(&trial.own_losses, 1);
        for index in self.field.pods_of(unit) {
            let pod = &self.field.pods[index];
            if let (false, Some(spot)) = (std::mem::replace(&mut self.is_gone[index], true), pod.spot) {
                self.attempt.spots[spot].free.add(&pod.size, 1);
                self.attempt.spots[spot].devices.remove(&pod.devices);
                self.queue.push(Reverse((Harm::default(), spot)));
            }
        }
        self.attempt.evicted.push(unit);
        true
    }

    /// Spares the victims whose room has turned out not to be needed, the most valuable first.
    fn finish(mut self) -> Attempt {
        let field = self.field;
        let mut units = std::mem::take(&mut self.attempt.evicted);
        let whole: BTreeSet<_> = units.iter().copied().filter(|unit| matches!(unit, Unit::Cluster(_))).collect();
        units.retain(|unit| whole.contains(unit) || !whole.contains(&Unit::Cluster(field.victim_of(*unit))));
        units.sort_by_key(|unit| Reverse((field.victims[field.victim_of(*unit)].priority, field.pods_of(*unit).len())));
        units.retain(|unit| !self.spare(*unit));
        for unit in &units {
            let containers = field.pods[field.pods_of(*unit)].iter().map(|pod| pod.containers).sum();
            self.attempt.harm = self.attempt.harm.and(Harm { containers, ..self.harm_of(&Books::default(), *unit) });
        }
        Attempt { evicted: units, ..self.attempt }
    }

    /// Returns whether it could.
    fn spare(&mut self, unit: Unit) -> bool {
        let field = self.field;
        let (mut by_spot, mut size) = (BTreeMap::<usize, (Resources, Vec<_>)>::new(), Resources::default());
        for pod in &field.pods[field.pods_of(unit)] {
            size.add(&pod.size, 1);
            if let Some((size, devices)) = pod.spot.map(|spot| by_spot.entry(spot).or_default()) {
                size.add(&pod.size, 1);
                devices.extend(pod.devices.iter().cloned());
            }
        }
        let is_own = field.victims[field.victim_of(unit)].is_own;
        let fits = |(spot, (size, devices)): (&usize, &(Resources, Vec<_>))| {
            self.attempt.spots[*spot].free.fits(size) && self.attempt.spots[*spot].devices.has_room_for(devices)
        };
        if is_own && self.quota_lack(&size).is_some() || !by_spot.iter().all(fits) {
            return false;
        }
        for (spot, (size, devices)) in by_spot {
            self.attempt.spots[spot].free.subtract(&size, 1);
            self.attempt.spots[spot].devices.add(&devices);
        }
        self.claimed.add(&size, is_own.into());
        true
    }
}

impl Harm {
    fn and(self, other: Self) -> Self {
        Self {
            highest_priority: self.highest_priority.max(other.highest_priority),
            containers: self.containers + other.containers,
            whole_clusters: self.whole_clusters + other.whole_clusters,
        }
    }
}
