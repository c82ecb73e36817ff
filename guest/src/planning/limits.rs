//! Explains the limits: what can never fit, and what has to wait.

use std::cmp::Reverse;

use super::applicant::{Need, needs, total_size};
use super::improve::Packing;
use super::{Demand, FIRST_TURN, rescue};
use crate::clusters::{Groups, Terms};
use crate::constraints::{Scope, Want};
use crate::contract::{Reason, Refusal};
use crate::ids::Name;
use crate::ledger::{Draft, Market, Obstacle};
use crate::manager::{Manager, counted};
use crate::refusal;
use crate::resources::{Resources, describe_amount};

pub type PackingRank = (Reverse<usize>, u64, Resources);

impl Manager {
    /// Pods are drafted in falling order of this: those that the fewest offerings can hold, then the largest.
    pub(super) fn packing_rank(&self, want: &Want) -> PackingRank {
        (
            Reverse(self.market().holding(want).count()),
            want.size.dominant_share(&self.config.largest),
            want.size.clone(),
        )
    }

    /// Refuses groups that could not be admitted even with the whole fleet to themselves. `held_to` is the zone of
    /// the cluster's containers that stay.
    pub fn check_can_ever_fit(
        &self,
        cluster: &Name,
        groups: &Groups,
        terms: &Terms,
        held_to: Option<Name>,
    ) -> Result<(), Refusal> {
        let held_to = held_to.filter(|_| !terms.multi_zone);
        if let Some(reason) = self.unsuitable_group(cluster, groups, &self.scope(terms, held_to)) {
            return Err(refusal::never_fits(reason.message));
        }
        let zones = &self.config.zones;
        if !terms.multi_zone
            && zones.len() > 1
            && zones
                .iter()
                .all(|zone| self.unsuitable_group(cluster, groups, &self.scope(terms, Some(zone.clone()))).is_some())
        {
            let message = "no one zone has instance types for all of the groups; set multi_zone, or add a type";
            return Err(refusal::never_fits(message.to_owned()));
        }
        let quota = &self.config.tenants.of(&terms.tenant).quota;
        if quota.is_empty() && self.config.max_instances.is_none() {
            return Ok(());
        }
        let needs = needs(cluster, groups, &self.scope(terms, None), |_| 0);
        // A group that may be empty must still have room for one.
        let lent = groups.values().filter(|group| group.template.is_best_effort && group.count > 0);
        let ones = needs.iter().map(|need| &need.want.size).chain(lent.map(|group| group.size())).cloned();
        for size in [minimum_size(&needs)].into_iter().chain(ones) {
            if let Some(name) = quota.lack(&Resources::default(), &size) {
                return Err(refusal::never_fits(format!(
                    "it needs {name} = {}, but tenant {} has a quota of {}; \
                     ask for less, set a lower min_count, or have the quota raised",
                    describe_amount(name, size.get(name)),
                    terms.tenant,
                    quota.describe(name),
                )));
            }
        }
        let Some(limit) = self.config.max_instances else { return Ok(()) };
        let minimums = needs.into_iter().filter(|need| need.minimum > 0);
        let demands: Vec<_> = minimums
            .map(|need| Demand {
                cluster: cluster.clone(),
                revision: 0,
                group: need.group,
                want: need.want,
                count: need.minimum,
            })
            .collect();
        let pods = demands.iter().map(|demand| demand.count as usize).sum();
        if pods <= limit as usize || self.may_fit_within(limit, demands) {
            return Ok(());
        }
        Err(refusal::never_fits(format!(
            "{} of these sizes cannot fit within max_instances = {limit}; \
             ask for fewer or smaller ones, set a lower min_count, or raise max_instances",
            counted(pods, "container"),
        )))
    }

    /// How many a quick draft launches for these in an empty fleet, if it places them all. It sorts them as it takes them.
    pub(super) fn instances_for(&self, market: &Market, demands: &mut [Demand]) -> Option<usize> {
        let mut draft = Draft::default();
        demands.sort_by_cached_key(|demand| Reverse(self.packing_rank(&demand.want)));
        let all_fit = demands.iter().all(|demand| draft.place(market, 0, &demand.want, demand.count).left == 0);
        all_fit.then(|| draft.new_instances())
    }

    /// False only if it is proven that they cannot.
    fn may_fit_within(&self, limit: u32, mut demands: Vec<Demand>) -> bool {
        let market = Market { stock: &u32::MAX, headroom: limit as usize, ..self.market() };
        if self.instances_for(&market, &mut demands).is_some() {
            return true;
        }
        rescue::is_worth_a_search(&demands) && {
            let mut packing = Packing::from_scratch(&market, &demands, FIRST_TURN as u64);
            packing.run(FIRST_TURN);
            packing.bound() <= u64::from(limit)
        }
    }

    pub(super) fn unsuitable_group(&self, cluster: &Name, groups: &Groups, scope: &Scope) -> Option<Reason> {
        let mut pods = groups.iter().filter(|(_, group)| group.sidecar_of.is_none());
        pods.find_map(|(name, group)| self.unsuitable(name, &group.want(groups, cluster, name, scope.clone())))
    }

    /// Why no offering will do, if none will.
    fn unsuitable(&self, group: &str, want: &Want) -> Option<Reason> {
        if self.market().holding(want).next().is_some() {
            return None;
        }
        let offerings = &self.config.offerings;
        let eligible: Vec<_> = offerings.iter().filter(|offering| want.rule.accepts(offering)).collect();
        if eligible.is_empty() && !offerings.is_empty() {
            let counts =
                self.count_offerings(want).into_iter().map(|tally| format!("{} {}", tally.count, tally.message));
            let message = format!(
                "no instance type suits group {group} ({}); change its placement, or configure a type that does",
                counts.collect::<Vec<_>>().join(", "),
            );
            return Some(Reason::new("no-match", message));
        }
        if want.rule.ports as usize > self.config.ports.len() {
            let message = format!(
                "a container of group {group} needs {} ports, but the setting `ports` has {}; widen that range",
                want.rule.ports,
                self.config.ports.len(),
            );
            return Some(Reason::new("too-large", message));
        }
        if eligible.iter().any(|offering| offering.room.fits(&want.size)) {
            let message = format!(
                "no instance type has enough devices for a container of group {group} and its sidecars, \
                since a fraction must be on a single device; ask for less, or configure a larger instance type"
            );
            return Some(Reason::new("too-large", message));
        }
        let mut largest = Resources::default();
        eligible.iter().for_each(|offering| largest.cover(&offering.room));
        let kind = if eligible.len() < offerings.len() { "instance type that it may use" } else { "instance type" };
        let mut cause = match largest.lack(&want.size) {
            Some(resource) => format!(
                "{resource} = {}, but the most that an {kind} has is {}",
                describe_amount(resource, want.size.get(resource)),
                describe_amount(resource, largest.get(resource)),
            ),
            None => format!("{}, but no {kind} has all of that", want.size),
        };
        if let Some(offering) = eligible.iter().find(|offering| offering.capacity.fits(&want.size)) {
            cause += &match self.undersize_of(offering) {
                Some(undersize) => format!(" ({undersize})"),
                None => format!(", after a reserve of {}", offering.reserve),
            };
        }
        let zone =
            want.rule.scope.zone.as_ref().map(|zone| format!(" in the cluster's zone, {zone}")).unwrap_or_default();
        let message = format!(
            "a container of group {group} needs {cause}{zone}; ask for less, or configure a larger instance type"
        );
        Some(Reason::new("too-large", message))
    }

    /// Why a cluster that lacks room has not been given it.
    pub fn planning_reason(&self, name: &Name) -> Reason {
        if self.records.clusters[name].is_paused {
            return Self::pause_reason(name);
        }
        let (cluster, needs) = (&self.records.clusters[name], self.needs_in(name, self.zone_of(name)));
        let obstacle = self.planner.blocked.get(name);
        let mut reason = match obstacle.and_then(|obstacle| self.obstacle_reason(*obstacle, &cluster.terms, &needs)) {
            Some(reason) => reason,
            None if needs.is_empty() && cluster.is_active() => self.best_effort_reason(&cluster.terms, &cluster.groups),
            None => Reason::new("planning", "looking for room"),
        };
        if cluster.preempted_at.is_some() {
            reason.message.insert_str(0, "it was preempted, and waits to come back: ");
        }
        reason
    }

    pub(super) fn obstacle_reason(&self, obstacle: Obstacle, terms: &Terms, needs: &[Need]) -> Option<Reason> {
        match obstacle {
            Obstacle::MaxInstances => {
                let limit = self.config.max_instances.unwrap_or_default();
                let message = format!(
                    "there is not enough room within max_instances = {limit}; stop another cluster, \
                     release empty instances that are too small, or raise the limit"
                );
                Some(Reason::new("max-instances", message))
            }
            Obstacle::Unavailable => {
                let market = self.market();
                let would_do = needs.iter().flat_map(|need| market.holding(&need.want)).map(|(offering, _)| offering);
                let most_telling =
                    would_do.min_by_key(|offering| (!self.is_troubled(*offering), market.stock.available(*offering)));
                most_telling.map(|offering| self.shortage_reason(offering))
            }
            Obstacle::JobLimit => Some(Reason::new(
                "job-max-instances",
                "tasks wait for room, since the job's max_instances allows no more launches, or one of its instances is suspect",
            )),
            Obstacle::Held => Some(self.held_reason()),
            Obstacle::Memory => Some(self.memory_reason()),
            Obstacle::Quota => {
                let (quota, used) = (&self.config.tenants.of(&terms.tenant).quota, self.tenancy.used(&terms.tenant));
                let all = total_size(&needs.iter().map(|need| (need, need.total)).collect::<Vec<_>>());
                let name = quota.lack(&used, &minimum_size(needs)).or_else(|| quota.lack(&used, &all))?;
                let message = format!(
                    "tenant {} has {} in use of its quota of {}; stop some of its work, or have the quota raised",
                    terms.tenant,
                    describe_amount(name, used.get(name)),
                    quota.describe(name),
                );
                Some(Reason::new("quota", message))
            }
            Obstacle::Unsuitable => needs.iter().find_map(|need| self.unsuitable(&need.group, &need.want)),
        }
    }
}

fn minimum_size(needs: &[Need]) -> Resources {
    total_size(&needs.iter().map(|need| (need, need.minimum)).collect::<Vec<_>>())
}
