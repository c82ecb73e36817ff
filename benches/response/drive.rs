//! Runs a workload through the real component and commit gate, one virtual millisecond at a time.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, ensure};
use berth_host::internals::contract::{ContainerRequest, Exit, JobSpec, Millis};
use berth_host::internals::effect::Action;
use berth_host::internals::engine::Report;
use berth_tests::world::{Fate, MINUTE, World, job_spec, sized};
use serde_json::json;

use crate::workload::{SLOTS_PER_MACHINE, TASKS_PER_JOB, WARM_UP, Workload};

/// The clock has no half milliseconds, so all of it is spent on the way to the machine. The manager sees no difference.
const ROUND_TRIP: Millis = 1;

pub struct Outcome {
    pub mean_response: f64,
    /// The mean share of the machines that have a task.
    pub machines_in_use: f64,
}

pub fn run(workload: &Workload, ranking: &str) -> Result<Outcome> {
    let mut world = idle_fleet(workload.machines);
    let (began, template) = (world.now, job_spec("", TASKS_PER_JOB as u32, json!({"resources": {"memory": "1g"}})));
    let mut arrivals = workload.jobs.iter().enumerate().peekable();
    // By when they exit: the instance and the container of each task.
    let mut exits = BTreeMap::<Millis, Vec<(String, String)>>::new();
    let mut tasks_on = HashMap::<String, u32>::new();
    let (mut unstarted, mut machine_time) = (workload.jobs.len() * TASKS_PER_JOB, 0);

    while unstarted > 0 || !exits.is_empty() {
        let time = world.now - began;
        ensure!(time < workload.last_arrival() + 10 * MINUTE, "{unstarted} tasks have never been placed");
        for (instance, container_id) in exits.remove(&world.now).unwrap_or_default() {
            world.cloud.exit(&instance, &container_id, 0);
            world.network.started.remove(&container_id);
            let exit = Exit { code: Some(0), log_tail: String::new(), extensions: Vec::new() };
            world.network.push(world.now, Report::Exit { container_id, exit });
            tasks_on.entry(instance).and_modify(|tasks| *tasks -= 1);
        }
        while let Some((number, _)) = arrivals.next_if(|(_, job)| job.arrival == time) {
            let job = JobSpec { name: number.to_string(), ranking: ranking.to_owned(), ..template.clone() };
            world.submit_job(job).map_err(|refusal| anyhow::anyhow!(refusal.message))?;
        }
        world.run_for(0);
        for (at, effect) in world.calls.drain(..) {
            let Action::Place { instance, container } = effect.action else { continue };
            let [job, task] = ["BERTH_JOB", "BERTH_TASK_INDEX"].map(|name| number_in(&container, name));
            let end = at + ROUND_TRIP + workload.jobs[job?].task_times[task?];
            let tasks = tasks_on.entry(instance.id.clone()).or_default();
            *tasks += 1;
            ensure!(*tasks <= SLOTS_PER_MACHINE, "{} is overcommitted", instance.id);
            exits.entry(end).or_default().push((instance.id, container.id));
            unstarted = unstarted.checked_sub(1).context("a task has been placed twice")?;
        }
        if (WARM_UP..workload.last_arrival()).contains(&time) {
            machine_time += tasks_on.values().filter(|tasks| **tasks > 0).count();
        }
        world.now += 1;
    }

    world.run_for(MINUTE);
    let mut ends = Vec::new();
    for number in 0..workload.jobs.len() {
        let job = world.job(&number.to_string());
        ends.push(job.ended_at.filter(|_| job.state == "succeeded").with_context(|| format!("{job:?}"))? - began);
    }
    let whole = (workload.last_arrival() - WARM_UP) * Millis::from(workload.machines);
    Ok(Outcome { mean_response: workload.mean_response(ends), machines_in_use: machine_time as f64 / whole as f64 })
}

/// It cannot grow.
fn idle_fleet(machines: u32) -> World {
    let memory = format!("{SLOTS_PER_MACHINE}g");
    let mut world = World::new(&format!(
        "fleet.max_instances = {machines}\ninstance_types = [{{ name = 'machine', resources.memory = '{memory}' }}]"
    ));
    world.put("filler", sized(machines, &memory));
    world.wait("filler", "running");
    world.down("filler");
    world.wait("filler", "stopped");
    world.calls.clear();
    world.fates.extend(["place", "unplace"].map(|method| (method, Fate::taking(ROUND_TRIP))));
    world
}

fn number_in(container: &ContainerRequest, name: &str) -> Result<usize> {
    let variable = container.env.iter().find(|variable| variable.name == name);
    Ok(variable.with_context(|| format!("{} has no {name}", container.id))?.value.parse()?)
}
