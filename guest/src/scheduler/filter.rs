//! Whether a pod may go somewhere: the hard placement rules.
//!
//! Some callers use only one half of [`check`], so a rule belongs in `exclusion` or in `allowed_beside`.

use std::fmt;

use crate::base::InstanceId;
use crate::model::{Ask, Constraints, Offering, Resources, Scope, Selector, Tallies, Zone, most_pods};
use crate::state::{Eligibility, State};

/// An instance, a class of equal instances, or an offering to launch.
pub struct Candidate<'a> {
    pub offering: &'a Offering,
    /// What the caller counts as free there.
    pub free: Resources,
    /// The containers there, of the groups that count theirs.
    pub tallies: &'a Tallies,
}

impl<'a> Candidate<'a> {
    /// With all that is unclaimed there. It fails for an instance that is gone, or takes no new containers.
    pub fn instance(state: &'a State, id: InstanceId) -> Result<Self, Mismatch<'a>> {
        let offering = &state.config().offerings[open_offering(state, id).ok_or(Mismatch::Closed)?];
        let (free, tallies) = state.ledger().left_on(id);
        Ok(Self { offering, free, tallies })
    }

    pub fn launch(offering: &'a Offering) -> Self {
        Self { offering, free: offering.allocatable.clone(), tallies: const { &Tallies::new() } }
    }
}

/// The offering of an instance that takes new containers.
pub fn open_offering(state: &State, id: InstanceId) -> Option<usize> {
    match state.ledger().info(id)?.eligibility {
        Eligibility::Eligible(offering) => Some(offering),
        _ => None,
    }
}

/// The first test that a candidate fails.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Mismatch<'a> {
    Closed,
    Excluded(Exclusion<'a>),
    /// It has this many of the group, which is the most allowed.
    Crowded(u32),
    /// It has too little of this resource.
    Lacks(&'a str),
}

/// Why an offering will not do, whatever its size.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Exclusion<'a> {
    SetAside,
    Selector(&'a Selector),
    Taint(&'a str),
    Zone(&'a Zone),
}

/// Completes a sentence that begins with an instance.
impl fmt::Display for Exclusion<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::SetAside => out.write_str("not open to this tenant"),
            Self::Selector(selector) => write!(out, "ruled out by the need for {selector}"),
            Self::Taint(taint) => write!(out, "ruled out by the taint {taint}"),
            Self::Zone(zone) => write!(out, "outside the cluster's {}, {zone}", zone.kind()),
        }
    }
}

/// How many pods the candidate can take, or why it can take none.
pub fn check<'a>(ask: &'a Ask, candidate: &Candidate<'a>) -> Result<u32, Mismatch<'a>> {
    let constraints = &ask.constraints;
    if let Some(exclusion) = exclusion(constraints, candidate.offering) {
        return Err(Mismatch::Excluded(exclusion));
    }
    match count_in(ask, &candidate.free, constraints.tally(candidate.tallies)) {
        0 => Err(match candidate.free.lack(&ask.size).filter(|_| allowance(constraints, candidate.tallies) > 0) {
            Some(resource) => Mismatch::Lacks(resource),
            None => Mismatch::Crowded(constraints.placement.max_per_instance.unwrap_or(0)),
        }),
        count => Ok(count),
    }
}

/// The half of [`check`] that depends only on the offering, so a scan needs it once for all of its instances.
fn exclusion<'a>(constraints: &'a Constraints, offering: &'a Offering) -> Option<Exclusion<'a>> {
    let Constraints { placement, scope, .. } = constraints;
    let selector = || placement.require.iter().find(|selector| !selector.matches(offering));
    let taint = || offering.taints.iter().find(|taint| !placement.tolerate.contains(*taint));
    (selector().map(Exclusion::Selector))
        .or_else(|| taint().map(|taint| Exclusion::Taint(taint)))
        .or_else(|| outside_scope(scope, offering))
}

pub fn accepts(constraints: &Constraints, offering: &Offering) -> bool {
    exclusion(constraints, offering).is_none()
}

pub fn outside_scope<'a>(scope: &'a Scope, offering: &Offering) -> Option<Exclusion<'a>> {
    let is_ours = match (&offering.tenant, &scope.partition) {
        (Some(owner), partition) => partition.as_ref().is_some_and(|partition| partition.tenant == *owner),
        (None, partition) => partition.as_ref().is_none_or(|partition| partition.uses_shared),
    };
    let is_open = scope.pools.as_ref().is_none_or(|pools| pools.contains(offering.key.pool_name()));
    if !is_ours || !is_open || scope.reserved.as_ref().is_some_and(|reserved| reserved.contains(&offering.name)) {
        return Some(Exclusion::SetAside);
    }
    scope.zone.as_ref().filter(|zone| !zone.has(offering)).map(Exclusion::Zone)
}

/// The other half of [`check`]: how many fit in `free`, beside `peers` of their own group.
pub fn count_in(ask: &Ask, free: &Resources, peers: u32) -> u32 {
    free.count_of(&ask.size).min(allowed_beside(&ask.constraints, peers))
}

/// How many more an instance may get, whatever their size.
pub fn allowance(constraints: &Constraints, tallies: &Tallies) -> u32 {
    allowed_beside(constraints, constraints.tally(tallies))
}

fn allowed_beside(constraints: &Constraints, peers: u32) -> u32 {
    constraints.placement.max_per_instance.map_or(u32::MAX, |most| most.saturating_sub(peers))
}

/// How many a new instance of the offering holds.
pub fn count_on_new(ask: &Ask, offering: &Offering) -> u32 {
    match count_in(ask, &offering.allocatable, 0) {
        count if count > 0 && accepts(&ask.constraints, offering) => count.min(most_on(&ask.constraints, offering)),
        _ => 0,
    }
}

/// How many the ports and the devices of a new instance are enough for.
pub fn most_on(constraints: &Constraints, offering: &Offering) -> u32 {
    let by_ports = offering.ports.checked_div(constraints.ports).unwrap_or(u32::MAX);
    by_ports.min(most_pods(&constraints.devices, &offering.allocatable))
}
