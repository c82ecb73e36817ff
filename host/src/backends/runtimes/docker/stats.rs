//! What an engine says of its machine's size, and of what a container uses.

use std::time::Duration;

use bollard::query_parameters::StatsOptions;
use futures_util::TryStreamExt;

use super::client::Client;
use super::errors::failed_to;
use crate::backends::runtimes::meter::Reading;
use crate::model::contract::{Amount, CallError, CallResult, amount_of};

impl Client {
    pub async fn machine_size(&self) -> CallResult<Vec<Amount>> {
        let info = self.api().await?.info().await.map_err(failed_to("describe its machine"))?;
        let [bytes, cores] = [info.mem_total, info.ncpu].map(|number| number.unwrap_or(0).max(0) as u64);
        let amounts = [("memory", bytes >> 20), ("cpus", cores.saturating_mul(1000))];
        let known = amounts.into_iter().filter(|(_, value)| *value > 0);
        Ok(known.map(|(name, value)| Amount { name: name.to_owned(), value }).collect())
    }

    /// Remembered, since an engine is slow to describe its machine.
    pub async fn milli_cpus(&self) -> CallResult<Option<u64>> {
        let measure = || async { self.machine_size().await.map(|size| amount_of(&size, "cpus")) };
        self.info().await?.milli_cpus.get_or_try_init(measure).await.copied()
    }

    pub async fn reading(&self, engine_id: &str) -> CallResult<Reading> {
        let mut stats = self.api().await?.stats(engine_id, Some(StatsOptions { stream: false, one_shot: true }));
        let stats = stats.try_next().await.map_err(failed_to("measure the container"))?.unwrap_or_default();
        let memory = stats.memory_stats.unwrap_or_default();
        let Some((nanoseconds, bytes)) = stats.cpu_stats.and_then(|cpu| cpu.cpu_usage?.total_usage).zip(memory.usage)
        else {
            return Err(CallError::unknown("the engine has no figures for the container"));
        };
        // As `docker stats` does, under cgroups v1 and v2: the kernel would drop these pages before it killed.
        let cache = memory.stats.and_then(|all| all.get("total_inactive_file").or(all.get("inactive_file")).copied());
        Ok(Reading {
            cpu_time: Duration::from_nanos(nanoseconds),
            memory_bytes: bytes.saturating_sub(cache.unwrap_or(0)),
        })
    }
}
