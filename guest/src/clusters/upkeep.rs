//! Brings a cluster's containers into line with its spec and phase.

use super::Phase;
use crate::contract::Millis;
use crate::ids::Name;
use crate::manager::Manager;
use crate::work::{Budget, Work};

/// How long a cluster that has ended stays readable.
const KEEP_ENDED: Millis = 3_600_000;

impl Manager {
    pub fn resume_clusters(&mut self) {
        for name in self.records.clusters.keys() {
            self.rosters.entry(name.clone()).or_default();
            let state = self.state_of(&name);
            self.roster_mut(&name).announced = state;
            self.agenda.push(Work::Cluster(name));
        }
    }

    pub fn tend_cluster(&mut self, name: &Name, budget: &mut Budget) {
        let Some(cluster) = self.records.clusters.get(name) else { return };
        budget.spend(cluster.groups.len());
        if let Phase::Ended { at, .. } = cluster.phase {
            return self.expire(name, at + KEEP_ENDED);
        }
        if !self.dismiss_surplus(name, budget) {
            return self.agenda.push(Work::Cluster(name.clone()));
        }
        self.wake_followers(name, budget);

        let (cluster, roster) = (&self.records.clusters[name], &self.rosters[name]);
        if let Phase::Stopping(failure) = &cluster.phase {
            if roster.all.is_empty() {
                self.set_phase(name, Phase::Ended { at: self.now, failure: failure.clone() });
            }
        } else if self.lacks_room(name) {
            self.planner.consider(name);
        }
    }

    /// Whether the cluster needs the planner: to admit it, or to find room for more containers.
    pub fn lacks_room(&self, name: &Name) -> bool {
        let Some(cluster) = self.records.clusters.get(name) else { return false };
        let is_short = || cluster.groups.keys().any(|group| self.shortfall(name, group) > 0);
        cluster.phase == Phase::Queued || cluster.is_active() && is_short()
    }

    /// How many more containers the group should have.
    pub fn shortfall(&self, cluster: &Name, group: &Name) -> u32 {
        let count = self.records.clusters[cluster].groups[group].count;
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
        let wanted = |count| if cluster.is_active() { count } else { 0 };
        let counts: Vec<_> = cluster.groups.iter().map(|(name, group)| (name.clone(), wanted(group.count))).collect();
        for (group, count) in counts {
            while self.rosters[name].members(&group).count() > count {
                let victim = self.rosters[name].members(&group).by_dispensability().next();
                let Some(victim) = victim.filter(|_| budget.remains()) else { return false };
                budget.spend(1);
                self.dismiss(victim);
            }
        }
        true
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
        self.records.clusters.remove(name);
        self.rosters.remove(name);
        self.unannounced.remove(name);
    }

    /// Logs an event for each cluster whose state has changed.
    pub fn announce_clusters(&mut self) {
        for name in std::mem::take(&mut self.unannounced) {
            let state = self.state_of(&name);
            if state == "running" && self.records.clusters[&name].phase == Phase::Starting {
                self.records.clusters.edit(&name).phase = Phase::Ran;
            }
            if std::mem::replace(&mut self.roster_mut(&name).announced, state) != state {
                let reason = self.cluster_reason(&name).map(|reason| format!(": {}", reason.message));
                let verb = if state == "failed" { "has" } else { "is" };
                let message = format!("cluster {name} {verb} {state}{}", reason.unwrap_or_default());
                self.log_event(&format!("cluster-{state}"), Some(&name), message);
            }
        }
    }

    fn roster_mut(&mut self, name: &Name) -> &mut super::Roster {
        self.rosters.entry(name.clone()).or_default()
    }
}
