//! Says why a container is where it is, and what stands in the way of another.

use std::collections::BTreeMap;

use crate::constraints::{Objection, Tallies, Want};
use crate::containers::{Choice, ContainerState};
use crate::contract::{Explanation, Reason, Refusal, Tally};
use crate::ids::{ContainerId, Name};
use crate::ledger::Intake;
use crate::manager::{Manager, counted};
use crate::offering::Offering;
use crate::refusal;
use crate::resources::Resources;

/// Each costs a look at every instance. Groups that lack room come first.
const MOST_GROUPS: usize = 50;

/// The first test that an instance or an offering fails.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Verdict<'a> {
    Closed,
    Objected(Objection<'a>),
    Crowded(u32),
    Lacks(&'a str),
    Unavailable,
    MaxInstances(u32),
    Fits,
}

impl<'a> Verdict<'a> {
    fn of(want: &'a Want, offering: &'a Offering, room: &Resources, tallies: &Tallies) -> Self {
        match want.rule.objection(offering) {
            Some(objection) => Self::Objected(objection),
            None if want.rule.allowance(tallies) == 0 => {
                Self::Crowded(want.rule.placement.max_per_instance.unwrap_or(0))
            }
            None => room.lack(&want.size).map_or(Self::Fits, Self::Lacks),
        }
    }

    fn describe(&self) -> (&'static str, String) {
        match self {
            Self::Closed => ("closed", "closed to new containers".to_owned()),
            Self::Objected(objection) => {
                let code = match objection {
                    Objection::SetAside => "set-aside",
                    Objection::Selector(_) => "selector",
                    Objection::Taint(_) => "taint",
                    Objection::Zone(_) => "zone",
                };
                (code, objection.to_string())
            }
            Self::Crowded(most) => ("max-per-instance", format!("at max_per_instance = {most}")),
            Self::Lacks(resource) => ("resource", format!("short of {resource}")),
            Self::Unavailable => ("unavailable", "sold out, halted or at its limit".to_owned()),
            Self::MaxInstances(limit) => ("max-instances", format!("held back by max_instances = {limit}")),
            Self::Fits => ("fits", "able to take one more".to_owned()),
        }
    }
}

fn count<'a>(verdicts: impl Iterator<Item = Verdict<'a>>) -> Vec<Tally> {
    let mut counts = BTreeMap::new();
    verdicts.for_each(|verdict| *counts.entry(verdict).or_default() += 1);
    let tally = |(verdict, count): (Verdict, u32)| {
        let (code, message) = verdict.describe();
        Tally { code: code.to_owned(), message, count }
    };
    counts.into_iter().map(tally).collect()
}

impl Manager {
    pub fn explain(&self, name: &str) -> Result<Vec<Explanation>, Refusal> {
        if let Some(id) = self.find_container(name) {
            return Ok(vec![self.explain_container(id)]);
        }
        let unknown = || refusal::not_found(format!("there is no cluster or container named {name:?}"));
        let (cluster, name) = (self.records.clusters.get(name).ok_or_else(unknown)?, Name::from(name));
        let mut groups: Vec<_> = cluster.groups.iter().filter(|(_, group)| group.sidecar_of.is_none()).collect();
        groups.sort_by_key(|(group_name, group)| (self.unplaced(&name, group_name) == 0, group.position));
        Ok(groups.into_iter().take(MOST_GROUPS).map(|(group, _)| self.explain_group(&name, group)).collect())
    }

    fn unplaced(&self, cluster: &Name, group: &Name) -> u32 {
        if self.records.clusters[cluster].is_live() { self.shortfall(cluster, group) } else { 0 }
    }

    fn explain_group(&self, cluster: &Name, group: &Name) -> Explanation {
        let mut explanation = self.survey(cluster, group);
        if explanation.unplaced > 0 {
            explanation.reasons.push(self.planning_reason(cluster));
        }
        let mut choices = BTreeMap::new();
        let members = self.rosters[cluster].members(group).by_dispensability();
        members.for_each(|id| *choices.entry(self.records.containers[&id].choice).or_default() += 1);
        for (choice, containers) in choices {
            let (code, how) = describe(choice);
            explanation.reasons.push(Reason::new(code, format!("{} {how}", counted(containers, "container"))));
        }
        explanation
    }

    fn explain_container(&self, id: ContainerId) -> Explanation {
        let container = &self.records.containers[&id];
        let main = container.pod.and_then(|main| self.records.containers.get(&main)).unwrap_or(container);
        let instance = &self.records.instances[&container.instance];
        let (code, how) = describe(container.choice);
        let (used, label) = (self.ledger.used(container.instance), instance.label(container.instance));
        let mut reasons = vec![
            Reason::new(code, format!("it {how}")),
            Reason::new(
                "instance",
                format!("instance {label} is of type {}; its containers hold {used}", instance.key),
            ),
        ];
        if main.group != container.group {
            reasons.push(Reason::new(
                "sidecar",
                format!("it shares its instance with {}, whose sidecar it is", main.name),
            ));
        }
        if !container.state.is_leaving() {
            let Want { rule, .. } = self.want_of(main);
            let placement = &rule.placement;
            let offering = instance.offering.map(|offering| &self.config.offerings[offering]);
            for (code, verb, selectors) in
                [("selector", "requires", &placement.require), ("preference", "prefers", &placement.prefer)]
            {
                reasons.extend(selectors.iter().map(|selector| {
                    let is_met = offering.is_some_and(|offering| selector.matches(offering));
                    Reason::new(
                        code,
                        format!(
                            "it {verb} {selector}, which {}",
                            if is_met { "holds there" } else { "does not hold there" }
                        ),
                    )
                }));
            }
            reasons.extend(
                rule.scope.zone.iter().map(|zone| Reason::new("zone", format!("its cluster is held to zone {zone}"))),
            );
            if rule.tag.is_some() {
                let crowd = counted(rule.tally(self.ledger.left_on(container.instance).1) as usize, "container");
                let limit =
                    placement.max_per_instance.map_or("spread".to_owned(), |most| format!("max_per_instance = {most}"));
                reasons.push(Reason::new("spread", format!("its group has {crowd} there, under {limit}")));
            }
        }
        reasons.extend((container.state != ContainerState::Running).then(|| self.container_reason(id)));
        Explanation {
            group: container.group.to_string(),
            container: Some(container.name.clone()),
            instance: Some(container.instance.to_string()),
            reasons,
            ..self.survey(&container.cluster, &main.group)
        }
    }

    /// The counts, with no reasons yet.
    fn survey(&self, cluster: &Name, group: &Name) -> Explanation {
        let groups = &self.records.clusters[cluster].groups;
        let want = groups.get(group).map(|spec| spec.want(groups, cluster, group, self.scope_of(cluster)));
        Explanation {
            cluster: cluster.to_string(),
            group: group.to_string(),
            container: None,
            instance: None,
            unplaced: self.unplaced(cluster, group),
            reasons: Vec::new(),
            instances: want.iter().flat_map(|want| self.count_instances(want)).collect(),
            offerings: want.iter().flat_map(|want| self.count_offerings(want)).collect(),
            extensions: Vec::new(),
        }
    }

    fn count_instances(&self, want: &Want) -> Vec<Tally> {
        count(self.records.instances.iter().map(|(id, _)| {
            let Some(Intake::Any(offering)) = self.ledger.standing(*id).map(|standing| standing.intake) else {
                return Verdict::Closed;
            };
            let (room, tallies) = self.ledger.left_on(*id);
            Verdict::of(want, &self.config.offerings[offering], &room, tallies)
        }))
    }

    pub(super) fn count_offerings(&self, want: &Want) -> Vec<Tally> {
        let market = self.market();
        count(self.config.offerings.iter().enumerate().map(|(index, offering)| {
            match Verdict::of(want, offering, &offering.room, &Tallies::new()) {
                Verdict::Fits if market.stock.available(index) == 0 => Verdict::Unavailable,
                Verdict::Fits if market.headroom == 0 => Verdict::MaxInstances(self.config.max_instances.unwrap_or(0)),
                verdict => verdict,
            }
        }))
    }
}

/// Completes a sentence that begins with one container or several.
fn describe(choice: Choice) -> (&'static str, &'static str) {
    match choice {
        Choice::Launch => ("launched", "went into a launch, which was packed for what the fleet had no room for"),
        Choice::Existing => ("reused", "took the best-fitting room that the fleet already had"),
        Choice::Ordered => ("ordered", "took room that had already been ordered, since none was ready"),
        Choice::Moved => ("moved", "moved to ready room, which appeared during the wait for other room"),
        Choice::Preempting => ("preempted", "got room by preemption, since launching could not help"),
        Choice::Ranked => ("ranked", "took the instance that its job's ranking chose"),
        Choice::Assigned => ("assigned", "went where an outside scheduler put it"),
        Choice::Spare => ("spare", "borrowed room that other containers leave unused"),
        Choice::Inherited => ("inherited", "took over the room of a container that had ended"),
    }
}
