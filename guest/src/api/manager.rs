//! The manager's start, and its turn to work.

use std::collections::BTreeMap;

use crate::base::Millis;
use crate::controllers::containers::exits;
use crate::controllers::{Controllers, calls};
use crate::model::wit::{CallError, Exit, Refusal, StoredRecord};
use crate::model::{Answer, Outbox, wit};
use crate::scheduler::Preview;
use crate::state::{Records, State};

/// A host that is this late for an `advance` has been suspended.
const LONGEST_DELAY: Millis = 1000;

/// The whole state machine. The component wraps one, and a test can drive one directly.
///
/// Its methods are the exports of `wit/`, which documents them. Commands and results only record facts.
/// [`Self::advance`] acts on them.
pub struct Manager {
    pub(super) state: State,
    pub(super) controllers: Controllers,
    /// By ticket.
    pub(super) previews: BTreeMap<u64, Preview>,
    pub(super) last_preview: u64,
    /// When the next `advance` was asked for.
    due_at: Millis,
}

/// The records that a manager starts from.
#[derive(Default)]
pub struct Journal(Records);

impl Journal {
    pub fn restore(&mut self, records: &[StoredRecord]) -> Result<(), Refusal> {
        records.iter().try_for_each(|record| self.0.restore(record))
    }
}

impl Manager {
    pub fn start(journal: Journal, now: Millis, nonce: u64, config: wit::Config) -> Result<Self, Refusal> {
        let mut state = State::start(journal.0, config.try_into()?, now, nonce)?;
        let controllers = Controllers::start(&mut state);
        Ok(Self { state, controllers, previews: BTreeMap::new(), last_preview: 0, due_at: now })
    }

    /// Returns when to call it again.
    pub fn advance(&mut self, now: Millis, outbox: Outbox) -> Millis {
        self.at(now);
        self.due_at = self.controllers.advance(&mut self.state, outbox);
        self.due_at
    }

    pub fn succeeded(&mut self, now: Millis, call: u64, answer: Answer) {
        calls::succeed(self.at(now), call, answer);
    }

    pub fn failed(&mut self, now: Millis, call: u64, error: CallError) {
        calls::fail(self.at(now), call, error);
    }

    pub fn container_exited(&mut self, now: Millis, container: &str, exit: Exit) {
        exits::container_exited(self.at(now), container, exit);
    }

    /// The state, with its clock set.
    pub(super) fn at(&mut self, now: Millis) -> &mut State {
        self.state.set_time(now);
        if self.state.now() > self.due_at.saturating_add(LONGEST_DELAY) {
            self.due_at = self.state.now();
            self.state.restart_clocks();
        }
        &mut self.state
    }
}
