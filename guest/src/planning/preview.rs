//! Plans for a request that has not been made. It takes the same steps as a real plan, short of carrying it out.

use std::collections::{BTreeMap, BTreeSet};

use super::applicant::{Applicant, needs};
use super::drafting::Drafting;
use super::improve::{self, Packing};
use super::preemption::Forecast;
use super::turns::Ticket;
use super::{Demand, LATER_TURN, rescue};
use crate::clusters::{Phase, Proposal};
use crate::contract::{self, ClusterSpec, Extension, ExtensionValue, PlannedLaunch, Property, Reason, Refusal, Share};
use crate::ids::{ContainerId, InstanceId, Name};
use crate::ledger::{Bin, Obstacle};
use crate::manager::Manager;
use crate::packing::Objective;
use crate::refusal;
use crate::work::Budget;

const MOST_PREVIEWS: usize = 64;

pub struct Preview {
    proposal: Proposal,
    /// By group.
    kept: BTreeMap<Name, u32>,
    drafting: Drafting,
    /// Once the draft is complete, if there is anything to search for.
    packing: Option<(Vec<Demand>, Packing)>,
}

impl Manager {
    pub fn begin_preview(&mut self, spec: ClusterSpec, replace: bool) -> Result<u64, Refusal> {
        let proposal = self.check_proposal(spec, replace)?;
        let Proposal { name, groups, terms, .. } = &proposal;
        let (kept, leaving) = self.kept_and_leaving(&proposal);
        let is_queued = self
            .records
            .clusters
            .get(name)
            .is_none_or(|cluster| !matches!(cluster.phase, Phase::Starting | Phase::Ran));
        let zone = self.zone_of(name).filter(|_| !terms.multi_zone && kept.values().any(|count| *count > 0));
        let is_live = self.records.clusters.get(name).is_some_and(|cluster| cluster.is_live());
        let (arrival, since) =
            is_live.then(|| self.ticket_of(name)).map_or((u64::MAX, self.now), |old| (old.arrival, old.since));
        let applicant = Applicant {
            ticket: Ticket { tenant: terms.tenant.clone(), priority: terms.priority, arrival, since },
            name: name.clone(),
            revision: 0,
            is_queued,
            zones: self.zones_to_choose_from(name, groups, terms, zone.is_some()),
            needs: needs(name, groups, &self.scope(terms, zone), |group| kept.get(group).copied().unwrap_or(0)),
        };
        let mut drafting = Drafting::new(self, vec![applicant], Some(name));
        for (instance, containers) in leaving {
            drafting.draft.suppose_leaving(&self.ledger, instance, &containers);
            let used = drafting.turns.used(self, &terms.tenant);
            containers.iter().for_each(|id| used.subtract(&self.records.containers[id].size, 1));
        }
        let ticket = self.planner.next_revision().wrapping_add(self.nonce.value & !u64::from(u32::MAX));
        self.planner.previews.insert(ticket, Preview { proposal, kept, drafting, packing: None });
        if self.planner.previews.len() > MOST_PREVIEWS {
            self.planner.previews.pop_first();
        }
        Ok(ticket)
    }

    /// Containers that are drained first keep their room for now, so they are neither.
    fn kept_and_leaving(
        &self,
        proposal: &Proposal,
    ) -> (BTreeMap<Name, u32>, BTreeMap<InstanceId, BTreeSet<ContainerId>>) {
        let (mut kept, mut leaving) = (BTreeMap::new(), BTreeMap::<_, BTreeSet<_>>::new());
        let Some(cluster) = self.records.clusters.get(&proposal.name) else { return (kept, leaving) };
        for (name, old) in &cluster.groups {
            let is_outdated = proposal.outdated.contains(name);
            let wanted = proposal.groups.get(name).filter(|_| !is_outdated).map_or(0, |group| group.count);
            let count = self.rosters[&proposal.name].members(name).count();
            kept.insert(name.clone(), count.min(wanted));
            if old.sidecar_of.is_none() && (is_outdated || old.template.drain.is_none()) {
                let victims = self.choose_victims(&proposal.name, name, count.saturating_sub(wanted) as usize);
                for id in victims.into_iter().flat_map(|id| self.pod_of(id)) {
                    leaving.entry(self.records.containers[&id].instance).or_default().insert(id);
                }
            }
        }
        (kept, leaving)
    }

    pub fn continue_preview(&mut self, ticket: u64) -> Result<Option<contract::Plan>, Refusal> {
        let gone = || refusal::not_found("that plan was dropped, for newer ones or by a restart; ask again".to_owned());
        let mut preview = self.planner.previews.remove(&ticket).ok_or_else(gone)?;
        let plan = self.take_further(&mut preview);
        if plan.is_none() {
            self.planner.previews.insert(ticket, preview);
        }
        Ok(plan)
    }

    fn take_further(&self, preview: &mut Preview) -> Option<contract::Plan> {
        let market = preview.drafting.market(self);
        if let Some((demands, packing)) = &mut preview.packing {
            if !packing.run(LATER_TURN) {
                return None;
            }
            let bins = packing.result(demands, &market);
            let (demands, bound) = (std::mem::take(demands), if bins.is_some() { packing.bound() } else { 0 });
            return Some(self.describe_plan(preview, &demands, &bins.unwrap_or_default(), bound));
        }
        let drafting = &mut preview.drafting;
        if !drafting.advance(self, &mut Budget::new(LATER_TURN)) {
            return None;
        }
        let (steps, outcome) = (self.config.search_steps, &drafting.outcomes[0]);
        let lacks_room = !matches!(outcome.obstacle, Some(Obstacle::Quota | Obstacle::Held));
        if outcome.is_turned_away && lacks_room && rescue::is_worth_a_search(drafting.minimums(outcome)) {
            let demands = drafting.minimums(outcome).to_vec();
            let packing = Packing::rescue(self, &market, &drafting.draft, &demands, steps);
            preview.packing = Some((demands, packing));
            return None;
        }
        let bins = drafting.take_bins(&market);
        if improve::new_instances(&bins) == 0 {
            return Some(self.describe_plan(preview, &preview.drafting.demands, &bins, 0));
        }
        let packing = Packing::improve(self, &market, &drafting.draft, &drafting.demands, bins, steps);
        preview.packing = Some((std::mem::take(&mut drafting.demands), packing));
        None
    }

    fn describe_plan(&self, preview: &Preview, demands: &[Demand], bins: &[Bin], bound: u64) -> contract::Plan {
        let Preview { proposal: Proposal { name, groups, terms, .. }, kept, drafting, .. } = preview;
        let needs_in =
            |zone| needs(name, groups, &self.scope(terms, zone), |group| kept.get(group).copied().unwrap_or(0));
        let lacking: u32 = needs_in(None).iter().map(|need| need.total).sum();
        let pods = |bin: &Bin| bin.contents.iter().map(|(_, each)| each * bin.copies).sum::<u32>();
        let obstacle = drafting.outcomes[0].obstacle;
        let may_preempt =
            obstacle.is_some_and(Obstacle::allows_preemption) && bins.iter().map(pods).sum::<u32>() < lacking;
        let forecast = may_preempt.then(|| {
            let zone = self.zone_of(name);
            let choice = self.zones_to_choose_from(name, groups, terms, zone.is_some());
            let zones = if choice.is_empty() { vec![zone] } else { choice.into_iter().map(Some).collect() };
            self.forecast_preemption(&preview.proposal, &zones.into_iter().map(needs_in).collect::<Vec<_>>())
        });
        let Forecast { victims, instances } = forecast.flatten().unwrap_or_default();

        // Each with its offering if it is new, its number of copies, and its containers by group, sidecars included.
        let with_sidecars = |pods: &mut dyn Iterator<Item = (&Name, u32)>| {
            let mut counts = BTreeMap::<Name, u32>::new();
            for (group, each) in pods {
                groups[group]
                    .sidecars
                    .iter()
                    .chain([group])
                    .for_each(|group| *counts.entry(group.clone()).or_default() += each);
            }
            counts
        };
        let drafted = bins.iter().filter(|_| victims.is_empty()).map(|bin| {
            let mut pods = bin.contents.iter().map(|(demand, each)| (&demands[*demand].group, *each));
            (bin.offering(), bin.copies, with_sidecars(&mut pods))
        });
        let preempting = instances.iter().map(|(offering, pods)| {
            (*offering, 1, with_sidecars(&mut pods.iter().map(|(group, each)| (group, *each))))
        });
        let (mut launches, mut value) = (BTreeMap::<_, u32>::new(), 0);
        let (mut placed, mut reused_containers, mut reused_instances) = (0, 0, 0);
        for (offering, copies, contents) in drafted.chain(preempting) {
            let containers = contents.values().sum::<u32>() * copies;
            placed += containers;
            let Some(offering) = offering else {
                (reused_containers, reused_instances) = (reused_containers + containers, reused_instances + copies);
                continue;
            };
            let (count, weight) = (u64::from(copies), self.config.offerings[offering].weight);
            value += improve::by_objective(self.config.objective, count, count * weight).0;
            *launches.entry((offering, contents)).or_default() += copies;
        }
        let launch = |((offering, contents), count): ((usize, BTreeMap<Name, u32>), u32)| {
            let offering = &self.config.offerings[offering];
            PlannedLaunch {
                instance_type: offering.key.instance_type.to_string(),
                zone: offering.key.zone.as_deref().map(str::to_owned),
                market: offering.key.market.as_deref().map(str::to_owned),
                price: offering.price,
                count,
                containers: contents
                    .into_iter()
                    .map(|(group, count)| Share { group: group.to_string(), count })
                    .collect(),
                extensions: Vec::new(),
            }
        };
        let kept_containers: u32 = kept.values().sum();
        let wanted: u32 = groups.values().map(|group| group.count).sum();
        let waiting_containers = wanted.saturating_sub(kept_containers + placed);
        let reason = (waiting_containers > 0).then(|| {
            let Some(obstacle) = obstacle else { return self.best_effort_reason(terms, groups) };
            let reason = self.obstacle_reason(obstacle, terms, &needs_in(self.zone_of(name)));
            reason.unwrap_or_else(|| Reason::new("no-room", "there is no room in one zone"))
        });
        let victim = |(cluster, containers): (&Name, &u32)| Property {
            name: format!("{}/{cluster}", self.tenant_of(cluster)),
            value: containers.to_string(),
        };
        let value_of_victims = || ExtensionValue::Properties(victims.iter().map(victim).collect());
        let extension =
            (!victims.is_empty()).then(|| Extension { name: "victims".to_owned(), value: value_of_victims() });
        contract::Plan {
            kept_containers,
            reused_containers,
            reused_instances,
            launches: launches.into_iter().map(launch).collect(),
            waiting_containers,
            reason,
            objective: match self.config.objective {
                Objective::Count => contract::Objective::Count,
                Objective::Cost => contract::Objective::Cost,
            },
            value,
            bound: bound.min(value),
            extensions: extension.into_iter().collect(),
        }
    }
}
