//! What is still to do: things to reconcile, pods to schedule, and calls to make.

mod operations;
mod reservation;
mod scheduling;
mod work;

pub use operations::{Attempt, Operation, Operations};
pub use reservation::{QueuePosition, Reservation, ReservationBackoff};
pub use scheduling::SchedulingQueue;
pub use work::{Work, WorkQueue};
