//! Reads a `spark-defaults.conf`, which is in the format of Java's `Properties`.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail};

const BLANKS: [char; 3] = [' ', '\t', '\x0c'];

/// Like `spark-submit`, it leaves out keys that are not Spark's.
pub(crate) fn read_properties(path: &Path) -> Result<BTreeMap<String, String>> {
    let text = crate::text::read_skimming(path, is_comment)?;
    parse(&text).with_context(|| format!("cannot read {}", path.display()))
}

fn is_comment(line: &str) -> bool {
    line.trim_start_matches(BLANKS).starts_with(['#', '!'])
}

pub(super) fn parse(text: &str) -> Result<BTreeMap<String, String>> {
    let mut lines = text.split('\n').map(|line| line.trim_start_matches(BLANKS)).zip(1..);
    let mut settings = BTreeMap::new();
    while let Some((first, number)) = lines.next() {
        if is_comment(first) {
            continue;
        }
        let mut line = first.to_owned();
        while (line.len() - line.trim_end_matches('\\').len()) % 2 == 1 {
            line.pop();
            line.push_str(lines.next().map_or("", |(next, _)| next));
        }
        let (key, value) = split(&line).with_context(|| format!("line {number}"))?;
        if key.starts_with("spark.") && key.is_ascii() {
            settings.insert(key, value);
        } else if is_miswritten(&key) || value.starts_with("spark.") && key.starts_with('-') {
            // Spark would pass over it, and run with a default that nobody meant.
            bail!("line {number}: {key:?} is not a key of Spark's; write the line like `spark.executor.memory 4g`");
        }
    }
    Ok(settings)
}

/// As against another program's key that has `spark.` further in, such as Hive's.
fn is_miswritten(key: &str) -> bool {
    let bare = key.strip_prefix("-D").unwrap_or(key).trim_start_matches(|edge: char| !edge.is_ascii_alphanumeric());
    bare.to_lowercase().starts_with("spark.")
}

/// A key ends at the first blank, `=` or `:` that is not escaped.
fn split(line: &str) -> Result<(String, String)> {
    let mut is_escaped = false;
    let end = line.find(|character| {
        let ends_key = !is_escaped && (BLANKS.contains(&character) || matches!(character, '=' | ':'));
        is_escaped = !is_escaped && character == '\\';
        ends_key
    });
    let (key, rest) = line.split_at(end.unwrap_or(line.len()));
    let rest = rest.trim_start_matches(BLANKS);
    let value = unescape(rest.strip_prefix(['=', ':']).unwrap_or(rest))?;
    // Spark trims a value, but for line ends, which can only have been escaped on purpose.
    Ok((unescape(key)?, value.trim_matches(|edge| edge <= ' ' && !matches!(edge, '\r' | '\n')).to_owned()))
}

fn unescape(text: &str) -> Result<String> {
    // In UTF-16, since two escapes may make one character.
    let mut units = Vec::new();
    let mut rest = text.chars();
    while let Some(mut character) = rest.next() {
        if character == '\\' {
            character = match rest.next() {
                Some('u') => {
                    let digits: String = rest.by_ref().take(4).collect();
                    let unit = u16::from_str_radix(&digits, 16).ok().filter(|_| digits.len() == 4);
                    units.push(unit.context("\\u needs four hexadecimal digits; write a backslash as \\\\")?);
                    continue;
                }
                Some('t') => '\t',
                Some('n') => '\n',
                Some('r') => '\r',
                Some('f') => '\x0c',
                Some(other) => other,
                None => break,
            };
        }
        units.extend_from_slice(character.encode_utf16(&mut [0; 2]));
    }
    Ok(String::from_utf16_lossy(&units))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spark::Conf;

    const SAMPLE: &str = "# Caf\u{e9} \\\n  spark.a   1  \n! old\nspark.b=x=y\nspark.c : 3\n\n\
        spark.d -Da \\\n    -Db\\\\\nspark.e\\ f\t\\u00e9\\n\nspark.g\nother 1\nspark.a 2";

    #[test]
    fn javas_rules_hold_in_every_encoding_and_with_every_line_end() {
        let expected =
            [("spark.a", "2"), ("spark.b", "x=y"), ("spark.c", "3"), ("spark.d", "-Da -Db\\"), ("spark.e f", "é\n")];
        let expected = Conf::of(expected.into_iter().chain([("spark.g", "")])).0;
        let file = tempfile::NamedTempFile::new().unwrap();
        for end in ["\n", "\r\n", "\r"] {
            let text = SAMPLE.replace('\n', end);
            let marked = format!("\u{feff}{text}");
            let utf16 = |unit: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(unit).collect::<Vec<_>>();
            let latin1 = text.chars().map(|character| character as u8).collect();
            for bytes in [utf16(u16::to_le_bytes), utf16(u16::to_be_bytes), latin1, marked.into(), text.into()] {
                std::fs::write(&file, bytes).unwrap();
                assert_eq!(read_properties(file.path()).unwrap(), expected);
            }
        }
    }

    #[test]
    fn other_programs_keys_are_left_out() {
        let settings = parse("hive.spark.client.connect.timeout 1s\ngeospark.join.gridtype kdbtree\nspark.a 1");
        assert_eq!(settings.unwrap(), Conf::of([("spark.a", "1")]).0);
    }

    #[test]
    fn a_line_that_spark_would_misread_is_refused_by_its_number() {
        for line in
            ["spark.a\u{a0}1", "\"spark.a\" 1", "Spark.a 1", "-Dspark.a=1", "--conf spark.a=1", "spark.a C:\\users"]
        {
            let error = format!("{:#}", parse(&format!("# One\n{line}")).unwrap_err());
            assert!(error.starts_with("line 2: "), "{error}");
        }
    }

    #[test]
    fn a_setting_in_another_encoding_is_refused_with_its_line() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, b"# Caf\xe9\nspark.app.name Caf\xe9").unwrap();
        let error = format!("{:#}", read_properties(file.path()).unwrap_err());
        assert!(error.contains("line 2 is not valid UTF-8"), "{error}");
    }

    #[test]
    fn fuzz_properties() {
        let escaped = |text: &str| text.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect::<String>();
        crate::fuzz::fuzz(&[SAMPLE], |text| {
            let Ok(settings) = parse(text) else { return false };
            let written: String =
                settings.iter().map(|(key, value)| format!("{}={}\n", escaped(key), escaped(value))).collect();
            assert_eq!(parse(&written).unwrap(), settings);
            true
        });
    }
}
