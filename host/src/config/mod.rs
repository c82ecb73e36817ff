//! The server's configuration, its data directory, and the back ends that it names.

pub mod backends;
mod catalog;
mod component;
pub mod data_dir;
pub mod file;
#[cfg(test)]
mod fuzzing;
pub mod pools;
mod settings;
mod simulation;
pub mod store;
mod tenants;
mod toml_file;

pub use catalog::{Catalog, keep_matching};
pub(crate) use component::{MachineTypes, TypeDefaults};
pub use settings::{DEFAULT_LISTEN, Settings, machine_memory};
pub use tenants::Tenant;
pub use toml_file::read_toml;
