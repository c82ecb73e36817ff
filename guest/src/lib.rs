//! Every decision that Berth makes, as a deterministic state machine.
//!
//! The modules are layers. From the bottom up they are `base`, `model`, `algorithms`, `state`, `scheduler`,
//! `controllers` and `api`, and each imports only from those below it. `docs/architecture.md` follows a request through
//! them.

mod algorithms;
mod api;
mod base;
mod controllers;
mod model;
mod scheduler;
mod state;

pub use api::{Journal, Manager};
pub use model::{Answer, Output, Request, wit};
