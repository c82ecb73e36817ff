//! A container that dies is replaced, more slowly each time, until that is plainly no use.

use serde::{Deserialize, Serialize};

use super::{Choice, ContainerState, PortNumbers};
use crate::backoff::Backoff;
use crate::contract::{Exit, Millis, Reason};
use crate::extensions;
use crate::ids::{ContainerId, Name};
use crate::jobs::Ending;
use crate::ledger::Intake;
use crate::manager::Manager;
use crate::operations::LONGEST_MESSAGE;
use crate::runs::{Outcome, Verdict, run_of};
use crate::work::Work;

const RESTART: Backoff = Backoff { first: 500, longest: 30_000 };

/// This many young deaths in a row, of a container and its replacements, are a crash loop.
pub(super) const CRASH_LOOP_DEATHS: u32 = 5;

/// A container that has run for this long did not die young.
pub(super) const SETTLED_AFTER: Millis = 60_000;

const LOG_TAIL_BYTES: usize = 2000;

pub const NO_EXIT: Exit = Exit { code: None, log_tail: String::new(), extensions: Vec::new() };

#[derive(Clone, Serialize, Deserialize)]
pub struct Death {
    pub container: String,
    pub at: Millis,
    /// Completes a sentence that begins with the container.
    pub cause: String,
    pub exit_code: Option<i32>,
    pub log_tail: String,
}

/// What a death may say about a container, and about its instance.
#[derive(Clone, Copy, PartialEq)]
pub enum Blame {
    /// Either may be at fault.
    Unknown,
    /// The same, and the runtime says that repeating the start will not help.
    Refusal,
    /// The runtime has named a cause that is the container's own, such as passing a limit.
    Container,
    /// It was evicted, which never fails its cluster.
    Pressure,
}

/// What a container passes on to its successor.
#[derive(Default)]
pub struct Legacy {
    pub failures: u32,
    pub not_before: Millis,
    pub ports: PortNumbers,
}

impl Death {
    fn as_failure(&self, group: &str, failures: u32, blame: Blame) -> Reason {
        let Self { container, cause, log_tail, .. } = self;
        if blame == Blame::Refusal && failures < CRASH_LOOP_DEATHS {
            return Reason::new("fatal", format!("container {container} {cause}"));
        }
        let evidence = if log_tail.is_empty() { String::new() } else { format!("; its last log lines:\n{log_tail}") };
        let message = format!(
            "group {group} keeps crashing ({failures} times in a row): container {container} {cause}{evidence}"
        );
        Reason::new("crash-loop", message)
    }
}

impl Manager {
    /// A runtime has reported it as it happened, so the container is known to have run until now.
    pub fn container_exited(&mut self, name: &str, exit: Exit) {
        if let Some(id) = self.find_container(name) {
            self.seen_running(id);
            self.exit_found(id, exit);
        }
    }

    /// A death that a listing finds may lie far back, so only being seen alive shows that a container has settled.
    pub(super) fn seen_running(&mut self, id: ContainerId) {
        let container = &self.records.containers[&id];
        if container.failures > 0
            && container.state == ContainerState::Running
            && self.now >= container.since + SETTLED_AFTER
        {
            self.records.containers.edit(&id).failures = 0;
            self.note_success(id);
        }
        self.note_lifetime(id);
    }

    pub(super) fn exit_found(&mut self, id: ContainerId, mut exit: Exit) {
        let (cause, blame) = match (extensions::take_text(&mut exit.extensions, "cause"), exit.code) {
            (Some(cause), _) => (cause[..cause.floor_char_boundary(LONGEST_MESSAGE)].to_owned(), Blame::Container),
            (None, Some(code)) => (format!("exited with code {code}"), Blame::Unknown),
            (None, None) => ("exited".to_owned(), Blame::Unknown),
        };
        self.bury(id, cause, exit, blame);
    }

    pub fn container_failed(&mut self, id: ContainerId, cause: String) {
        self.bury(id, cause, NO_EXIT, Blame::Unknown);
    }

    pub fn start_refused(&mut self, id: ContainerId, message: &str) {
        self.bury(id, format!("could not start ({message})"), NO_EXIT, Blame::Refusal);
        self.agenda.push(Work::Container(id));
    }

    pub fn bury(&mut self, id: ContainerId, cause: String, exit: Exit, blame: Blame) {
        let container = &self.records.containers[&id];
        if container.state == ContainerState::Draining {
            return self.dismiss(id);
        }
        if !container.state.is_active() {
            return;
        }
        let (name, cluster, group) = (container.name.clone(), container.cluster.clone(), container.group.clone());
        let is_on_unhealthy = self.records.instances[&container.instance].unhealthy.is_some();
        let failures = if is_on_unhealthy { 0 } else { container.failures + 1 };
        let log_tail = last_bytes(exit.log_tail.trim_end(), LOG_TAIL_BYTES).to_owned();
        let outcome = Outcome::of_death(cause.clone(), exit.code, blame == Blame::Container, log_tail.clone());
        let death = Death { container: name, at: self.now, cause, exit_code: exit.code, log_tail };
        if let Some(run) = run_of(&group) {
            if outcome.verdict == Verdict::Succeeded {
                self.note_success(id)
            } else {
                self.note_run_failure(id, blame)
            }
            return self.conclude_run(&run.into(), outcome);
        }
        if container.task.is_some() {
            return self.bury_task(id, outcome, death, blame);
        }
        self.log_event("container-died", Some(&cluster), format!("container {} {}", death.container, death.cause));
        let is_hopeless = failures >= CRASH_LOOP_DEATHS || blame == Blame::Refusal && self.is_new(&cluster);
        let moves = self.note_failure(id, &death, blame, is_hopeless);
        if is_hopeless && blame != Blame::Pressure && self.fails_everywhere(id) {
            self.fail_cluster(&cluster, death.as_failure(&group, failures, blame));
        }
        self.records.clusters.edit(&cluster).last_death = Some(death);
        self.replace(id, ContainerState::Dead, failures, moves);
    }

    fn bury_task(&mut self, id: ContainerId, outcome: Outcome, death: Death, blame: Blame) {
        let container = &self.records.containers[&id];
        let (cluster, group) = (container.cluster.clone(), container.group.clone());
        let mut ending = Ending::Own;
        if outcome.verdict == Verdict::Succeeded {
            self.note_success(id);
        } else if self.records.instances[&container.instance].unhealthy.is_some() {
            ending = Ending::InstanceLost;
        } else {
            let is_hopeless = blame == Blame::Refusal && self.is_new(&cluster);
            self.note_failure(id, &death, blame, is_hopeless);
            if is_hopeless && self.fails_everywhere(id) {
                self.fail_cluster(&cluster, death.as_failure(&group, 1, blame));
            }
        }
        if let Some(failures) = self.end_attempt(id, ending, outcome) {
            let (not_before, ports) = (self.now + RESTART.after(failures), PortNumbers::new());
            self.bequeath(&cluster, &group, Legacy { failures, not_before, ports });
            self.records.clusters.edit(&cluster).last_death = Some(Death { log_tail: String::new(), ..death });
        }
        self.dismiss(id);
        self.note_shortfall(&cluster);
    }

    /// Unless it `moves`, the successor reserves the same room at once, so that a queued cluster cannot take it during
    /// the back-off.
    pub(super) fn replace(&mut self, id: ContainerId, ending: ContainerState, failures: u32, moves: bool) {
        let pod = self.pod_of(id);
        let main = &self.records.containers[&pod[0]];
        let (cluster, group, instance) = (main.cluster.clone(), main.group.clone(), main.instance);
        if let Some(run) = run_of(&group) {
            let outcome = Outcome::failed("leader-lost", "the container that it started after has been replaced");
            return self.conclude_run(&run.into(), outcome);
        }
        // Ports that worked keep the address stable. Ports that did not may be the cause.
        let ports = if main.state == ContainerState::Running { main.ports.clone() } else { Default::default() };
        let rule = self.want_of(main).rule;
        for member in pod {
            self.edit_container(member, |container| container.state = ending);
            self.note_leadership(&cluster, self.records.containers[&member].group.clone());
        }
        if !self.records.clusters[&cluster].is_active() {
            return;
        }
        let not_before = if failures == 0 { self.now } else { self.now + RESTART.after(failures) };
        self.bequeath(&cluster, &group, Legacy { failures, not_before, ports });
        let home = &self.records.instances[&instance];
        let offering = match self.ledger.standing(instance).map(|standing| standing.intake) {
            Some(Intake::Any(offering)) => Some(offering),
            Some(Intake::Reserved) if home.drift(&self.config).is_none() => home.offering,
            _ => None,
        };
        let may_stay = offering.is_some_and(|offering| rule.accepts(&self.config.offerings[offering]));
        if may_stay && !moves && !self.records.clusters[&cluster].is_paused {
            self.reserve(&cluster, &group, instance, Choice::Inherited);
        } else {
            self.note_shortfall(&cluster);
        }
    }

    /// Leaves something to the group's next container, wherever that will be.
    pub(super) fn bequeath(&mut self, cluster: &Name, group: &Name, legacy: Legacy) {
        self.roster_mut(cluster).legacies.entry(group.clone()).or_default().push(legacy);
    }
}

fn last_bytes(text: &str, limit: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(limit))..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_tail_is_cut_between_characters() {
        assert_eq!([last_bytes("aéé", 3), last_bytes("aéé", 4), last_bytes("a", 9)], ["é", "éé", "a"]);
    }
}
