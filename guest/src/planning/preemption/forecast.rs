//! What a request that has not been made would preempt. The real one goes in several rounds, so it may differ a little.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::field::{Field, Site};
use super::search;
use crate::clusters::Proposal;
use crate::ids::Name;
use crate::manager::Manager;
use crate::planning::applicant::Need;

#[derive(Default)]
pub struct Forecast {
    /// By cluster: how many containers it would lose.
    pub victims: BTreeMap<Name, u32>,
    /// For each instance: the offering if it is to be launched, and how many pods of each group it would get.
    pub instances: Vec<(Option<usize>, BTreeMap<Name, u32>)>,
}

impl Manager {
    /// `None` unless it would evict something. `needs_by_zone` has what the request lacks, in each zone that it may choose.
    pub fn forecast_preemption(&self, proposal: &Proposal, needs_by_zone: &[Vec<Need>]) -> Option<Forecast> {
        let Proposal { name, terms, .. } = proposal;
        if !self.may_preempt(terms) || needs_by_zone.iter().flatten().any(|need| self.may_soon_launch(&need.want)) {
            return None;
        }
        let cover = self.cover_of(&terms.tenant, Some(proposal));
        let try_for = |needs: &[Need], count: &dyn Fn(&Need) -> u32, is_whole| {
            let mut parts: Vec<_> = needs.iter().map(|need| (need, count(need))).filter(|part| part.1 > 0).collect();
            parts.sort_by_cached_key(|(need, _)| Reverse(self.packing_rank(&need.want)));
            let claim = Some(self.claim(name, terms, &cover, &parts, is_whole))
                .filter(|claim| self.is_worth_a_search(claim))?;
            let field = Field::new(self, name, claim);
            let groups: Vec<Name> = parts.iter().map(|(need, _)| need.group.clone()).collect();
            search(&field).0.map(|attempt| (groups, field, attempt))
        };
        let attempts = needs_by_zone.iter().flat_map(|needs| {
            let minimum = try_for(needs, &|need| need.minimum, true);
            let may_grow = minimum.is_some() || needs.iter().all(|need| need.minimum == 0);
            let covered = |need: &Need| need.total.min(self.still_covered(&cover, name, need)).max(need.minimum);
            let grown = may_grow.then(|| [try_for(needs, &covered, false), try_for(needs, &|need| need.total, false)]);
            minimum.into_iter().chain(grown.into_iter().flatten().flatten())
        });
        let (groups, field, attempt) = attempts.min_by_key(|(_, _, attempt)| attempt.merit())?;

        let mut forecast = Forecast::default();
        for pod in attempt.evicted.iter().flat_map(|unit| &field.pods[field.pods_of(*unit)]) {
            *forecast.victims.entry(field.victims[pod.victim].name.clone()).or_default() += pod.containers;
        }
        let mut spots = BTreeMap::<usize, BTreeMap<Name, u32>>::new();
        for &(kind, spot) in &attempt.placed {
            *spots.entry(spot).or_default().entry(groups[kind].clone()).or_default() += 1;
        }
        let offering = |spot| if let Site::New(offering) = attempt.site_of(spot) { Some(offering) } else { None };
        forecast.instances.extend(spots.into_iter().map(|(spot, pods)| (offering(spot), pods)));
        Some(forecast).filter(|forecast| !forecast.victims.is_empty())
    }
}
