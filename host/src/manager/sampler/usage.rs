//! The metrics `cpus` and `memory`: what containers use, in thousandths of what each requested. A best-effort
//! container requests nothing, and goes by its limits.

use anyhow::{Context, Result, anyhow};

use super::sample::total;
use crate::backends::client::RuntimeClient;
use crate::model::contract::{ContainerStatus, Sample, amount_of};
use crate::util::fan_out::gather;

/// Hardly any program uses no CPU at all. Below this share of its request, a container counts as idle.
const IDLE_CPU: u64 = 20;

pub async fn sample(runtime: &RuntimeClient, containers: &[&ContainerStatus], resource: &str) -> Sample {
    let calls = containers.iter().map(|container| load(runtime, container, resource)).collect();
    summarize(containers.iter().map(|container| container.id.as_str()).zip(gather(calls).await), resource)
}

async fn load(runtime: &RuntimeClient, container: &ContainerStatus, resource: &str) -> Result<u64> {
    let instance = container.instance_ref().context("it has no address yet")?;
    let usage = runtime.usage(&instance, &container.id).await.map_err(|error| anyhow!(error.message))?;
    let used = if resource == "cpus" { usage.cpus } else { usage.memory };
    let size = if container.class == "best-effort" { &container.limits } else { &container.resources };
    used.saturating_mul(1000).checked_div(amount_of(size, resource).unwrap_or(0)).context("it requested none")
}

fn summarize<'a>(loads: impl Iterator<Item = (&'a str, Option<u64>)>, resource: &str) -> Sample {
    let (mut sum, mut is_complete, mut idle) = (0u64, true, Vec::new());
    for (id, load) in loads {
        match load {
            None => is_complete = false,
            Some(load) if resource == "cpus" && load < IDLE_CPU => idle.push(id.to_owned()),
            Some(load) => sum = sum.saturating_add(load),
        }
    }
    Sample { idle, ..total(resource, sum, is_complete) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loads_add_up_and_one_that_is_missing_makes_the_sample_incomplete() {
        let loads = [("a", Some(900)), ("b", Some(5)), ("c", Some(300)), ("d", None)];
        let cpu = summarize(loads.into_iter(), "cpus");
        assert_eq!((cpu.consumers[0].wanted, cpu.is_complete, cpu.idle), (1200, false, vec!["b".to_owned()]));
        let memory = summarize(loads.into_iter().take(3), "memory");
        assert_eq!((memory.consumers[0].wanted, memory.is_complete, memory.idle), (1205, true, vec![]));
    }
}
