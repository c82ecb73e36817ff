//! How a trial ends, and what becomes of its suspects.

use super::runs::RUNS;
use super::{Probation, Trial};
use crate::clusters::internal::job_of;
use crate::containers::ContainerState;
use crate::contract::Millis;
use crate::ids::{ContainerId, InstanceId, Name};
use crate::ledger::Obstacle;
use crate::manager::Manager;
use crate::work::Work;

/// Where other work runs well, the cause may have been a brief outage of something else. It takes two verdicts within this long.
const SPARED_FOR: Millis = 3_600_000;

impl Manager {
    pub fn note_no_room(&mut self, cluster: &Name) {
        if self.rosters[cluster].probation.trial.is_some() {
            self.agenda.push(Work::Trial(cluster.clone()));
        }
    }

    /// Ends a trial that has run out of time, or has found nowhere else to go.
    pub fn tend_trial(&mut self, cluster: &Name) {
        let Some(roster) = self.rosters.get(cluster) else { return };
        let Some(trial) = &roster.probation.trial else { return };
        if self.now >= trial.ends_at {
            return self.end_trial(cluster, false, false);
        }
        let is_job = job_of(cluster).is_some();
        let (members, suspects) = (roster.members(&trial.group), trial.suspects());
        let elsewhere =
            || members.by_dispensability().filter(|id| !suspects.contains(&self.records.containers[id].instance));
        let needs = self.needs_in(cluster, self.zone_of(cluster));
        let Some(obstacle) = self.planner.obstacle_of(cluster) else { return };
        // A job's other tasks will make room.
        if elsewhere().any(|id| is_job || id > trial.latest)
            || needs.iter().any(|need| self.may_soon_launch(&need.want))
        {
            return;
        }
        // Then the only other instance to be had is the suspect's replacement. That is worth it if nothing runs well there.
        let does_well = |id: ContainerId| {
            let container = &self.records.containers[&id];
            container.state == ContainerState::Running && container.failures == 0
        };
        let is_failing = |id: ContainerId| {
            let container = &self.records.containers[&id];
            container.state.is_leaving() || container.cluster == *cluster && !does_well(id)
        };
        let is_unhealthy = obstacle == Obstacle::MaxInstances
            && roster.probation.is_enough(roster.probation.strikes_on(trial.suspect, &trial.group))
            && elsewhere().any(does_well)
            && self.ledger.claims_on(trial.suspect).all(|(id, _)| is_failing(id));
        self.end_trial(cluster, false, is_unhealthy);
    }

    /// The cluster has another template, or has stopped.
    pub fn reset_probation(&mut self, cluster: &Name) {
        self.end_trial(cluster, false, false);
        self.roster_mut(cluster).probation = Probation::default();
    }

    fn spare_once(&mut self, id: InstanceId) -> bool {
        let is_spared = self.ledger.claims_on(id).any(|(other, _)| self.runs_well(other))
            && self.records.instances[&id].spared_at.is_none_or(|at| self.now >= at + SPARED_FOR);
        self.records.instances.edit_unstored(&id).spared_at = is_spared.then_some(self.now);
        is_spared
    }

    pub(super) fn end_trial(&mut self, cluster: &Name, did_well: bool, is_unhealthy: bool) {
        let (now, probation) = (self.now, &mut self.rosters.entry(cluster.clone()).or_default().probation);
        let Some(trial) = probation.trial.take() else { return };
        // Any success there since has cleared its strikes.
        let has_strikes = |suspect: &InstanceId| probation.strikes_on(*suspect, &trial.group) > 0;
        let judged =
            trial.suspects().into_iter().filter(|suspect| is_unhealthy && (did_well || *suspect == trial.suspect));
        let unhealthy: Vec<_> = judged.filter(has_strikes).collect();
        if *trial.group == *RUNS {
            probation.strikes.remove(&(trial.suspect, trial.group.clone()));
        } else {
            probation.last_trial = Some((now, did_well));
        }
        self.agenda.cancel_deadline(&Work::Trial(cluster.clone()));
        self.note_shortfall(cluster);
        for suspect in trial.suspects() {
            if self.records.instances.contains(&suspect) {
                self.edit_instance(suspect, |instance| instance.suspicions -= 1);
                if unhealthy.contains(&suspect) && !self.spare_once(suspect) {
                    self.condemn(suspect, cluster, &trial);
                }
            }
        }
    }

    fn condemn(&mut self, suspect: InstanceId, cluster: &Name, Trial { group, cause, .. }: &Trial) {
        let now = self.now;
        // It was not their fault, so they start elsewhere at once.
        for id in self.reservations_of(cluster, suspect) {
            self.edit_container(id, |container| (container.failures, container.since) = (0, now));
        }
        // Anybody may read an instance's reason, so it tells nothing of the cluster.
        let verdict = "it keeps failing containers that run well on other instances";
        self.edit_instance(suspect, |instance| instance.unhealthy = Some(verdict.to_owned()));
        self.note_unhealthy(suspect);
        let message = format!(
            "instance {} is closed, and will be replaced: {verdict} (one of group {group} {cause})",
            self.records.instances[&suspect].label(suspect),
        );
        self.log_event("instance-unhealthy", Some(cluster), message);
    }
}
