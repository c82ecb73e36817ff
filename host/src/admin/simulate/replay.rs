//! Jumps from one moment to the next at which a container arrives or departs, a boot ends, or a timer is due.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, bail};

use super::meter::Meter;
use super::outcome::Outcome;
use super::report::Report;
use super::scenario::Scenario;
use super::trace::{Job, Trace};
use crate::backends::providers::sim::Cloud;
use crate::engine::component::Program;
use crate::engine::kernel::{self, Input, Kernel, Request};
use crate::engine::store::{Store, Writes};
use crate::model::contract::{CallResult, ClusterSpec, ClusterStatus, Millis, Reason, Refusal, StoredRecord};
use crate::model::effect::{Action, Answer, Booted, Effect};
use crate::model::units::Size;

/// The jobs that come and go at one time, by their place in the trace.
#[derive(Default)]
struct Moment {
    departures: Vec<usize>,
    arrivals: Vec<usize>,
}

struct Replay {
    now: Millis,
    kernel: Kernel,
    deadline: Millis,
    cloud: Cloud,
    /// By type, zone and market.
    prices: HashMap<(String, Option<String>, Option<String>), Option<u64>>,
    /// Calls that wait for a boot, by when it ends.
    boots: BTreeMap<Millis, Vec<Effect>>,
    meter: Meter,
    outcomes: Vec<Outcome>,
    /// The job of each container.
    running: HashMap<String, usize>,
}

pub fn run(
    scenario: &Scenario,
    program: &Program,
    trace: &Trace,
    on_arrivals: &mut dyn FnMut(usize),
) -> Result<Report> {
    let mut moments: BTreeMap<Millis, Moment> = BTreeMap::new();
    for (index, job) in trace.jobs.iter().enumerate() {
        moments.entry(job.arrive).or_default().arrivals.push(index);
        moments.entry(job.depart).or_default().departures.push(index);
    }
    moments.entry(trace.end).or_default();

    let offerings = &scenario.config.offerings;
    let prices = offerings.iter().cloned().map(|each| ((each.instance_type, each.zone, each.market), each.price));
    let mut replay = Replay {
        now: 0,
        kernel: Kernel::start(program.clone(), scenario.config.clone(), Box::new(NullStore), Box::new(|| 1), 0)?,
        deadline: 0,
        cloud: Cloud::new("vm", scenario.cloud.clone()),
        prices: prices.collect(),
        boots: BTreeMap::new(),
        meter: Meter::default(),
        outcomes: vec![Outcome::default(); trace.jobs.len()],
        running: HashMap::new(),
    };
    for (at, moment) in moments {
        replay.run_until(at)?;
        on_arrivals(moment.arrivals.len());
        replay.meet(moment, &trace.jobs, scenario.is_movable)?;
    }
    replay.meter.stop(trace.end);
    Ok(Report::new(trace, &replay.outcomes, &replay.meter, &scenario.config))
}

impl Replay {
    /// Leaves what is due at `limit` itself, so that an instance is not released just as a job comes for it.
    fn run_until(&mut self, limit: Millis) -> Result<()> {
        loop {
            let next_boot = self.boots.keys().next().copied().unwrap_or(limit);
            self.now = self.deadline.min(next_boot).min(limit);
            if self.now == limit {
                return Ok(());
            }
            self.settle(None)?;
        }
    }

    fn meet(&mut self, Moment { departures, arrivals }: Moment, jobs: &[Job], is_movable: bool) -> Result<()> {
        for &job in &departures {
            if self.outcomes[job].started_at.is_none() && self.outcomes[job].unplaced.is_none() {
                let status = self.status(job)?;
                self.outcomes[job].unplaced = status.reason.clone().filter(|_| !is_bound(&status));
            }
        }
        let stops: Vec<_> = departures.iter().map(usize::to_string).collect();
        let specs = arrivals.iter().map(|&job| spec_of(job, &jobs[job], is_movable)).collect::<Result<Vec<_>>>()?;
        let (request, mut ticket) = Request::write(move |session| {
            for name in &stops {
                // One that was refused is not found.
                let _ = session.stop(name)?;
            }
            specs.iter().map(|spec| session.apply(spec, false)).collect::<Result<Vec<_>, _>>()
        });
        self.settle(Some(request))?;
        for (job, verdict) in arrivals.into_iter().zip(ticket.try_recv()??) {
            match verdict {
                Ok(()) => {
                    self.outcomes[job].was_bound =
                        self.outcomes[job].started_at.is_some() || is_bound(&self.status(job)?)
                }
                Err(Refusal { code, message }) => {
                    self.outcomes[job] =
                        Outcome { is_refused: true, unplaced: Some(Reason { code, message }), ..Outcome::default() }
                }
            }
        }
        Ok(())
    }

    /// Steps until nothing more happens at the present time.
    fn settle(&mut self, request: Option<Request>) -> Result<()> {
        let (mut calls, mut request) = (self.boots.remove(&self.now).unwrap_or_default(), request);
        loop {
            let reports: Vec<_> = calls.into_iter().filter_map(|call| self.answer(call)).map(Input::Report).collect();
            if reports.is_empty() && request.is_none() && self.deadline > self.now {
                self.meter.note_peak();
                return Ok(());
            }
            let step = self.kernel.step(self.now, reports.into_iter().chain(request.take().map(Input::Request)));
            if let Some(cause) = self.kernel.trouble(self.now) {
                bail!("{} s into the trace, {cause}", self.now / 1000);
            }
            step.replies.into_iter().for_each(kernel::Reply::send);
            (calls, self.deadline) = (step.effects, step.deadline);
        }
    }

    /// Only a boot takes time.
    fn answer(&mut self, effect: Effect) -> Option<kernel::Report> {
        if let Action::AwaitInstance { id } = &effect.action
            && let Some(ready_at) = self.cloud.find(id).ok().map(|instance| instance.ready_at)
            && ready_at > self.now
        {
            self.boots.entry(ready_at).or_default().push(effect);
            return None;
        }
        Some(kernel::Report::Outcome { call: effect.call.id, result: self.perform(effect.action) })
    }

    fn perform(&mut self, action: Action) -> CallResult<Answer> {
        let Self { now, cloud, meter, .. } = self;
        match action {
            Action::Launch(request) => {
                let ids = cloud.launch(*now, &request)?;
                let offering = (request.instance_type, request.zone, request.market);
                let price = self.prices.get(&offering).copied().flatten();
                ids.iter().for_each(|id| meter.launched(*now, id, &offering.0, price));
                return Ok(Answer::Launched(ids));
            }
            Action::AwaitInstance { id } => {
                let measured = cloud.measure(&id)?;
                meter.change(*now, &id, 0);
                return Ok(Answer::Booted(Booted { address: id, measured }));
            }
            Action::ListInstances { owner } => return cloud.list_instances(*now, &owner).map(Answer::Listed),
            Action::Inspect { instance, .. } => return Ok(Answer::Inspected(cloud.list_containers(&instance.id))),
            Action::Terminate { id } => {
                cloud.terminate(*now, &id)?;
                meter.terminated(*now, &id);
            }
            Action::Place { instance, container } => {
                cloud.place(&instance.id, &container.id)?;
                meter.change(*now, &instance.id, 1);
                if let Some(job) = container.cluster.parse().ok().filter(|job: &usize| *job < self.outcomes.len()) {
                    self.outcomes[job].placed(*now);
                    self.running.insert(container.id, job);
                }
            }
            Action::Unplace { instance, container_id } => {
                cloud.unplace(*now, &instance.id, &container_id);
                meter.change(*now, &instance.id, -1);
                if let Some(job) = self.running.remove(&container_id) {
                    self.outcomes[job].unplaced(*now);
                }
            }
            Action::CheckLiveness { .. } => return Ok(Answer::Checked(crate::model::contract::CheckResult::Passed)),
            Action::AwaitReady { .. } | Action::Signal { .. } => {}
        }
        Ok(Answer::Done)
    }

    fn status(&mut self, job: usize) -> Result<ClusterStatus> {
        let status = self.kernel.inspect(self.now, |session| session.get_cluster(&job.to_string()))?;
        status.context("the component has forgotten a cluster")
    }
}

fn is_bound(cluster: &ClusterStatus) -> bool {
    cluster.groups.iter().any(|group| group.placed > 0)
}

/// The cluster is named by the job's number, since a trace's own names need be neither valid nor distinct.
fn spec_of(number: usize, job: &Job, is_movable: bool) -> Result<ClusterSpec> {
    let mut spec = crate::manager::clusters::spec::ClusterSpec::workers(1, &["job"]);
    spec.tenant = job.tenant.clone();
    spec.groups[0].movable = Some(is_movable);
    spec.groups[0].resources = job.resources.clone();
    spec.into_contract(&number.to_string(), Size(1)).map_err(anyhow::Error::msg)
}

/// A replay never restarts, so nothing would be read back.
struct NullStore;

impl Store for NullStore {
    fn load(&mut self, _: &mut dyn FnMut(&[StoredRecord]) -> Result<()>) -> Result<()> {
        Ok(())
    }

    fn commit(&mut self, _: Millis, _: &Writes) -> Result<()> {
        Ok(())
    }
}
