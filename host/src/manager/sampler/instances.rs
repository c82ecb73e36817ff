//! Measures the instances that the component says are due, for lending unused capacity and noticing memory pressure.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use tokio::sync::Semaphore;
use tokio::task::{AbortHandle, JoinSet};

use crate::backends::client::RuntimeClient;
use crate::backends::runtime::Usage;
use crate::manager::Manager;
use crate::model::contract::{Amount, DueInstance, InstanceRef, Measurement};
use crate::util::fan_out::gather;

const PAUSE: Duration = Duration::from_secs(1);
const INSTANCES_AT_ONCE: usize = 32;

/// With this many waiting or under way, no more are asked for.
const LONGEST_QUEUE: usize = 256;

/// Runs until it is dropped.
pub async fn watch_usage(manager: Manager) {
    let slots = Arc::new(Semaphore::new(INSTANCES_AT_ONCE));
    // An instance that is slow to answer misses rounds, and takes up one turn at most.
    let (mut tasks, mut under_way) = (JoinSet::new(), HashMap::<String, AbortHandle>::new());
    loop {
        tokio::time::sleep(PAUSE).await;
        while tasks.try_join_next().is_some() {}
        under_way.retain(|_, task| !task.is_finished());
        if !manager.runtime.can_report_usage() || under_way.len() >= LONGEST_QUEUE {
            continue;
        }
        let due = manager.handle.write(|session| session.take_due()).await;
        for due in due.into_iter().flatten() {
            under_way.entry(due.instance.id.clone()).or_insert_with(|| {
                let (manager, slots) = (manager.clone(), slots.clone());
                tasks.spawn(async move {
                    let _permit = slots.acquire().await;
                    report(&manager, due).await;
                })
            });
        }
    }
}

async fn report(manager: &Manager, DueInstance { instance, containers }: DueInstance) {
    let calls = containers.into_iter().map(|id| measure(&manager.runtime, &instance, id)).collect();
    let found: Vec<_> = gather(calls).await.into_iter().flatten().collect();
    if !found.is_empty() {
        // If it is refused, the next round makes up for it.
        let _ = manager.handle.write(move |session| session.report_usage(&found)).await;
    }
}

async fn measure(runtime: &RuntimeClient, instance: &InstanceRef, container: String) -> Result<Measurement> {
    let Usage { cpus, memory } = runtime.usage(instance, &container).await.map_err(|error| anyhow!(error.message))?;
    let used = [("cpus", cpus), ("memory", memory)].map(|(name, value)| Amount { name: name.to_owned(), value });
    Ok(Measurement { container, used: used.into(), extensions: Vec::new() })
}
