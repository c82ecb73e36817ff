//! Sizes, amounts and times as people write them.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::time::{Duration, UNIX_EPOCH};

use serde::de::{self, MapAccess, Visitor};
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::contract::{Amount, Millis};

/// The most that the component takes of any resource.
const LARGEST: u128 = 1 << 40;

/// An amount of memory or disk, in MiB. Every unit is binary, as in Spark, Docker and the JVM.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(pub u64);

impl Size {
    pub const fn gib(count: u64) -> Self {
        Self(count << 10)
    }
}

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let malformed = || format!("{text:?} is not a size; write one like \"512m\", \"1.5g\" or \"30GiB\"");
        let (digits, scale) = decimal(number.trim()).ok_or_else(malformed)?;
        let kib_per_unit: u128 = match unit.to_ascii_lowercase().as_str() {
            "" => return Err(format!("the size {text} has no unit; write \"{text}g\" for GiB or \"{text}m\" for MiB")),
            "k" | "kb" | "ki" | "kib" => 1,
            "m" | "mb" | "mi" | "mib" => 1 << 10,
            "g" | "gb" | "gi" | "gib" => 1 << 20,
            "t" | "tb" | "ti" | "tib" => 1 << 30,
            _ => return Err(format!("the size {text:?} has an unknown unit; use k, m, g or t")),
        };
        bounded(text, (digits * kib_per_unit).div_ceil(scale << 10)).map(Self)
    }
}

impl fmt::Display for Size {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if self.0.is_multiple_of(1024) { write!(out, "{}GiB", self.0 / 1024) } else { write!(out, "{}MiB", self.0) }
    }
}

/// An amount of CPUs, GPUs or anything else, in thousandths.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quantity(pub u64);

impl FromStr for Quantity {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match decimal(text.trim()) {
            Some((digits, scale)) if (digits * 1000).is_multiple_of(scale) => {
                bounded(text, digits * 1000 / scale).map(Self)
            }
            _ => Err(format!("{text:?} is not a plain number with up to three decimals, such as 4 or 0.5")),
        }
    }
}

impl Serialize for Quantity {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        if self.0.is_multiple_of(1000) {
            out.serialize_u64(self.0 / 1000)
        } else {
            out.serialize_f64(self.0 as f64 / 1000.0)
        }
    }
}

/// A length of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span(pub Duration);

impl Span {
    pub const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }

    pub fn millis(self) -> Millis {
        self.0.as_millis() as Millis
    }
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const TEN_YEARS: Duration = Duration::from_secs(10 * 365 * 24 * 3600);
        // In lower case, or `10M` would mean ten months.
        match humantime::parse_duration(&text.trim().to_ascii_lowercase()) {
            Ok(length) if length <= TEN_YEARS => Ok(Self(length)),
            Ok(_) => Err(format!("the time {text:?} is longer than ten years")),
            Err(_) => {
                Err(format!("{text:?} is not a time with a unit; write one like \"250ms\", \"30s\", \"10m\" or \"2h\""))
            }
        }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        humantime::format_duration(self.0).fmt(out)
    }
}

/// A length of time, or `never`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SpanOrNever(pub Option<Span>);

impl FromStr for SpanOrNever {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim() {
            "never" => Ok(Self(None)),
            "0" => Ok(Self(Some(Span::seconds(0)))),
            time => time.parse().map(|time| Self(Some(time))).map_err(|cause| format!("{cause}, or \"never\"")),
        }
    }
}

impl fmt::Display for SpanOrNever {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            Some(time) => time.fmt(formatter),
            None => formatter.write_str("never"),
        }
    }
}

/// `1.25` as 125 and 100, which keeps it exact.
fn decimal(text: &str) -> Option<(u128, u128)> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let digits = format!("{whole}{fraction}");
    let is_plain = digits.len() <= 24 && digits.bytes().all(|digit| digit.is_ascii_digit());
    is_plain.then(|| Some((digits.parse().ok()?, 10u128.pow(fraction.len() as u32))))?
}

fn bounded(text: &str, value: u128) -> Result<u64, String> {
    if value <= LARGEST { Ok(value as u64) } else { Err(format!("{text} is too large")) }
}

/// Takes a number as its text, so that `memory = 30` gets the same advice as `memory = "30"`.
struct TextOrNumber(&'static str);

impl Visitor<'_> for TextOrNumber {
    type Value = String;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.0)
    }

    fn visit_str<E>(self, text: &str) -> Result<String, E> {
        Ok(text.to_owned())
    }

    fn visit_i64<E>(self, number: i64) -> Result<String, E> {
        Ok(number.to_string())
    }

    fn visit_u64<E>(self, number: u64) -> Result<String, E> {
        Ok(number.to_string())
    }

    fn visit_f64<E>(self, number: f64) -> Result<String, E> {
        Ok(number.to_string())
    }
}

macro_rules! deserialize_by_parsing {
    ($($type:ty: $expected:literal),*) => {$(
        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                input.deserialize_any(TextOrNumber($expected))?.parse().map_err(de::Error::custom)
            }
        }
    )*};
}

deserialize_by_parsing!(Size: "a size such as \"30GiB\"", Quantity: "a number", Span: "a time such as \"30s\"");

deserialize_by_parsing!(SpanOrNever: "a time such as \"30s\", or \"never\"");

impl Serialize for Span {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(self)
    }
}

impl Serialize for Size {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(self)
    }
}

/// Amounts by name, in the component's units. `memory` and `disk` are sizes, the rest plain numbers.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Resources(pub BTreeMap<String, u64>);

/// Those that a provider may report without the configuration naming them.
pub(crate) const STANDARD_RESOURCES: [&str; 4] = ["memory", "cpus", "gpus", "disk"];

fn is_size(resource: &str) -> bool {
    matches!(resource, "memory" | "disk")
}

/// Other systems' names would pass for resources of the user's own, and so limit nothing.
fn check_spelling(resource: &str) -> Result<(), String> {
    let ours = match resource {
        "cpu" | "vcpu" | "vcpus" => "cpus",
        "gpu" => "gpus",
        "mem" => "memory",
        _ => return Ok(()),
    };
    Err(format!("the resource is named {ours}, not {resource}"))
}

/// In bytes, or as a plain number.
pub(crate) fn in_base_unit(Amount { name, value }: &Amount) -> f64 {
    if is_size(name) { *value as f64 * f64::from(1 << 20) } else { *value as f64 / 1000.0 }
}

impl Resources {
    #[doc(hidden)]
    pub fn of_memory(memory: Size) -> Self {
        Self(BTreeMap::from([("memory".to_owned(), memory.0)]))
    }

    /// From `--memory`, `--cpus` and each `--resource`.
    pub(crate) fn from_flags(memory: Option<Size>, cpus: Option<Quantity>, others: &[(String, u64)]) -> Self {
        let named = [("memory", memory.map(|size| size.0)), ("cpus", cpus.map(|cpus| cpus.0))];
        let named = named.into_iter().filter_map(|(name, amount)| Some((name.to_owned(), amount?)));
        Self(others.iter().cloned().chain(named).collect())
    }

    pub fn memory(&self) -> Option<Size> {
        self.0.get("memory").copied().map(Size)
    }

    #[doc(hidden)]
    pub fn to_amounts(&self) -> Vec<Amount> {
        self.0.iter().map(|(name, value)| Amount { name: name.clone(), value: *value }).collect()
    }

    /// Reads `NAME=AMOUNT`.
    pub(crate) fn parse_entry(text: &str) -> Result<(String, u64), String> {
        let (name, amount) = text.split_once('=').ok_or("write it as NAME=AMOUNT, such as gpus=1")?;
        check_spelling(name)?;
        let value = if is_size(name) { amount.parse::<Size>()?.0 } else { amount.parse::<Quantity>()?.0 };
        Ok((name.to_owned(), value))
    }
}

impl From<Vec<Amount>> for Resources {
    fn from(amounts: Vec<Amount>) -> Self {
        Self(amounts.into_iter().map(|amount| (amount.name, amount.value)).collect())
    }
}

impl Serialize for Resources {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut map = out.serialize_map(Some(self.0.len()))?;
        for (name, value) in &self.0 {
            if is_size(name) {
                map.serialize_entry(name, &Size(*value))?
            } else {
                map.serialize_entry(name, &Quantity(*value))?
            }
        }
        map.end()
    }
}

impl<'de> Deserialize<'de> for Resources {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(Resources::default())
    }
}

impl<'de> Visitor<'de> for Resources {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a table of resources, such as memory = \"30GiB\" and cpus = 4")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(name) = map.next_key::<String>()? {
            check_spelling(&name).map_err(de::Error::custom)?;
            let value = if is_size(&name) { map.next_value::<Size>()?.0 } else { map.next_value::<Quantity>()?.0 };
            if self.0.insert(name.clone(), value).is_some() {
                return Err(de::Error::custom(format!("{name} is given twice")));
            }
        }
        Ok(self)
    }
}

pub(crate) fn timestamp(at: Millis) -> String {
    // RFC 3339 ends with the year 9999.
    const LATEST: Millis = 253_402_300_799_999;
    humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(at.min(LATEST))).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_size_is_binary() {
        for text in ["1.5g", "1.5G", "1.5GB", "1.5Gi", "1.5 GiB", " 1.5\u{a0}gib ", "1536m", "1572864k"] {
            assert_eq!(text.parse(), Ok(Size(1536)), "{text}");
        }
        assert_eq!(["2TiB", ".5g", "1k"].map(|text| text.parse()), [Ok(Size(2 << 20)), Ok(Size(512)), Ok(Size(1))]);
    }

    #[test]
    fn a_bad_size_gets_its_cause() {
        for (text, cause) in [
            ("30", "\"30g\""),
            ("30x", "unknown unit"),
            ("-1g", "not a size"),
            ("1,5g", "not a size"),
            ("1.2.3g", "not a size"),
            ("g", "not a size"),
            ("", "not a size"),
            ("99999999999999999999t", "too large"),
        ] {
            assert!(text.parse::<Size>().unwrap_err().contains(cause), "{text}");
        }
    }

    #[test]
    fn quantities_are_exact_to_three_decimals() {
        assert_eq!(["0.001", "1.1", "16"].map(|text| text.parse()), [1, 1100, 16_000].map(|value| Ok(Quantity(value))));
        for text in ["0.0005", "500m", "-1", "NaN", "1e3"] {
            assert!(text.parse::<Quantity>().is_err(), "{text}");
        }
    }

    #[test]
    fn times_need_a_unit_in_either_case() {
        let millis = ["250ms", "30s", "10m", "10M", "2h", "1.5 s"].map(|text| text.parse::<Span>().unwrap().millis());
        assert_eq!(millis, [250, 30_000, 600_000, 600_000, 7_200_000, 1500]);
        assert!("30".parse::<Span>().unwrap_err().contains("unit"));
    }

    #[test]
    fn resources_come_back_as_they_were_written() {
        let json = r#"{"cpus":0.25,"disk":"1500MiB","gpus":2,"memory":"30GiB"}"#;
        let resources: Resources = serde_json::from_str(json).unwrap();
        assert_eq!(resources.0.values().copied().collect::<Vec<_>>(), [250, 1500, 2000, 30_720]);
        assert_eq!(serde_json::to_string(&resources).unwrap(), json);
        assert!(serde_json::from_str::<Resources>(r#"{"memory":30}"#).unwrap_err().to_string().contains("no unit"));
    }

    fn survives_writing<T: FromStr + Serialize + de::DeserializeOwned + PartialEq + fmt::Debug>(text: &str) -> bool {
        let Ok(read) = text.parse::<T>() else { return false };
        assert_eq!(serde_json::from_value::<T>(serde_json::json!(read)).unwrap(), read);
        true
    }

    #[test]
    fn fuzz_sizes_amounts_and_times() {
        crate::util::fuzz::fuzz(&["1.5 GiB", "512m", "2t", "1k"], survives_writing::<Size>);
        crate::util::fuzz::fuzz(&["0.25", "16", "1099511627.775"], survives_writing::<Quantity>);
        crate::util::fuzz::fuzz(
            &["250ms", "1h 30m", "1.5s", "1s 999999999ns", "45days", "9y"],
            survives_writing::<Span>,
        );
        crate::util::fuzz::fuzz(&["gpus=1", "disk=100g"], |text| {
            let Ok(entry) = Resources::parse_entry(text) else { return false };
            let read = Resources([entry].into());
            assert_eq!(serde_json::from_value::<Resources>(serde_json::json!(read)).unwrap(), read);
            true
        });
    }
}
