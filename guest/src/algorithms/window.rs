//! The extreme of the recent recommendations, which is what steadies the autoscaler.

use std::collections::VecDeque;

use crate::base::Millis;

/// The highest value of a sliding window. Each value holds until the next one comes.
pub struct Window<T> {
    /// In falling order, each with when it stopped holding. The last one still does.
    values: VecDeque<(T, Millis)>,
}

impl<T: Ord + Copy> Window<T> {
    /// Nothing is known of the time before, so `first` stands in for it.
    pub fn new(first: T) -> Self {
        Self { values: [(first, Millis::MAX)].into() }
    }

    /// Returns the highest value that has held within the last `length`.
    pub fn push(&mut self, now: Millis, value: T, length: Millis) -> T {
        self.values.back_mut().into_iter().for_each(|(_, until)| *until = now);
        while self.values.pop_back_if(|(earlier, _)| *earlier <= value).is_some() {}
        while self.values.pop_front_if(|(_, until)| *until + length <= now).is_some() {}
        self.values.push_back((value, Millis::MAX));
        self.values[0].0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_counts_until_a_whole_window_has_passed_without_it() {
        let mut window = Window::new(9);
        let highest =
            [(0, 3), (50, 5), (99, 2), (100, 1), (198, 1), (199, 1)].map(|(now, value)| window.push(now, value, 100));
        assert_eq!(highest, [9, 9, 9, 5, 5, 2]);
        assert_eq!(Window::new(9).push(0, 3, 0), 3);
    }
}
