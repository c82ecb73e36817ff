//! Loads a plugin.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};

use super::boots::Boots;
use super::config::Config;
use super::grants::Grants;
use super::instance::Template;
use super::pool::Pool;
use super::role::Role;
use crate::backends::providers::notices::Notices;
use crate::util::files::locate;

pub struct WasmPlugin {
    pub(super) pool: Arc<Pool>,
    pub(super) boots: Boots,
    /// Set once there is a manager to tell.
    pub(super) notices: OnceLock<Notices>,
}

impl WasmPlugin {
    /// Compiles the plugin and starts it once, so that one that cannot work is refused now. Relative paths start
    /// from `folder`. Must be called within a multi-threaded Tokio runtime.
    pub fn load(config: &Config, role: Role, folder: &Path, cache_dir: &Path) -> Result<Self> {
        let path = locate(folder, &config.path);
        let open = || -> Result<Pool> {
            let grants = Grants::resolve(config, role.section(), folder)?;
            let component = crate::engine::component::compile_component(&std::fs::read(&path)?, Some(cache_dir))?;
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
