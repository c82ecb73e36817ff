//! A provider or runtime that is a WebAssembly component, confined to what its configuration grants.

mod bindings;
mod boots;
mod calls;
mod config;
mod console;
mod errors;
mod grants;
mod guards;
mod http;
mod instance;
mod methods;
mod origin;
mod plugin;
mod pool;
mod role;
mod state;
mod values;
mod violation;

pub use config::Config;
pub use plugin::WasmPlugin;
pub use role::Role;
