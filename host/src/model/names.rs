//! The component's rule for names, for where it cannot apply it or cannot tell the line.

use anyhow::{Result, ensure};

const LONGEST_NAME: usize = 63;

pub fn is_valid_name(name: &str) -> bool {
    name.len() <= LONGEST_NAME
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.chars().all(|character| character.is_ascii_alphanumeric() || "-_.".contains(character))
}

pub fn check_name(what: &str, name: &str) -> Result<()> {
    let shown: String = name.chars().take(2 * LONGEST_NAME).collect();
    ensure!(
        is_valid_name(name),
        "{shown:?} is not a valid {what} name: use up to {LONGEST_NAME} letters, digits, '-', '_' and '.', \
         starting with a letter or digit"
    );
    Ok(())
}

pub const TOKEN_VARIABLE: &str = "BERTH_TOKEN";

/// The component names a run's group like this, followed by the run's name.
pub const GROUP_PREFIX: &str = "run.";

/// What an outside scheduler places is a run, in a cluster whose name is this and the run's.
pub(crate) const PLACEMENT_PREFIX: &str = "placed.";

/// The component keeps a job's containers, events and costs under this and the job's name.
pub(crate) const CLUSTER_PREFIX: &str = "job.";
