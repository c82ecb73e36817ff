//! Compiles the component, and runs instances of it under a memory cap and a deadline.

mod cache;
mod guest;
mod imports;
mod memory;
mod program;
mod scheduling;
mod session;
mod sizing;

pub(crate) use cache::user_cache_dir;
pub(super) use guest::Guest;
pub use guest::Trap;
pub(crate) use program::compile_component;
pub use program::{EMBEDDED_COMPONENT, Limits, Program};
pub use session::Session;
