//! Measures the groups that the component watches.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use futures_util::future::join_all;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use super::sample::total;
use super::usage;
use crate::manager::Manager;
use crate::model::contract::{GroupSpec, Sample, WatchedGroup, amount_of, running};
use crate::model::error::{Error, invalid, refused};
use crate::spark::rest::{self, TaskTotals};
use crate::spark::shares::{self, Share};
use crate::spark::{BACKLOG, SparkState, WORKER, agent, backlog, pins};
use crate::util::sync::lock;

const PAUSE: Duration = Duration::from_secs(3);

/// For each tenant, so that one whose clusters are slow to answer holds up no other.
const CLUSTERS_AT_ONCE: usize = 16;

/// The metrics that the runtime measures. Each is a fraction of the resource of that name.
const USAGES: [&str; 2] = ["cpus", "memory"];

fn resource_of(metric: &str) -> Option<&'static str> {
    USAGES.into_iter().find(|resource| *resource == metric)
}

fn is_pushed(metric: &str) -> bool {
    metric != BACKLOG && resource_of(metric).is_none()
}

fn needs_pins(watched: &WatchedGroup) -> bool {
    watched.extensions.iter().any(|extension| extension.name == "needs-pins")
}

fn is_sampled(watched: &WatchedGroup) -> bool {
    !is_pushed(&watched.metric) || needs_pins(watched)
}

/// Refuses a metric that could never be measured for this group.
pub fn check(group: &GroupSpec, spark: Option<&SparkState>) -> Result<(), String> {
    let Some(metric) = group.metric.as_deref() else { return Ok(()) };
    if metric == BACKLOG && !spark.is_some_and(|spark| spark.offers.contains_key(&group.name)) {
        return Err("the metric `backlog` is for Spark Workers; use cpus, memory, or a name of your own".to_owned());
    }
    let Some(resource) = resource_of(metric) else { return Ok(()) };
    let [requested, limit] =
        [&group.template.resources, &group.template.limits].map(|amounts| amount_of(amounts, resource).unwrap_or(0));
    let advice = match &group.autoscale {
        _ if requested == 0 => "request some",
        Some(autoscale) if autoscale.target > limit.max(requested).saturating_mul(1000) / requested => {
            if limit > requested {
                "its target is at most the limit divided by the request"
            } else {
                "its target is at most 1; write 70% as 0.7"
            }
        }
        Some(autoscale) if autoscale.min == 0 => "keep at least one container, or nothing would ever be measured",
        _ => return Ok(()),
    };
    Err(format!("the metric `{metric}` is a fraction of the {resource} requested, so {advice}"))
}

/// Runs until it is dropped.
pub async fn run(manager: Manager) {
    let slots = Arc::new(Mutex::new(BTreeMap::<String, Arc<Semaphore>>::new()));
    // A cluster that is slow to answer misses rounds.
    let (mut tasks, mut under_way) = (JoinSet::new(), BTreeMap::new());
    let mut totals: BTreeMap<String, Arc<Mutex<TaskTotals>>> = BTreeMap::new();
    loop {
        tokio::time::sleep(PAUSE).await;
        while tasks.try_join_next().is_some() {}
        under_way.retain(|_, task: &mut tokio::task::AbortHandle| !task.is_finished());

        let mut clusters: BTreeMap<String, Vec<WatchedGroup>> = BTreeMap::new();
        for watched in watched(&manager).await.into_iter().flatten() {
            // Spark's Workers are shared out, whatever they autoscale by.
            if is_sampled(&watched) || watched.group == WORKER {
                clusters.entry(watched.cluster.clone()).or_default().push(watched);
            }
        }
        lock(&slots).retain(|_, own| Arc::strong_count(own) > 1);
        totals.retain(|name, _| clusters.contains_key(name));
        manager.waits.keep_clusters(|name| clusters.contains_key(name));
        for (name, groups) in clusters {
            let (manager, slots) = (manager.clone(), slots.clone());
            let totals = totals.entry(name.clone()).or_default().clone();
            under_way.entry(name.clone()).or_insert_with(|| {
                tasks.spawn(async move {
                    let Ok(Some(cluster)) = manager.handle.cluster(&name).await else { return };
                    let spark = SparkState::of(&cluster.annotations);
                    if spark.is_none() && !groups.iter().any(is_sampled) {
                        return;
                    }
                    let own = lock(&slots)
                        .entry(cluster.tenant)
                        .or_insert_with(|| Semaphore::new(CLUSTERS_AT_ONCE).into())
                        .clone();
                    let _permit = own.acquire().await;
                    if let Err(error) = sample_cluster(&manager, &name, spark, groups, &totals).await {
                        tracing::debug!("cannot sample cluster {name}: {error:#}");
                    }
                })
            });
        }
    }
}

async fn watched(manager: &Manager) -> Result<Vec<WatchedGroup>, Error> {
    Ok(manager.handle.read(|session| session.list_watched()).await?)
}

async fn sample_cluster(
    manager: &Manager,
    name: &str,
    state: Option<SparkState>,
    groups: Vec<WatchedGroup>,
    totals: &Mutex<TaskTotals>,
) -> Result<()> {
    let containers = manager.handle.all_containers(name).await?;
    let mut spark = None;
    if let Some(state) = state {
        let mut survey = rest::survey(&containers, &state).await;
        survey.iter_mut().for_each(|survey| survey.compare_with(&mut lock(totals)));
        let shares = survey.iter().flat_map(|survey| shares::divide(survey, &state, &containers)).collect();
        share_out(manager, name, &state, shares).await;
        // Without a report, nothing moves.
        let pinned = survey.as_ref().map(|survey| pins::pinned(survey, &containers));
        let pinned = pinned.or_else(|| rest::are_simulated(&containers).then(Vec::new));
        if let Some(pinned) = pinned.filter(|_| groups.iter().any(needs_pins)) {
            let name = name.to_owned();
            manager
                .handle
                .write(move |session| session.report_pinned(&name, &pinned))
                .await?
                .map_err(Error::Refused)?;
        }
        spark = Some((survey, state));
    }
    for WatchedGroup { group, metric, .. } in groups {
        let sample = match (resource_of(&metric), &spark) {
            (Some(resource), _) => usage::sample(&manager.runtime, &running(&containers, &group), resource).await,
            (None, Some((survey, spark))) if metric == BACKLOG => {
                backlog::sample(survey, &spark.offers, &group, &containers)
            }
            (None, _) => continue,
        };
        report(manager, name, &group, sample).await?;
    }
    Ok(())
}

async fn share_out(manager: &Manager, cluster: &str, state: &SparkState, shares: Vec<Share<'_>>) {
    let waits = shares.iter().filter_map(|share| Some((share.driver.group.clone(), share.waits.clone()?)));
    manager.waits.set(cluster, waits.collect());
    let told = shares.iter().filter_map(|share| {
        Some(agent::send_limit(share.driver.endpoint.as_ref()?, state.secret.as_deref(), share.limit))
    });
    // A driver that has not heard is told again in the next round.
    let _ = tokio::time::timeout(PAUSE, join_all(told)).await;
}

/// Reports a metric's total to the cluster's groups that follow it, and returns their names.
pub async fn push(manager: &Manager, cluster: &str, metric: &str, thousandths: u64) -> Result<BTreeSet<String>, Error> {
    if !is_pushed(metric) {
        return Err(invalid(format!("Berth measures {metric} itself; push a metric under a name of your own")));
    }
    if manager.caller.tenant().is_some() {
        // A metric can grow it.
        manager.caller.check_priority(manager.cluster(cluster).await?.priority)?;
        manager.caller.check_runtime(&manager.runtime)?;
    }
    let watching =
        watched(manager).await?.into_iter().filter(|group| group.cluster == cluster && group.metric == metric);
    let groups: BTreeSet<String> = watching.map(|watched| watched.group).collect();
    if groups.is_empty() {
        let state = manager.cluster(cluster).await?.state;
        return Err(refused(
            "not-found",
            format!("cluster {cluster} is {state}, with no group that follows {metric:?}"),
        ));
    }
    for group in &groups {
        report(manager, cluster, group, total(metric, thousandths, true)).await?;
    }
    Ok(groups)
}

async fn report(manager: &Manager, cluster: &str, group: &str, sample: Sample) -> Result<(), Error> {
    let (cluster, group, caller) = (cluster.to_owned(), group.to_owned(), manager.caller.clone());
    let reported = manager.handle.write(move |session| {
        if caller.tenant().is_some()
            && let Err(refusal) = caller.own(&cluster, session.get_cluster(&cluster)?)
        {
            return Ok(Err(refusal));
        }
        session.report_sample(&cluster, &group, &sample)
    });
    reported.await?.map_err(Error::Refused)
}
