//! The plugin's interfaces, each looked for by itself.

use anyhow::{Result, ensure};
pub use generated::berth::plugin::types;
pub use generated::exports::berth::plugin::{identity, logs, provider, runtime, signals, usage};
use wasmtime::component::{Instance, InstancePre};
use wasmtime::{Store, format_err};

use super::role::Role;
use super::state::State;

mod generated {
    wasmtime::component::bindgen!({ path: "wit/plugin", world: "full-plugin", exports: { default: async } });
}

/// Where a component has the interfaces that its role uses.
pub struct Interfaces {
    provider: Option<provider::GuestIndices>,
    runtime: Option<runtime::GuestIndices>,
    pub identity: Option<identity::GuestIndices>,
    pub logs: Option<logs::GuestIndices>,
    pub signals: Option<signals::GuestIndices>,
    pub usage: Option<usage::GuestIndices>,
}

impl Interfaces {
    pub fn find(linked: &InstancePre<State>, role: Role) -> Result<Self> {
        let exports = |name: &str| linked.component().get_export_index(None, full_name(name).as_str()).is_some();
        let (provides, runs) = (role != Role::Runtime, role != Role::Provider);
        ensure!(!provides || exports("provider"), "it does not export {}", full_name("provider"));
        let advice = if role == Role::Both { ", so it runs no containers itself: add a [runtime]" } else { "" };
        ensure!(!runs || exports("runtime"), "it does not export {}{advice}", full_name("runtime"));
        Ok(Self {
            provider: provides.then(|| provider::GuestIndices::new(linked)).transpose()?,
            runtime: runs.then(|| runtime::GuestIndices::new(linked)).transpose()?,
            identity: (provides && exports("identity")).then(|| identity::GuestIndices::new(linked)).transpose()?,
            logs: (runs && exports("logs")).then(|| logs::GuestIndices::new(linked)).transpose()?,
            signals: (runs && exports("signals")).then(|| signals::GuestIndices::new(linked)).transpose()?,
            usage: (runs && exports("usage")).then(|| usage::GuestIndices::new(linked)).transpose()?,
        })
    }

    /// This is when the functions' types are checked.
    pub fn bind(&self, store: &mut Store<State>, instance: &Instance) -> wasmtime::Result<Exports> {
        Ok(Exports {
            provider: self.provider.as_ref().map(|found| found.load(&mut *store, instance)).transpose()?,
            runtime: self.runtime.as_ref().map(|found| found.load(&mut *store, instance)).transpose()?,
            identity: self.identity.as_ref().map(|found| found.load(&mut *store, instance)).transpose()?,
            logs: self.logs.as_ref().map(|found| found.load(&mut *store, instance)).transpose()?,
            signals: self.signals.as_ref().map(|found| found.load(&mut *store, instance)).transpose()?,
            usage: self.usage.as_ref().map(|found| found.load(&mut *store, instance)).transpose()?,
        })
    }
}

/// The functions of one instance.
pub struct Exports {
    pub provider: Option<provider::Guest>,
    pub runtime: Option<runtime::Guest>,
    pub identity: Option<identity::Guest>,
    pub logs: Option<logs::Guest>,
    pub signals: Option<signals::Guest>,
    pub usage: Option<usage::Guest>,
}

pub fn require<'a, T>(interface: &'a Option<T>, name: &str) -> wasmtime::Result<&'a T> {
    interface.as_ref().ok_or_else(|| format_err!("it was not loaded for {}", full_name(name)))
}

fn full_name(interface: &str) -> String {
    format!("berth:plugin/{interface}@1.0.0")
}
