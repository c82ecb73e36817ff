//! What it must lose to place a few shapes in whole bins, however large the counts (Gomory's corner relaxation).
//!
//! Bins that lose nothing take care of the bulk. If they could be used any whole number of times, even a negative one,
//! only a request's remainder would matter. Remainders are few, so the least loss for each can be tabled.

use super::candidate::Candidate;
use super::lattice::{Lattice, MOST_DIMENSIONS, Vector};
use crate::algorithms::packing::meter::Meter;
use crate::algorithms::packing::prices::Prices;
use crate::algorithms::packing::problem::worth_of;

const MOST_CLASSES: u64 = 1 << 16;
/// Losses are rounded down to this, so that their sums are exact.
const GRAIN: f64 = 1.0 / 1024.0;

pub struct Remainders {
    lattice: Lattice,
    /// By class. Infinite where it would be more than the slack.
    losses: Vec<f64>,
}

impl Remainders {
    /// `None` if the shapes are too many, or the containers so few that it would not pay.
    pub async fn new(
        meter: &Meter,
        counts: &[u32],
        candidates: &[Candidate],
        prices: &Prices,
        slack: f64,
    ) -> Option<Self> {
        let states = counts.iter().fold(1u64, |states, &count| states.saturating_mul(count as u64 + 1));
        if counts.len() > MOST_DIMENSIONS || states < 32 {
            return None;
        }
        let moves = moves(counts, candidates, prices);
        meter.spend(500 + 70 * moves.len()).await;
        let lattice = choose_lattice(meter, &moves, MOST_CLASSES.min(states)).await?;

        let mut losses = vec![f64::INFINITY; lattice.classes() as usize];
        losses[0] = 0.0;
        for (loss, mut step) in moves.into_iter().take_while(|entry| entry.0 <= slack) {
            meter.spend(40).await;
            if losses[lattice.classify(&mut step)] > loss {
                for start in (0..losses.len()).step_by(4096) {
                    meter.spend(spread(&lattice, &mut losses, start, (loss, step), slack)).await;
                }
            }
        }
        Some(Self { lattice, losses })
    }

    /// The least that the bins for `counts` can lose, once a bin has taken `contents` from them.
    pub fn least_loss(&self, counts: &[u32], contents: &[(usize, u32)]) -> f64 {
        let mut left = Vector::default();
        left.iter_mut().zip(counts).for_each(|(left, &count)| *left = count as i64);
        contents.iter().for_each(|&(shape, each)| left[shape] -= each.min(counts[shape]) as i64);
        self.losses[self.lattice.classify(&mut left)]
    }
}

/// Each candidate, and leaving one place for a shape empty, with what they lose. The least comes first.
fn moves(counts: &[u32], candidates: &[Candidate], prices: &Prices) -> Vec<(f64, Vector)> {
    let mut moves = Vec::with_capacity(MOST_DIMENSIONS + candidates.len());
    let mut add = |loss: f64, step| moves.push((if loss < GRAIN { 0.0 } else { (loss / GRAIN).floor() * GRAIN }, step));
    for shape in 0..MOST_DIMENSIONS {
        let is_present = counts.get(shape).is_some_and(|&count| count > 0);
        add(if is_present { prices.values[shape] } else { 0.0 }, std::array::from_fn(|at| -((at == shape) as i64)));
    }
    for Candidate { kind, contents } in candidates {
        let mut step = Vector::default();
        contents.iter().for_each(|&(shape, each)| step[shape] = each as i64);
        add(prices.charges[*kind] - worth_of(contents, &prices.values), step);
    }
    moves.sort_by(|a, b| a.0.total_cmp(&b.0));
    moves
}

/// Any lattice gives a true bound, but the moves in it become free, so it is made of those that lose least.
async fn choose_lattice(meter: &Meter, moves: &[(f64, Vector)], most_classes: u64) -> Option<Lattice> {
    let mut lattice = Lattice::default();
    for &(loss, step) in moves {
        if lattice.classes() == 1 || (loss > 0.0 && lattice.classes() > 0) {
            break;
        }
        let larger = lattice.with(step)?;
        if loss == 0.0 || larger.rank() > lattice.rank() {
            lattice = larger;
        }
        meter.spend(300).await;
    }
    for &(_, step) in moves {
        if lattice.classes() <= most_classes {
            break;
        }
        lattice = lattice.with(step)?;
        meter.spend(300).await;
    }
    (lattice.classes() > 1).then_some(lattice)
}

/// Repeats one move from each of 4096 classes, for as long as that lowers a loss. Returns the ticks that took.
fn spread(lattice: &Lattice, losses: &mut [f64], start: usize, (loss, step): (f64, Vector), slack: f64) -> usize {
    let mut ticks = 0;
    for class in start..losses.len().min(start + 4096) {
        let mut total = losses[class] + loss;
        ticks += 1;
        if total <= slack {
            let mut vector = lattice.member(class);
            while total <= slack {
                vector.iter_mut().zip(step).for_each(|(entry, step)| *entry += step);
                let reached = &mut losses[lattice.classify(&mut vector)];
                ticks += 35;
                if total >= *reached {
                    break;
                }
                *reached = total;
                total += loss;
            }
        }
    }
    ticks
}
