//! Problems to test with.

use fastrand::Rng;

use crate::algorithms::packing::{Kind, Objective, Problem, Shape};

pub fn shape(size: &[u64], count: u32) -> Shape {
    Shape { size: size.to_vec(), count, rule: 0 }
}

pub fn kind(capacity: &[u64], price: u64) -> Kind {
    Kind { capacity: capacity.to_vec(), price, stock: u32::MAX, is_new: true, allowances: vec![u32::MAX] }
}

pub fn problem(shapes: Vec<Shape>, kinds: Vec<Kind>, objective: Objective) -> Problem {
    Problem { shapes, kinds, objective, most_new: u32::MAX }
}

fn one_of<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

fn objective(random: &mut Rng) -> Objective {
    one_of(random, &[Objective::Count, Objective::Cost])
}

/// Has every kind of limit. `bulk` multiplies the counts and the stock.
pub fn constrained(random: &mut Rng, most_shapes: u32, bulk: u32) -> Problem {
    let (dimensions, shapes) = (random.usize(1..=3), random.u32(1..=most_shapes));
    let spread = one_of(random, &[2, 9, 14]);
    let limit = |random: &mut Rng, most: u32| if random.u32(..3) == 0 { random.u32(..=most * bulk) } else { u32::MAX };
    let shape = |random: &mut Rng| Shape {
        size: (0..dimensions).map(|dimension| random.u64(..=spread) + 3 * (dimension == 0) as u64).collect(),
        count: random.u32(..=(9 / shapes).max(1) * bulk),
        rule: random.usize(..2),
    };
    let kind = |random: &mut Rng| {
        let is_new = random.u32(..4) > 0;
        let amount = |random: &mut Rng| match random.u32(..25) {
            0 => 0,
            1 => u64::MAX,
            _ => random.u64(8..30),
        };
        Kind {
            capacity: (0..dimensions).map(|_| amount(random)).collect(),
            price: random.u64(..12) * one_of(random, &[10, 10, 1001]),
            stock: if is_new { limit(random, 3) } else { random.u32(..=2 * bulk) },
            is_new,
            allowances: vec![u32::MAX, one_of(random, &[0, 1, 2, u32::MAX])],
        }
    };
    Problem {
        shapes: (0..shapes).map(|_| shape(random)).collect(),
        kinds: (0..random.u32(1..=4)).map(|_| kind(random)).collect(),
        objective: objective(random),
        most_new: limit(random, 5),
    }
}

pub fn extreme(random: &mut Rng) -> Problem {
    let amounts = [0, 1, 2, 1000, 1 << 40, (1 << 40) + 1, 1 << 63, u64::MAX - 1, u64::MAX];
    let counts = [0, 1, 2, 7, 1_000_000, u32::MAX - 1, u32::MAX, u32::MAX];
    let dimensions = one_of(random, &[0, 1, 1, 2, 2, 3, 12, 70]);
    let vector = |random: &mut Rng, choices: &[u64]| (0..dimensions).map(|_| one_of(random, choices)).collect();
    let (largest, smallest) = (random.usize(1..=amounts.len()), random.usize(..amounts.len()));
    let shape =
        |random: &mut Rng| Shape { size: vector(random, &amounts[..largest]), count: one_of(random, &counts), rule: 0 };
    let kind = |random: &mut Rng| Kind {
        capacity: vector(random, &amounts[smallest..]),
        price: one_of(random, &amounts),
        stock: one_of(random, &counts),
        is_new: random.u32(..4) > 0,
        allowances: vec![one_of(random, &counts)],
    };
    Problem {
        shapes: (0..random.u32(..5)).map(|_| shape(random)).collect(),
        kinds: (0..random.u32(..5)).map(|_| kind(random)).collect(),
        objective: objective(random),
        most_new: one_of(random, &counts),
    }
}

/// Families of instance types in which the price doubles with the size, as a cloud's do.
pub fn catalogue() -> Vec<Kind> {
    let families = [(2048, 42_500), (4096, 48_000), (8192, 63_000), (4096, 52_300)];
    let sizes =
        |(memory, price): (u64, u64)| [2, 4, 8, 16, 48].map(|cpus| kind(&[memory * cpus, 1000 * cpus], price * cpus));
    families.into_iter().flat_map(sizes).collect()
}

pub fn on_catalogue(random: &mut Rng, counts: &[u32], objective: Objective) -> Problem {
    let shapes = counts.iter().map(|&count| shape(&[random.u64(4000..60_000), 1000 * random.u64(2..=12)], count));
    problem(shapes.collect(), catalogue(), objective)
}

/// Three containers fill each of `bins` exactly, as in Falkenauer's set.
pub fn triplets(random: &mut Rng, bins: u32) -> Problem {
    let mut shapes = Vec::new();
    for _ in 0..bins {
        let first = random.u64(380..=490);
        let second = random.u64(250..=(1000 - first) / 2);
        shapes.extend([first, second, 1000 - first - second].map(|size| shape(&[size * 1024], 1)));
    }
    problem(shapes, vec![kind(&[1000 * 1024], 1)], Objective::Count)
}
