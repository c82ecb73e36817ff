//! Berth's host: it runs the placement component, stores what that decides, and then carries it out.
//!
//! From the inside out: [`engine`] runs the component; [`kernel`] puts it behind the commit gate, as one
//! synchronous function; [`service`] feeds that from a queue and sends its effects to [`providers`] and
//! [`runtimes`]; the server and its HTTP API sit on top. No placement decision is made in this crate.

mod api;
pub mod cli;
pub mod config;
pub mod contract;
pub mod effect;
pub mod engine;
pub mod http;
pub mod kernel;
pub mod providers;
pub mod runtimes;
mod server;
pub mod service;
mod spark;
pub mod spec;
pub mod store;
pub mod units;
pub mod views;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks a mutex whose data stays usable even if a holder has panicked.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
