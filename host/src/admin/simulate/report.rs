//! What a replay came to.

use std::collections::BTreeMap;

use serde::Serialize;

use super::bound::{Stay, lower_bound};
use super::figures::{HOUR, hours, rounded};
use super::meter::{Meter, Usage};
use super::outcome::{Outcome, Waits};
use super::tenants::{TenantReport, Utilisation, by_tenant, utilisation};
use super::trace::Trace;
use crate::model::contract::{Config, Reason};

#[derive(Debug, Serialize)]
pub struct Report {
    pub containers: usize,
    pub trace_hours: f64,
    /// From each launch to its termination, or to the end of the trace.
    pub instance_hours: f64,
    pub lower_bound_instance_hours: f64,
    /// Of `instance_hours`: ready, and with no container.
    pub idle_hours: f64,
    /// Of `instance_hours`: on types with no price, and so not in `cost`.
    pub unpriced_hours: f64,
    pub cost: f64,
    pub lower_bound_cost: f64,
    pub peak_instances: usize,
    pub launches: u32,
    /// Containers that were started to replace one that was running.
    pub moves: u32,
    /// Containers that were never bound.
    pub unplaced: usize,
    pub unplaced_reasons: Vec<Unplaced>,
    /// Containers that were bound, and departed before their instance had booted.
    pub departed_while_booting: usize,
    /// From arrival until a container starts or departs. Those that fit no type are left out.
    pub wait_s: Waits,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub utilisation: Utilisation,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tenants: Vec<TenantReport>,
    /// The most used first.
    pub types: Vec<TypeUse>,
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Unplaced {
    pub code: String,
    pub count: usize,
    /// The first of them, which `message` is about.
    pub example: String,
    pub message: String,
}

#[derive(Debug, Serialize)]
pub struct TypeUse {
    pub name: String,
    pub launches: u32,
    pub instance_hours: f64,
    pub cost: f64,
}

impl Report {
    pub(super) fn new(trace: &Trace, outcomes: &[Outcome], meter: &Meter, config: &Config) -> Self {
        let jobs: Vec<_> = trace.jobs.iter().zip(outcomes).collect();
        let (mut stays, mut reasons) = (Vec::new(), BTreeMap::new());
        for (job, outcome) in &jobs {
            // While a limit keeps a container waiting, no placement has to pay for it.
            let needed_from = if outcome.was_bound { Some(job.arrive) } else { outcome.started_at };
            stays.extend(needed_from.map(|from| Stay { from, until: job.depart, size: &job.resources }));
            if let Some(Reason { code, message }) = outcome.unplaced.clone() {
                let first = Unplaced { code: code.clone(), count: 0, example: job.name.clone(), message };
                reasons.entry(code).or_insert(first).count += 1;
            }
        }
        let total = |part: fn(&Usage) -> u128| meter.by_type.values().map(part).sum::<u128>();
        let type_use = |(name, usage): (&String, &Usage)| TypeUse {
            name: name.clone(),
            launches: usage.launched,
            instance_hours: hours(usage.time),
            cost: money(usage.cost),
        };
        let mut types: Vec<_> = meter.by_type.iter().map(type_use).collect();
        types.sort_by(|one, other| other.instance_hours.total_cmp(&one.instance_hours));
        let bound = lower_bound(&stays, &config.offerings);
        let unplaced = reasons.values().map(|reason| reason.count).sum();
        Self {
            containers: trace.jobs.len(),
            trace_hours: hours(trace.end.into()),
            instance_hours: hours(total(|usage| usage.time)),
            lower_bound_instance_hours: hours(bound.time),
            lower_bound_cost: money(bound.cost),
            moves: outcomes.iter().map(|outcome| outcome.moves).sum(),
            idle_hours: hours(meter.idle_time),
            unpriced_hours: hours(total(|usage| usage.unpriced_time)),
            cost: money(total(|usage| usage.cost)),
            peak_instances: meter.peak,
            launches: types.iter().map(|used| used.launches).sum(),
            unplaced,
            unplaced_reasons: reasons.into_values().collect(),
            departed_while_booting: outcomes.iter().filter(|outcome| outcome.started_at.is_none()).count() - unplaced,
            wait_s: Waits::of(&jobs),
            utilisation: utilisation(config, trace, &jobs),
            tenants: by_tenant(config, trace, &jobs),
            types,
            notes: trace.notes.clone(),
        }
    }
}

fn money(time_by_price: u128) -> f64 {
    rounded(time_by_price as f64 / HOUR / 1e6)
}
