//! Timeouts and retries for provider and runtime calls that are made without the component.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use tokio::time::Instant;

use super::contract::{CallError, CallResult, ErrorKind};

pub async fn within<T>(timeout: Duration, call: impl Future<Output = CallResult<T>>) -> CallResult<T> {
    let late = |_| Err(CallError::unknown(format!("no reply within {}", humantime::format_duration(timeout))));
    tokio::time::timeout(timeout, call).await.unwrap_or_else(late)
}

/// Repeats a call that is throttled or has no known outcome. For commands that run without the component,
/// which otherwise owns all retries.
pub async fn persist<T, F>(timeout: Duration, give_up_at: Instant, mut call: impl FnMut() -> F) -> CallResult<T>
where
    F: Future<Output = CallResult<T>>,
{
    const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(250))
        .with_max_delay(Duration::from_secs(5))
        .without_max_times();
    (|| within(timeout, call()))
        .retry(BACKOFF)
        .when(|error| matches!(error.kind, ErrorKind::Throttled | ErrorKind::Unknown))
        .adjust(|error, delay| {
            let delay = delay?.max(Duration::from_millis(error.retry_after));
            (delay < give_up_at.saturating_duration_since(Instant::now())).then_some(delay)
        })
        .await
}
