//! The host's side of the imports. They only take note; nothing happens until the batch is committed.

use wasmtime::component::ResourceTable;
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use super::memory::MemoryCap;
use crate::engine::store::Writes;
use crate::model::contract::generated::berth::manager::{cloud_provider, instance_container, journal, types};
use crate::model::contract::{Call, ContainerRequest, Event, InstanceRef, LaunchRequest, Millis, Probe};
use crate::model::effect::{Action, Effect};

/// Everything that a guest has asked for since it was last collected.
#[derive(Default)]
pub struct Output {
    pub writes: Writes,
    pub effects: Vec<Effect>,
}

pub struct HostState {
    pub output: Output,
    pub memory: MemoryCap,
    wasi: WasiCtx,
    resources: ResourceTable,
}

impl HostState {
    pub fn new(most_memory_bytes: usize) -> Self {
        let wasi = WasiCtx::builder().allow_tcp(false).allow_udp(false).build();
        Self {
            output: Output::default(),
            memory: MemoryCap::new(most_memory_bytes),
            wasi,
            resources: ResourceTable::new(),
        }
    }

    fn intend(&mut self, call: Call, action: Action) {
        self.output.effects.push(Effect { call, action });
    }
}

impl WasiView for HostState {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.resources }
    }
}

impl types::Host for HostState {}

impl cloud_provider::Host for HostState {
    fn launch(&mut self, call: Call, request: LaunchRequest) {
        self.intend(call, Action::Launch(request));
    }

    fn await_instance(&mut self, call: Call, id: String) {
        self.intend(call, Action::AwaitInstance { id });
    }

    fn terminate(&mut self, call: Call, id: String) {
        self.intend(call, Action::Terminate { id });
    }

    fn list_instances(&mut self, call: Call, owner: String) {
        self.intend(call, Action::ListInstances { owner });
    }
}

impl instance_container::Host for HostState {
    fn place(&mut self, call: Call, instance: InstanceRef, container: ContainerRequest) {
        self.intend(call, Action::Place { instance, container: Box::new(container) });
    }

    fn await_ready(&mut self, call: Call, instance: InstanceRef, container_id: String, probe: Probe) {
        self.intend(call, Action::AwaitReady { instance, container_id, probe });
    }

    fn check_liveness(
        &mut self,
        call: Call,
        instance: InstanceRef,
        container_id: String,
        probe: Probe,
        timeout: Millis,
    ) {
        self.intend(call, Action::CheckLiveness { instance, container_id, probe, timeout });
    }

    fn signal(&mut self, call: Call, instance: InstanceRef, container_id: String, signal: String) {
        self.intend(call, Action::Signal { instance, container_id, signal });
    }

    fn unplace(&mut self, call: Call, instance: InstanceRef, container_id: String) {
        self.intend(call, Action::Unplace { instance, container_id });
    }

    fn inspect(&mut self, call: Call, instance: InstanceRef, owner: String) {
        self.intend(call, Action::Inspect { instance, owner });
    }
}

impl journal::Host for HostState {
    fn put(&mut self, key: String, value: Vec<u8>) {
        self.output.writes.records.push((key, Some(value)));
    }

    fn delete(&mut self, key: String) {
        self.output.writes.records.push((key, None));
    }

    fn append(&mut self, event: Event) {
        self.output.writes.events.push(event);
    }
}
