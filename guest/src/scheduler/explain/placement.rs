//! Says why a container is where it is, and what stands in the way of another.

use std::collections::BTreeMap;

use super::{containers, limits};
use crate::base::{ContainerId, Name, counted};
use crate::model::wit::{Explanation, Reason, Refusal};
use crate::model::{Ask, refusal};
use crate::scheduler::survey;
use crate::state::{Choice, ContainerState, State};

/// Each costs a look at every instance. Groups that lack capacity come first.
const MOST_GROUPS: usize = 50;

pub fn explain(state: &State, name: &str) -> Result<Vec<Explanation>, Refusal> {
    if let Some(id) = state.find_container(name) {
        return Ok(vec![explain_container(state, id)]);
    }
    let unknown = || refusal::not_found(format!("there is no cluster or container named {name:?}"));
    let (cluster, name) = (state.clusters().get(name).ok_or_else(unknown)?, Name::from(name));
    let mut groups: Vec<_> = cluster.groups.iter().filter(|(_, group)| group.sidecar_of.is_none()).collect();
    groups.sort_by_key(|(group_name, group)| (unplaced(state, &name, group_name) == 0, group.position));
    Ok(groups.into_iter().take(MOST_GROUPS).map(|(group, _)| explain_group(state, &name, group)).collect())
}

fn unplaced(state: &State, cluster: &Name, group: &Name) -> u32 {
    if state.clusters()[cluster].is_live() { state.shortfall(cluster, group) } else { 0 }
}

fn explain_group(state: &State, cluster: &Name, group: &Name) -> Explanation {
    let mut explanation = counts(state, cluster, group);
    if explanation.unplaced > 0 {
        explanation.reasons.push(limits::planning_reason(state, cluster));
    }
    let mut choices = BTreeMap::new();
    let members = state.index(cluster).members(group).by_dispensability();
    members.for_each(|id| *choices.entry(state.containers()[&id].choice).or_default() += 1);
    for (choice, containers) in choices {
        let (code, how) = describe(choice);
        explanation.reasons.push(Reason::new(code, format!("{} {how}", counted(containers, "container"))));
    }
    explanation
}

fn explain_container(state: &State, id: ContainerId) -> Explanation {
    let container = &state.containers()[&id];
    let main = state.main_of(container);
    let instance = &state.instances()[&container.instance];
    let (code, how) = describe(container.choice);
    let (used, label) = (state.ledger().used(container.instance), instance.label(container.instance));
    let mut reasons = vec![
        Reason::new(code, format!("it {how}")),
        Reason::new("instance", format!("instance {label} is of type {}; its containers hold {used}", instance.key)),
    ];
    if main.group != container.group {
        reasons.push(Reason::new("sidecar", format!("it shares its instance with {}, whose sidecar it is", main.name)));
    }
    if !container.state.is_leaving() {
        let Ask { constraints, .. } = state.ask_of(main);
        let placement = &constraints.placement;
        let offering = instance.offering.map(|offering| &state.config().offerings[offering]);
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
            constraints
                .scope
                .zone
                .iter()
                .map(|zone| Reason::new(zone.kind(), format!("its cluster is held to {} {zone}", zone.kind()))),
        );
        if constraints.tag.is_some() {
            let crowd = counted(constraints.tally(state.ledger().left_on(container.instance).1) as usize, "container");
            let limit =
                placement.max_per_instance.map_or("spread".to_owned(), |most| format!("max_per_instance = {most}"));
            reasons.push(Reason::new("spread", format!("its group has {crowd} there, under {limit}")));
        }
    }
    reasons.extend((container.state != ContainerState::Running).then(|| containers::container_reason(state, id)));
    Explanation {
        group: container.group.to_string(),
        container: Some(container.name.clone()),
        instance: Some(container.instance.to_string()),
        reasons,
        ..counts(state, &container.cluster, &main.group)
    }
}

/// The counts, with no reasons yet.
fn counts(state: &State, cluster: &Name, group: &Name) -> Explanation {
    let groups = &state.clusters()[cluster].groups;
    let ask = groups.get(group).map(|spec| spec.ask(groups, cluster, group, state.scope_of(cluster)));
    Explanation {
        cluster: cluster.to_string(),
        group: group.to_string(),
        container: None,
        instance: None,
        unplaced: unplaced(state, cluster, group),
        reasons: Vec::new(),
        instances: ask.iter().flat_map(|ask| survey::count_instances(state, ask)).collect(),
        offerings: ask.iter().flat_map(|ask| survey::count_offerings(state, ask)).collect(),
        extensions: Vec::new(),
    }
}

/// Completes a sentence that begins with one container or several.
fn describe(choice: Choice) -> (&'static str, &'static str) {
    match choice {
        Choice::Launch => ("launched", "went into a launch, which was packed for what the fleet had no capacity for"),
        Choice::Existing => ("reused", "took the best-fitting capacity that the fleet already had"),
        Choice::Ordered => ("ordered", "took capacity that had already been ordered, since none was ready"),
        Choice::Moved => ("moved", "moved to ready capacity, which appeared during the wait for other capacity"),
        Choice::Preempting => ("preempted", "got capacity by preemption, since launching could not help"),
        Choice::Ranked => ("ranked", "took the instance that its job's ranking chose"),
        Choice::Assigned => ("assigned", "went where an outside scheduler put it"),
        Choice::Consolidated => ("consolidated", "replaced a container on an instance that could then be given up"),
        Choice::Spare => ("spare", "borrowed capacity that other containers leave unused"),
        Choice::Inherited => ("inherited", "took over the capacity of a container that had ended"),
    }
}
