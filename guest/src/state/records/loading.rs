//! Completes and checks the records that have been read back from the journal.

use super::container::ContainerState;
use super::instance::{Instance, InstanceState};
use super::job::task_key;
use super::tables::Records;
use crate::model::wit::Refusal;
use crate::model::{Role, TASK_GROUP, WorkloadKind, cluster_of_job, group_of_run, refusal};

/// Works out the kinds of workload, which are stored only as parts of names.
pub fn restore_kinds(records: &mut Records) {
    for name in records.clusters.keys() {
        let cluster = records.clusters.edit_unstored(&name);
        cluster.kind = WorkloadKind::from_name(&name);
        cluster.groups.iter_mut().for_each(|(name, group)| group.role = Role::from_name(&cluster.kind, name));
    }
    for id in records.containers.keys() {
        let container = records.containers.edit_unstored(&id);
        if let Some(cluster) = records.clusters.get(&container.cluster) {
            // The group of a run that has ended is gone before its container is.
            let role = cluster.groups.get(&container.group).map(|group| group.role.clone());
            container.role = role.unwrap_or_else(|| Role::from_name(&cluster.kind, &container.group));
            container.lifetime = cluster.groups.get(&container.group).and_then(|group| group.lifetime);
        }
    }
    for name in records.runs.keys() {
        let run = records.runs.edit_unstored(&name);
        run.is_placement = WorkloadKind::from_name(&run.cluster).scheduler().is_some();
    }
}

/// The rest of the manager follows references without checking, so a partial journal must be caught here.
pub fn check_references(records: &Records) -> Result<(), Refusal> {
    let checks = [missing_from_fleet, missing_from_containers, missing_from_runs, missing_from_jobs];
    let missing = checks.into_iter().find_map(|check| check(records));
    missing.map_or(Ok(()), |what| Err(refusal::invalid(format!("the journal is incomplete: it lacks {what}"))))
}

fn missing_from_fleet(records: &Records) -> Option<String> {
    if records.serials.is_empty() && records.clusters.len() + records.instances.len() > 0 {
        return Some("the serial numbers".to_owned());
    }
    let (id, _) = records.instances.iter().find(|(_, instance)| {
        matches!(instance.state, InstanceState::Requested(launch) if !records.launches.contains(&launch))
    })?;
    Some(format!("the launch of instance {id}"))
}

fn missing_from_containers(records: &Records) -> Option<String> {
    records.containers.iter().find_map(|(_, container)| {
        let stays = !container.state.is_leaving();
        let is_usable = |instance: &Instance| container.state == ContainerState::Waiting || instance.is_ready();
        let part = match records.clusters.get(&container.cluster) {
            None => "cluster",
            Some(cluster) if stays && !cluster.groups.contains_key(&container.group) => "group",
            _ if !records.instances.get(&container.instance).is_some_and(is_usable) => "instance",
            _ if stays && container.pod.is_some_and(|main| !records.containers.contains(&main)) => "pod",
            _ => return None,
        };
        Some(format!("the {part} of container {}", container.name))
    })
}

fn missing_from_runs(records: &Records) -> Option<String> {
    for (name, run) in records.runs.iter().filter(|(_, run)| run.ended.is_none()) {
        if !records.clusters.get(&run.cluster).is_some_and(|cluster| cluster.groups.contains_key(&group_of_run(name))) {
            return Some(format!("the cluster of run {name}"));
        }
    }
    let mut runs = records.clusters.iter().flat_map(|(_, cluster)| cluster.runs());
    runs.find(|run| !records.runs.contains(run)).map(|run| format!("run {run}"))
}

fn missing_from_jobs(records: &Records) -> Option<String> {
    for (name, job) in records.jobs.iter() {
        let cluster = records.clusters.get(&cluster_of_job(name));
        if job.ended.is_none() && !cluster.is_some_and(|cluster| cluster.groups.contains_key(TASK_GROUP)) {
            return Some(format!("the cluster of job {name}"));
        }
        if let Some(index) = (0..job.begun).find(|index| !records.tasks.contains(&task_key(name, *index))) {
            return Some(format!("task {index} of job {name}"));
        }
    }
    let mut jobs = records.clusters.iter().filter_map(|(_, cluster)| cluster.kind.job());
    jobs.find(|job| !records.jobs.contains(job)).map(|job| format!("job {job}"))
}
