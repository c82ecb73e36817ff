//! The manager's interface: one method for each export of the WIT, and the views that queries return.

mod commands;
mod component;
mod manager;
mod queries;
mod views;

pub use manager::{Journal, Manager};
