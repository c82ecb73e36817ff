//! Pure computations. They take numbers and return numbers, and know nothing of the state.

pub mod autoscaling;
mod fair_share;
pub mod packing;
pub mod sizing;
mod window;

pub use fair_share::{FairQueue, Member, Next, ShareOrder, Standing};
pub use window::Window;
