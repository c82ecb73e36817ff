//! A vector of resources, rounded down into the lanes of one word.
//!
//! One subtraction then rules out most things that do not fit, in all dimensions at once.

const MOST_LANES: usize = 16;

pub struct Sketcher {
    shifts: Vec<u32>,
    lane_bits: u32,
    /// The top bit of each lane, which absorbs a borrow.
    guards: u64,
}

impl Sketcher {
    /// `largest` is the greatest capacity in each dimension.
    pub fn new(largest: &[u64]) -> Self {
        let lanes = largest.len().clamp(1, MOST_LANES) as u32;
        let lane_bits = u64::BITS / lanes;
        let shift = |amount: &u64| (u64::BITS - amount.leading_zeros()).saturating_sub(lane_bits - 1);
        let shifts = largest.iter().take(MOST_LANES).map(shift).collect();
        let guards = (1..=lanes).fold(0, |guards, lane| guards | 1 << (lane * lane_bits - 1));
        Self { shifts, lane_bits, guards }
    }

    pub fn sketch(&self, amounts: impl IntoIterator<Item = u64>) -> u64 {
        let most = (1 << (self.lane_bits - 1)) - 1;
        let lanes = amounts.into_iter().zip(&self.shifts).map(|(amount, shift)| (amount >> shift).min(most));
        lanes.fold(0, |sketch: u64, lane| sketch.wrapping_shl(self.lane_bits) | lane)
    }

    /// Never false of a size that does fit.
    pub fn may_fit(&self, size: u64, space: u64) -> bool {
        (space | self.guards).wrapping_sub(size) & self.guards == self.guards
    }
}
