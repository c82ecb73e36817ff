//! What the host keeps for one instance of a plugin.

use std::sync::Arc;

use wasmtime::component::ResourceTable;
use wasmtime::{ResourceLimiter, Result};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use super::grants::Grants;
use super::http::Gate;
use super::violation::stop;

/// The host's side of an instance.
pub struct State {
    pub grants: Arc<Grants>,
    pub gate: Gate,
    /// A folder that is not granted is simply not there, so this is the only sign that one was wanted.
    pub looked_for_folders: bool,
    pub(super) wasi: WasiCtx,
    pub(super) http: WasiHttpCtx,
    pub(super) handles: ResourceTable,
    pub(super) memory: MemoryCap,
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.handles }
    }
}

impl WasiHttpView for State {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView { ctx: &mut self.http, table: &mut self.handles, hooks: &mut self.gate }
    }
}

/// One cap for all of an instance's memories and tables, since a component can have many.
pub struct MemoryCap {
    pub(super) grants: Arc<Grants>,
    used: u64,
}

impl MemoryCap {
    pub fn new(grants: Arc<Grants>) -> Self {
        Self { grants, used: 0 }
    }

    fn grow(&mut self, current: usize, desired: usize, maximum: Option<usize>, unit: usize) -> Result<bool> {
        if maximum.is_some_and(|maximum| desired > maximum) {
            return Ok(false);
        }
        let Grants { section, memory, .. } = *self.grants;
        self.used = self.used.saturating_add(desired.saturating_sub(current).saturating_mul(unit) as u64);
        if self.used > memory.0.saturating_mul(1 << 20) {
            return stop(format!("it needed more than {section}.memory = {memory}"));
        }
        Ok(true)
    }
}

impl ResourceLimiter for MemoryCap {
    fn memory_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        self.grow(current, desired, maximum, 1)
    }

    fn table_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        self.grow(current, desired, maximum, size_of::<usize>())
    }
}
