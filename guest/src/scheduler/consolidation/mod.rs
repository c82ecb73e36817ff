//! Finds instances that can be given up by moving their containers, and says when that is worth it.
//!
//! The ordinary simulation places an instance's containers on a fleet without it. The saving is expected to last for
//! as long as it could have been had already. So a move is due once waiting has cost as much as moving will, and a
//! brief lull moves nothing.

mod candidates;
mod contention;
mod planner;
mod survey;
mod value;

pub use candidates::{Candidate, Pin, is_replaceable, pin_of, residents};
pub use contention::Contention;
pub use planner::{Plan, Planner};
pub use survey::Survey;
pub use value::Slack;
