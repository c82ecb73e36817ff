//! A reservation keeps smaller requests from passing a cluster for ever.
//!
//! Once a cluster has waited for `hold_after`, what it could use is closed to those who come after it in the queue.

use std::collections::BTreeSet;

use crate::base::{Millis, Name};
use crate::model::{Obstacle, Resources, Tenant};

/// What of a cluster decides its place in the queue.
#[derive(Clone, PartialEq)]
pub struct QueuePosition {
    pub tenant: Tenant,
    pub priority: i32,
    pub arrival: u64,
    /// When it joined the queue.
    pub since: Millis,
}

#[derive(Clone, PartialEq)]
pub struct Reservation {
    pub cluster: Name,
    pub position: QueuePosition,
    pub size: Resources,
    pub began_at: Millis,
    pub obstacle: Obstacle,
    /// By name. None, if it is its tenant's quota that is reserved.
    pub offerings: BTreeSet<Name>,
}

/// Ends reservations that get nowhere.
#[derive(Clone, Copy, Default)]
pub struct ReservationBackoff {
    /// `None` while nothing is reserved.
    pub ends_at: Option<Millis>,
    pub failed_tries: usize,
    /// Whoever was overdue at the first gets no reservation until the second.
    pub lapsed_at: Millis,
    pub resumes_at: Millis,
}
