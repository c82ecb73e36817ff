//! Containers as users see them.

use crate::base::ContainerId;
use crate::model::wit::{ContainerStatus, Endpoint, Refusal};
use crate::model::{class_of, refusal};
use crate::state::State;

pub fn container_page(
    state: &State,
    tenant: Option<&str>,
    cluster: Option<&str>,
    after: Option<&str>,
    limit: usize,
) -> Result<Vec<ContainerStatus>, Refusal> {
    let parse = |id| ContainerId::parse(id).ok_or_else(|| refusal::invalid(format!("{id:?} is not a valid cursor")));
    let after = after.map(parse).transpose()?;
    let ids = match (cluster, tenant) {
        (Some(name), _) => {
            let known = state.clusters().get(name);
            let seen = known.filter(|known| tenant.is_none_or(|tenant| tenant == &*known.settings.tenant));
            seen.ok_or_else(|| refusal::unknown_cluster(name))?;
            Some(&state.index(name).all)
        }
        (None, Some(tenant)) => state.tenants().usage(&tenant.into()).map(|usage| &usage.containers),
        (None, None) => Some(state.containers().ids()),
    };
    Ok(ids.into_iter().flat_map(|ids| ids.after(after)).take(limit).map(|id| container_status(state, id)).collect())
}

pub fn container_status(state: &State, id: ContainerId) -> ContainerStatus {
    let container = &state.containers()[&id];
    ContainerStatus {
        id: container.name.clone(),
        cluster: container.cluster.to_string(),
        group: container.group.to_string(),
        state: container.state.name().to_owned(),
        instance: container.instance.to_string(),
        provider_id: state.instances()[&container.instance].provider_id.as_deref().map(str::to_owned),
        tenant: state.tenant_of(&container.cluster).to_string(),
        resources: container.request_amounts(),
        limits: container.limits().to_amounts(),
        class: class_of(&container.size, container.limits.as_deref()).to_owned(),
        endpoint: endpoint_of(state, id),
        extensions: Vec::new(),
    }
}

pub fn endpoint_of(state: &State, id: ContainerId) -> Option<Endpoint> {
    let container = &state.containers()[&id];
    Some(Endpoint { address: state.address_of(container)?.to_string(), ports: container.port_list() })
}
