//! Tenants as users see them.

use std::collections::BTreeSet;

use crate::base::Millis;
use crate::controllers::costs;
use crate::model::Tenant;
use crate::model::wit::{Spend, TenantStatus};
use crate::scheduler::catalog;
use crate::state::State;

pub fn tenant_statuses(state: &State, now: Millis, only: Option<&str>) -> Vec<TenantStatus> {
    let known = state.config().tenants.names().chain(state.tenants().names());
    let names: BTreeSet<&Tenant> = known.filter(|name| only.is_none_or(|only| only == &***name)).collect();
    let (pool, spends) = (catalog::pool(state), costs::spend_by_tenant(state, now));
    let status = |tenant: &Tenant| {
        let (policy, usage) = (state.config().tenants.of(tenant), state.tenants().usage(tenant));
        let (mut admitted_clusters, mut queued_clusters, mut waiting_containers) = (0, 0, 0);
        for name in usage.into_iter().flat_map(|usage| &usage.clusters) {
            let cluster = &state.clusters()[name];
            if cluster.is_live() && cluster.kind.scheduler().is_none() {
                *if cluster.is_active() { &mut admitted_clusters } else { &mut queued_clusters } += 1;
                let lacking = cluster.groups.iter().map(|(group, spec)| {
                    u64::from(spec.count.saturating_sub(state.index(name).members(group).count()))
                });
                waiting_containers += lacking.sum::<u64>();
            }
        }
        let used = state.tenants().used(tenant);
        let dominant = used.dominant(&pool);
        TenantStatus {
            name: tenant.to_string(),
            weight: policy.weight,
            quota: policy.quota.to_amounts(),
            guarantee: policy.guarantee.to_amounts(),
            used: used.to_amounts(),
            best_effort: usage.map(|usage| usage.borrowed.to_amounts()).unwrap_or_default(),
            dominant_resource: dominant.map(|(name, _)| name.to_owned()),
            share: dominant.map_or(0, |(_, share)| share.round() as u64),
            spend: spends.get(&**tenant).copied().unwrap_or(Spend { amount: 0, per_hour: 0 }),
            admitted_clusters,
            queued_clusters,
            waiting_containers,
            extensions: Vec::new(),
        }
    };
    names.into_iter().map(status).collect()
}
