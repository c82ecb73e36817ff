//! Runs: containers that run to completion.
//!
//! While a run is under way it is a group of one in its cluster, so it is scheduled, placed and unplaced like any
//! other. It differs only in that whatever ends its container decides the outcome, unless it has a retry left.

use super::{clusters, validation};
use crate::base::{LONGEST_DURATION, Millis, Name};
use crate::controllers::bad_instances::trials;
use crate::controllers::history::lifetimes;
use crate::controllers::stopping::endings;
use crate::model::wit::{Home, Property, Refusal, RunSpec};
use crate::model::{
    CheckedSpec, Group, Groups, Outcome, Placement, Role, align_with_runs, announcement, check_name, check_workload,
    extensions, from_properties, group_of_run, refusal, refuse_reserved_cluster_name, template_spec, wit,
};
use crate::scheduler::feasibility;
use crate::state::{ClusterChange, CostAccount, Retries, Run, RunChange, State, Work};

const MOST_IN_A_CLUSTER: usize = 1000;

const MOST_RETRIES: u32 = 100;

const AFTER_OWN_GROUPS: u64 = 1 << 32;

pub fn submit(state: &mut State, mut spec: RunSpec) -> Result<(), Refusal> {
    let needs = extensions::take_text(&mut spec.extensions, extensions::NEEDS_GROUP).map(Name::from);
    let retries = extensions::take_count(&mut spec.extensions, extensions::RETRIES).map(check_retries).transpose()?;
    check_name("run", &spec.name)?;
    extensions::refuse_any(&spec.extensions)?;
    check_workload(&spec.annotations)?;
    let name = Name::from(spec.name);
    if state.runs().contains(&name) {
        return Ok(());
    }
    let is_ephemeral = matches!(spec.home, Home::Ephemeral(_));
    let mut home = check_home(state, spec.home)?;
    let mut group = check_group(&name, &home.groups, spec.template, spec.placement, needs)?;
    validation::check_allotment(state, &home.settings.tenant, 0, 1, group.bytes())?;

    // It may have to wait for other runs, but it must fit beside the cluster.
    let mut together = home.groups.clone();
    together.retain(|_, group| !group.role.is_run());
    together.insert(group_of_run(&name), group.clone());
    align_with_runs(&mut together);
    feasibility::check_can_ever_fit(state, &home.name, &together, &home.settings, state.zone_of(&home.name))?;

    group.position = AFTER_OWN_GROUPS + state.next_arrival();
    group.lifetime = lifetimes::expected(state, &home.settings.tenant, &spec.annotations, spec.timeout);
    add(state, &name, &home, is_ephemeral, spec.timeout, retries, spec.annotations);
    if is_ephemeral {
        home.groups.values_mut().for_each(|own| own.lifetime = group.lifetime);
        home.groups.insert(group_of_run(&name), group);
        align_with_runs(&mut home.groups);
        clusters::update(state, home);
    } else {
        let group = Group { min_count: Some(0), ..group };
        state.change_cluster(&home.name, ClusterChange::RunAdded(group_of_run(&name), group.into()));
        trials::steer_new_run(state, &home.name);
    }
    Ok(())
}

pub fn add(
    state: &mut State,
    name: &Name,
    home: &CheckedSpec,
    is_ephemeral: bool,
    timeout: Option<Millis>,
    retries: Option<Box<Retries>>,
    annotations: Vec<Property>,
) {
    let run = Run {
        cluster: home.name.clone(),
        tenant: home.settings.tenant.clone(),
        is_ephemeral,
        timeout: timeout.map(|timeout| timeout.min(LONGEST_DURATION)),
        annotations: from_properties(annotations),
        created_at: state.now(),
        retries,
        bound_at: None,
        cost: state.config().keeps_bill.then(CostAccount::default),
        started: None,
        ended: None,
        is_over: false,
        is_placement: home.kind.scheduler().is_some(),
        announced: "",
    };
    state.add_run(name.clone(), run);
}

fn check_retries(count: u64) -> Result<Box<Retries>, Refusal> {
    let allowed = u32::try_from(count).ok().filter(|count| *count <= MOST_RETRIES);
    let allowed =
        allowed.ok_or_else(|| refusal::invalid(format!("a run can have {MOST_RETRIES} retries, not {count}")))?;
    Ok(Retries { allowed, ..Retries::default() }.into())
}

fn check_home(state: &State, home: Home) -> Result<CheckedSpec, Refusal> {
    let name = match home {
        Home::Ephemeral(spec) if state.clusters().get(&*spec.name).is_some_and(|cluster| cluster.is_live()) => {
            let message =
                format!("there is already a cluster named {}; an ephemeral one needs a name of its own", spec.name);
            return Err(refusal::in_use(message));
        }
        Home::Ephemeral(spec) => return validation::check_cluster(state, spec, false),
        Home::Shared(name) => name,
    };
    refuse_reserved_cluster_name(&name)?;
    let cluster = state.clusters().get(&*name).ok_or_else(|| refusal::unknown_cluster(&name))?;
    if !cluster.is_live() {
        return Err(refusal::stopping(format!("cluster {name} has been stopped; bring it up again first")));
    }
    if cluster.runs().len() >= MOST_IN_A_CLUSTER {
        return Err(refusal::limit(format!("cluster {name} already has {MOST_IN_A_CLUSTER} runs under way")));
    }
    Ok(CheckedSpec::cluster(name.into(), cluster.groups.clone(), cluster.settings.clone()))
}

fn check_group(
    name: &Name,
    others: &Groups,
    template: wit::Template,
    placement: wit::Placement,
    needs: Option<Name>,
) -> Result<Group, Refusal> {
    let template = template_spec::template(template, others, None)?;
    let is_own_group = |name: &Name| others.get(name).is_some_and(|group| !group.role.is_run());
    if template.drain.is_some() {
        return Err(refusal::invalid("a run is never drained, so its template must have no `drain`"));
    }
    if template.after.as_ref().is_some_and(|leader| !is_own_group(leader)) {
        return Err(refusal::invalid("after: a run can start after a group of its cluster, but not after another run"));
    }
    let placement = Placement::try_from(placement)?.into();
    if let Some(needed) = needs.as_ref().filter(|needed| !is_own_group(needed)) {
        return Err(refusal::invalid(format!("it needs the group {needed:?}, which its cluster does not have")));
    }
    Ok(Group { role: Role::Run(name.clone()), count: 1, asked: 1, template, placement, needs, ..Group::default() })
}

pub fn cancel(state: &mut State, name: &str) -> Result<(), Refusal> {
    state.runs().get(name).ok_or_else(|| refusal::not_found(format!("there is no run named {name:?}")))?;
    endings::finish_run(state, &name.into(), Outcome::cancelled());
    Ok(())
}

pub fn reconcile(state: &mut State, name: &Name) {
    let Some(run) = state.runs().get(name).filter(|run| !run.is_over) else { return };
    if let Some(timeout) = run.timeout.filter(|_| run.ended.is_none())
        && state.has_timed_out(run.created_at, timeout, Work::Run(name.clone()))
    {
        endings::finish_run(state, name, Outcome::timed_out(timeout));
    }
    let run = &state.runs()[name];
    let is_bound = || state.index(&run.cluster).members(&group_of_run(name)).all().next().is_some();
    if run.ended.is_none() && run.bound_at.is_none() && run.started.is_none() && is_bound() {
        state.change_run(name, RunChange::Bound);
    }
    if state.container_of_run(name).is_none() && !state.is_last_attempt_leaving(name) {
        let run = &state.runs()[name];
        if run.ended.is_some() {
            state.change_run(name, RunChange::Over);
        } else if run.retries.is_some() {
            let next = state.index(&run.cluster).members(&group_of_run(name)).by_dispensability().next();
            next.into_iter().for_each(|id| state.wake(Work::Container(id)));
        }
    }
    let (run, present) = (&state.runs()[name], state.run_state(name));
    if run.announced != present {
        let reason = run.ended.as_ref().filter(|_| run.is_over).and_then(|(outcome, _)| outcome.reason());
        let (tenant, cluster) = (run.tenant.clone(), run.cluster.clone());
        state.log_event_of(
            Some(tenant),
            &format!("run-{present}"),
            Some(&cluster),
            announcement("run", name, present, reason),
        );
        state.change_run(name, RunChange::Announced(present));
    }
}
