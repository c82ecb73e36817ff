//! Makes many calls, a few at a time.

use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::{StreamExt, stream};

/// For each cluster.
const CALLS_AT_ONCE: usize = 16;
const CALL_TIMEOUT: Duration = Duration::from_secs(10);

/// What has not been measured by then is missing from the sample.
const ROUND_TIMEOUT: Duration = Duration::from_secs(30);

/// Makes a few calls at a time. The answers are in the order of the calls, with `None` for each that failed or was late.
pub async fn gather<T>(calls: Vec<impl Future<Output = Result<T>>>) -> Vec<Option<T>> {
    let mut answers: Vec<Option<T>> = calls.iter().map(|_| None).collect();
    let mut numbered = Vec::new();
    for (number, call) in calls.into_iter().enumerate() {
        numbered.push(async move { (number, tokio::time::timeout(CALL_TIMEOUT, call).await) });
    }
    let round = stream::iter(numbered).buffer_unordered(CALLS_AT_ONCE).take_until(tokio::time::sleep(ROUND_TIMEOUT));
    for (number, answer) in round.collect::<Vec<_>>().await {
        let answer = answer.context("no answer").and_then(|answer| answer);
        answers[number] = answer.inspect_err(|error| tracing::debug!("a sample is incomplete: {error:#}")).ok();
    }
    answers
}
