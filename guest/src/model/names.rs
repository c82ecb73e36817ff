//! The rules for what users may call things.

use super::refusal::invalid;
use super::wit::{Property, Refusal};
use crate::base::Name;

pub const LONGEST_NAME: usize = 63;

/// Names end up in container ids, URLs and folder names.
pub fn check_name(what: &str, name: &str) -> Result<(), Refusal> {
    let allowed = |character: char| character.is_ascii_alphanumeric() || "-_.".contains(character);
    let starts_well = name.starts_with(|first: char| first.is_ascii_alphanumeric());
    if starts_well && name.len() <= LONGEST_NAME && name.chars().all(allowed) {
        return Ok(());
    }
    let shown: String = name.chars().take(2 * LONGEST_NAME).collect();
    Err(invalid(format!(
        "{shown:?} is not a valid {what} name: use up to {LONGEST_NAME} letters, digits, '-', '_' and '.', \
         starting with a letter or digit"
    )))
}

/// A dot parts it from the names of its placements.
pub fn check_scheduler_name(name: &str) -> Result<Name, Refusal> {
    check_name("scheduler", name)?;
    if name.contains('.') {
        return Err(invalid(format!("{name:?} is not a valid scheduler name: it must have no dots")));
    }
    Ok(name.into())
}

/// The annotation that has a run or job recorded.
pub const WORKLOAD: &str = "workload";

pub fn check_workload(annotations: &[Property]) -> Result<(), Refusal> {
    let mut named = annotations.iter().filter(|annotation| annotation.name == WORKLOAD);
    named.try_for_each(|annotation| check_name(WORKLOAD, &annotation.value))
}
