//! A run as the HTTP API answers and the command line prints it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::manager::annotations::{APPLICATION, INSTANCE, SIZING, WORKLOAD, annotation};
use crate::manager::logs::SavedLog;
use crate::manager::waits::{CODE, Waits};
use crate::model::contract::{Millis, RunStatus, integer_of, texts_of};
use crate::model::names::GROUP_PREFIX;
use crate::model::units::timestamp;
use crate::model::views::{is_final, money, split};
use crate::spark::SparkState;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Run {
    pub name: String,
    pub tenant: String,
    pub cluster: String,
    /// Whether its cluster ends with it.
    pub ephemeral: bool,
    /// The outside scheduler that placed it, and where.
    pub scheduler: Option<String>,
    pub instance: Option<String>,
    /// The file's or the program's own name.
    pub application: String,
    /// Whether it is a Spark application, and so has a Spark UI.
    #[serde(default)]
    pub spark: bool,
    pub workload: Option<String>,
    /// What was chosen for a run with `within`, and what was predicted.
    pub sizing: Option<String>,
    #[schemars(extend("enum" = Run::STATES))]
    pub state: String,
    /// What it waits for, or why it has failed.
    pub reason: Option<String>,
    pub reason_code: Option<String>,
    /// Why it has failed, in more useful words than `reason`: the last exception in its output, say. A list has it only
    /// with `search` or `sort`, for its first 100 failures.
    pub cause: Option<String>,
    /// Of its latest attempt.
    pub container: Option<String>,
    /// Of its attempts before that.
    #[serde(default)]
    pub earlier_containers: Vec<String>,
    /// Only if it ended by itself.
    pub exit_code: Option<i32>,
    pub created_at: String,
    pub started_at: Option<String>,
    pub ended_at: Option<String>,
    /// The seconds in which it had no instance; waited for that and its cluster to start; and ran, counting all its
    /// attempts. Each is known once it is over.
    pub queued_s: Option<f64>,
    pub booting_s: Option<f64>,
    pub running_s: Option<f64>,
    /// So far, with its share of its Spark cluster. Null if an instance has no price.
    pub cost: Option<f64>,
    /// What has been saved of a run that has ended, its own output first. Lists leave it out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub logs: Vec<SavedLog>,
}

impl Run {
    pub(crate) const STATES: [&str; 8] =
        ["queued", "starting", "running", "stopping", "succeeded", "failed", "cancelled", "timed-out"];

    pub fn has_ended(&self) -> bool {
        is_final(&self.state)
    }

    /// What to tell a reader who would otherwise take it that the run printed nothing. Not for a list's runs.
    pub fn missing_output(&self) -> Option<String> {
        let is_missing =
            self.has_ended() && self.started_at.is_some() && self.logs.iter().all(|log| log.file.is_some());
        is_missing.then(|| format!("berth: the output of run {} is no longer kept, or could not be saved", self.name))
    }
}

impl From<RunStatus> for Run {
    fn from(run: RunStatus) -> Self {
        let application = annotation(&run, APPLICATION).cloned().unwrap_or_default();
        let instance = annotation(&run, INSTANCE).cloned();
        let scheduler = instance.as_ref().and(run.name.split_once('.')).map(|(scheduler, _)| scheduler.to_owned());
        let [workload, sizing] = [WORKLOAD, SIZING].map(|name| annotation(&run, name).cloned());
        let spark = SparkState::is_in(&run.annotations);
        let (reason, reason_code) = split(run.reason);
        let bound_at = integer_of(&run.extensions, "bound-at").or(run.started_at);
        let seconds = |from: Option<Millis>, until: Option<Millis>| {
            from.zip(until.or(run.ended_at)).map(|(from, until)| until.saturating_sub(from) as f64 / 1000.0)
        };
        Self {
            name: run.name,
            tenant: run.tenant,
            cluster: run.cluster,
            ephemeral: run.is_ephemeral,
            scheduler,
            instance,
            application,
            spark,
            workload,
            sizing,
            state: run.state,
            reason,
            reason_code,
            cause: None,
            container: run.container,
            earlier_containers: texts_of(&run.extensions, "earlier-containers").to_vec(),
            exit_code: run.exit.and_then(|exit| exit.code),
            created_at: timestamp(run.created_at),
            started_at: run.started_at.map(timestamp),
            ended_at: run.ended_at.map(timestamp),
            queued_s: seconds(Some(run.created_at), bound_at),
            booting_s: seconds(bound_at, run.started_at),
            running_s: seconds(run.started_at, None),
            cost: integer_of(&run.extensions, "cost").map(money),
            logs: Vec::new(),
        }
    }
}

impl Waits {
    pub fn told_of_run(&self, mut run: Run) -> Run {
        if let Some(cause) = self.of(&run.cluster, &format!("{GROUP_PREFIX}{}", run.name), &run.state) {
            (run.reason, run.reason_code) = (Some(format!("it {cause}")), Some(CODE.to_owned()));
        }
        run
    }
}
