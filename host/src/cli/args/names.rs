//! Names, as the command line takes them.

use crate::manager::runs::RunSpec;

pub fn name(key: &str) -> Result<String, &'static str> {
    if key.is_empty() { Err("it is empty") } else { Ok(RunSpec::name_for_key(key)) }
}
