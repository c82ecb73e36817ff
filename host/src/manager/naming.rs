//! Names for runs and jobs that come without one.

use crate::util::random;

/// Of the readable part of a name that is made up.
const LONGEST_STEM: usize = 32;

/// For a run or a job of this program.
pub(crate) fn fresh_name(program: &str) -> anyhow::Result<String> {
    Ok(format!("{}-{}", stem(program.rsplit_once('.').map_or(program, |(stem, _)| stem)), random::hex::<4>()?))
}

/// The last part of its path. Arguments, and the rest of a URL, may hold secrets.
pub(crate) fn program_name(path: &str) -> &str {
    path.split('?').next().and_then(|path| path.rsplit('/').next()).unwrap_or_default()
}

pub fn stem(text: &str) -> String {
    let words = text.split(|character: char| !character.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let stem = format!("{:.LONGEST_STEM$}", words.collect::<Vec<_>>().join("-"));
    if stem.is_empty() { "run".to_owned() } else { stem.trim_end_matches('-').to_owned() }
}
