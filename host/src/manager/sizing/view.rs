//! Runs, questions and answers as files, the command line and the HTTP API have them.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::contract::{Candidate, Configuration, Goal, Millis, Recommendation, Trial};
use crate::model::units::Span;

const MOST_INSTANCES: u32 = 1_000_000;
const LONGEST_S: f64 = 1e9;
const RUNNERS_UP: usize = 4;

/// A number of instances of one type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Setup {
    pub instance_type: String,
    pub instances: u32,
}

/// How long a workload took on a number of instances of one type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("required" = ["workload", "instance_type", "instances", "runtime_s"]))]
pub struct PastRun {
    pub workload: String,
    #[serde(flatten)]
    pub setup: Setup,
    /// `None` if it failed.
    // Required, or a misspelt name would turn every run into a failure.
    #[serde(deserialize_with = "Option::deserialize")]
    pub runtime_s: Option<f64>,
    pub failed_after_s: Option<f64>,
}

#[derive(Clone, Debug)]
pub struct Question {
    pub workload: String,
    pub within: Option<Span>,
    /// In percent.
    pub confidence: Option<u8>,
}

/// How long a workload would take on a number of instances of one type.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Estimate {
    #[serde(flatten)]
    pub setup: Setup,
    pub runtime_s: f64,
    pub cost: Option<f64>,
    pub runtime_low_s: f64,
    pub runtime_high_s: f64,
    /// That of keeping to `within`.
    pub chance: Option<f64>,
    pub completed_runs: u32,
    pub may_fail: bool,
    pub meets_goal: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Advice {
    /// The cheapest candidate that meets the goal.
    pub choice: Option<Estimate>,
    /// Why there is none.
    pub reason: Option<String>,
    pub runners_up: Vec<Estimate>,
    /// What to run next, to learn the most.
    pub next_runs: Vec<Setup>,
    /// Empty if there is too little history.
    pub candidates: Vec<Estimate>,
    pub notes: Vec<String>,
}

impl fmt::Display for Setup {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} x {}", self.instances, self.instance_type)
    }
}

impl From<Configuration> for Setup {
    fn from(Configuration { instance_type, instances }: Configuration) -> Self {
        Self { instance_type, instances }
    }
}

impl PastRun {
    pub fn to_trial(&self) -> Result<Trial, String> {
        let Setup { instance_type, instances } = self.setup.clone();
        if !(1..=MOST_INSTANCES).contains(&instances) {
            return Err(format!("instances must be from 1 to {MOST_INSTANCES}"));
        }
        let seconds = match (self.runtime_s, self.failed_after_s) {
            (Some(_), Some(_)) => return Err("a run has either runtime_s or failed_after_s, not both".to_owned()),
            (Some(seconds), None) if !(0.001..=LONGEST_S).contains(&seconds) => {
                return Err(format!("runtime_s must be from 0.001 to {LONGEST_S}; leave it empty for a failed run"));
            }
            (None, Some(seconds)) if !(0.0..=LONGEST_S).contains(&seconds) => {
                return Err(format!("failed_after_s must be from 0 to {LONGEST_S}"));
            }
            (completed, failed) => completed.or(failed).unwrap_or_default(),
        };
        Ok(Trial {
            workload: self.workload.clone(),
            configuration: Configuration { instance_type, instances },
            runtime: (seconds * 1000.0).round() as Millis,
            is_complete: self.runtime_s.is_some(),
            extensions: Vec::new(),
        })
    }
}

impl From<Trial> for PastRun {
    fn from(Trial { workload, configuration, runtime, is_complete, .. }: Trial) -> Self {
        let failed_after_s = (!is_complete && runtime > 0).then(|| seconds(runtime));
        Self { workload, setup: configuration.into(), runtime_s: is_complete.then(|| seconds(runtime)), failed_after_s }
    }
}

impl Question {
    pub fn to_goal(&self) -> Goal {
        Goal {
            workload: self.workload.clone(),
            within: self.within.map(Span::millis),
            confidence: self.confidence.unwrap_or(50),
            extensions: Vec::new(),
        }
    }
}

fn seconds(length: Millis) -> f64 {
    length as f64 / 1000.0
}

impl From<Candidate> for Estimate {
    fn from(candidate: Candidate) -> Self {
        Self {
            setup: candidate.configuration.into(),
            runtime_s: seconds(candidate.runtime),
            cost: candidate.cost.map(|millionths| millionths as f64 / 1e6),
            runtime_low_s: seconds(candidate.low),
            runtime_high_s: seconds(candidate.high),
            chance: candidate.chance.map(|chance| (chance * 1000.0).round() / 1000.0),
            completed_runs: candidate.completed_runs,
            may_fail: candidate.may_fail,
            meets_goal: candidate.meets_goal,
        }
    }
}

impl From<Recommendation> for Advice {
    fn from(given: Recommendation) -> Self {
        let candidates: Vec<Estimate> = given.candidates.into_iter().map(Into::into).collect();
        let mut suitable = candidates.iter().filter(|candidate| candidate.meets_goal).cloned();
        Self {
            choice: suitable.next(),
            reason: given.reason.map(|reason| reason.message),
            runners_up: suitable.take(RUNNERS_UP).collect(),
            next_runs: given.next_runs.into_iter().map(Into::into).collect(),
            candidates,
            notes: given.notes,
        }
    }
}
