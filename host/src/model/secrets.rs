//! Secret variables, whose values are hidden in whatever a container writes.

use std::collections::BTreeMap;

use super::mask::{Mask, SHORTEST};

/// Every piece of a container's output is searched for each line.
const MOST_LINES: usize = 256;
const MOST_BYTES: usize = 32 << 10;

/// Refuses what could not be hidden.
pub(crate) fn check(secret_env: &BTreeMap<String, String>) -> Result<(), String> {
    let (mut lines, mut bytes) = (0, 0);
    for (name, value) in secret_env {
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
