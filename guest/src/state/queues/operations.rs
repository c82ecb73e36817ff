//! The table of outstanding operations, which owns every retry, back-off, throttle and timeout.

use std::collections::BTreeMap;
use std::hash::Hash;

use rustc_hash::FxHashMap;

use crate::base::{Backoff, ContainerId, InstanceId, LaunchId, Millis, Name, Timers, scramble};
use crate::model::wit::{Call, CallError, ErrorKind};

const RETRY: Backoff = Backoff { first: 250, longest: 30_000 };

/// A provider that asks for a longer pause than this is more likely wrong than serious.
const LONGEST_THROTTLE: Millis = 24 * 3_600_000;

/// Something that takes a provider or runtime call. Its arguments come from the records at each attempt.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Operation {
    Launch(LaunchId),
    AwaitInstance(InstanceId),
    Terminate(InstanceId),
    /// Of a pool.
    ListInstances(usize),
    Unplace(ContainerId),
    RemoveStray(InstanceId, Name),
    Place(ContainerId),
    AwaitReady(ContainerId),
    CheckLiveness(ContainerId),
    Signal(ContainerId),
    AwaitDrained(ContainerId),
    Inspect(InstanceId),
}

impl Operation {
    pub const METHODS: [&str; 10] = [
        "launch",
        "await_instance",
        "terminate",
        "list_instances",
        "unplace",
        "place",
        "await_ready",
        "check_liveness",
        "signal",
        "list_containers",
    ];

    /// A throttle holds back every task of one method in one pool.
    pub fn method(&self) -> &'static str {
        match self {
            Self::Launch(_) => "launch",
            Self::AwaitInstance(_) => "await_instance",
            Self::Terminate(_) => "terminate",
            Self::ListInstances(_) => "list_instances",
            Self::Unplace(_) | Self::RemoveStray(..) => "unplace",
            Self::Place(_) => "place",
            Self::AwaitReady(_) | Self::AwaitDrained(_) => "await_ready",
            Self::CheckLiveness(_) => "check_liveness",
            Self::Signal(_) => "signal",
            Self::Inspect(_) => "list_containers",
        }
    }
}

/// One call. A listing speaks only for what was confirmed before its `serial` was given out.
#[derive(Clone, Debug)]
pub struct Attempt {
    pub operation: Operation,
    pub serial: u64,
    pub at: Millis,
}

#[derive(Default)]
struct Progress {
    pool: usize,
    in_flight: Option<u64>,
    failures: u32,
    last_error: Option<String>,
}

pub struct Operations {
    /// Added to serials, so that a result meant for an earlier start matches nothing.
    id_offset: u64,
    last_serial: u64,
    outstanding: FxHashMap<Operation, Progress>,
    attempts: FxHashMap<u64, Attempt>,
    due: Timers<Operation>,
    timeouts: Timers<u64>,
    /// Until when each method is held back, and the provider's message.
    throttles: BTreeMap<(usize, &'static str), (Millis, String)>,
}

impl Operations {
    pub fn new(id_offset: u64) -> Self {
        Self {
            id_offset,
            last_serial: 0,
            outstanding: FxHashMap::default(),
            attempts: FxHashMap::default(),
            due: Timers::default(),
            timeouts: Timers::default(),
            throttles: BTreeMap::new(),
        }
    }

    /// Calls with a higher serial than this are made after this moment.
    pub fn last_serial(&self) -> u64 {
        self.last_serial
    }

    /// Makes the task due at that time, unless it is already outstanding.
    pub fn ensure(&mut self, operation: Operation, pool: usize, at: Millis) {
        if !self.is_outstanding(&operation) {
            self.outstanding.insert(operation.clone(), Progress { pool, ..Progress::default() });
            self.due.set(operation, at);
        }
    }

    /// Ends the task. The result of a call that is in flight will be ignored.
    pub fn finish(&mut self, operation: &Operation) {
        match self.outstanding.remove(operation) {
            Some(Progress { in_flight: Some(serial), .. }) => {
                self.attempts.remove(&serial);
                self.timeouts.cancel(&serial);
            }
            Some(_) => self.due.cancel(operation),
            None => {}
        }
    }

    pub fn is_outstanding(&self, operation: &Operation) -> bool {
        self.outstanding.contains_key(operation)
    }

    pub fn is_in_flight(&self, operation: &Operation) -> bool {
        self.outstanding.get(operation).is_some_and(|progress| progress.in_flight.is_some())
    }

    /// What is holding the task up, in the provider's words.
    pub fn trouble(&self, operation: &Operation, now: Millis) -> Option<&str> {
        let progress = self.outstanding.get(operation)?;
        let throttle = self.throttles.get(&(progress.pool, operation.method())).filter(|(until, _)| *until > now);
        let held_back = throttle.filter(|_| progress.in_flight.is_none()).map(|(_, message)| message.as_str());
        progress.last_error.as_deref().or(held_back)
    }

    /// The next task to [`Self::begin`] or [`Self::finish`].
    pub fn pop_due(&mut self, now: Millis) -> Option<Operation> {
        loop {
            let operation = self.due.pop_due(now)?;
            let progress = (!self.throttles.is_empty()).then(|| self.outstanding.get(&operation)).flatten();
            match progress.and_then(|progress| self.throttles.get(&(progress.pool, operation.method()))) {
                Some((until, _)) if *until > now => self.due.set(operation, *until),
                _ => return Some(operation),
            }
        }
    }

    pub fn begin(&mut self, operation: Operation, now: Millis, timeout: Millis) -> Call {
        self.last_serial += 1;
        let serial = self.last_serial;
        self.outstanding.entry(operation.clone()).or_default().in_flight = Some(serial);
        self.attempts.insert(serial, Attempt { operation, serial, at: now });
        self.timeouts.set(serial, now.saturating_add(timeout));
        Call { id: serial.wrapping_add(self.id_offset), timeout }
    }

    /// For an answer that comes in pages: the next has this long.
    pub fn extend(&mut self, attempt: &Attempt, until: Millis) {
        self.timeouts.set(attempt.serial, until);
    }

    pub fn attempt(&self, call: u64) -> Option<&Attempt> {
        self.attempts.get(&call.wrapping_sub(self.id_offset))
    }

    /// The id of a call that has gone unanswered for too long.
    pub fn pop_timed_out(&mut self, now: Millis) -> Option<u64> {
        self.timeouts.pop_due(now).map(|serial| serial.wrapping_add(self.id_offset))
    }

    /// Schedules another attempt after a failed one.
    pub fn retry(&mut self, attempt: &Attempt, error: &CallError, now: Millis) {
        self.attempts.remove(&attempt.serial);
        self.timeouts.cancel(&attempt.serial);
        let progress = self.outstanding.entry(attempt.operation.clone()).or_default();
        progress.in_flight = None;
        progress.failures += 1;
        progress.last_error = Some(error.message.clone());

        // Up to a quarter shorter, so that calls that failed together do not all come back together.
        let wait = RETRY.after(progress.failures);
        let wait = wait - scramble(attempt.serial.wrapping_add(self.id_offset)) % (wait / 4);
        self.due.set(attempt.operation.clone(), now.saturating_add(wait));

        if error.kind == ErrorKind::Throttled {
            // The clock counts whole milliseconds, so one more makes sure of "no sooner".
            let until = now.saturating_add(error.retry_after.min(LONGEST_THROTTLE) + 1);
            let pool = progress.pool;
            self.throttle(pool, attempt.operation.method(), until, &error.message);
        }
    }

    pub fn throttle(&mut self, pool: usize, method: &'static str, until: Millis, message: &str) {
        let throttle = self.throttles.entry((pool, method)).or_default();
        *throttle = (until.max(throttle.0), message.to_owned());
    }

    /// Its pool, and until when and why its method is held back there.
    pub fn throttle_of(&self, operation: &Operation) -> Option<(usize, Millis, String)> {
        let pool = self.outstanding.get(operation)?.pool;
        self.throttles.get(&(pool, operation.method())).map(|(until, message)| (pool, *until, message.clone()))
    }

    pub fn next_deadline(&self) -> Option<Millis> {
        [self.due.next(), self.timeouts.next()].into_iter().flatten().min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: Operation = Operation::Place(ContainerId(1));
    const SECOND: Operation = Operation::Place(ContainerId(2));

    fn fail(operations: &mut Operations, call: Call, kind: ErrorKind, retry_after: Millis) {
        let attempt = operations.attempt(call.id).unwrap().clone();
        operations.retry(&attempt, &CallError { kind, message: "no".into(), retry_after }, 0);
    }

    #[test]
    fn a_throttle_holds_back_its_whole_method_and_no_other() {
        let mut operations = Operations::new(9);
        let call = operations.begin(FIRST, 0, 60_000);
        fail(&mut operations, call, ErrorKind::Throttled, 5000);
        operations.ensure(SECOND, 0, 0);
        operations.ensure(Operation::ListInstances(0), 0, 0);

        assert_eq!([operations.pop_due(5000), operations.pop_due(5000)], [Some(Operation::ListInstances(0)), None]);
        assert_eq!(operations.trouble(&SECOND, 5000), Some("no"));
        assert_eq!([operations.pop_due(5001), operations.pop_due(5001)], [Some(SECOND), Some(FIRST)]);
    }

    #[test]
    fn retries_start_within_a_second_and_slow_down_to_a_cap() {
        let mut operations = Operations::new(9);
        let mut waits = Vec::new();
        for _ in 0..12 {
            let call = operations.begin(FIRST, 0, 60_000);
            fail(&mut operations, call, ErrorKind::Unknown, 0);
            waits.push(operations.next_deadline().unwrap());
        }
        assert!(waits[0] <= 1000 && waits[..8].is_sorted(), "{waits:?}");
        assert!((22_500..=30_000).contains(&waits[11]), "{waits:?}");
    }

    #[test]
    fn a_result_counts_only_for_the_attempt_in_flight() {
        let mut operations = Operations::new(9);
        let superseded = operations.begin(FIRST, 0, 100);
        fail(&mut operations, superseded, ErrorKind::Unknown, 0);
        let current = operations.begin(FIRST, 0, 100);
        let of_another_start = Operations::new(1 << 40).begin(FIRST, 0, 100);

        assert!(operations.attempt(superseded.id).is_none() && operations.attempt(of_another_start.id).is_none());
        assert_eq!((operations.pop_timed_out(99), operations.pop_timed_out(100)), (None, Some(current.id)));
    }
}
