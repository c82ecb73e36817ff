//! Brings a cluster's containers into line with its spec and phase.

use super::Phase;
use super::internal::{is_internal, job_of, scheduler_of};
use crate::contract::Millis;
use crate::ids::{ContainerId, Name};
use crate::manager::Manager;
use crate::work::{Budget, Work};

/// How long a cluster that has ended stays readable.
const KEEP_ENDED: Millis = 3_600_000;

impl Manager {
    pub fn resume_clusters(&mut self) {
        for name in self.records.clusters.keys() {
            self.tenancy.add_cluster(&self.records.clusters[&name].terms.tenant, &name);
            self.file_by_priority(&name);
            self.weigh(&name);
            let state = self.state_of(&name);
            self.roster_mut(&name).announced = state;
            self.note_watch(&name);
            self.agenda.push(Work::Cluster(name));
        }
    }

    pub fn tend_cluster(&mut self, name: &Name, budget: &mut Budget) {
        let Some(cluster) = self.records.clusters.get(name) else { return };
        budget.spend(cluster.groups.len());
        if let Phase::Ended { at, .. } = cluster.phase {
            return self.expire(name, if is_internal(name) { at } else { at + KEEP_ENDED });
        }
        if !self.dismiss_surplus(name, budget) {
            return self.agenda.push(Work::Cluster(name.clone()));
        }
        self.wake_followers(name, budget);
        self.resume_if_whole(name);
        self.note_best_effort(name);

        let (cluster, roster) = (&self.records.clusters[name], &self.rosters[name]);
        if let Phase::Stopping(failure) = &cluster.phase {
            if roster.all.is_empty() {
                self.set_phase(name, Phase::Ended { at: self.now, failure: failure.clone() });
            }
        } else if self.lacks_room(name) && scheduler_of(name).is_some() {
            self.give_up_placement(name);
        } else if self.lacks_room(name) {
            self.watch_wait(name);
            self.planner.consider(name);
        }
    }

    /// Whether the cluster needs the planner: to admit it, or to find room for more containers.
    pub fn lacks_room(&self, name: &Name) -> bool {
        let Some(cluster) = self.records.clusters.get(name).filter(|cluster| !cluster.is_paused) else { return false };
        let is_short =
            || cluster.groups.iter().any(|(group, spec)| spec.is_planned() && self.shortfall(name, group) > 0);
        cluster.phase == Phase::Queued || cluster.is_active() && is_short()
    }

    /// How many more pods the group should have. A sidecar comes with its group's.
    pub fn shortfall(&self, cluster: &Name, group: &Name) -> u32 {
        let own = self.records.clusters[cluster].groups.get(group).filter(|group| group.sidecar_of.is_none());
        let count = own.map_or(0, |group| group.count);
        count.saturating_sub(self.rosters[cluster].members(group).count())
    }

    /// Has the cluster planned for again, whatever was concluded before it lost a container.
    pub fn note_shortfall(&mut self, cluster: &Name) {
        self.planner.forget(cluster);
        self.agenda.push(Work::Cluster(cluster.clone()));
    }

    /// Has the groups that start after this one look at it again.
    pub fn note_leadership(&mut self, cluster: &Name, group: Name) {
        if self.roster_mut(cluster).changed_leaders.insert(group) {
            self.agenda.push(Work::Cluster(cluster.clone()));
        }
    }

    /// Returns whether it got to the end within the budget.
    fn dismiss_surplus(&mut self, name: &Name, budget: &mut Budget) -> bool {
        let cluster = &self.records.clusters[name];
        let is_active = cluster.is_active();
        let pods = cluster.groups.iter().filter(|(_, group)| group.sidecar_of.is_none());
        let counts: Vec<_> =
            pods.map(|(name, group)| (name.clone(), if is_active { group.count } else { 0 })).collect();
        for (group, count) in counts {
            while let Some(replaced) = self.next_replaced(name, &group, count) {
                budget.spend(1);
                self.dismiss(replaced);
            }
            while let Some(victim) = self.next_victim(name, &group, count, is_active) {
                budget.spend(1);
                if is_active {
                    self.retire(victim)
                } else {
                    self.dismiss(victim)
                }
                if !budget.remains() {
                    return false;
                }
            }
        }
        self.roster_mut(name).victims.clear();
        true
    }

    /// One that has run on until its replacement does.
    fn next_replaced(&self, name: &Name, group: &Name, count: u32) -> Option<ContainerId> {
        let members = self.rosters[name].members(group);
        let is_surplus = members.running.len() + members.draining.len() > count as usize;
        let has_drain_step = self.records.clusters[name].groups[group].template.drain.is_some();
        members.draining.first().copied().filter(|_| is_surplus && !has_drain_step)
    }

    fn next_victim(&mut self, name: &Name, group: &Name, count: u32, is_active: bool) -> Option<ContainerId> {
        let members = self.rosters[name].members(group);
        if !is_active {
            // A cluster that is queued again has been preempted, and gets its grace.
            let is_stopping = self.records.clusters[name].phase != Phase::Queued;
            return members.by_dispensability().next().or(members.draining.first().copied().filter(|_| is_stopping));
        }
        let surplus = members.count().checked_sub(count).filter(|surplus| *surplus > 0)?;
        self.roster_mut(name).victims.get_mut(group).and_then(Vec::pop).or_else(|| {
            let mut victims = self.choose_victims(name, group, surplus as usize);
            victims.reverse();
            let first = victims.pop();
            self.roster_mut(name).victims.insert(group.clone(), victims);
            first
        })
    }

    fn wake_followers(&mut self, name: &Name, budget: &mut Budget) {
        let changed = std::mem::take(&mut self.roster_mut(name).changed_leaders);
        for (group_name, group) in &self.records.clusters[name].groups {
            if group.template.after.as_ref().is_some_and(|leader| changed.contains(leader)) {
                let followers = self.rosters[name].members(group_name);
                budget.spend(followers.count() as usize);
                followers.by_dispensability().for_each(|id| self.agenda.push(Work::Container(id)));
            }
        }
    }

    fn expire(&mut self, name: &Name, at: Millis) {
        if self.now < at {
            return self.agenda.push_at(Work::Cluster(name.clone()), at);
        }
        let cluster = self.records.clusters.remove(name);
        self.tenancy.remove_cluster(&cluster.terms.tenant, name);
        self.rosters.remove(name);
        self.unannounced.remove(name);
        self.watched.remove(name);
        job_of(name).into_iter().for_each(|job| self.agenda.push(Work::Job(job.into())));
    }

    /// Logs an event for each cluster whose state has changed.
    pub fn announce_clusters(&mut self) {
        for name in std::mem::take(&mut self.unannounced).into_iter().filter(|name| !is_internal(name)) {
            let state = self.state_of(&name);
            let cluster = &self.records.clusters[&name];
            if state == "running" && (cluster.phase == Phase::Starting || cluster.preempted_at.is_some()) {
                let cluster = self.records.clusters.edit(&name);
                (cluster.phase, cluster.preempted_at) = (Phase::Ran, None);
            }
            self.note_watch(&name);
            if std::mem::replace(&mut self.roster_mut(&name).announced, state) != state {
                let reason = self.cluster_reason(&name).map(|reason| format!(": {}", reason.message));
                let verb = if state == "failed" { "has" } else { "is" };
                let message = format!("cluster {name} {verb} {state}{}", reason.unwrap_or_default());
                self.log_event(&format!("cluster-{state}"), Some(&name), message);
            }
        }
    }

    pub fn roster_mut(&mut self, name: &Name) -> &mut super::Roster {
        self.rosters.entry(name.clone()).or_default()
    }
}
