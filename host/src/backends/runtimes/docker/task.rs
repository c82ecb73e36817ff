//! The lifetimes of background work.

use std::time::Duration;

use tokio::task::AbortHandle;

use crate::engine::store::shared::{Term, as_leader};
use crate::model::calls::within;
use crate::model::contract::{CallError, CallResult};

/// Work that ends when this is dropped.
pub struct Task(AbortHandle);

impl Task {
    pub fn spawn(work: impl Future<Output: Send> + Send + 'static) -> Self {
        Self(tokio::spawn(work).abort_handle())
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Work that goes on, for at most `limit`, even if its caller stops waiting.
pub async fn detached<T: Send + 'static>(
    limit: Duration,
    work: impl Future<Output = CallResult<T>> + Send + 'static,
) -> CallResult<T> {
    tokio::spawn(within(limit, as_leader(Term::current(), work))).await.map_err(CallError::unknown)?
}
