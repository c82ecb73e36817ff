//! Jobs: tasks that run to completion, each at least once.

use super::{clusters, validation};
use crate::base::{LONGEST_DURATION, Name};
use crate::controllers::history::lifetimes;
use crate::controllers::stopping::endings;
use crate::model::wit::{JobSpec, Refusal};
use crate::model::{
    CheckedSpec, Group, Outcome, Placement, Role, TASK_GROUP, WorkloadKind, announcement, bytes_of_groups, check_name,
    check_workload, cluster_of_job, extensions, from_properties, invalid, refusal, template_spec,
};
use crate::scheduler::feasibility;
use crate::state::{Job, JobChange, State, Work};

const MOST_TASKS: u32 = 100_000;

const MOST_LIVE_TASKS: usize = 1_000_000;

const MOST_RETRIES: u32 = 100;

pub fn submit(state: &mut State, spec: JobSpec) -> Result<(), Refusal> {
    check_name("job", &spec.name)?;
    extensions::refuse_any(&spec.extensions)?;
    check_workload(&spec.annotations)?;
    let (name, tenant) = (Name::from(spec.name), state.config().tenants.find(spec.tenant.as_deref())?);
    match state.jobs().get(&name) {
        Some(known) if known.tenant == tenant => return Ok(()),
        Some(_) => {
            return Err(refusal::in_use(format!("job {name} belongs to another tenant; choose another name")));
        }
        None => {}
    }
    if !(1..=MOST_TASKS).contains(&spec.tasks) {
        return Err(invalid(format!("a job can have from 1 to {MOST_TASKS} tasks, not {}", spec.tasks)));
    }
    if spec.retries > MOST_RETRIES {
        return Err(invalid(format!("retries can be at most {MOST_RETRIES}, not {}", spec.retries)));
    }
    let (live, more) = (&state.tenants().live_tasks, spec.tasks as usize);
    let own = live.get(&tenant).copied().unwrap_or(0);
    tenant.check_limit(
        "tasks in jobs that are under way",
        MOST_LIVE_TASKS,
        own + more,
        live.values().sum::<usize>() + more,
    )?;
    let template = template_spec::lone_template("a task", spec.template)?;
    let timeout = spec.task_timeout.into_iter().chain(spec.timeout).min();
    let lifetime = lifetimes::expected(state, &tenant, &spec.annotations, timeout);
    let job = Job {
        tenant: tenant.clone(),
        priority: spec.priority,
        tasks: spec.tasks,
        size: template.resources.clone(),
        ranking: spec.ranking.parse()?,
        retries: spec.retries,
        task_timeout: spec.task_timeout.map(|limit| limit.min(LONGEST_DURATION)),
        timeout: spec.timeout.map(|limit| limit.min(LONGEST_DURATION)),
        max_instances: spec.max_instances,
        annotations: from_properties(spec.annotations),
        created_at: state.now(),
        ..Job::default()
    };
    let (count, placement) = (spec.tasks, Placement::try_from(spec.placement)?.into());
    let group = Group {
        role: Role::Task(name.clone()),
        count,
        asked: count,
        min_count: Some(1),
        lifetime,
        template,
        placement,
        ..Group::default()
    };
    let (cluster, kind) = (cluster_of_job(&name), WorkloadKind::Job(name.clone()));
    let home = CheckedSpec::lone_group(cluster, kind, tenant, spec.priority, (TASK_GROUP.into(), group));
    // Each task leaves a record, which takes less than a container does.
    validation::check_allotment(
        state,
        &home.settings.tenant,
        1,
        count.div_ceil(2) as usize,
        bytes_of_groups(&home.groups),
    )?;
    feasibility::check_can_ever_fit(state, &home.name, &home.groups, &home.settings, None)?;

    state.add_job(name, job);
    clusters::update(state, home);
    Ok(())
}

pub fn cancel(state: &mut State, name: &str) -> Result<(), Refusal> {
    state.jobs().get(name).ok_or_else(|| refusal::unknown_job(name))?;
    endings::finish_job(state, &name.into(), Outcome::cancelled());
    Ok(())
}

pub fn reconcile(state: &mut State, name: &Name) {
    let Some(job) = state.jobs().get(name).filter(|job| !job.is_over) else { return };
    if let Some(timeout) = job.timeout.filter(|_| job.ended.is_none())
        && state.has_timed_out(job.created_at, timeout, Work::Job(name.clone()))
    {
        endings::finish_job(state, name, Outcome::timed_out(timeout));
    }
    let cluster = cluster_of_job(name);
    if state.jobs()[name].ended.is_some() && !state.clusters().contains(&cluster) {
        state.change_job(name, JobChange::Over);
    }
    let job = &state.jobs()[name];
    if job.announced != job.state() {
        let reason = job.ended.as_ref().filter(|_| job.is_over).and_then(|(outcome, _)| outcome.reason());
        let (tenant, present) = (job.tenant.clone(), job.state());
        state.log_event_of(
            Some(tenant),
            &format!("job-{present}"),
            Some(&cluster),
            announcement("job", name, present, reason),
        );
        state.change_job(name, JobChange::Announced(present));
    }
}
