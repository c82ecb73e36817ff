//! Where a cluster's containers have failed, which tells a bad instance from a bad command.

use std::collections::BTreeMap;
use std::fmt;

use crate::base::{ContainerId, InstanceId, Millis, Name};
use crate::model::group_of_run;

/// This many failures in a row on one instance make it suspect.
pub const STRIKES: u32 = 3;

#[derive(Default)]
pub struct FailureTracker {
    /// Failures since the last success.
    pub strikes: BTreeMap<(InstanceId, Subject), u32>,
    /// How many more than usual are needed, since its tasks also fail by chance.
    pub extra_strikes: u32,
    pub trial: Option<Box<Trial>>,
    /// When the latest trial ended, and whether the container did well.
    pub last_trial: Option<(Millis, bool)>,
}

/// Containers that are alike enough to share their strikes.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    Group(Name),
    /// All of the cluster's runs.
    Runs,
}

impl fmt::Display for Subject {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Group(name) => out.write_str(name),
            Self::Runs => out.write_str(&group_of_run("*")),
        }
    }
}

/// A try elsewhere of what keeps failing on one instance.
pub struct Trial {
    pub suspect: InstanceId,
    /// Others where the subject keeps failing. Without closing those, it would only go to and fro.
    pub fellows: Vec<InstanceId>,
    pub subject: Subject,
    /// Only containers after this one can give the verdict.
    pub latest: ContainerId,
    /// Only this task can, since the others may have better input. Its retry comes before all other tasks.
    pub task: Option<u32>,
    /// How long one must last to do well, if it need not succeed.
    pub proof: Option<Millis>,
    pub ends_at: Millis,
    /// A job may launch one instance for a trial, though all of its tasks leave the suspect.
    pub has_launched: bool,
    /// Of the failure that began it.
    pub cause: String,
}

impl Trial {
    pub fn new(suspect: InstanceId, subject: Subject, proof: Option<Millis>, cause: String) -> Self {
        let (fellows, latest) = (Vec::new(), ContainerId(0));
        Self { suspect, fellows, subject, latest, task: None, proof, ends_at: 0, has_launched: false, cause }
    }

    pub fn suspects(&self) -> Vec<InstanceId> {
        self.fellows.iter().copied().chain([self.suspect]).collect()
    }
}

impl FailureTracker {
    pub fn strikes_on(&self, instance: InstanceId, subject: &Subject) -> u32 {
        self.strikes.get(&(instance, subject.clone())).copied().unwrap_or(0)
    }

    pub fn is_enough(&self, strikes: u32) -> bool {
        strikes >= STRIKES + self.extra_strikes
    }

    /// Whether the suspect has still failed often enough. A success there clears its strikes.
    pub fn is_still_suspect(&self, trial: &Trial) -> bool {
        self.is_enough(self.strikes_on(trial.suspect, &trial.subject))
    }
}
