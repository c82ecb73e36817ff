//! After a restore, takes in the containers that were started since the backup. Their labels tell what they hold.

use std::collections::BTreeMap;

use crate::base::{ContainerId, InstanceId, Name, Nonce};
use crate::model::wit::ListedContainer;
use crate::model::{Properties, Role, extensions, variables};
use crate::state::{Adoptee, ClusterChange, PortNumbers, State};

/// Returns whether it has. One that does not suit its group, or has none here, stays a stray.
pub fn adopt(state: &mut State, instance: InstanceId, listed: &mut ListedContainer) -> bool {
    let label = extensions::take_properties(&mut listed.extensions, "label");
    let is_wanted = state.awaits_acceptance() && listed.exit.is_none();
    let Some(adoptee) = is_wanted.then(|| identify(state, instance, &listed.id, &label)).flatten() else {
        return false;
    };

    let (cluster, group) = (adoptee.cluster.clone(), adoptee.group.clone());
    if state.shortfall(&cluster, &group) == 0 {
        let own = &state.clusters()[&cluster].groups[&group];
        let (count, grown_for) = (own.count + 1, own.grown_for.clone());
        state.change_cluster(&cluster, ClusterChange::Autoscaled { group: group.clone(), count, grown_for });
    }
    state.adopt(adoptee, instance);
    state.log_event(
        "adopted",
        Some(&cluster),
        format!("container {} was started after the backup, and is taken in", listed.id),
    );
    state.wake_followers_of(&cluster, group);
    true
}

fn identify(state: &State, instance: InstanceId, name: &str, label: &Properties) -> Option<Adoptee> {
    let [cluster, group] = ["cluster", "group"].map(|key| label.get(key).map(|text| Name::from(&**text)));
    let (cluster, group, id) = (cluster?, group?, ContainerId::parse(name)?);
    let own = state.clusters().get(&cluster).filter(|own| own.is_active())?.groups.get(&group)?;
    let under = |prefix: &'static str| {
        label.iter().filter_map(move |(key, value)| Some((key.strip_prefix(prefix)?.to_owned(), value)))
    };
    let ports = under("port.").map(|(name, text)| Some((name, text.parse().ok()?))).collect::<Option<PortNumbers>>()?;
    let numbers = |text: &String| text.split(',').map(|number| number.parse().ok()).collect::<Option<Vec<u32>>>();
    let devices =
        under("devices.").map(|(name, text)| Some((name, numbers(text)?))).collect::<Option<BTreeMap<_, _>>>()?;
    let held = under("resource.")
        .map(|(name, text)| Some((name, text.parse().ok()?)))
        .collect::<Option<BTreeMap<_, u64>>>()?;
    let size = own.template.request_and_limits().0.to_amounts();

    let leader = match &own.template.after {
        Some(leading) => Some(state.leader_of(&cluster, leading)?),
        None => None,
    };
    let mut told = leader.iter().flat_map(|leader| {
        variables::endpoint("BERTH_AFTER", &leader.address, leader.ports.iter().map(|(name, port)| (name, *port)))
    });
    // Until its fellows have been listed, a replacement cannot be told from growth.
    let is_listed = |fellow| {
        let at = state.containers()[&fellow].instance;
        at == instance || !state.instances()[&at].is_unchecked
    };
    let suits = own.role == Role::Service
        && own.sidecars.is_empty()
        && own.sidecar_of.is_none()
        && label.get("tenant").is_some_and(|tenant| **tenant == **state.tenant_of(&cluster))
        && held == size.into_iter().map(|amount| (amount.name, amount.value)).collect()
        && ports.len() == own.template.ports.len()
        && own.template.ports.iter().all(|name| ports.contains_key(name))
        && told.all(|(name, value)| label.get(&name) == Some(&value))
        && (state.shortfall(&cluster, &group) > 0 || own.autoscale.as_ref().is_none_or(|range| own.count < range.max))
        && id.0 < 1 << 48
        && id.name(&cluster, &group, Nonce::tag_of(name)) == name
        && !state.containers().contains(&id)
        && state.index(&cluster).members(&group).all().all(is_listed);
    drop(told);
    let address = label.get("address").map(|text| Name::from(&**text));
    suits.then(|| Adoptee { id, name: name.to_owned(), cluster, group, ports, devices, leader, address })
}
