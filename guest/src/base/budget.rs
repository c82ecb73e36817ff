//! Bounds the work of one call.

/// It counts steps, never time, so that decisions are reproducible.
pub struct Budget(usize);

impl Budget {
    pub fn new(steps: usize) -> Self {
        Self(steps)
    }

    pub fn unlimited() -> Self {
        Self(usize::MAX)
    }

    pub fn spend(&mut self, steps: usize) {
        self.0 = self.0.saturating_sub(steps);
    }

    pub fn left(&self) -> usize {
        self.0
    }

    pub fn remains(&self) -> bool {
        self.0 > 0
    }
}
