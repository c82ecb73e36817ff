//! Dynamic programming for a knapsack of one dimension, where near-equal densities defeat branch and bound.

use super::items::{Fillings, Item, Knapsack};
use crate::algorithms::packing::problem::{Contents, put};

const MOST_CELLS: u64 = 4_000_000;
const MOST_ROOM: u64 = 200_000;
const MOST_FOUND: usize = 16;

/// Some copies of one shape, to be taken all or none.
struct Piece {
    shape: usize,
    count: u32,
    size: usize,
    value: f64,
}

/// What [`solve`] would cost, if it can be used.
pub fn ticks(knapsack: &Knapsack) -> Option<usize> {
    let &[space @ ..=MOST_ROOM] = knapsack.capacity else { return None };
    let cells = |item: &Item| (item.most.ilog2() as u64 + 1) * (space + 20 - knapsack.model.size(item.shape)[0]);
    let cells: u64 = knapsack.items.iter().map(cells).sum();
    (cells <= MOST_CELLS).then_some(cells as usize)
}

pub async fn solve(knapsack: &Knapsack<'_>, floor: f64) -> Fillings {
    let space = knapsack.capacity[0] as usize;
    let pieces = pieces(knapsack);
    let mut best = vec![0.0; space + 1];
    // For each piece, and each capacity left beside it, whether to take it.
    let mut choices: Vec<Vec<bool>> = Vec::with_capacity(pieces.len());
    // The best contents that end with each piece. Unlike the runners-up overall, these differ a great deal.
    let mut endings: Vec<(f64, usize)> = Vec::new();
    for (index, piece) in pieces.iter().enumerate() {
        endings.push((best[space - piece.size] + piece.value, index));
        choices.push(add(&mut best, piece));
        knapsack.meter.spend(100 + space - piece.size).await;
    }
    endings.retain(|ending| ending.0 > floor);
    endings.sort_by(|a, b| b.0.total_cmp(&a.0));
    endings.truncate(MOST_FOUND);
    knapsack.meter.charge(pieces.len() * (40 + 3 * endings.len()));

    let trace = |&(_, last): &(f64, usize)| {
        let mut contents: Contents = vec![(pieces[last].shape, pieces[last].count)];
        let mut left = space - pieces[last].size;
        for (piece, choices) in pieces[..last].iter().zip(&choices).rev() {
            if left >= piece.size && choices[left - piece.size] {
                put(&mut contents, piece.shape, piece.count);
                left -= piece.size;
            }
        }
        contents
    };
    Fillings { found: endings.iter().map(trace).collect(), ceiling: best[space], is_exact: true }
}

/// Pieces of 1, 2, 4 and so on add up to any count.
fn pieces(knapsack: &Knapsack) -> Vec<Piece> {
    let mut pieces = Vec::new();
    for item in &knapsack.items {
        let (mut left, mut count) = (item.most, 1);
        while left > 0 {
            let size = (knapsack.model.size(item.shape)[0] * count as u64) as usize;
            pieces.push(Piece { shape: item.shape, count, size, value: item.value * count as f64 });
            left -= count;
            count = left.min(count.saturating_mul(2));
        }
    }
    pieces.sort_by_key(|piece| piece.size);
    pieces
}

fn add(best: &mut [f64], piece: &Piece) -> Vec<bool> {
    let mut choices = vec![false; best.len() - piece.size];
    let cells = std::cell::Cell::from_mut(best).as_slice_of_cells();
    for ((with, without), choice) in cells[piece.size..].iter().zip(cells).zip(&mut choices).rev() {
        // Values are not negative, so their bits are in the same order, and integers compare without a branch.
        let (old, new) = (with.get().to_bits(), (without.get() + piece.value).to_bits());
        *choice = new > old;
        with.set(f64::from_bits(new.max(old)));
    }
    choices
}
