//! Runs as users see them.

use crate::base::Name;
use crate::model::extensions::{UPLOADS, of_integer, of_properties};
use crate::model::wit::{Extension, ExtensionValue, Reason, RunStatus};
use crate::model::{group_of_run, to_properties};
use crate::scheduler::explain::containers::container_reason;
use crate::scheduler::explain::limits;
use crate::state::{ContainerState, State};

pub fn run_page(
    state: &State,
    tenant: Option<&str>,
    cluster: Option<&str>,
    ended: Option<bool>,
    after: Option<&str>,
    limit: usize,
) -> Vec<RunStatus> {
    let runs = state.runs().among((ended == Some(false)).then_some(&state.retention().runs_under_way), after);
    let runs = runs.filter(|(_, run)| tenant.is_none_or(|tenant| tenant == &*run.tenant));
    let runs = runs.filter(|(_, run)| ended.is_none_or(|ended| ended == run.is_over));
    let page = runs.filter(|(_, run)| cluster.is_none_or(|cluster| cluster == &*run.cluster)).take(limit);
    page.filter_map(|(name, _)| run_status(state, name)).collect()
}

pub fn run_status(state: &State, name: &str) -> Option<RunStatus> {
    let name = Name::from(name);
    let run = state.runs().get(&name)?;
    let cluster = state.clusters().get(&run.cluster).filter(|_| run.ended.is_none());
    let uploads = cluster.and_then(|cluster| Some(cluster.groups.get(&group_of_run(&name))?.template.uploads.clone()));
    let earlier = run.retries.as_ref().map_or(&[][..], |retries| &retries.earlier);
    let containers = ExtensionValue::Texts(earlier.iter().map(|(container, _)| container.clone()).collect());
    let extensions = [
        uploads.and_then(|uploads| of_properties(UPLOADS, uploads)),
        run.bound_at.map(|at| of_integer("bound-at", at)),
        run.cost.as_ref().map(|cost| of_integer("cost", cost.spend(state.now()).amount)),
        (!earlier.is_empty()).then(|| Extension { name: "earlier-containers".to_owned(), value: containers }),
    ];
    Some(RunStatus {
        name: name.to_string(),
        tenant: run.tenant.to_string(),
        cluster: run.cluster.to_string(),
        is_ephemeral: run.is_ephemeral,
        state: state.run_state(&name).to_owned(),
        reason: run_reason(state, &name),
        container: run.started.as_ref().map(|(container, _)| container.clone()),
        exit: run.ended.as_ref().and_then(|(outcome, _)| outcome.exit()),
        created_at: run.created_at,
        started_at: earlier.first().or(run.started.as_ref()).map(|(_, at)| *at),
        ended_at: run.ended.as_ref().map(|(_, at)| *at),
        annotations: to_properties(run.annotations.clone()),
        extensions: extensions.into_iter().flatten().collect(),
    })
}

fn run_reason(state: &State, name: &Name) -> Option<Reason> {
    let run = &state.runs()[name];
    match &run.ended {
        Some((outcome, _)) => outcome.reason().or_else(|| Some(container_reason(state, state.container_of_run(name)?))),
        None => match state.index(&run.cluster).members(&group_of_run(name)).by_dispensability().next() {
            Some(id) if state.containers()[&id].state == ContainerState::Running => None,
            Some(id) => Some(container_reason(state, id)),
            None => Some(limits::planning_reason(state, &run.cluster)),
        },
    }
}
