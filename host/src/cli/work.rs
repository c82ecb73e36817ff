//! What runs to an end: runs and jobs, which `wait`, `cancel` and `logs` take alike.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::client::{Client, ClientError, if_found};
use crate::manager::jobs::Job;
use crate::manager::runs::{Run, RunSpec};
use crate::model::names::PLACEMENT_PREFIX;
use crate::model::views::is_final;

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
#[expect(clippy::large_enum_variant, reason = "a command holds only one")]
pub enum Work {
    Run(Run),
    Job(Job),
}

impl Work {
    /// By its name or key. If a run and a job share that, `run.` or `job.` before it says which is meant.
    pub async fn find(client: &Client, key: &str) -> Result<Option<Self>> {
        let get = async |list, key| if_found(client.get::<Self>(&[list, &RunSpec::name_for_key(key)], &[]).await);
        Ok(match (get("runs", key).await?, get("jobs", key).await?, key.split_once('.')) {
            (Some(_), Some(_), _) => bail!("there is both a run and a job named {key}; write run.{key} or job.{key}"),
            (None, None, Some(("run", key))) => get("runs", key).await?,
            (None, None, Some(("job", key))) => get("jobs", key).await?,
            (run, job, _) => run.or(job),
        })
    }

    pub async fn get(client: &Client, key: &str) -> Result<Self> {
        match Self::find(client, key).await? {
            Some(work) => Ok(work),
            None if client.cluster(key).await.is_ok() => {
                bail!("{key} is a cluster, not a run or a job; `berth down` stops one")
            }
            None => bail!("there is no run named {key:?}, nor a job"),
        }
    }

    /// Where the API has it.
    pub fn route(&self) -> [&str; 2] {
        match self {
            Self::Run(run) => ["runs", &run.name],
            Self::Job(job) => ["jobs", &job.name],
        }
    }

    pub fn kind(&self) -> &str {
        self.route()[0].trim_end_matches('s')
    }

    pub fn name(&self) -> &str {
        self.route()[1]
    }

    pub fn state(&self) -> &str {
        let (Self::Run(Run { state, .. }) | Self::Job(Job { state, .. })) = self;
        state
    }

    pub fn has_ended(&self) -> bool {
        is_final(self.state())
    }

    /// It changes whenever there is news to tell. A job that runs has another reason at every task.
    pub fn stage(&self) -> (String, Option<String>) {
        match self {
            Self::Run(run) => (run.state.clone(), run.reason_code.clone()),
            Self::Job(job) => (job.state.clone(), job.reason_code.clone().filter(|_| job.running == 0)),
        }
    }

    /// Such as `run etl has failed: ...`.
    pub fn outcome(&self) -> String {
        let (Self::Run(Run { reason, .. }) | Self::Job(Job { reason, .. })) = self;
        let subject = format!("{} {}", self.kind(), self.name());
        let sentence = match self.state() {
            state @ ("succeeded" | "failed") => format!("{subject} has {state}"),
            "timed-out" => format!("{subject} has timed out"),
            "cancelled" => return format!("{subject} was cancelled"),
            state => format!("{subject} is {state}"),
        };
        let cause = if let Self::Run(run) = self { run.cause.as_ref() } else { None };
        let reason = cause.or(reason.as_ref()).and_then(|reason| reason.lines().next());
        reason.map_or_else(|| sentence.clone(), |reason| format!("{sentence}: {reason}"))
    }
}

/// The work under way that the list of clusters leaves out.
#[derive(Default)]
pub struct Unlisted {
    pub jobs: Vec<Job>,
    /// By outside scheduler, how many of its containers have not ended.
    pub placements: BTreeMap<String, u32>,
}

impl Unlisted {
    pub async fn read(client: &Client) -> Result<Self, ClientError> {
        let under_way = [("ended", "false")];
        let mut placements = BTreeMap::new();
        for run in client.list::<Run>("runs", &under_way).await? {
            if let Some(scheduler) = run.cluster.strip_prefix(PLACEMENT_PREFIX).and_then(|rest| rest.split('.').next())
            {
                *placements.entry(scheduler.to_owned()).or_default() += 1;
            }
        }
        Ok(Self { jobs: client.list("jobs", &under_way).await?, placements })
    }

    pub fn is_empty(&self) -> bool {
        self.jobs.is_empty() && self.placements.is_empty()
    }

    /// Such as `3 by sparrow`.
    pub fn placed_by(&self) -> Vec<String> {
        self.placements.iter().map(|(scheduler, count)| format!("{count} by {scheduler}")).collect()
    }
}
