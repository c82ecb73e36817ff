//! Spark's settings, and their values as Spark reads them.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

/// Those that a profile needs. `${...}` in another setting can refer to them too.
const DEFAULTS: [(&str, &str); 8] = [
    ("spark.driver.memory", "1g"),
    ("spark.executor.cores", "1"),
    ("spark.executor.memory", "1g"),
    ("spark.executor.memoryOverheadFactor", "0.1"),
    ("spark.executor.minMemoryOverhead", "384m"),
    ("spark.memory.offHeap.enabled", "false"),
    ("spark.memory.offHeap.size", "0"),
    ("spark.task.cpus", "1"),
];

/// Settings that Spark still reads under an earlier name.
const EARLIER_NAMES: [(&str, &str); 2] = [
    ("spark.executor.memoryOverhead", "spark.yarn.executor.memoryOverhead"),
    ("spark.driver.memoryOverhead", "spark.yarn.driver.memoryOverhead"),
];

/// Ends references that go round in a circle.
const MOST_REFERENCES: usize = 32;
pub const MIB: i64 = 1 << 20;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Conf(pub BTreeMap<String, String>);

impl Conf {
    pub fn of<'a>(settings: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        Self(settings.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect())
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    pub fn set(&mut self, key: &str, value: impl ToString) {
        self.0.insert(key.to_owned(), value.to_string());
    }

    /// These settings, with `stronger` on top.
    pub fn with(mut self, stronger: &Self) -> Self {
        self.0.extend(stronger.0.clone());
        self
    }

    /// As options of `spark-submit`.
    pub fn to_options(&self) -> impl Iterator<Item = String> {
        self.0.iter().flat_map(|(key, value)| ["--conf".to_owned(), format!("{key}={value}")])
    }

    fn written(&self, key: &str) -> Option<&str> {
        let in_table = |table: &[(&str, &'static str)]| Some(table.iter().find(|entry| entry.0 == key)?.1);
        let given = self.0.get(key).or_else(|| self.0.get(in_table(&EARLIER_NAMES)?));
        given.map(String::as_str).or_else(|| in_table(&DEFAULTS))
    }

    /// Reads a setting with `parse`, whose error says what the value should be.
    pub fn read<T>(&self, key: &str, parse: impl Fn(&str) -> Result<T, &'static str>) -> Result<Option<T>, String> {
        let Some(written) = self.written(key) else { return Ok(None) };
        let mut value = written.to_owned();
        for _ in 0..MOST_REFERENCES {
            let filled = value.split_once("${").and_then(|(before, rest)| {
                let (name, after) = rest.split_once('}')?;
                Some(format!("{before}{}{after}", self.written(name)?))
            });
            let Some(filled) = filled else { break };
            value = filled;
        }
        parse(value.trim_ascii()).map(Some).map_err(|expected| {
            let hint = match written {
                _ if written.contains('#') => " (a comment needs a line of its own)",
                _ if written.contains(['"', '\'']) => " (quotes count as part of a value)",
                _ => "",
            };
            format!("{key} is {written:?}, but must be {expected}{hint}")
        })
    }

    /// The `NAME`s and values of `PREFIX.resource.NAME.amount`.
    pub fn resource_amounts<T>(
        &self,
        prefix: &str,
        parse: impl Fn(&str) -> Result<T, &'static str>,
    ) -> Result<BTreeMap<String, T>, String> {
        let prefix = format!("{prefix}.resource.");
        let names = self.0.keys().filter_map(|key| key.strip_prefix(&prefix)?.split('.').next());
        let amount = |name: &str| {
            let key = format!("{prefix}{name}.amount");
            let written = self.0.get(&key).ok_or_else(|| format!("the resource {name} needs an amount: set {key}"))?;
            // Spark neither trims these nor fills in references.
            let amount = parse(written).map_err(|expected| format!("{key} is {written:?}, but must be {expected}"))?;
            Ok((name.to_owned(), amount))
        };
        names.map(amount).collect()
    }
}

/// Takes numbers and booleans as text, and joins up the tables that TOML makes of a key with dots and no quotes.
impl<'de> Deserialize<'de> for Conf {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let mut unread: Vec<(String, Value)> = BTreeMap::deserialize(input)?.into_iter().collect();
        let mut conf = Self::default();
        while let Some((key, value)) = unread.pop() {
            match value {
                Value::Object(table) => {
                    unread.extend(table.into_iter().map(|(rest, value)| (format!("{key}.{rest}"), value)))
                }
                Value::String(text) => conf.set(&key, text),
                Value::Bool(_) | Value::Number(_) => conf.set(&key, value),
                Value::Null | Value::Array(_) => {
                    return Err(serde::de::Error::custom(format!("{key} must be text, a number or a boolean")));
                }
            }
        }
        Ok(conf)
    }
}

/// A size in `unit`, rounded down. A bare number is in that unit already.
pub fn signed_size(text: &str, unit: i64) -> Result<i64, &'static str> {
    const EXPECTED: &str = "a whole number with its unit and no space, such as 4g or 1536m";
    let (sign, text) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest.trim_ascii()));
    let (digits, suffix) = text.split_at(text.find(|digit: char| !digit.is_ascii_digit()).unwrap_or(text.len()));
    let suffix = suffix.to_ascii_lowercase();
    let bytes_each = match suffix.as_bytes() {
        [] => unit,
        [b'b'] => 1,
        [letter] | [letter, b'b' | b'i'] | [letter, b'i', b'b'] => {
            1024 << (10 * b"kmgtp".iter().position(|known| known == letter).ok_or(EXPECTED)?)
        }
        _ => return Err(EXPECTED),
    };
    let count: i64 = digits.parse().map_err(|_| EXPECTED)?;
    let size = i64::try_from(i128::from(count) * i128::from(bytes_each) / i128::from(unit));
    Ok(sign * size.map_err(|_| "smaller")?)
}

pub fn size(text: &str, unit: i64) -> Result<u64, &'static str> {
    signed_size(text, unit)?.try_into().map_err(|_| "a size that is not negative")
}

pub fn mib(text: &str) -> Result<u64, &'static str> {
    size(text, MIB)
}

pub fn integer(text: &str) -> Result<i32, &'static str> {
    text.parse().map_err(|_| "a whole number")
}

pub fn positive_integer(text: &str) -> Result<u64, &'static str> {
    integer(text).ok().filter(|number| *number > 0).map(|number| number as u64).ok_or("a whole number above 0")
}

/// As Java reads a `double`.
pub fn real(text: &str) -> Result<f64, &'static str> {
    let text = text.trim_ascii();
    let is_named = matches!(text.trim_start_matches(['+', '-']), "NaN" | "Infinity");
    let number = text.strip_suffix(['d', 'D', 'f', 'F']).unwrap_or(text);
    number.parse().ok().filter(|_| is_named || number.contains(|digit: char| digit.is_ascii_digit())).ok_or("a number")
}

pub fn boolean(text: &str) -> Result<bool, &'static str> {
    text.to_ascii_lowercase().parse().map_err(|_| "true or false")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_may_leave_the_quotes_off_keys_and_values() {
        let conf: Conf =
            toml::from_str("spark.executor.cores = 4\n'spark.a' = true\nspark.executor.memory = '2g'").unwrap();
        assert_eq!(
            conf,
            Conf::of([("spark.executor.cores", "4"), ("spark.a", "true"), ("spark.executor.memory", "2g")])
        );
        assert!(
            toml::from_str::<Conf>("spark.jars = ['a']").unwrap_err().to_string().contains("spark.jars must be text")
        );
    }

    #[test]
    fn references_are_filled_in_and_a_circle_is_an_error() {
        let conf = Conf::of([("a", "${b}g"), ("b", "${spark.task.cpus}"), ("c", "${c}${c}")]);
        assert_eq!(conf.read("a", mib), Ok(Some(1024)));
        assert!(conf.read("c", mib).is_err());
    }

    #[test]
    fn an_error_names_the_setting_and_the_likely_slip() {
        let error = Conf::of([("spark.a", "4g # plenty")]).read("spark.a", mib).unwrap_err();
        assert!(error.starts_with("spark.a is \"4g # plenty\"") && error.contains("line of its own"), "{error}");
    }

    #[test]
    fn fuzz_sizes() {
        crate::util::fuzz::fuzz(&["4g", "1536MB", "-1tib", "7"], |text| {
            let Ok(read) = signed_size(text, MIB) else { return false };
            assert_eq!(signed_size(&format!("{read}m"), MIB), Ok(read));
            true
        });
    }
}
