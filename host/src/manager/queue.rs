//! All that waits for capacity, each once.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::clusters::view::Cluster;
use super::gather::gather;
use super::jobs::Job;
use super::runs::{Run, Runs};
use crate::model::contract::{ClusterStatus, RunStatus};
use crate::model::error::Error;
use crate::model::names::GROUP_PREFIX;

#[derive(Serialize, JsonSchema)]
pub struct Waiting {
    #[schemars(extend("enum" = ["cluster", "run", "job"]))]
    pub kind: &'static str,
    pub name: String,
    pub tenant: String,
    pub priority: i32,
    /// How many containers it lacks. A job's are its tasks, and a run's include those of its ephemeral cluster.
    pub containers: u32,
    pub reason: Option<String>,
    pub reason_code: Option<String>,
    pub created_at: String,
}

impl Runs {
    /// By priority, and then by age.
    pub async fn queue(&self) -> Result<Vec<Waiting>, Error> {
        let manager = &self.manager;
        let clusters_after = |last: Option<&ClusterStatus>, size| {
            let page = manager.handle.clusters(manager.caller.tenant(), last.map(|last| last.name.clone()), size);
            async { Ok(page.await?) }
        };
        let runs_after =
            |last: Option<&RunStatus>, size| self.list(None, Some(false), last.map(|last| last.name.clone()), size);
        let jobs_after = |last: Option<&Job>, size| manager.jobs(Some(false), last.map(|last| last.name.clone()), size);
        let clusters = gather(u32::MAX, clusters_after, |cluster| !cluster.has_ended()).await?;
        let runs = gather(u32::MAX, runs_after, |_| true).await?;
        Ok(queue_of(
            clusters.into_iter().map(|cluster| manager.waits.told_of_cluster(cluster.into())),
            runs.into_iter().map(|run| manager.waits.told_of_run(run.into())),
            gather(u32::MAX, jobs_after, |job| job.state != "stopping").await?,
        ))
    }
}

fn queue_of(clusters: impl Iterator<Item = Cluster>, runs: impl Iterator<Item = Run>, jobs: Vec<Job>) -> Vec<Waiting> {
    let lacks_executors = |code: &Option<String>| code.as_deref() == Some(super::waits::CODE);
    let (mut short, mut priorities, mut queue) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
    for Cluster { name, tenant, priority, state, reason, reason_code, created_at, groups, .. } in clusters {
        let own = groups.iter().filter(|group| !group.name.starts_with(GROUP_PREFIX));
        let containers = own.map(|group| group.count.saturating_sub(group.placed)).sum();
        priorities.insert(name.clone(), priority);
        if state == "queued" || containers > 0 && state != "stopping" || lacks_executors(&reason_code) {
            short.insert(
                name.clone(),
                Waiting { kind: "cluster", name, tenant, priority, containers, reason, reason_code, created_at },
            );
        }
    }
    for Run { name, tenant, cluster, ephemeral, state, reason, reason_code, created_at, .. } in runs {
        if state == "queued" || lacks_executors(&reason_code) {
            let (priority, containers) = (priorities.get(&cluster).copied().unwrap_or(0), u32::from(state == "queued"));
            let own = Waiting { kind: "run", name, tenant, priority, containers, reason, reason_code, created_at };
            queue.push(match ephemeral.then(|| short.remove(&cluster)).flatten() {
                Some(Waiting { containers, reason, reason_code, .. }) => {
                    Waiting { containers: containers + own.containers, reason, reason_code, ..own }
                }
                None => own,
            });
        }
    }
    for Job { name, tenant, priority, reason, reason_code, tasks, running, succeeded, failed, created_at, .. } in jobs {
        let containers = tasks.saturating_sub(running + succeeded + failed);
        queue.extend((containers > 0).then_some(Waiting {
            kind: "job",
            name,
            tenant,
            priority,
            containers,
            reason,
            reason_code,
            created_at,
        }));
    }
    queue.extend(short.into_values());
    queue.sort_by(|one, other| (other.priority, &one.created_at).cmp(&(one.priority, &other.created_at)));
    queue
}
