//! Why containers wait.

/// Why some containers found no capacity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    MaxInstances,
    /// No more can be had of any offering that would do.
    Unavailable,
    /// No offering would do.
    Unsuitable,
    Quota,
    /// A job has had as many instances launched as it allows.
    JobLimit,
    /// What there is, is reserved for a cluster that has waited long.
    Reserved,
    /// The manager's own.
    Memory,
}

impl Obstacle {
    pub fn allows_preemption(self) -> bool {
        matches!(self, Self::MaxInstances | Self::Unavailable | Self::Quota)
    }
}
