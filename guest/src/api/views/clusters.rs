//! Clusters as users see them.

use super::{containers, groups};
use crate::base::{ContainerId, Name};
use crate::controllers::Billing;
use crate::model::extensions;
use crate::model::wit::{ClusterStatus, Exit, GroupStatus};
use crate::model::{WorkloadKind, class_of, to_properties, wit};
use crate::scheduler::explain::clusters::cluster_reason;
use crate::state::{ContainerState, State};

/// Those that users manage, in order.
pub fn cluster_names<'a>(
    state: &'a State,
    tenant: Option<&str>,
    after: Option<&'a str>,
) -> impl Iterator<Item = &'a Name> {
    let own = tenant.map(|tenant| state.tenants().usage(&tenant.into()).map(|usage| &usage.clusters));
    let clusters = (own != Some(None)).then(|| state.clusters().among(own.flatten(), after)).into_iter().flatten();
    clusters.filter(|(_, cluster)| cluster.kind == WorkloadKind::Cluster).map(|(name, _)| name)
}

pub fn cluster_status(state: &State, billing: &Billing, name: &str) -> Option<ClusterStatus> {
    let name = Name::from(name);
    let cluster = state.clusters().get(&name)?;
    let is_draining = |id: &ContainerId| state.containers()[id].state == ContainerState::Draining;
    let groups = cluster.groups_in_order().into_iter().map(|(group_name, group)| {
        let members = state.index(&name).members(group_name);
        let (request, limits) = group.template.request_and_limits();
        let (peak, oversized) = groups::describe_use(state, &name, group_name).unzip();
        GroupStatus {
            class: class_of(&request, limits.as_ref()).to_owned(),
            autoscale: group.autoscale.clone().map(Into::into),
            draining: (members.draining.len() + members.moving.iter().filter(is_draining).count()) as u32,
            scaling: groups::scaling_reason(state, &name, group_name),
            name: group_name.to_string(),
            count: group.count,
            min_count: group.min_count(),
            placed: members.count(),
            running: members.running.len() as u32,
            resources: group.template.resources.to_amounts(),
            endpoint: members.running.first().and_then(|id| containers::endpoint_of(state, id)),
            peak,
            oversized: oversized.flatten(),
            extensions: Vec::new(),
        }
    });
    let last_death = cluster.last_death.clone().map(|death| wit::Death {
        container: death.container,
        at: death.at,
        cause: death.cause,
        exit: Exit { code: death.exit_code, log_tail: death.log_tail, extensions: Vec::new() },
    });
    let held_to = state.zone_of(&name);
    Some(ClusterStatus {
        price: billing.rate_of(state, &name),
        tenant: cluster.settings.tenant.to_string(),
        priority: cluster.settings.priority,
        zone: held_to.as_ref().and_then(|zone| zone.name.as_deref()).map(str::to_owned),
        name: name.to_string(),
        state: state.cluster_state(&name).to_owned(),
        reason: cluster_reason(state, &name),
        created_at: cluster.created_at,
        groups: groups.collect(),
        last_death,
        annotations: to_properties(cluster.settings.annotations.clone()),
        extensions: extensions::of_pool(held_to.as_ref().and_then(|zone| zone.pool.as_deref())),
    })
}
