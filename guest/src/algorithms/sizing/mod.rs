//! Right-sizing: predicts a workload's runtime on every configuration, by collaborative filtering.
//!
//! [`survey`] tabulates the history. [`population`] learns from the other workloads how runtimes vary, with a Gaussian
//! [`process`] and memory [`cliffs`]. [`belief`] takes in the workload's own runs, and [`probes`] picks its next ones.

mod belief;
mod cliffs;
mod matrix;
mod population;
mod probes;
mod process;
mod shape;
mod survey;
#[cfg(test)]
mod tests;

use belief::Belief;
use population::Population;
use shape::{Catalog, Shape};
pub use survey::check as check_trial;
use survey::{Curve, Survey};

use crate::base::{LONGEST_DURATION, Millis, describe_duration};
use crate::model::wit::{Candidate, Goal, Offering, Reason, Recommendation, Refusal, Trial};
use crate::model::{extensions, refusal};

/// One time gives a workload's level, and says nothing about how it scales.
const FEWEST_OWN: usize = 2;
const FEWEST_OTHERS: usize = 3;
/// With this many configurations of its own, a workload needs no others.
const ENOUGH_ALONE: usize = 5;

const HOUR: f64 = 3_600_000.0;

pub fn recommend(history: &[Trial], catalog: Vec<Offering>, goal: &Goal) -> Result<Recommendation, Refusal> {
    extensions::refuse_any(&goal.extensions)?;
    if !(1..=99).contains(&goal.confidence) {
        return Err(refusal::invalid("the confidence must be from 1 to 99 percent"));
    }
    if goal.within == Some(0) {
        return Err(refusal::invalid("the time to finish within must be above 0"));
    }
    let survey = Survey::new(history, &Catalog::new(catalog)?, &goal.workload)?;
    let mut answer = Recommendation {
        candidates: Vec::new(),
        reason: shortfall(&survey, &goal.workload),
        next_runs: Vec::new(),
        notes: survey.notes.clone(),
        extensions: Vec::new(),
    };
    if survey.shapes.is_empty() {
        return Ok(answer);
    }

    let belief = Belief::new(&Population::learn(&survey), &survey);
    let rates = rates(&survey.shapes, &mut answer.notes);
    let deadline = goal.within.map_or(f64::INFINITY, |within| (within as f64).ln());
    let probes = probes::suggest(&survey, &belief, &rates, deadline);
    answer.next_runs = probes.into_iter().map(|place| survey.shapes[place].configuration.clone()).collect();
    if answer.reason.is_none() {
        let mut ranked: Vec<_> =
            (0..rates.len()).map(|place| candidate(&survey, &belief, goal, place)).zip(rates).collect();
        let cost = |(candidate, rate): &(Candidate, f64)| (candidate.runtime as f64).ln() + rate;
        ranked.sort_by(|one, other| cost(one).total_cmp(&cost(other)));
        answer.candidates = ranked.into_iter().map(|(candidate, _)| candidate).collect();
        answer.reason = out_of_reach(&answer.candidates, goal);
    }
    Ok(answer)
}

fn shortfall(survey: &Survey, workload: &str) -> Option<Reason> {
    let (own, others) = (Curve::of(&survey.own).places.len(), survey.others.len());
    let has = match own {
        0 => format!("{workload} has no completed run"),
        1 => format!("{workload} has completed on only 1 configuration"),
        _ => format!("{workload} has completed on {own} configurations"),
    };
    let needs = match others {
        FEWEST_OTHERS.. if own < FEWEST_OWN => format!("{FEWEST_OWN} configurations (an instance type and a count)"),
        ..FEWEST_OTHERS if own < ENOUGH_ALONE => format!(
            "{ENOUGH_ALONE} configurations, or on {FEWEST_OWN} once {FEWEST_OTHERS} other workloads have run on {FEWEST_OWN} \
             (so far: {others})"
        ),
        _ => return None,
    };
    Some(Reason::new(
        "too-little-history",
        format!("too little history: {has}, and a prediction needs runs on {needs}"),
    ))
}

/// Logarithms of prices. As in packing, smaller stands for cheaper unless every shape has one.
fn rates(shapes: &[Shape], notes: &mut Vec<String>) -> Vec<f64> {
    let Some(unpriced) = shapes.iter().find(|shape| shape.price.is_none()) else {
        return shapes.iter().filter_map(|shape| Some(shape.price?.max(1e-6).ln())).collect();
    };
    let name = &unpriced.configuration.instance_type;
    notes.push(format!("instance type {name} has no price, so configurations are compared by memory times runtime"));
    shapes.iter().map(|shape| shape.memory).collect()
}

fn candidate(survey: &Survey, belief: &Belief, goal: &Goal, place: usize) -> Candidate {
    let quantile = |chance| (belief.quantile(place, chance).exp().round() as Millis).clamp(1, LONGEST_DURATION);
    let (shape, runtime, may_fail) = (&survey.shapes[place], quantile(0.5), survey.may_fail(place));
    Candidate {
        configuration: shape.configuration.clone(),
        runtime,
        low: quantile(0.1),
        high: quantile(0.9),
        cost: shape.price.map(|price| (price * runtime as f64 / HOUR).round() as u64),
        chance: goal.within.map(|within| belief.chance_within(place, (within as f64).ln())),
        completed_runs: survey.own.get(&place).map_or(0, |cell| cell.times.len() as u32),
        may_fail,
        meets_goal: !may_fail
            && shape.is_available
            && goal.within.is_none_or(|within| quantile(f64::from(goal.confidence) / 100.0) <= within),
        extensions: Vec::new(),
    }
}

fn out_of_reach(candidates: &[Candidate], goal: &Goal) -> Option<Reason> {
    let Goal { workload, confidence, .. } = goal;
    let message = match goal.within {
        _ if candidates.iter().any(|candidate| candidate.meets_goal) => return None,
        Some(within) if candidates.iter().any(|candidate| !candidate.may_fail) => {
            let surely = if *confidence == 50 { String::new() } else { format!(" with a chance of {confidence}%") };
            let within = describe_duration(within);
            format!("no available configuration is predicted to finish {workload} within {within}{surely}")
        }
        _ => format!("every configuration is above the limit on instances, or likely to fail {workload}"),
    };
    Some(Reason::new("goal-out-of-reach", message))
}
