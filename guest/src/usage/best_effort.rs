//! Places best-effort containers in room that others have not requested, or have been measured not to use.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use super::MEASURED;
use crate::clusters::{Groups, Terms, want_of_group};
use crate::constraints::Want;
use crate::containers::Choice;
use crate::contract::{Millis, Reason};
use crate::ids::{InstanceId, Name};
use crate::ledger::Intake;
use crate::manager::Manager;
use crate::resources::Resources;
use crate::sharing::Tenant;
use crate::work::{Budget, Work};

/// Spare room comes and goes with every measurement, so it is looked for on a timer.
const SEARCH_EVERY: Millis = 2000;

/// An instance that ran short of memory lends none for this long, or the same container would come and go.
const REST_AFTER_PRESSURE: Millis = 300_000;

/// A container is expected to need a quarter more than its recent peak.
const MARGIN: u64 = 4;

struct Spare {
    instance: InstanceId,
    offering: usize,
    room: Resources,
}

impl Manager {
    pub fn note_best_effort(&mut self, cluster: &Name) {
        if self.short_best_effort_groups(cluster).next().is_some() && self.metering.waiting.insert(cluster.clone()) {
            self.agenda.push_at(Work::BestEffort, self.now.max(self.metering.next_search));
        }
    }

    /// A quota bounds its tenant's requests and best-effort limits together. This is the first resource that is short.
    fn lack_of_quota(&self, tenant: &Tenant, more: &Resources) -> Option<&str> {
        let quota = Some(&self.config.tenants.of(tenant).quota).filter(|quota| !quota.is_empty())?;
        let book = self.tenancy.book(tenant);
        quota.lack(&book.map(|book| book.used().plus(&book.borrowed, 1)).unwrap_or_default(), more)
    }

    /// A container of this size is starting, and its tenant's best-effort work gives way to it, newest first.
    pub fn reclaim_quota(&mut self, cluster: &Name, size: &Resources) {
        let tenant = self.tenant_of(cluster).clone();
        let mut freed = Resources::default();
        while let Some(book) = self.tenancy.book(&tenant).filter(|book| !book.borrowers.is_empty())
            && let Some(name) = self.config.tenants.of(&tenant).quota.lack(&Resources::default(), &book.used().plus(&book.borrowed, 1))
            // A quota that has been lowered stops nothing by itself.
            && freed.get(name) < size.get(name)
            && let Some(&id) = book.borrowers.iter().rev().find(|id| self.records.containers[id].limits().get(name) > 0)
        {
            freed.add(self.records.containers[&id].limits(), 1);
            self.evict_started(id, "evicted, because its tenant's quota is needed");
        }
    }

    pub fn best_effort_reason(&self, terms: &Terms, groups: &Groups) -> Reason {
        let mut lent = groups.values().filter(|group| group.template.is_best_effort);
        if let Some(name) = lent.find_map(|group| self.lack_of_quota(&terms.tenant, group.size())) {
            let message = format!(
                "the requests and the best_effort limits of tenant {} fill its quota of {}",
                terms.tenant,
                self.config.tenants.of(&terms.tenant).quota.describe(name),
            );
            return Reason::new("quota", message);
        }
        let message = "best_effort work waits for room that other containers leave unused; it never causes a launch";
        Reason::new("no-spare-room", message)
    }

    fn short_best_effort_groups<'a>(&'a self, name: &'a Name) -> impl Iterator<Item = &'a Name> {
        let cluster = self.records.clusters.get(name).filter(|cluster| cluster.is_active() && !cluster.is_paused);
        let groups = cluster.map(|cluster| &cluster.groups);
        let best_effort = groups.into_iter().flatten().filter(|(_, group)| group.template.is_best_effort);
        best_effort.map(|(group, _)| group).filter(|group| self.shortfall(name, group) > 0)
    }

    /// One container at a time: by priority, then to the tenant that has borrowed the least for its weight.
    pub fn place_best_effort(&mut self, budget: &mut Budget) {
        let mut spares = self.spare_room();
        // Spare room only shrinks here, so no want needs to look at an instance twice.
        let mut cursors = BTreeMap::<Want, usize>::new();
        let mut waiting = std::mem::take(&mut self.metering.waiting);
        waiting.retain(|name| self.short_best_effort_groups(name).next().is_some());
        // By priority and tenant, each in the order of arrival.
        let mut queues = BTreeMap::<_, BTreeMap<u64, &Name>>::new();
        for (name, cluster) in waiting.iter().map(|name| (name, &self.records.clusters[name])) {
            let key = (Reverse(cluster.terms.priority), cluster.terms.tenant.clone());
            queues.entry(key).or_default().insert(cluster.arrival, name);
        }
        let mut turns: BinaryHeap<_> =
            queues.into_iter().map(|((priority, tenant), queue)| Reverse((priority, 0, tenant, queue))).collect();
        while budget.remains()
            && let Some(Reverse((priority, share, tenant, mut queue))) = turns.pop()
        {
            let Some((_, &name)) = queue.first_key_value() else { continue };
            if share == self.borrowed_share(&tenant) {
                let found = self.short_best_effort_groups(name).find_map(|group| {
                    let want = want_of_group(&self.records.clusters[name].groups, name, group, self.scope_of(name));
                    (self.lack_of_quota(&tenant, &want.size).is_none() && !self.is_memory_full()).then_some(())?;
                    let cursor = cursors.entry(want.clone()).or_default();
                    *cursor += spares[*cursor..].iter().take_while(|spare| !self.can_lend(spare, &want)).count();
                    (*cursor < spares.len()).then(|| (group.clone(), want.size, *cursor))
                });
                match found {
                    Some((group, size, index)) => {
                        budget.spend(1);
                        spares[index].room.subtract(&size, 1);
                        self.reserve(name, &group, spares[index].instance, Choice::Spare);
                    }
                    None => drop(queue.pop_first()),
                }
            }
            turns.push(Reverse((priority, self.borrowed_share(&tenant), tenant, queue)));
        }
        waiting.retain(|name| self.short_best_effort_groups(name).next().is_some());
        self.metering.next_search = self.now + self.search_pause();
        if !budget.remains() {
            self.agenda.push(Work::BestEffort);
        } else if !waiting.is_empty() {
            self.agenda.push_at(Work::BestEffort, self.metering.next_search.max(self.now + SEARCH_EVERY));
        }
        self.metering.waiting = waiting;
    }

    /// A search looks at every container, so a large fleet is searched less often.
    fn search_pause(&self) -> Millis {
        self.records.containers.len() as Millis / 10
    }

    fn borrowed_share(&self, tenant: &Tenant) -> u128 {
        let borrowed = self.tenancy.book(tenant).map_or(0, |book| book.borrowed.memory);
        (u128::from(borrowed) << 32) / u128::from(self.config.tenants.of(tenant).weight)
    }

    fn can_lend(&self, spare: &Spare, want: &Want) -> bool {
        spare.room.fits(&want.size)
            && want.rule.accepts(&self.config.offerings[spare.offering])
            && want.rule.allowance(self.ledger.left_on(spare.instance).1) > 0
            && self.has_ports_for(spare.instance, want, |_| true)
    }

    /// Empty instances come last, since they may be released; of the others, those with the most to spare come first.
    fn spare_room(&self) -> Vec<Spare> {
        let spare = |id: &InstanceId| {
            let standing = self.ledger.standing(*id)?;
            let is_resting =
                self.records.instances[id].pressed_at.is_some_and(|at| self.now < at + REST_AFTER_PRESSURE);
            let (Intake::Any(offering), false) = (standing.intake, is_resting) else { return None };
            let mut room = standing.capacity.clone();
            for (_, container) in self.containers_at(*id) {
                let expected = container.allowance(self.now, |usage| {
                    let mut expected = Resources::default();
                    for (name, peak) in MEASURED.map(|name| (name, usage.recent_peak.get(name))) {
                        expected.set(name, (peak + peak / MARGIN).min(peak.max(container.size.get(name))));
                    }
                    expected
                });
                room.subtract(&expected, 1);
            }
            (room.memory > 0).then_some(Spare { instance: *id, offering, room })
        };
        let mut spares: Vec<_> = self.fleet.ready.iter().filter_map(spare).collect();
        spares.sort_by_cached_key(|spare| (self.ledger.used(spare.instance).memory == 0, Reverse(spare.room.memory)));
        spares
    }
}
