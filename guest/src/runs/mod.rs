//! Containers that run to completion.
//!
//! While a run is under way it is a group of one in its cluster, so it is planned, placed and unplaced like any
//! other. It differs only in that its container is never replaced: whatever ends that decides the outcome.

mod commands;
mod outcome;
mod status;

use std::collections::BTreeSet;

pub use outcome::{Outcome, Verdict, announcement};
use serde::{Deserialize, Serialize};

use crate::clusters::internal::scheduler_of;
use crate::clusters::{Phase, align_with_runs};
use crate::contract::{Millis, Properties};
use crate::history::WORKLOAD;
use crate::ids::{ContainerId, InstanceId, Name};
use crate::manager::Manager;
use crate::retention::Kind;
use crate::sharing::Tenant;
use crate::work::Work;

const GROUP_PREFIX: &str = "run.";

/// The name of the run that a group stands for.
pub fn run_of(group: &str) -> Option<&str> {
    group.strip_prefix(GROUP_PREFIX)
}

pub fn group_of(run: &str) -> Name {
    format!("{GROUP_PREFIX}{run}").into()
}

#[derive(Serialize, Deserialize)]
pub struct Run {
    pub cluster: Name,
    #[serde(default, skip_serializing_if = "Tenant::is_default")]
    pub tenant: Tenant,
    is_ephemeral: bool,
    timeout: Option<Millis>,
    annotations: Properties,
    pub created_at: Millis,
    /// Its container's name, and when that was placed.
    started: Option<(String, Millis)>,
    ended: Option<(Outcome, Millis)>,
    /// Its container is gone too, so the runtime has saved what it could.
    is_over: bool,
    /// The state that the last event told of.
    #[serde(skip)]
    announced: &'static str,
}

impl Run {
    /// Whether its cluster must still have its group.
    pub fn needs_group(&self) -> bool {
        self.ended.is_none()
    }

    fn kind(&self) -> Kind {
        if scheduler_of(&self.cluster).is_some() { Kind::Placement } else { Kind::Run }
    }
}

impl Manager {
    pub fn resume_runs(&mut self) {
        for name in self.records.runs.keys() {
            self.records.runs.edit_unstored(&name).announced = self.run_state(&name);
            match &self.records.runs[&name] {
                run @ Run { is_over: true, ended: Some((_, at)), .. } => self.shelve(run.kind(), name, *at, 1),
                _ => self.track_run(name),
            }
        }
    }

    fn track_run(&mut self, name: Name) {
        self.retention.runs_under_way.insert(name.clone());
        self.agenda.push(Work::Run(name));
    }

    pub fn has_run_started(&self, name: &str) -> bool {
        self.records.runs.get(name).is_some_and(|run| run.started.is_some())
    }

    pub fn note_run_started(&mut self, id: ContainerId) {
        let container = &self.records.containers[&id];
        if let Some(run) = run_of(&container.group) {
            let name = Name::from(run);
            let run = self.records.runs.edit(&name);
            run.started = Some((container.name.clone(), self.now));
            if let Some(workload) = run.annotations.get(WORKLOAD).cloned() {
                let uses_cluster = run.is_ephemeral || container.leader.is_some();
                self.begin_study(id, &name, &workload, uses_cluster);
            }
        }
    }

    /// The first outcome stands.
    pub fn conclude_run(&mut self, name: &Name, outcome: Outcome) {
        if self.records.runs.get(name).is_none_or(|run| run.ended.is_some()) {
            return;
        }
        self.end_study(&self.records.runs[name].cluster.clone(), &group_of(name), outcome.completion());
        let run = self.records.runs.edit(name);
        run.ended = Some((outcome, self.now));
        let (cluster, group, is_ephemeral) = (run.cluster.clone(), group_of(name), run.is_ephemeral);
        let containers: Vec<_> = self.rosters[&cluster].members(&group).by_dispensability().collect();
        containers.into_iter().for_each(|id| self.dismiss(id));
        let groups = &mut self.records.clusters.edit(&cluster).groups;
        groups.remove(&group);
        align_with_runs(groups);
        self.roster_mut(&cluster).forget_empty_groups();
        self.weigh(&cluster);
        self.note_shortfall(&cluster);
        self.agenda.push(Work::Run(name.clone()));
        if is_ephemeral && self.records.clusters[&cluster].is_live() {
            self.set_phase(&cluster, Phase::Stopping(None));
        }
    }

    /// Does nothing while the cluster is live.
    pub fn end_runs_with_cluster(&mut self, name: &Name) {
        let cluster = &self.records.clusters[name];
        let Some(outcome) = Outcome::of_phase(&cluster.phase) else { return };
        cluster.runs().iter().for_each(|run| self.conclude_run(run, outcome.clone()));
    }

    /// Ends the runs that depend on groups which have been changed or removed.
    pub fn end_runs_after(&mut self, cluster: &Name, outdated: &BTreeSet<Name>) {
        let follows = |run: &Name| {
            let after = &self.records.clusters[cluster].groups[&group_of(run)].template.after;
            after.as_ref().is_some_and(|leader| outdated.contains(leader))
        };
        let runs: Vec<_> = self.records.clusters[cluster].runs().into_iter().filter(follows).collect();
        let outcome = Outcome::failed("leader-lost", "the group that it starts after has been changed or removed");
        runs.iter().for_each(|run| self.conclude_run(run, outcome.clone()));
    }

    pub fn end_runs_on(&mut self, instance: InstanceId, cause: &str) {
        let containers = self.ledger.claims_on(instance).map(|(id, _)| &self.records.containers[&id]);
        let active = containers.filter(|container| container.state.is_active());
        for run in active.filter_map(|container| run_of(&container.group)).map(Name::from).collect::<Vec<_>>() {
            let message = format!("instance {} is lost: {cause}", self.records.instances[&instance].label(instance));
            self.conclude_run(&run, Outcome::failed("instance-lost", message));
        }
    }

    pub fn tend_run(&mut self, name: &Name) {
        let Some(run) = self.records.runs.get(name).filter(|run| !run.is_over) else { return };
        if let Some(timeout) = run.timeout.filter(|_| run.ended.is_none()) {
            // After a restart, a listing first gets the time to show that it has finished.
            let deadline = self.deadline(run.created_at, timeout);
            if self.now < deadline {
                self.agenda.push_at(Work::Run(name.clone()), deadline);
            } else {
                self.conclude_run(name, Outcome::timed_out(timeout));
            }
        }
        let run = &self.records.runs[name];
        if let Some((_, at)) = run.ended.as_ref().filter(|_| self.container_of_run(name).is_none()) {
            self.shelve(run.kind(), name.clone(), *at, 1);
            self.records.runs.edit(name).is_over = true;
            self.agenda.cancel_deadline(&Work::Run(name.clone()));
        }
        self.announce_run(name);
    }
}
