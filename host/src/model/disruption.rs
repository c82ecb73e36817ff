//! The settings that bound consolidation.

use std::ops::Range;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Deserialize;

const DAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const DAY: u32 = 24 * 60;
const WEEK: u32 = 7 * DAY;

/// How many instances may be emptied at once.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "toml::Value")]
pub enum DisruptionBudget {
    Instances(u32),
    /// Rounded up.
    Percent(u32),
}

impl TryFrom<toml::Value> for DisruptionBudget {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let text = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned());
        let budget = match text.strip_suffix('%') {
            Some(number) => number.trim().parse().ok().filter(|percent| *percent <= 100).map(Self::Percent),
            None => text.parse().ok().map(Self::Instances),
        };
        budget
            .ok_or_else(|| format!("{value} is neither a number of instances nor a whole percentage, such as \"10%\""))
    }
}

/// Such as `09:00-18:00` or `Mon-Fri 22:00-06:00`, as minutes from the start of Monday.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct QuietHours(pub Vec<Range<u32>>);

impl TryFrom<String> for QuietHours {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (days, hours) = text.split_at(text.find(|letter: char| letter.is_ascii_digit()).unwrap_or(text.len()));
        let parsed = days_of(days.trim()).zip(hours_of(hours)).filter(|_| !text.trim().is_empty());
        let (days, hours) = parsed.ok_or_else(|| {
            format!("{text:?} is not a time of the week, such as \"09:00-18:00\", \"Mon-Fri 22:00-06:00\" or \"Sun\"")
        })?;
        let ranges = days.map(|day| day % 7 * DAY).flat_map(|midnight| {
            let (from, until) = (midnight + hours.start, midnight + hours.end);
            [from..until.min(WEEK), 0..until.saturating_sub(WEEK)]
        });
        Ok(Self(ranges.filter(|range| !range.is_empty()).collect()))
    }
}

fn days_of(text: &str) -> Option<Range<u32>> {
    let day = |name: &str| {
        let name = name.trim().to_lowercase();
        (0..).zip(DAYS).find(|(_, day)| name.len() >= 3 && day.starts_with(&name)).map(|(number, _)| number)
    };
    if text.is_empty() {
        return Some(0..7);
    }
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let (first, last) = (day(first)?, day(last)?);
    Some(first..if last < first { last + 8 } else { last + 1 })
}

/// Hours that pass midnight end on the next day.
fn hours_of(text: &str) -> Option<Range<u32>> {
    let minute = |time: &str| {
        let (hour, minute) = time.trim().split_once(':')?;
        let (hour, minute): (u8, u8) = (hour.parse().ok()?, minute.parse().ok().filter(|minute| *minute < 60)?);
        Some(u32::from(hour) * 60 + u32::from(minute)).filter(|minute| *minute <= DAY)
    };
    if text.is_empty() {
        return Some(0..DAY);
    }
    let (from, until) = text.split_once('-')?;
    let (from, until) = (minute(from).filter(|from| *from < DAY)?, minute(until)?);
    (from != until).then_some(from..if until < from { until + DAY } else { until })
}

/// A zone of the system's database, such as `Europe/Berlin`.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Zone(pub TimeZone);

impl TryFrom<String> for Zone {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let unknown =
            |_| format!("{name:?} is not in this machine's list of time zones, which has names like \"Europe/Berlin\"");
        TimeZone::get(&name).map(Self).map_err(unknown)
    }
}

impl Zone {
    /// In seconds, each with the millisecond from which it holds. They reach to the year 2100.
    pub fn utc_offsets(&self) -> Vec<(i64, i32)> {
        const LAST_SECOND: i64 = 4_102_444_800;
        let changes = self.0.following(Timestamp::UNIX_EPOCH).map(|change| (change.timestamp(), change.offset()));
        let all = [(Timestamp::UNIX_EPOCH, self.0.to_offset(Timestamp::UNIX_EPOCH))].into_iter().chain(changes);
        let early = all.take_while(|(at, _)| at.as_second() < LAST_SECOND);
        early.map(|(at, offset)| (at.as_millisecond(), offset.seconds())).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hours(text: &str) -> Result<Vec<(u32, u32)>, String> {
        let QuietHours(ranges) = text.to_owned().try_into()?;
        Ok(ranges.into_iter().map(|range| (range.start / 60, range.end / 60)).collect())
    }

    #[test]
    fn quiet_hours_pass_midnight_and_the_end_of_the_week() {
        assert_eq!(hours("Mon-tue 9:00 - 18:00").unwrap(), [(9, 18), (33, 42)]);
        assert_eq!(hours("Sunday-Mon 22:00-06:00").unwrap(), [(166, 168), (0, 6), (22, 30)]);
        assert_eq!(hours("sat").unwrap(), [(120, 144)]);
        assert_eq!(hours("00:00-24:00").unwrap().len(), 7);
        for text in ["", "9-18", "Mo 09:00-10:00", "09:00-09:00", "09:60-11:00", "09:00-25:00", "weekends"] {
            assert!(hours(text).unwrap_err().contains("is not a time of the week"), "{text}");
        }
    }

    #[test]
    fn a_budget_is_a_number_or_a_percentage() {
        let budget = |value: toml::Value| DisruptionBudget::try_from(value).ok();
        assert_eq!(budget(0.into()), Some(DisruptionBudget::Instances(0)));
        assert_eq!(budget("3".into()), Some(DisruptionBudget::Instances(3)));
        assert_eq!(budget("25 %".into()), Some(DisruptionBudget::Percent(25)));
        assert_eq!([0.1.into(), (-1).into(), "101%".into(), true.into()].map(budget), [None; 4]);
    }

    #[test]
    fn a_zone_gives_its_changes_of_daylight_saving_time() {
        let offsets = Zone(TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap()).utc_offsets();
        // 2027-03-28T01:00:00Z
        assert!(offsets[0] == (0, 3600) && offsets.contains(&(1_806_195_600_000, 7200)));
    }
}
