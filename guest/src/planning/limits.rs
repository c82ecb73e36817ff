//! Explains the limits: what can never fit, and what has to wait.

use std::cmp::Reverse;

use crate::clusters::Groups;
use crate::contract::{Reason, Refusal};
use crate::ids::Name;
use crate::ledger::{Draft, Ledger, Market, Obstacle};
use crate::manager::{Manager, counted};
use crate::refusal;
use crate::resources::{Resources, describe_amount};

impl Manager {
    /// Containers are packed in falling order of this.
    pub(super) fn packing_rank(&self, size: &Resources) -> (u64, Resources) {
        (size.dominant_share(&self.config.largest), size.clone())
    }

    /// Refuses groups that would not be admitted even with the whole fleet to themselves.
    pub fn check_can_ever_fit(&self, groups: &Groups) -> Result<(), Refusal> {
        if let Some(message) = self.too_large(groups) {
            return Err(refusal::never_fits(message));
        }
        let Some(limit) = self.config.max_instances else { return Ok(()) };
        let market = Market { offerings: &self.config.offerings, available: &|_| u32::MAX, headroom: limit as usize };
        let (empty, mut draft) = (Ledger::default(), Draft::default());
        let mut groups: Vec<_> = groups.values().collect();
        groups.sort_by_cached_key(|group| Reverse(self.packing_rank(&group.template.resources)));
        if groups
            .iter()
            .all(|group| draft.place(&empty, &market, 0, &group.template.resources, group.min_count()).1.is_none())
        {
            return Ok(());
        }
        let containers = counted(groups.iter().map(|group| group.min_count() as usize).sum(), "container");
        Err(refusal::never_fits(format!(
            "{containers} of these sizes cannot fit within max_instances = {limit}; \
             ask for fewer or smaller ones, set a lower min_count, or raise max_instances"
        )))
    }

    fn too_large(&self, groups: &Groups) -> Option<String> {
        let fits = |size| self.config.offerings.iter().any(|offering| offering.capacity.fits(size));
        let (name, group) = groups.iter().find(|(_, group)| !fits(&group.template.resources))?;
        let (size, largest) = (&group.template.resources, &self.config.largest);
        let cause = match size.iter().find(|(resource, amount)| *amount > largest.get(resource)) {
            Some((resource, amount)) => format!(
                "{resource} = {}, but the most that an instance type has is {}",
                describe_amount(resource, amount),
                describe_amount(resource, largest.get(resource)),
            ),
            None => {
                let all: Vec<_> =
                    size.iter().map(|(name, amount)| format!("{name} = {}", describe_amount(name, amount))).collect();
                format!("{}, but no instance type has all of that", all.join(" and "))
            }
        };
        Some(format!("a container of group {name} needs {cause}; ask for less, or configure a larger instance type"))
    }

    /// Why a cluster that lacks room has not been given it.
    pub fn planning_reason(&self, cluster: &Name) -> Reason {
        let looking = || Reason::new("planning", "looking for room");
        match self.planner.blocked.get(cluster) {
            None => looking(),
            Some(Obstacle::MaxInstances) => {
                let limit = self.config.max_instances.unwrap_or_default();
                let message = format!(
                    "there is not enough room within max_instances = {limit}; stop another cluster, or raise the limit"
                );
                Reason::new("max-instances", message)
            }
            Some(Obstacle::Unavailable) => {
                let groups = self.records.clusters[cluster].groups.iter();
                let short: Vec<_> = groups.filter(|(name, _)| self.shortfall(cluster, name) > 0).collect();
                let would_do = (0..self.config.offerings.len()).filter(|offering| {
                    let capacity = &self.config.offerings[*offering].capacity;
                    short.iter().any(|(_, group)| capacity.fits(&group.template.resources))
                });
                let most_telling = would_do.min_by_key(|offering| !self.is_troubled(*offering));
                most_telling.map_or_else(looking, |offering| self.shortage_reason(offering))
            }
            Some(Obstacle::TooLarge) => {
                Reason::new("too-large", self.too_large(&self.records.clusters[cluster].groups).unwrap_or_default())
            }
        }
    }
}
