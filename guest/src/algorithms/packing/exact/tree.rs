//! Depth-first search over bins, always for the shape with the fewest ways left to be placed.

use std::collections::BTreeMap;

use super::candidate::{Candidate, slack};
use super::remainders::Remainders;
use crate::algorithms::packing::goal::Goal;
use crate::algorithms::packing::prices::Prices;
use crate::algorithms::packing::problem::{Pattern, clipped};
use crate::algorithms::packing::rest::Rest;

/// These two limit the memory.
const MOST_REMEMBERED: usize = 100_000;
const MOST_PENDING: usize = 400_000;

pub struct Tree<'a> {
    goal: &'a Goal<'a>,
    prices: &'a Prices,
    remainders: Option<Remainders>,
    fixed_weight: u128,
    rest: Rest,
    path: Vec<Pattern>,
    candidates: Vec<Candidate>,
    /// Each node moves the candidates that are still of use to the front.
    viable: Vec<usize>,
    /// Once every packing with some candidate has been seen, the node's later branches do without it.
    is_tried: Vec<bool>,
    /// For a 128-bit hash of what is left: one for each shape, each kind, and the cap on new bins.
    salts: Vec<u128>,
    /// The least weight at which each such hash has been reached.
    seen: BTreeMap<u128, u128>,
}

#[derive(Clone, Copy)]
struct Position {
    weight: u128,
    loss: f64,
    containers: u64,
    hash: u128,
    viable: usize,
}

struct Node {
    position: Position,
    /// The candidates that hold the shape with the fewest, the least loss first.
    branches: Vec<Branch>,
    next: usize,
}

struct Branch {
    candidate: usize,
    loss: f64,
    /// With what the bins after it must lose.
    least_loss: f64,
}

impl<'a> Tree<'a> {
    pub fn new(
        goal: &'a Goal,
        fixed: &[Pattern],
        rest: &Rest,
        prices: &'a Prices,
        candidates: Vec<Candidate>,
        remainders: Option<Remainders>,
    ) -> Self {
        let mut random = fastrand::Rng::with_seed(0);
        let salts: Vec<u128> = (0..rest.counts.len() + rest.stock.len() + 1).map(|_| random.u128(..)).collect();
        goal.meter.charge(500 + 10 * salts.len() + 60 * fixed.len());
        Self {
            goal,
            prices,
            remainders,
            fixed_weight: goal.weigh(fixed),
            rest: rest.clone(),
            path: fixed.to_vec(),
            viable: (0..candidates.len()).collect(),
            is_tried: vec![false; candidates.len()],
            candidates,
            salts,
            seen: BTreeMap::new(),
        }
    }

    /// Tells whether it saw everything.
    pub async fn search(mut self) -> bool {
        let (containers, viable) = (self.rest.containers(), self.viable.len());
        let root = self.expand(Position { weight: self.fixed_weight, loss: 0.0, containers, hash: 0, viable });
        let mut pending = root.branches.len();
        let mut stack = vec![root];
        while let Some(node) = stack.last_mut() {
            self.goal.meter.spend(30).await;
            if self.goal.is_settled() || pending + 20 * self.path.len() > MOST_PENDING {
                return false;
            }
            if let Some(previous) = node.next.checked_sub(1) {
                self.is_tried[node.branches[previous].candidate] = true;
                self.path.pop().into_iter().for_each(|pattern| self.rest.give_back(self.goal.model, &pattern));
            }
            let branch =
                node.branches.get(node.next).filter(|branch| node.position.loss + branch.least_loss <= self.slack());
            let Some(&Branch { candidate, loss, .. }) = branch else {
                node.branches.iter().for_each(|branch| self.is_tried[branch.candidate] = false);
                pending -= node.branches.len();
                stack.pop();
                continue;
            };
            node.next += 1;
            let position = self.descend(node.position, candidate, loss);
            if position.containers == 0 {
                if position.weight < self.goal.value() {
                    self.goal.offer(self.path.clone());
                }
            } else if position.weight <= self.goal.target() && self.is_unseen(position) {
                let child = self.expand(position);
                pending += child.branches.len();
                stack.push(child);
            }
        }
        true
    }

    fn slack(&self) -> f64 {
        slack(self.prices, self.fixed_weight, self.goal.target())
    }

    fn descend(&mut self, mut position: Position, candidate: usize, loss: f64) -> Position {
        let Candidate { kind, contents } = &self.candidates[candidate];
        let pattern = Pattern { kind: *kind, copies: 1, contents: clipped(contents, &self.rest.counts) };
        for &(shape, each) in &pattern.contents {
            position.containers -= each as u64;
            position.hash = position.hash.wrapping_add(self.salts[shape].wrapping_mul(each as u128));
        }
        if self.goal.is_scarce(*kind) {
            position.hash = position.hash.wrapping_add(self.salts[self.rest.counts.len() + kind]);
        }
        position.weight += self.goal.weights[*kind] as u128;
        position.loss += loss;
        self.goal.meter.charge(80 + 12 * contents.len());
        self.rest.take(self.goal.model, &pattern);
        self.path.push(pattern);
        position
    }

    fn is_unseen(&mut self, position: Position) -> bool {
        let usable_new = position.containers.min(self.rest.most_new as u64) as u128;
        let hash = position.hash.wrapping_add(self.salts[self.salts.len() - 1].wrapping_mul(usable_new));
        self.goal.meter.charge(200);
        let is_unseen = self.seen.get(&hash).is_none_or(|&weight| position.weight < weight);
        if is_unseen {
            if self.seen.len() >= MOST_REMEMBERED {
                self.seen.pop_first();
            }
            self.seen.insert(hash, position.weight);
        }
        is_unseen
    }

    fn expand(&mut self, mut position: Position) -> Node {
        let (counts, values) = (&self.rest.counts, &self.prices.values);
        let slack = self.slack() - position.loss;
        let mut choices = vec![0u32; counts.len()];
        let mut losses = Vec::new();
        let mut ticks = 150 + 3 * counts.len();
        for at in 0..position.viable {
            let Candidate { kind, contents } = &self.candidates[self.viable[at]];
            let worth: f64 = contents.iter().map(|&(shape, each)| values[shape] * each.min(counts[shape]) as f64).sum();
            let loss = self.prices.charges[*kind] - worth;
            ticks += 8 + 2 * contents.len();
            if loss <= slack && !self.is_tried[self.viable[at]] && self.rest.available(self.goal.model, *kind) > 0 {
                contents.iter().for_each(|&(shape, _)| choices[shape] += 1);
                self.viable.swap(losses.len(), at);
                losses.push(loss);
                ticks += 10 + 2 * contents.len();
            }
        }
        position.viable = losses.len();
        let scarcest = (0..counts.len()).filter(|&shape| counts[shape] > 0).min_by_key(|&shape| choices[shape]);
        let mut branches = Vec::new();
        for (loss, &candidate) in losses.into_iter().zip(&self.viable) {
            let contents = &self.candidates[candidate].contents;
            if contents.iter().any(|entry| Some(entry.0) == scarcest) {
                let later = self.remainders.as_ref().map_or(0.0, |table| table.least_loss(counts, contents));
                branches.extend((loss + later <= slack).then_some(Branch {
                    candidate,
                    loss,
                    least_loss: loss + later,
                }));
                ticks += if self.remainders.is_some() { 30 } else { 0 };
            }
        }
        branches.sort_unstable_by(|a, b| a.least_loss.total_cmp(&b.least_loss).then(a.candidate.cmp(&b.candidate)));
        self.goal.meter.charge(ticks + 30 * branches.len());
        Node { position, branches, next: 0 }
    }
}
