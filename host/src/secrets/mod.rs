//! Secret variables. They travel in a template's `env` under a marked name, so the component needs no notion of them.
//! At the runtime the mark comes off, and from then on their values are hidden in whatever the container writes.

mod discreet;
mod mask;
mod vault;

use std::collections::BTreeMap;

pub(crate) use discreet::Discreet;
pub(crate) use mask::Mask;
use mask::SHORTEST;
pub(crate) use vault::{Vault, check_mask};

const MARK: &str = "secret:";

/// Every piece of a container's output is searched for each line.
const MOST_LINES: usize = 256;
const MOST_BYTES: usize = 32 << 10;

/// The entries of `env` that stand for these of `secret_env`.
pub(crate) fn marked(secret_env: &BTreeMap<String, String>) -> impl Iterator<Item = (String, String)> {
    secret_env.iter().map(|(name, value)| (format!("{MARK}{name}"), value.clone()))
}

/// The name that the container sees.
pub(crate) fn unmarked(name: &str) -> &str {
    name.strip_prefix(MARK).unwrap_or(name)
}

/// Refuses what could not be hidden.
pub(crate) fn check(env: &BTreeMap<String, String>) -> Result<(), String> {
    let (mut lines, mut bytes) = (0, 0);
    for (name, value) in env.iter().filter_map(|(name, value)| Some((name.strip_prefix(MARK)?, value))) {
        if name.is_empty() {
            return Err("secret_env: a variable needs a name".to_owned());
        }
        if Mask::new([value.as_str()]).is_empty() {
            return Err(format!("secret_env.{name} is too short to be hidden in output; it needs {SHORTEST} bytes"));
        }
        (lines, bytes) = (lines + value.lines().count(), bytes + value.len());
    }
    if lines > MOST_LINES || bytes > MOST_BYTES {
        return Err(format!("secret_env can hold {MOST_LINES} lines and {} KiB in all", MOST_BYTES >> 10));
    }
    Ok(())
}
