//! Which of a tenant's pods its guarantee covers.
//!
//! That follows from what has been asked for, never from what is placed, so no preemption changes it. Only what is
//! covered takes capacity back, and no other tenant takes it from that, which rules out cycles.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::base::Name;
use crate::model::{CheckedSpec, Resources, Tenant};
use crate::state::State;

/// How many pods, by cluster and group.
#[derive(Default)]
pub struct Guaranteed(BTreeMap<(Name, Name), u32>);

impl Guaranteed {
    pub fn of(&self, cluster: &Name, group: &Name) -> u32 {
        self.0.get(&(cluster.clone(), group.clone())).copied().unwrap_or(0)
    }
}

/// Higher priorities first; within one, minimums before growth, and each by arrival. With a `spec`, as if that
/// had been applied.
pub fn guaranteed_to(state: &State, tenant: &Tenant, spec: Option<&CheckedSpec>) -> Guaranteed {
    let (guarantee, mut cover) = (&state.config().tenants.of(tenant).guarantee, Guaranteed::default());
    let names =
        state.tenants().usage(tenant).filter(|_| !guarantee.is_empty()).into_iter().flat_map(|usage| &usage.clusters);
    let mut levels = BTreeMap::<_, BTreeMap<_, _>>::new();
    for (name, cluster) in names.map(|name| (name, &state.clusters()[name])).filter(|(_, cluster)| cluster.is_live()) {
        levels.entry(Reverse(cluster.settings.priority)).or_default().insert(cluster.arrival, name);
    }
    if let Some(CheckedSpec { name, settings, .. }) = spec.filter(|_| !guarantee.is_empty()) {
        let live = state.clusters().get(name).filter(|cluster| cluster.is_live());
        levels.values_mut().for_each(|level| level.retain(|_, other| *other != name));
        levels.entry(Reverse(settings.priority)).or_default().insert(live.map_or(u64::MAX, |live| live.arrival), name);
    }
    let groups = |name: &Name| {
        let proposed = spec.filter(|spec| spec.name == *name).map(|spec| &spec.groups);
        proposed.unwrap_or_else(|| &state.clusters()[name].groups).iter().filter(|(_, group)| group.is_planned())
    };
    let mut asked = Resources::default();
    for mut level in levels.into_values() {
        // All that a higher priority asks for counts, fit or not, since it could take a lower one's capacity.
        let mut given = asked.clone();
        level.values().flat_map(|name| groups(name)).for_each(|(_, group)| asked.add(group.size(), group.count));
        level.retain(|_, name| {
            let minimum =
                groups(name).fold(Resources::default(), |sum, (_, group)| sum.plus(group.size(), group.min_count()));
            let fits = guarantee.promises(&given, &minimum);
            given.add(&minimum, fits.into());
            fits
        });
        for (name, (group_name, group)) in level.values().flat_map(|name| groups(name).map(move |group| (name, group)))
        {
            let growth = (group.count - group.min_count()).min(guarantee.count_within(&given, group.size()));
            given.add(group.size(), growth);
            cover.0.insert((Name::clone(name), group_name.clone()), group.min_count() + growth);
        }
    }
    cover
}
