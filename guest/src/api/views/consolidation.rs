//! What consolidation could do, as `berth consolidate` and `berth cost` show it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::base::{ContainerId, InstanceId, Name};
use crate::controllers::consolidation::hold;
use crate::model::wit::{self, Blocker, Reason, Step};
use crate::scheduler::consolidation::{Pin, Plan, Survey};
use crate::scheduler::{Bind, Target};
use crate::state::State;

pub fn survey(state: &State) -> wit::Survey {
    let Survey { plans, blockers, is_complete } = Survey::of(state);
    let sources: Vec<_> = plans.iter().flat_map(|plan| &plan.sources).map(|source| source.id).collect();
    let mut blockers: Vec<_> = blockers.into_iter().map(|(group, cost)| blocker(state, group, cost)).collect();
    blockers.sort_by_key(|blocker| Reverse((blocker.per_hour, blocker.instances)));
    wit::Survey {
        under_way: state.emptying().iter().map(|id| id.to_string()).collect(),
        steps: plans.iter().map(|plan| step(state, plan, &sources)).collect(),
        blockers,
        hold: hold(state),
        is_complete,
        extensions: Vec::new(),
    }
}

fn step(state: &State, plan: &Plan, all_sources: &[InstanceId]) -> Step {
    let mut pods = BTreeMap::<_, Vec<ContainerId>>::new();
    for pod in plan.sources.iter().flat_map(|source| &source.pods).rev() {
        let container = &state.containers()[pod];
        pods.entry((&container.cluster, &container.group)).or_default().push(*pod);
    }
    let (mut moves, mut launches) = (Vec::new(), Vec::new());
    for bind in &plan.proposal.binds {
        let mut targets = members(state, bind).filter(|id| !all_sources.contains(id));
        for _ in 0..bind.copies {
            launches.extend(bind.offering().map(|offering| state.config().offerings[offering].name.to_string()));
            let target = targets.next().map(|id| id.to_string());
            for (demand, each) in bind.pods.iter().map(|(index, each)| (&plan.proposal.demands[*index], *each)) {
                let left = pods.entry((&demand.cluster, &demand.group)).or_default();
                let containers = (0..each).filter_map(|_| left.pop()).map(|pod| &state.containers()[&pod]);
                moves.extend(containers.map(|container| wit::Move {
                    container: container.name.clone(),
                    cluster: container.cluster.to_string(),
                    source: container.instance.to_string(),
                    target: target.clone(),
                    extensions: Vec::new(),
                }));
            }
        }
    }
    let (code, cause) = plan.cause.describe();
    Step {
        instances: plan.sources.iter().map(|source| source.id.to_string()).collect(),
        cause: Reason::new(code, cause),
        moves,
        launches,
        saving: plan.saving,
        due_in: plan.due_in,
        extensions: Vec::new(),
    }
}

fn members<'a>(state: &'a State, bind: &Bind) -> impl Iterator<Item = InstanceId> + use<'a> {
    let class = if let Target::Class(class) = &bind.target { state.ledger().classes().get(class) } else { None };
    class.into_iter().flatten().map(|((_, id), _)| *id)
}

fn blocker(state: &State, (cluster, group, pin): (Name, Name, Pin), (instances, per_hour): (u32, u64)) -> Blocker {
    let (code, message) = pin.describe();
    Blocker {
        tenant: state.tenant_of(&cluster).to_string(),
        cluster: cluster.to_string(),
        group: group.to_string(),
        reason: Reason::new(code, message),
        instances,
        per_hour,
        extensions: Vec::new(),
    }
}
