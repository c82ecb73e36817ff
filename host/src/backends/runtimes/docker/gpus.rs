//! Turns the manager's device numbers, which count on each instance, into the engine's.
//!
//! They are the same, unless several instances share one engine and another container has got there first.

use std::collections::{HashMap, HashSet};

use super::containers::{Summary, label};

/// `asked` are the manager's numbers. If it gave fewer than `count`, free devices make up the rest.
pub fn choose(instance_id: &str, asked: &[u32], count: usize, others: &[Summary]) -> Vec<u32> {
    let mut taken: HashSet<u32> = others.iter().flat_map(|other| other.numbers(label::GPUS)).collect();
    // Containers that ask for a fraction of one of their instance's devices must meet on the same one.
    let neighbours = others.iter().filter(|other| other.label(label::INSTANCE) == instance_id);
    let shared: HashMap<u32, u32> =
        neighbours.flat_map(|other| other.numbers(label::ASKED_GPUS).zip(other.numbers(label::GPUS))).collect();

    let mut chosen: Vec<Option<u32>> =
        asked.iter().map(|gpu| shared.get(gpu).copied().or_else(|| taken.insert(*gpu).then_some(*gpu))).collect();
    chosen.resize(count.max(asked.len()), None);
    let mut free = (0..).filter(|gpu| !taken.contains(gpu));
    chosen.into_iter().filter_map(|gpu| gpu.or_else(|| free.next())).collect()
}

pub fn to_list(gpus: impl IntoIterator<Item = u32>) -> String {
    gpus.into_iter().map(|gpu| gpu.to_string()).collect::<Vec<_>>().join(",")
}
