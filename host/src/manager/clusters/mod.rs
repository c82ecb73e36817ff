//! Clusters, as a [`Manager`](super::Manager) takes and answers them.

mod commands;
mod origin;
mod planning;
mod prepare;
mod queries;
pub mod spec;
pub mod view;
