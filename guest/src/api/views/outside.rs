//! The fleet as an outside scheduler sees it. A snapshot is simply every change from the beginning.

use crate::base::{InstanceId, Name};
use crate::controllers::{Offers, OpenOffer};
use crate::model::Scope;
use crate::model::wit::{Changes, FrameworkStatus, InstanceRoom, Offer, Property, Refusal};
use crate::scheduler::filter;
use crate::state::{Eligibility, Framework, State};

pub fn read_changes(
    state: &mut State,
    tenant: Option<&str>,
    since: Option<&str>,
    limit: usize,
) -> Result<Changes, Refusal> {
    let tenant = tenant.map(|tenant| state.config().tenants.find(Some(tenant))).transpose()?;
    let epoch = format!("{:016x}", state.nonce().value);
    let feed = state.follow_ledger();
    // A version also says where its snapshot began: what was removed before that, its reader has never seen.
    let parse = |text: &str| {
        let (seen, began) = text.strip_prefix(&epoch)?.strip_prefix('-')?.split_once('-')?;
        let (seen, began): (u64, u64) = (seen.parse().ok()?, began.parse().ok()?);
        (feed.horizon..=feed.version).contains(&seen.max(began)).then_some((seen, began))
    };
    let known = since.and_then(parse);
    let (seen, began) = known.unwrap_or((0, feed.version));
    let page: Vec<_> = feed.after(seen).take(limit).collect();
    let seen = page.last().map_or(seen, |(version, _)| *version);
    let has_more = feed.after(seen).next().is_some();

    let scope = tenant.map(|tenant| state.tenant_scope(&tenant));
    let (present, gone): (Vec<_>, Vec<_>) = page.into_iter().partition(|(_, id)| state.instances().contains(id));
    Ok(Changes {
        version: format!("{epoch}-{seen}-{began}"),
        is_reset: known.is_none(),
        instances: present.into_iter().map(|(_, id)| instance_capacity(state, id, scope.as_ref())).collect(),
        removed: gone.into_iter().filter(|(version, _)| *version > began).map(|(_, id)| id.to_string()).collect(),
        has_more,
        extensions: Vec::new(),
    })
}

fn instance_capacity(state: &State, id: InstanceId, scope: Option<&Scope>) -> InstanceRoom {
    let info = state.ledger().info(id).cloned().unwrap_or_default();
    let offering = state.instances()[&id].offering.map(|offering| &state.config().offerings[offering]);
    let labels = offering.into_iter().flat_map(|offering| {
        let names = ["type", "zone", "market"].into_iter().chain(offering.labels.keys().map(String::as_str));
        names.filter_map(|name| Some(Property { name: name.to_owned(), value: offering.label(name)?.to_owned() }))
    });
    let is_ours = scope.zip(offering).is_none_or(|(scope, offering)| filter::outside_scope(scope, offering).is_none());
    InstanceRoom {
        id: id.to_string(),
        labels: labels.collect(),
        taints: offering.map(|offering| offering.taints.clone()).unwrap_or_default(),
        is_open: is_ours && matches!(info.eligibility, Eligibility::Eligible(_)),
        is_ready: info.has_booted,
        capacity: info.capacity.to_amounts(),
        free: state.ledger().left_on(id).0.to_amounts(),
        extensions: Vec::new(),
    }
}

pub fn offer(state: &State, instance: InstanceId, offer: &OpenOffer) -> Offer {
    Offer {
        id: offer.id(state),
        instance: instance_capacity(state, instance, None),
        resources: offer.free.to_amounts(),
        expires_at: offer.expires_at,
        extensions: Vec::new(),
    }
}

pub fn framework_statuses(state: &State, offers: &Offers, tenant: Option<&str>) -> Vec<FrameworkStatus> {
    let status = |(name, framework): (&Name, &Framework)| {
        let subscriber = offers.subscriber(name);
        FrameworkStatus {
            name: name.to_string(),
            tenant: framework.tenant.to_string(),
            is_active: subscriber.is_some(),
            used: state.tenants().used_by_scheduler(&framework.tenant, name).to_amounts(),
            offered: subscriber.map(|subscriber| subscriber.offered.to_amounts()).unwrap_or_default(),
            offers: subscriber.map_or(0, |subscriber| subscriber.offers.len() as u32),
            extensions: Vec::new(),
        }
    };
    let frameworks = state.frameworks().iter();
    frameworks.filter(|(_, framework)| tenant.is_none_or(|tenant| tenant == &*framework.tenant)).map(status).collect()
}
