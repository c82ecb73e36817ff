//! Puts one case to the component, behind the commit gate and a SQLite file.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use berth_host::internals::config::ConfigFile;
use berth_host::internals::contract::{ClusterSpec, Config, Millis, Refusal};
use berth_host::internals::effect::Action;
use berth_host::internals::engine::{Input, Kernel, Program, Request, SqliteStore};
use berth_host::internals::units::Size;
use berth_tests::world::{OWNER, spec};
use serde_json::{Value, json};

use crate::case::Case;

const NOW: Millis = 1_000_000_000;

pub struct Measurement {
    /// How many instances were ordered, or their price.
    pub value: u64,
    pub reference: u64,
    /// From the request to the last commit.
    pub time: Duration,
}

pub fn measure(program: &Program, case: &Case, search_budget: &str) -> Result<Measurement> {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let store = Box::new(SqliteStore::open(&folder.path().join("berth.db"))?);
    let mut kernel = Kernel::start(program.clone(), config(case, search_budget)?, store, Box::new(|| 1), NOW)?;
    let group = |(index, (size, count)): (usize, &(Vec<u64>, u32))| {
        let resources = resources(case, size, 1);
        json!({"name": format!("g{index}"), "count": count, "resources": resources})
    };
    let spec = spec("case", json!({"groups": case.shapes.iter().enumerate().map(group).collect::<Vec<_>>()}));
    let reference = case.reference.map_or_else(|| bound(&mut kernel, &spec), Ok)?;

    let began = Instant::now();
    let (request, mut ticket) = Request::write(move |session| session.apply(&spec, false));
    let mut input = Some(Input::Request(request));
    let mut value = 0;
    loop {
        let step = kernel.step(NOW, input.take());
        step.replies.into_iter().for_each(|reply| reply.send());
        for effect in step.effects {
            if let Action::Launch(launch) = effect.action {
                let kind = &case.types[launch.instance_type[1..].parse::<usize>()?];
                value += launch.count as u64 * kind.price.unwrap_or(1);
            }
        }
        if step.deadline > NOW {
            break;
        }
    }
    let time = began.elapsed();
    ticket.try_recv()?.map_err(|why| anyhow!("{why:?}"))?.map_err(|refusal| anyhow!(refusal.message))?;
    verify(&mut kernel, case)?;
    Ok(Measurement { value, reference, time })
}

/// A packing counts only if it has every container, and overfills no instance.
fn verify(kernel: &mut Kernel, case: &Case) -> Result<()> {
    let refused = |refusal: Refusal| anyhow!(refusal.message);
    let containers =
        kernel.inspect(NOW, |session| session.list_containers(None, None, None, u32::MAX))?.map_err(refused)?;
    let instances = kernel.inspect(NOW, |session| session.list_instances(None, u32::MAX))?.map_err(refused)?;
    let wanted: usize = case.shapes.iter().map(|(_, count)| *count as usize).sum();
    ensure!(containers.len() == wanted, "containers are missing");
    let mut loads = HashMap::new();
    for container in &containers {
        let load = loads.entry(&container.instance).or_insert_with(|| vec![0; case.types[0].capacity.len()]);
        let (size, _) = &case.shapes[container.group[1..].parse::<usize>()?];
        load.iter_mut().zip(size).for_each(|(total, amount)| *total += amount);
    }
    for instance in &instances {
        let capacity = &case.types[instance.instance_type[1..].parse::<usize>()?].capacity;
        let load = loads.remove(&instance.id).unwrap_or_default();
        ensure!(load.iter().zip(capacity).all(|(total, most)| total <= most), "{} is overfull", instance.id);
    }
    Ok(())
}

fn bound(kernel: &mut Kernel, spec: &ClusterSpec) -> Result<u64> {
    let ticket = kernel.inspect(NOW, |session| session.begin_plan(spec, false))?;
    let ticket = ticket.map_err(|refusal| anyhow!(refusal.message))?;
    loop {
        let plan = kernel.inspect(NOW, |session| session.continue_plan(ticket))?;
        if let Some(plan) = plan.map_err(|refusal| anyhow!(refusal.message))? {
            return Ok(plan.bound);
        }
    }
}

fn config(case: &Case, search_budget: &str) -> Result<Config> {
    let types = case.types.iter().enumerate().map(|(index, kind)| {
        let price = kind.price.map(|price| price as f64 / 1e6);
        json!({"name": format!("t{index}"), "resources": resources(case, &kind.capacity, 1 << 30), "price": price})
    });
    let objective = if case.types[0].price.is_some() { "cost" } else { "count" };
    let file: ConfigFile = serde_json::from_value(json!({
        "data_dir": ".",
        "provider": {"sim": {}},
        "fleet": {"objective": objective, "search_budget": search_budget, "max_instances": 1_000_000},
        "instance_types": types.collect::<Vec<_>>(),
    }))?;
    Ok(file.resolve(Size(0))?.for_component(OWNER.to_owned()))
}

/// The first dimension is memory. If a size has none of it, memory is `token` instead, and never runs out.
fn resources(case: &Case, amounts: &[u64], token: u64) -> Value {
    let is_memory_first = case.shapes.iter().all(|shape| shape.0[0] > 0);
    let mut resources = json!({"memory": format!("{}m", if is_memory_first { amounts[0] } else { token })});
    for (index, &amount) in amounts.iter().enumerate().skip(is_memory_first as usize) {
        resources[format!("r{index}")] = amount.into();
    }
    resources
}
