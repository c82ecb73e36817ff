//! Runs a command's async part.

use anyhow::Result;

pub fn block_on<T>(command: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(command)
}

/// For the commands that run providers and runtimes.
pub fn with_workers<T>(command: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
    let outcome = runtime.block_on(command);
    // A blocking task that is stuck must not keep the process.
    runtime.shutdown_timeout(std::time::Duration::from_millis(500));
    outcome
}
