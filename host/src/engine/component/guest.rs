//! One instance of the component, with the exports by which the kernel drives it.

use wasmtime::Store;

use super::imports::{HostState, Output};
use super::program::{Program, TICK};
use crate::engine::store::Writes;
use crate::model::contract::generated::Manager;
use crate::model::contract::{CallResult, Config, Exit, Millis, Refusal, StoredRecord};
use crate::model::effect::Answer;

/// The guest crashed, or broke one of its limits. The instance cannot be used again.
#[derive(Debug, thiserror::Error)]
#[error("the component trapped: {cause}")]
pub struct Trap {
    cause: String,
    /// With the guest's backtrace.
    pub details: String,
}

impl From<wasmtime::Error> for Trap {
    fn from(error: wasmtime::Error) -> Self {
        let cause = match error.downcast_ref() {
            Some(wasmtime::Trap::Interrupt) => "it ran past its deadline".to_owned(),
            _ => error.root_cause().to_string(),
        };
        Self { cause, details: format!("{error:#}") }
    }
}

pub(super) type Refusable<T> = Result<Result<T, Refusal>, Trap>;

/// The WIT documents each method.
pub(in crate::engine) struct Guest {
    store: Store<HostState>,
    exports: Manager,
    deadline_ticks: u64,
    pub(super) program: Program,
}

impl Guest {
    pub(in crate::engine) fn new(program: &Program) -> Result<Self, Trap> {
        let mut store = Store::new(program.linked.engine(), HostState::new(program.limits.memory_bytes));
        store.limiter(|state| &mut state.memory);
        // One more, because the first tick may come at once.
        let deadline_ticks = program.limits.deadline.div_duration_f64(TICK).ceil() as u64 + 1;
        store.set_epoch_deadline(deadline_ticks);
        let exports = program.linked.instantiate(&mut store)?;
        Ok(Self { store, exports, deadline_ticks, program: program.clone() })
    }

    pub(super) fn call<T>(
        &mut self,
        call: impl FnOnce(&Manager, &mut Store<HostState>) -> wasmtime::Result<T>,
    ) -> Result<T, Trap> {
        self.store.set_epoch_deadline(self.deadline_ticks);
        Ok(call(&self.exports, &mut self.store)?)
    }

    pub(super) fn memory_bytes(&self) -> usize {
        self.store.data().memory.used_bytes
    }

    pub(in crate::engine) fn take_output(&mut self) -> Output {
        std::mem::take(&mut self.store.data_mut().output)
    }

    /// What the present batch will commit.
    pub(super) fn writes(&mut self) -> &mut Writes {
        &mut self.store.data_mut().output.writes
    }

    pub(in crate::engine) fn restore(&mut self, records: &[StoredRecord]) -> Refusable<()> {
        self.call(|exports, store| exports.berth_manager_control().call_restore(store, records))
    }

    pub(in crate::engine) fn start(&mut self, now: Millis, nonce: u64, config: &Config) -> Refusable<()> {
        self.call(|exports, store| exports.berth_manager_control().call_start(store, now, nonce, config))
    }

    pub(in crate::engine) fn advance(&mut self, now: Millis) -> Result<Millis, Trap> {
        self.call(|exports, store| exports.berth_manager_control().call_advance(store, now))
    }

    pub(in crate::engine) fn deliver(
        &mut self,
        now: Millis,
        call: u64,
        result: &CallResult<Answer>,
    ) -> Result<(), Trap> {
        self.call(|exports, store| {
            let results = exports.berth_manager_results();
            match result {
                Ok(Answer::Launched(ids)) => results.call_launched(store, now, call, ids),
                Ok(Answer::Booted(booted)) => results.call_booted(store, now, call, &booted.address, &booted.measured),
                Ok(Answer::Listed(instances)) => results.call_listed(store, now, call, instances),
                Ok(Answer::Inspected(containers)) => results.call_inspected(store, now, call, containers),
                Ok(Answer::Checked(outcome)) => results.call_checked(store, now, call, outcome),
                Ok(Answer::Done) => results.call_done(store, now, call),
                Err(error) => results.call_failed(store, now, call, error),
            }
        })
    }

    pub(in crate::engine) fn container_exited(&mut self, now: Millis, id: &str, exit: &Exit) -> Result<(), Trap> {
        self.call(|exports, store| exports.berth_manager_results().call_container_exited(store, now, id, exit))
    }
}
