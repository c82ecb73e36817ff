//! One running copy of a plugin, and what copies are made from.

use std::sync::Arc;

use anyhow::{Context, Result};
use wasmtime::component::{Component, InstancePre, Linker, ResourceTable};
use wasmtime::{Store, UpdateDeadline};
use wasmtime_wasi_http::WasiHttpCtx;

use super::bindings::{Exports, Interfaces};
use super::console::Console;
use super::grants::Grants;
use super::guards;
use super::http::{Clients, Gate};
use super::role::Role;
use super::state::{MemoryCap, State};

/// Open files, streams and requests live in the server's memory, which the plugin's cap does not cover.
pub const MOST_HANDLES: usize = 512;

pub struct Instance {
    pub store: Store<State>,
    pub exports: Exports,
}

/// A compiled and linked plugin.
pub struct Template {
    pub grants: Arc<Grants>,
    pub interfaces: Interfaces,
    linked: InstancePre<State>,
    clients: Arc<Clients>,
}

impl Template {
    pub fn link(component: &Component, role: Role, grants: Grants) -> Result<Self> {
        let mut linker = Linker::new(component.engine());
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
        guards::add_to_linker(&mut linker)?;
        let linked = linker.instantiate_pre(component).map_err(anyhow::Error::from);
        let linked = linked.context("it imports something other than WASI 0.2")?;
        let interfaces = Interfaces::find(&linked, role)?;
        Ok(Self { grants: Arc::new(grants), interfaces, linked, clients: Arc::default() })
    }

    pub async fn instantiate(&self, console: &Console) -> wasmtime::Result<Instance> {
        let mut wasi = self.grants.wasi().map_err(wasmtime::Error::from_anyhow)?;
        let mut handles = ResourceTable::new();
        handles.set_max_capacity(MOST_HANDLES);
        let state = State {
            grants: self.grants.clone(),
            gate: Gate::new(self.grants.clone(), self.clients.clone()),
            looked_for_folders: false,
            wasi: wasi.stdout(console.clone()).stderr(console.clone()).build(),
            http: WasiHttpCtx::new(),
            handles,
            memory: MemoryCap::new(self.grants.clone()),
        };
        let mut store = Store::new(self.linked.engine(), state);
        store.limiter(|state| &mut state.memory);
        // A busy plugin steps aside at every tick. That lets other calls run, and its own deadline strike.
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(|_| Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now()))));
        let instance = self.linked.instantiate_async(&mut store).await?;
        let exports = self.interfaces.bind(&mut store, &instance)?;
        Ok(Instance { store, exports })
    }
}
