//! Reads a `spark-defaults.conf`, which is in the format of Java's `Properties`.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use java_properties::{LineContent, PropertiesIter};
use regex::{Captures, Regex};

/// Like `spark-submit`, it leaves out keys that are not Spark's.
pub(crate) fn read_properties(path: &Path) -> Result<BTreeMap<String, String>> {
    let text = crate::util::text::read_with_comments(path, is_comment)?;
    parse(&text).with_context(|| format!("cannot read {}", path.display()))
}

fn is_comment(line: &str) -> bool {
    line.trim_ascii_start().starts_with(['#', '!'])
}

pub(super) fn parse(text: &str) -> Result<BTreeMap<String, String>> {
    // Unlike Java, the crate drops a setting whose `\` is the last character of the file.
    let text = format!("{}\n", join_surrogates(text));
    let mut settings = BTreeMap::new();
    for line in PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8) {
        let line = match line.map_err(|error| error.line_number().unwrap_or(1)) {
            Ok(line) => line,
            // Unlike Java, it also reads escapes in comments, such as `# C:\users`.
            Err(number) if text.lines().nth(number - 1).is_some_and(is_comment) => continue,
            Err(number) => {
                bail!("line {number}: \\u needs the four hexadecimal digits of a character; write a backslash as \\\\")
            }
        };
        let (number, LineContent::KVPair(key, value)) = (line.line_number(), line.consume_content()) else { continue };
        // Spark trims a value, but for line ends, which can only have been escaped on purpose.
        let value = value.trim_matches(|edge| edge <= ' ' && !matches!(edge, '\r' | '\n'));
        if key.starts_with("spark.") && key.is_ascii() {
            settings.insert(key, value.to_owned());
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

/// Java writes a character beyond U+FFFF as two escapes, as JSON does, and the crate refuses each on its own.
fn join_surrogates(text: &str) -> Cow<'_, str> {
    static PAIR: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\\\\|(\\u[dD][89abAB][[:xdigit:]]{2}\\u[[:xdigit:]]{4})").expect("it is valid"));
    PAIR.replace_all(text, |found: &Captures| {
        let joined = found.get(1).and_then(|pair| serde_json::from_str(&format!("\"{}\"", pair.as_str())).ok());
        joined.unwrap_or_else(|| found[0].to_owned())
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spark::conf::Conf;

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
    fn javas_rules_hold_where_the_crates_differ() {
        let settings = parse("# C:\\users\nspark.a \\uD83D\\ude00\nspark.b \\\\ud83d\\\\ude00\nspark.c 1\\").unwrap();
        assert_eq!(settings, Conf::of([("spark.a", "😀"), ("spark.b", "\\ud83d\\ude00"), ("spark.c", "1")]).0);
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
        crate::util::fuzz::fuzz(&[SAMPLE], |text| {
            let Ok(settings) = parse(text) else { return false };
            let written: String =
                settings.iter().map(|(key, value)| format!("{}={}\n", escaped(key), escaped(value))).collect();
            assert_eq!(parse(&written).unwrap(), settings);
            true
        });
    }
}
