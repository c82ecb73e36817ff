//! One greedy way to free capacity: each pod goes where that costs the least, and then whoever can be spared is.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use super::snapshot::{Node, NodeId, Snapshot, Unit, Victim};
use crate::model::{Ask, Resources};

/// Lower is better.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cost {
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

/// What evictions change, but for capacity. A trial keeps only its own changes.
#[derive(Clone, Default)]
struct Losses {
    surpluses: BTreeMap<usize, u32>,
    remains: BTreeMap<usize, Remains>,
    /// Those of the preemptor's tenant, which free capacity in its quota.
    own_losses: Resources,
}

pub struct Attempt {
    pub evicted: Vec<Unit>,
    /// Each pod's kind, and its node.
    pub placed: Vec<(usize, usize)>,
    nodes: Vec<Node>,
    cost: Cost,
}

struct Search<'a> {
    snapshot: &'a Snapshot,
    may_take_whole: bool,
    attempt: Attempt,
    losses: Losses,
    /// By pod.
    is_gone: Vec<bool>,
    stock: Vec<u32>,
    /// What the pods that have been placed come to.
    claimed: Resources,
    /// Nodes by a cost that theirs is not below.
    queue: BinaryHeap<Reverse<(Cost, usize)>>,
    steps: usize,
}

impl Attempt {
    /// `first` are the victims that go, whole, before anything else is looked at.
    pub fn make(snapshot: &Snapshot, first: &[usize], may_take_whole: bool, steps: &mut usize) -> Option<Self> {
        let mut search = Search::new(snapshot, may_take_whole);
        let succeeded =
            search.run(first).is_some() || !snapshot.preemptor.is_whole && !search.attempt.placed.is_empty();
        *steps += search.steps;
        succeeded.then(|| search.finish())
    }

    /// Lower is better.
    pub fn merit(&self) -> (Reverse<usize>, Cost) {
        (Reverse(self.placed.len()), self.cost)
    }

    /// Whether evicting these whole clusters would cost less.
    pub fn could_be_beaten_without(&self, snapshot: &Snapshot, victims: &[usize]) -> bool {
        let costs = victims.iter().map(|victim| &snapshot.victims[*victim]).map(|victim| Cost {
            highest_priority: Some(victim.priority),
            containers: victim.containers,
            whole_clusters: 1,
        });
        costs.fold(Cost::default(), Cost::and) < self.cost
    }

    pub fn site_of(&self, node: usize) -> NodeId {
        self.nodes[node].site
    }
}

impl<'a> Search<'a> {
    fn new(snapshot: &'a Snapshot, may_take_whole: bool) -> Self {
        let remains = |victim: &Victim| Remains {
            containers: victim.containers,
            size: snapshot.pods[victim.pods.clone()]
                .iter()
                .fold(Resources::default(), |sum, pod| sum.plus(&pod.size, 1)),
        };
        Self {
            snapshot,
            may_take_whole,
            attempt: Attempt {
                evicted: Vec::new(),
                placed: Vec::new(),
                nodes: snapshot.nodes.clone(),
                cost: Cost::default(),
            },
            losses: Losses {
                surpluses: snapshot.surpluses.iter().copied().enumerate().collect(),
                remains: snapshot.victims.iter().map(remains).enumerate().collect(),
                own_losses: Resources::default(),
            },
            is_gone: vec![false; snapshot.pods.len()],
            stock: snapshot.stock.iter().map(|(_, available)| *available).collect(),
            claimed: Resources::default(),
            queue: BinaryHeap::new(),
            steps: snapshot.size(),
        }
    }

    /// `None` at the first pod that finds no capacity.
    fn run(&mut self, first: &[usize]) -> Option<()> {
        first.iter().all(|victim| self.evict(Unit::Cluster(*victim))).then_some(())?;
        let mut own = self.own_units().into_iter();
        for (kind, (ask, count)) in self.snapshot.preemptor.pods.iter().enumerate() {
            self.queue = (0..self.attempt.nodes.len()).map(|node| Reverse((Cost::default(), node))).collect();
            for _ in 0..*count {
                while let Some(name) = self.quota_lack(&ask.size) {
                    let helps = |unit: &Unit| {
                        self.snapshot.pods_of(*unit).any(|pod| self.snapshot.pods[pod].size.get(name) > 0)
                    };
                    let unit = own.find(helps)?;
                    self.evict(unit);
                }
                let node = self.make_space(kind, ask)?;
                let devices = &mut self.attempt.nodes[node].devices;
                devices.add(&devices.choose(&ask.constraints.devices).ok()?);
                self.attempt.nodes[node].free.subtract(&ask.size, 1);
                self.attempt.nodes[node].allowances[kind] -= 1;
                self.claimed.add(&ask.size, 1);
                self.attempt.placed.push((kind, node));
            }
        }
        Some(())
    }

    /// The preemptor's tenant's own, in the order in which they make way within its quota.
    fn own_units(&self) -> Vec<Unit> {
        let snapshot = self.snapshot;
        let has_quota = !snapshot.policy.quota.is_empty();
        let own = (0..snapshot.victims.len()).filter(|victim| has_quota && snapshot.victims[*victim].is_own);
        let mut units: Vec<_> = own
            .flat_map(|victim| snapshot.victims[victim].pods.clone().map(Unit::Pod).chain([Unit::Cluster(victim)]))
            .collect();
        units.sort_by_key(|unit| {
            (
                snapshot.victims[snapshot.victim_of(*unit)].priority,
                matches!(unit, Unit::Cluster(_)),
                snapshot.pods_of(*unit).len(),
            )
        });
        units
    }

    fn quota_lack(&self, size: &Resources) -> Option<&'a str> {
        let wanted = self.claimed.clone().plus(size, 1);
        self.snapshot.policy.quota.lack(&self.snapshot.used.clone().minus(&self.losses.own_losses), &wanted)
    }

    fn make_space(&mut self, kind: usize, ask: &Ask) -> Option<usize> {
        let size = &ask.size;
        while let Some(Reverse((known, node))) = self.queue.pop() {
            let Some((cost, units)) = self.clear(node, kind, ask) else { continue };
            if cost > known {
                self.queue.push(Reverse((cost, node)));
                continue;
            }
            self.queue.push(Reverse((Cost::default(), node)));
            if !units.is_empty()
                && let Some(launched) = self.launch(kind, size)
            {
                return Some(launched);
            }
            if units.into_iter().all(|unit| self.evict(unit)) {
                return Some(node);
            }
        }
        self.launch(kind, size)
    }

    fn launch(&mut self, kind: usize, size: &Resources) -> Option<usize> {
        let snapshot = self.snapshot;
        (self.attempt.nodes.len() - snapshot.nodes.len() < snapshot.headroom).then_some(())?;
        let holds =
            |index: &usize| snapshot.stock[*index].0.free.count_of(size).min(snapshot.stock[*index].0.allowances[kind]);
        let index =
            (0..self.stock.len()).filter(|index| self.stock[*index] > 0 && holds(index) > 0).max_by_key(holds)?;
        self.stock[index] -= 1;
        self.attempt.nodes.push(snapshot.stock[index].0.clone());
        self.queue.push(Reverse((Cost::default(), self.attempt.nodes.len() - 1)));
        Some(self.attempt.nodes.len() - 1)
    }

    /// What would have to go for one pod to fit at the node.
    fn clear(&mut self, node: usize, kind: usize, Ask { size, constraints, .. }: &Ask) -> Option<(Cost, Vec<Unit>)> {
        let (snapshot, mut devices) = (self.snapshot, self.attempt.nodes[node].devices.clone());
        (self.attempt.nodes[node].allowances[kind] > 0).then_some(())?;
        let (mut free, mut trial) = (self.attempt.nodes[node].free.clone(), Losses::default());
        let mut residents: Vec<_> = snapshot.residents.get(node).into_iter().flatten().copied().collect();
        residents.retain(|pod| !self.is_gone[*pod]);
        let (mut cost, mut units) = (Cost::default(), Vec::new());
        self.steps += 1;
        while let Some(name) = free.lack(size).or_else(|| Some(&devices.choose(&constraints.devices).err()?.resource)) {
            self.steps += 1 + residents.len() / 8;
            let choice = |(place, pod): (usize, &usize)| {
                let unit = if self.surplus(&trial, *pod) > 0 {
                    Unit::Pod(*pod)
                } else {
                    Unit::Cluster(snapshot.pods[*pod].victim)
                };
                let (gain, short) = (snapshot.pods[*pod].size.get(name), size.get(name).saturating_sub(free.get(name)));
                // The smallest that is enough, or else the largest.
                (gain > 0).then(|| (self.cost_of(&trial, unit), gain < short, gain.abs_diff(short), place, unit))
            };
            let (more, _, _, place, unit) = residents.iter().enumerate().filter_map(choice).min()?;
            if !self.record(&mut trial, unit) {
                residents.remove(place);
                continue;
            }
            let going = residents.extract_if(.., |pod| snapshot.pods_of(unit).contains(pod));
            for pod in going {
                free.add(&snapshot.pods[pod].size, 1);
                devices.remove(&snapshot.pods[pod].devices);
            }
            cost = cost.and(more);
            units.push(unit);
        }
        Some((cost, units))
    }

    fn surplus(&self, trial: &Losses, pod: usize) -> u32 {
        let of = |group| *trial.surpluses.get(&group).unwrap_or(&self.losses.surpluses[&group]);
        self.snapshot.pods[pod].group.map_or(0, of)
    }

    fn remains<'b>(&'b self, trial: &'b Losses, victim: usize) -> &'b Remains {
        trial.remains.get(&victim).unwrap_or(&self.losses.remains[&victim])
    }

    fn cost_of(&self, trial: &Losses, unit: Unit) -> Cost {
        let (containers, whole_clusters) = match unit {
            Unit::Pod(pod) => (self.snapshot.pods[pod].containers, 0),
            Unit::Cluster(victim) => (self.remains(trial, victim).containers, 1),
        };
        Cost {
            highest_priority: Some(self.snapshot.victims[self.snapshot.victim_of(unit)].priority),
            containers,
            whole_clusters,
        }
    }

    /// Enters an eviction in `trial`, unless it is not allowed.
    fn record(&self, trial: &mut Losses, unit: Unit) -> bool {
        let (snapshot, index) = (self.snapshot, self.snapshot.victim_of(unit));
        let (victim, mut remains) = (&snapshot.victims[index], self.remains(trial, index).clone());
        let size = match unit {
            Unit::Pod(pod) if self.is_gone[pod] || self.surplus(trial, pod) == 0 => return false,
            Unit::Cluster(_) if !self.may_take_whole || victim.is_covered || remains.containers == 0 => return false,
            Unit::Pod(pod) => snapshot.pods[pod].size.clone(),
            Unit::Cluster(_) => remains.size.clone(),
        };
        trial.own_losses.add(&size, victim.is_own.into());
        remains.containers -= self.cost_of(trial, unit).containers;
        remains.size.subtract(&size, 1);
        if let Unit::Pod(pod) = unit {
            let surplus = self.surplus(trial, pod);
            trial.surpluses.extend(snapshot.pods[pod].group.map(|group| (group, surplus - 1)));
        }
        trial.remains.insert(index, remains);
        true
    }

    /// Returns whether that is allowed.
    fn evict(&mut self, unit: Unit) -> bool {
        let mut trial = Losses::default();
        if !self.record(&mut trial, unit) {
            return false;
        }
        self.losses.surpluses.extend(trial.surpluses);
        self.losses.remains.extend(trial.remains);
        self.losses.own_losses.add(&trial.own_losses, 1);
        for index in self.snapshot.pods_of(unit) {
            let pod = &self.snapshot.pods[index];
            if let (false, Some(node)) = (std::mem::replace(&mut self.is_gone[index], true), pod.node) {
                self.attempt.nodes[node].free.add(&pod.size, 1);
                self.attempt.nodes[node].devices.remove(&pod.devices);
                self.queue.push(Reverse((Cost::default(), node)));
            }
        }
        self.attempt.evicted.push(unit);
        true
    }

    /// Spares the victims whose capacity has turned out not to be needed, the most valuable first.
    fn finish(mut self) -> Attempt {
        let snapshot = self.snapshot;
        let mut units = std::mem::take(&mut self.attempt.evicted);
        let whole: BTreeSet<_> = units.iter().copied().filter(|unit| matches!(unit, Unit::Cluster(_))).collect();
        units.retain(|unit| whole.contains(unit) || !whole.contains(&Unit::Cluster(snapshot.victim_of(*unit))));
        units.sort_by_key(|unit| {
            Reverse((snapshot.victims[snapshot.victim_of(*unit)].priority, snapshot.pods_of(*unit).len()))
        });
        units.retain(|unit| !self.spare(*unit));
        for unit in &units {
            let containers = snapshot.pods[snapshot.pods_of(*unit)].iter().map(|pod| pod.containers).sum();
            self.attempt.cost = self.attempt.cost.and(Cost { containers, ..self.cost_of(&Losses::default(), *unit) });
        }
        Attempt { evicted: units, ..self.attempt }
    }

    /// Returns whether it could.
    fn spare(&mut self, unit: Unit) -> bool {
        let snapshot = self.snapshot;
        let (mut by_node, mut size) = (BTreeMap::<usize, (Resources, Vec<_>)>::new(), Resources::default());
        for pod in &snapshot.pods[snapshot.pods_of(unit)] {
            size.add(&pod.size, 1);
            if let Some((size, devices)) = pod.node.map(|node| by_node.entry(node).or_default()) {
                size.add(&pod.size, 1);
                devices.extend(pod.devices.iter().cloned());
            }
        }
        let is_own = snapshot.victims[snapshot.victim_of(unit)].is_own;
        let fits = |(node, (size, devices)): (&usize, &(Resources, Vec<_>))| {
            self.attempt.nodes[*node].free.fits(size) && self.attempt.nodes[*node].devices.can_hold(devices)
        };
        if is_own && self.quota_lack(&size).is_some() || !by_node.iter().all(fits) {
            return false;
        }
        for (node, (size, devices)) in by_node {
            self.attempt.nodes[node].free.subtract(&size, 1);
            self.attempt.nodes[node].devices.add(&devices);
        }
        self.claimed.add(&size, is_own.into());
        true
    }
}

impl Cost {
    fn and(self, other: Self) -> Self {
        Self {
            highest_priority: self.highest_priority.max(other.highest_priority),
            containers: self.containers + other.containers,
            whole_clusters: self.whole_clusters + other.whole_clusters,
        }
    }
}
