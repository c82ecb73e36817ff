//! A container that dies is replaced, more slowly each time, until that is plainly no use.

use serde::{Deserialize, Serialize};

use super::ContainerState;
use crate::backoff::Backoff;
use crate::contract::{Exit, Millis, Reason};
use crate::ids::ContainerId;
use crate::manager::Manager;
use crate::work::Work;

const RESTART: Backoff = Backoff { first: 500, longest: 30_000 };

/// This many young deaths in a row, of a container and its replacements, are a crash loop.
const CRASH_LOOP_DEATHS: u32 = 5;

/// A container that has run for this long did not die young.
const SETTLED_AFTER: Millis = 60_000;

const LOG_TAIL_BYTES: usize = 2000;

#[derive(Clone, Serialize, Deserialize)]
pub struct Death {
    pub container: String,
    pub at: Millis,
    pub exit_code: Option<i32>,
    pub log_tail: String,
}

impl Manager {
    pub fn container_exited(&mut self, name: &str, exit: Exit) {
        let Some(id) = self.find_container(name) else { return };
        let cause = exit.code.map_or_else(|| "exited".to_owned(), |code| format!("exited with code {code}"));
        self.bury(id, cause, exit);
    }

    pub(super) fn container_failed(&mut self, id: ContainerId, cause: String) {
        self.bury(id, cause, Exit { code: None, log_tail: String::new() });
    }

    /// The runtime says that repeating will not help.
    pub fn start_refused(&mut self, id: ContainerId, message: &str) {
        let container = &self.records.containers[&id];
        if container.state.is_active() {
            let failure = format!("container {} cannot start: {message}", container.name);
            self.fail_if_new(&container.cluster.clone(), &failure);
        }
        self.container_failed(id, format!("could not start ({message})"));
        self.agenda.push(Work::Container(id));
    }

    fn bury(&mut self, id: ContainerId, cause: String, exit: Exit) {
        let container = &self.records.containers[&id];
        if !container.state.is_active() {
            return;
        }
        let (name, cluster, group) = (container.name.clone(), container.cluster.clone(), container.group.clone());
        let settled = container.state == ContainerState::Running && self.now >= container.since + SETTLED_AFTER;
        let failures = if settled { 1 } else { container.failures + 1 };
        let log_tail = last_bytes(exit.log_tail.trim_end(), LOG_TAIL_BYTES).to_owned();
        let evidence = if log_tail.is_empty() { String::new() } else { format!("; its last log lines:\n{log_tail}") };

        self.log_event("container-died", Some(&cluster), format!("container {name} {cause}"));
        if failures >= CRASH_LOOP_DEATHS {
            let message =
                format!("group {group} keeps crashing ({failures} times in a row): container {name} {cause}{evidence}");
            self.fail_cluster(&cluster, Reason::new("crash-loop", message));
        }
        let death = Death { container: name, at: self.now, exit_code: exit.code, log_tail };
        self.records.clusters.edit(&cluster).last_death = Some(death);
        self.replace(id, ContainerState::Dead, failures);
    }

    /// The successor reserves the same room at once, so that a queued cluster cannot take it during the back-off.
    pub(super) fn replace(&mut self, id: ContainerId, ending: ContainerState, failures: u32) {
        let container = &self.records.containers[&id];
        let (cluster, group, instance) = (container.cluster.clone(), container.group.clone(), container.instance);
        // Ports that worked keep the address stable. Ports that did not may be the cause.
        let ports =
            if container.state == ContainerState::Running { container.ports.clone() } else { Default::default() };
        self.edit_container(id, |container| container.state = ending);
        if !self.records.clusters[&cluster].is_active() {
            return;
        }
        self.note_leadership(&cluster, group.clone());
        if !self.ledger.takes_new_containers(instance) {
            return self.note_shortfall(&cluster);
        }
        let successor = self.reserve(&cluster, &group, instance);
        let not_before = if failures == 0 { self.now } else { self.now + RESTART.after(failures) };
        self.edit_container(successor, |container| {
            container.since = not_before;
            container.failures = failures;
            container.ports = ports;
        });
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
