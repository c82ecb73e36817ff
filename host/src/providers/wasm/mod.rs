//! A provider or runtime that is a WebAssembly component, confined to what its configuration grants.

mod bindings;
mod boots;
mod config;
mod console;
mod errors;
mod grants;
mod guards;
mod http;
mod instance;
mod methods;
mod origin;
mod pool;
mod values;

use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use boots::Boots;
pub use config::Config;
use grants::Grants;
use instance::Template;
use pool::Pool;

use super::notices::Notices;
use crate::files::locate;

/// What a plugin is loaded for.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Provider,
    Runtime,
    Both,
}

impl Role {
    /// The part of the configuration that holds the plugin's settings.
    fn section(self) -> &'static str {
        if self == Self::Runtime { "runtime" } else { "provider" }
    }
}

pub struct WasmPlugin {
    pool: Arc<Pool>,
    boots: Boots,
    /// Set once there is a manager to tell.
    notices: OnceLock<Notices>,
}

impl WasmPlugin {
    /// Compiles the plugin and starts it once, so that one that cannot work is refused now. Relative paths start
    /// from `folder`. Must be called within a multi-threaded Tokio runtime.
    pub fn load(config: &Config, role: Role, folder: &Path, cache_dir: &Path) -> Result<Self> {
        let path = locate(folder, &config.path);
        let open = || -> Result<Pool> {
            let grants = Grants::resolve(config, role.section(), folder)?;
            let component = crate::engine::compile_component(&std::fs::read(&path)?, Some(cache_dir))?;
            let pool = Pool::new(Template::link(&component, role, grants)?, config.concurrency)?;
            tokio::runtime::Handle::current().block_on(pool.start_one())?;
            Ok(pool)
        };
        let pool = tokio::task::block_in_place(open)
            .with_context(|| format!("cannot use {} ({}.path) as a plugin", path.display(), role.section()))?;
        let pool = Arc::new(pool);
        Ok(Self { boots: Boots::start(pool.clone(), config.poll_every.0), pool, notices: OnceLock::new() })
    }
}
