//! The problem as the search sees it: equal shapes merged, the largest first, in only the dimensions that can run out.

use super::merging::{self, Group};
use super::meter::Meter;
use super::problem::{Kind, Problem};
use super::sketch::Sketcher;

pub struct Model<'a> {
    pub problem: &'a Problem,
    /// From here on, a shape is an index into these.
    pub groups: Vec<Group>,
    pub dimensions: usize,
    /// The sum of all sizes.
    pub need: Vec<f64>,
    /// What one unit of each dimension adds to a shape's bulk. The scarcer dimensions count for more.
    pub scarcity: Vec<f64>,
    pub sketcher: Sketcher,
    pub sketches: Vec<u64>,
    /// Whether the totals are small enough for `u64::MAX` and `u32::MAX` to behave as "unlimited".
    pub is_in_range: bool,
    rules: Vec<usize>,
    sizes: Vec<u64>,
    capacities: Vec<u64>,
}

/// One of the caller's dimensions.
struct Axis {
    index: usize,
    /// Divides every size.
    unit: u64,
    need: u128,
}

impl<'a> Model<'a> {
    pub async fn new(problem: &'a Problem, meter: &Meter) -> Self {
        let mut groups = merging::group(problem, meter).await;
        let given = groups.first().map_or(0, |group| problem.shapes[group.sample].size.len());
        let mut axes = Vec::new();
        for index in 0..given {
            axes.extend(Axis::if_binding(problem, &groups, index));
            meter.spend(100 + 30 * groups.len() + 10 * problem.kinds.len()).await;
        }
        if axes.is_empty() {
            axes.push(Axis { index: given, unit: 1, need: 0 });
        }
        let dimensions = axes.len();

        let mut capacities = Vec::with_capacity(dimensions * problem.kinds.len());
        let mut largest = vec![1; dimensions];
        for kind in &problem.kinds {
            for (axis, largest) in axes.iter().zip(&mut largest) {
                let capacity = (amount(&kind.capacity, axis.index) as u128).min(axis.need) as u64 / axis.unit;
                capacities.push(capacity);
                *largest = capacity.max(*largest);
            }
        }
        let need: Vec<f64> = axes.iter().map(|axis| axis.need as f64 / axis.unit as f64).collect();
        let scarcity: Vec<f64> = need.iter().zip(&largest).map(|(need, &most)| need / (most as f64).powi(2)).collect();

        let size_of =
            |sample: usize| axes.iter().map(move |axis| amount(&problem.shapes[sample].size, axis.index) / axis.unit);
        groups.sort_by_cached_key(|group| {
            let bulk: f64 = size_of(group.sample).zip(&scarcity).map(|(size, rate)| size as f64 * rate).sum();
            std::cmp::Reverse(bulk.to_bits())
        });
        let sizes: Vec<u64> = groups.iter().flat_map(|group| size_of(group.sample)).collect();
        let sketcher = Sketcher::new(&largest);
        let sketches = sizes.chunks(dimensions).map(|size| sketcher.sketch(size.iter().copied())).collect();
        let rules = groups.iter().map(|group| problem.shapes[group.sample].rule).collect();
        let is_in_range = axes.iter().all(|axis| axis.need <= u64::MAX as u128)
            && groups.iter().map(|group| group.count as u64).sum::<u64>() <= u32::MAX as u64;
        meter.spend(1000 + 80 * groups.len() + 15 * sizes.len() + 6 * capacities.len()).await;
        Self { problem, groups, dimensions, need, scarcity, sketcher, sketches, is_in_range, rules, sizes, capacities }
    }

    pub fn shapes(&self) -> usize {
        self.groups.len()
    }

    pub fn kind(&self, kind: usize) -> &Kind {
        &self.problem.kinds[kind]
    }

    pub fn rule(&self, shape: usize) -> usize {
        self.rules[shape]
    }

    pub fn size(&self, shape: usize) -> &[u64] {
        &self.sizes[shape * self.dimensions..][..self.dimensions]
    }

    pub fn capacity(&self, kind: usize) -> &[u64] {
        &self.capacities[kind * self.dimensions..][..self.dimensions]
    }

    pub fn allowance(&self, kind: usize, shape: usize) -> u32 {
        self.kind(kind).allowances.get(self.rules[shape]).copied().unwrap_or(0)
    }

    pub fn sketch(&self, amounts: &[u64]) -> u64 {
        self.sketcher.sketch(amounts.iter().copied())
    }

    /// One number for how large a size or a capacity is.
    pub fn bulk(&self, amounts: &[u64]) -> f64 {
        priced(amounts, &self.scarcity)
    }

    /// How many of `shape` an empty bin holds, up to `most`.
    pub fn most_in(&self, kind: usize, shape: usize, most: u32) -> u32 {
        times_within(self.size(shape), self.capacity(kind), most.min(self.allowance(kind, shape)))
    }

    pub fn load(&self, contents: &[(usize, u32)]) -> Vec<u64> {
        let mut load = vec![0u64; self.dimensions];
        for &(shape, each) in contents {
            for (load, size) in load.iter_mut().zip(self.size(shape)) {
                *load = load.saturating_add(size.saturating_mul(each as u64));
            }
        }
        load
    }
}

impl Axis {
    /// A dimension matters only if some bin can run out of it, and sooner than out of the first.
    fn if_binding(problem: &Problem, groups: &[Group], index: usize) -> Option<Self> {
        let (mut unit, mut need) = (0, 0u128);
        let mut steepest = (0u128, 1u128);
        for group in groups {
            let size = &problem.shapes[group.sample].size;
            let (own, first) = (amount(size, index), amount(size, 0));
            unit = gcd(own, unit);
            need = need.saturating_add(own as u128 * group.count as u128);
            if own as u128 * steepest.1 > steepest.0 * first as u128 {
                steepest = (own as u128, first as u128);
            }
        }
        let binds = |kind: &Kind| {
            let (own, first) = (amount(&kind.capacity, index), amount(&kind.capacity, 0));
            let stands_alone = index == 0 || first == u64::MAX || steepest.1 == 0;
            let runs_out_first = stands_alone || own as u128 * steepest.1 < steepest.0 * first as u128;
            own < u64::MAX && (own as u128) < need && runs_out_first
        };
        problem.kinds.iter().any(binds).then_some(Self { index, unit: unit.max(1), need })
    }
}

fn amount(amounts: &[u64], index: usize) -> u64 {
    amounts.get(index).copied().unwrap_or(0)
}

pub fn gcd(mut a: u64, mut b: u64) -> u64 {
    while b > 0 {
        (a, b) = (b, a % b);
    }
    a
}

pub fn priced(amounts: &[u64], rates: &[f64]) -> f64 {
    amounts.iter().zip(rates).map(|(&amount, rate)| amount as f64 * rate).sum()
}

pub fn fits(size: &[u64], space: &[u64]) -> bool {
    size.iter().zip(space).all(|(size, space)| size <= space)
}

/// How many times `size` fits in `capacity`, up to `most`.
pub fn times_within(size: &[u64], space: &[u64], most: u32) -> u32 {
    if most <= 1 {
        return most.min(fits(size, space) as u32);
    }
    size.iter().zip(space).filter_map(|(&size, space)| space.checked_div(size)).fold(most as u64, u64::min) as u32
}

/// Takes from `capacity` what is known to fit in it.
pub fn occupy(space: &mut [u64], size: &[u64], count: u32) {
    space.iter_mut().zip(size).for_each(|(space, size)| *space -= size * count as u64);
}

pub fn vacate(space: &mut [u64], size: &[u64], count: u32) {
    space.iter_mut().zip(size).for_each(|(space, size)| *space += size * count as u64);
}
