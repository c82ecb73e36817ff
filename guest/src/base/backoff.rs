//! How long to wait after repeated failures.

use super::time::Millis;

/// A wait that doubles with each failure, up to a cap.
pub struct Backoff {
    pub first: Millis,
    pub longest: Millis,
}

impl Backoff {
    pub fn after(&self, failures: u32) -> Millis {
        let doublings = failures.saturating_sub(1).min(20);
        (self.first << doublings).min(self.longest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn doubles_up_to_the_cap_and_stays_there() {
        let backoff = Backoff { first: 500, longest: 3000 };
        let waits = [1, 2, 3, 4, u32::MAX].map(|failures| backoff.after(failures));
        assert_eq!(waits, [500, 1000, 2000, 3000, 3000]);
    }
}
