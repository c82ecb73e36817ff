//! Service classes, and what containers really use.
//!
//! The ledger knows only requests, and never overcommits them. Measurements are not stored: without one, a container
//! is taken to use all that it requested.

mod best_effort;
mod pressure;

use std::collections::BTreeSet;
use std::ops::Bound;

use crate::containers::{Container, ContainerState};
use crate::contract::{Amount, DueInstance, Measurement, Millis, Refusal};
use crate::ids::{InstanceId, Name};
use crate::manager::Manager;
use crate::refusal::invalid;
use crate::resources::{Resources, describe_amount};

pub const MEASURED: [&str; 2] = ["memory", "cpus"];

/// How often an instance is measured, and how many at most in one call.
struct Pace {
    every: Millis,
    most: usize,
}

const CLOSE: Pace = Pace { every: 5000, most: 100 };
const ROUTINE: Pace = Pace { every: 30_000, most: 10 };
/// While best-effort work waits for room.
const SEARCHING: Pace = Pace { every: 10_000, most: 100 };

/// A container's use says little of what is to come until it has run for this long.
const SETTLES_AFTER: Millis = 60_000;
const STALE_AFTER: Millis = 180_000;

/// A peak is forgotten over about this long.
const PEAK_FADES_OVER: Millis = 300_000;

pub fn class_of(request: &Resources, limits: Option<&Resources>) -> &'static str {
    match limits {
        None => "guaranteed",
        Some(_) if request.memory == 0 => "best-effort",
        Some(_) => "burstable",
    }
}

/// The limits in full, if any is above the request.
pub fn check_limits(request: &Resources, given: &[Amount], is_best_effort: bool) -> Result<Option<Resources>, Refusal> {
    let mut limits = Resources::from_amounts(given).map_err(|refusal| refusal.within("limits"))?;
    if is_best_effort && !given.is_empty() {
        return Err(invalid("limits: those of best_effort work are its resources, so leave `limits` out"));
    }
    if let Some((name, _)) = request.iter().find(|(name, _)| is_best_effort && !MEASURED.contains(name)) {
        return Err(invalid(format!("best_effort: only memory and cpus can be lent, not {name}")));
    }
    for Amount { name, value } in given {
        let requested = request.get(name);
        if !MEASURED.contains(&name.as_str()) && *value != requested {
            return Err(invalid(format!("limits: only memory and cpus can be above the request, not {name}")));
        }
        if *value < requested {
            let [limit, requested] = [*value, requested].map(|amount| describe_amount(name, amount));
            return Err(invalid(format!("limits: {name} = {limit} is below the request of {requested}")));
        }
    }
    limits.cover(request);
    Ok((limits != *request).then_some(limits))
}

#[derive(Default)]
pub struct Usage {
    at: Millis,
    latest: Resources,
    /// It follows a rise at once, and a fall slowly.
    recent_peak: Resources,
}

impl Usage {
    fn add(&mut self, now: Millis, used: Resources) {
        let passed = u128::from(now - self.at);
        for name in MEASURED {
            let excess = u128::from(self.recent_peak.get(name).saturating_sub(used.get(name)));
            let kept = excess * u128::from(PEAK_FADES_OVER) / (u128::from(PEAK_FADES_OVER) + passed);
            self.recent_peak.set(name, used.get(name) + kept as u64);
        }
        (self.at, self.latest) = (now, used);
    }
}

impl Container {
    fn fresh_usage(&self, now: Millis) -> Option<&Usage> {
        self.usage.as_deref().filter(|usage| now <= usage.at + STALE_AFTER)
    }

    /// What to allow for it: `settled` says so once its measurements can be trusted.
    fn allowance(&self, now: Millis, settled: impl Fn(&Usage) -> Resources) -> Resources {
        match self.fresh_usage(now) {
            _ if self.is_best_effort() => self.limits().clone(),
            Some(usage) if self.state == ContainerState::Running && usage.at >= self.since + SETTLES_AFTER => {
                settled(usage)
            }
            usage => {
                let mut most = self.size.clone();
                usage.into_iter().for_each(|usage| most.cover(&usage.latest));
                most
            }
        }
    }

    fn needs_close_watch(&self) -> bool {
        self.limits.is_some() || self.runs_to_completion()
    }
}

#[derive(Default)]
pub struct Metering {
    /// Instances that have, or lately had, a container that needs a close watch.
    close: BTreeSet<InstanceId>,
    /// How far the round has come: of those, and of all.
    cursors: [Option<InstanceId>; 2],
    /// Clusters whose best-effort groups may lack containers.
    waiting: BTreeSet<Name>,
    next_search: Millis,
}

impl Metering {
    pub fn note(&mut self, container: &Container) {
        if container.needs_close_watch() {
            self.close.insert(container.instance);
        }
    }

    pub fn forget(&mut self, instance: InstanceId) {
        self.close.remove(&instance);
    }
}

impl Manager {
    pub fn take_due(&mut self) -> Vec<DueInstance> {
        let routine = if self.metering.waiting.is_empty() { ROUTINE } else { SEARCHING };
        let mut due = Vec::new();
        for (round, Pace { every, most }) in [CLOSE, routine].into_iter().enumerate() {
            let all = [&self.metering.close, &self.fleet.ready][round];
            let after = self.metering.cursors[round].map_or(Bound::Unbounded, Bound::Excluded);
            let next = all.range((after, Bound::Unbounded)).chain(all).take(most.min(all.len()));
            for id in next.copied().collect::<Vec<_>>() {
                self.metering.cursors[round] = Some(id);
                if !self.containers_at(id).any(|(_, container)| container.needs_close_watch()) {
                    self.metering.close.remove(&id);
                }
                if self.records.instances.get(&id).is_some_and(|instance| self.now >= instance.measured_at + every) {
                    self.records.instances.edit_unstored(&id).measured_at = self.now;
                    due.extend(self.due_instance(id));
                }
            }
        }
        due
    }

    fn due_instance(&self, id: InstanceId) -> Option<DueInstance> {
        let started = self.containers_at(id).map(|(_, container)| container).filter(|container| {
            matches!(container.state, ContainerState::Starting | ContainerState::Running | ContainerState::Draining)
        });
        let containers: Vec<_> = started.map(|container| container.name.clone()).collect();
        Some(DueInstance { instance: self.instance_ref(id).filter(|_| !containers.is_empty())?, containers })
    }

    pub fn report_usage(&mut self, measurements: Vec<Measurement>) {
        let mut instances = BTreeSet::new();
        for Measurement { container, used, .. } in measurements {
            let placed = self
                .find_container(&container)
                .filter(|id| self.records.containers[id].state != ContainerState::Waiting);
            if let (Some(id), Ok(used)) = (placed, Resources::from_amounts(&used)) {
                self.note_peak(id, &used);
                self.study_use(id, &used);
                let container = self.records.containers.edit_unstored(&id);
                container.usage.get_or_insert_default().add(self.now, used);
                instances.insert(container.instance);
            }
        }
        instances.into_iter().for_each(|instance| self.relieve(instance));
    }

    /// Those that are not leaving.
    pub fn containers_at(&self, instance: InstanceId) -> impl Iterator<Item = (crate::ids::ContainerId, &Container)> {
        let containers = self.ledger.claims_on(instance).map(|(id, _)| (id, &self.records.containers[&id]));
        containers.filter(|(_, container)| !container.state.is_leaving())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_peak_is_taken_up_at_once_and_given_up_slowly() {
        let mut usage = Usage::default();
        let peaks = [(0, 100), (1, 900), (1 + PEAK_FADES_OVER, 100)].map(|(at, memory)| {
            usage.add(at, Resources::of_memory(memory));
            usage.recent_peak.memory
        });
        assert_eq!(peaks, [100, 900, 500]);
    }
}
