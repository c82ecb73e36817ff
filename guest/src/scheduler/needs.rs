//! What a cluster lacks.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::catalog;
use crate::base::Name;
use crate::model::{Ask, Group, Groups, Resources, Scope, Zone};
use crate::state::State;

/// What one group lacks.
pub struct Need {
    pub group: Name,
    pub ask: Ask,
    /// To reach its `min_count`.
    pub minimum: u32,
    pub total: u32,
    /// Other groups cannot start without it.
    pub leads: bool,
    pub is_run: bool,
}

pub fn total_size(parts: &[(&Need, u32)]) -> Resources {
    parts.iter().fold(Resources::default(), |sum, (need, count)| sum.plus(&need.ask.size, *count))
}

pub fn minimum_size(needs: &[Need]) -> Resources {
    total_size(&needs.iter().map(|need| (need, need.minimum)).collect::<Vec<_>>())
}

/// What a stored cluster lacks, were it held to this zone.
pub fn needs_in(state: &State, name: &Name, zone: Option<Zone>) -> Vec<Need> {
    let cluster = &state.clusters()[name];
    let placed = |group: &Name| state.index(name).members(group).count();
    needs_of(name, &cluster.groups, &state.scope(&cluster.settings, zone), placed)
}

/// What a cluster lacks, given how many containers each group has. Sidecars go with their groups.
pub fn needs_of(cluster: &Name, groups: &Groups, scope: &Scope, placed: impl Fn(&Name) -> u32) -> Vec<Need> {
    let pod_of = |name| groups.get(name).and_then(|group| group.sidecar_of.as_ref()).unwrap_or(name);
    let leaders: BTreeSet<&Name> =
        groups.values().filter_map(|group| group.template.after.as_ref()).map(pod_of).collect();
    let mut short: Vec<_> =
        groups.iter().filter(|(name, group)| group.is_planned() && group.count > placed(name)).collect();
    short.sort_by_key(|(_, group)| group.position);
    let need = |(name, group): (&Name, &Group)| {
        let (leads, placed) = (leaders.contains(name), placed(name));
        Need {
            group: name.clone(),
            ask: group.ask(groups, cluster, name, scope.clone()),
            minimum: group.min_count().saturating_sub(placed),
            total: group.count - placed,
            leads,
            is_run: group.role.is_run(),
        }
    };
    short.into_iter().map(need).collect()
}

pub type PackingRank = (Reverse<usize>, u64, Resources);

/// Pods are simulated in falling order of this: those that the fewest offerings can hold, then the largest.
pub fn packing_rank(state: &State, ask: &Ask) -> PackingRank {
    (
        Reverse(catalog::catalog(state).holding(ask).count()),
        ask.size.dominant_share(&state.config().largest),
        ask.size.clone(),
    )
}
