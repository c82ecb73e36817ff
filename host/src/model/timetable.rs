//! The slots of a cron line in a time zone.

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

use super::contract::Millis;
use super::disruption::Zone;

pub struct Timetable {
    cron: Cron,
    zone: TimeZone,
}

impl Timetable {
    pub fn new(line: &str, zone: Option<&str>) -> Result<Self, String> {
        const EXAMPLE: &str = "write a minute, hour, day, month and weekday, as in \"0 2 * * *\" for 02:00 each day";
        // A list of hours is fixed too, so that the changes of the clocks neither skip nor repeat its slots.
        let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed);
        let cron = parser.fixed_time_rule(FixedTimeRule::NoWildcard).build().parse(line);
        let cron = cron.map_err(|error| format!("{line:.100?} is not a cron line ({error}); {EXAMPLE}"))?;
        let zone = zone.map_or(Ok(TimeZone::UTC), |name| Zone::try_from(name.to_owned()).map(|zone| zone.0))?;
        Ok(Self { cron, zone })
    }

    pub fn next_after(&self, time: Millis) -> Option<Millis> {
        self.cron.find_next_occurrence(&self.local(time / 1000 * 1000), false).ok().and_then(millis)
    }

    /// The latest slot after `since`, up to `now`.
    pub fn latest(&self, since: Millis, now: Millis) -> Option<Millis> {
        let first = self.next_after(since).filter(|first| *first <= now)?;
        let latest = self.cron.find_previous_occurrence(&self.local(now / 1000 * 1000), true).ok().and_then(millis);
        latest.filter(|latest| *latest <= now).max(Some(first))
    }

    /// As RFC 3339, in the zone's time.
    pub fn describe(&self, time: Millis) -> String {
        self.local(time).strftime("%Y-%m-%dT%H:%M:%S%:z").to_string()
    }

    fn local(&self, time: Millis) -> ZonedDateTime {
        instant(time).to_zoned_datetime(self.zone.clone())
    }
}

pub fn instant(time: Millis) -> Timestamp {
    time.try_into().ok().and_then(|time| Timestamp::from_millisecond(time).ok()).unwrap_or(Timestamp::MAX)
}

fn millis(time: ZonedDateTime) -> Option<Millis> {
    time.timestamp().as_millisecond().try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(text: &str) -> Millis {
        text.parse::<Timestamp>().unwrap().as_millisecond() as Millis
    }

    /// Those that a server finds by looking every minute for two days.
    fn slots(line: &str, from: &str) -> Vec<String> {
        let (timetable, mut settled) = (Timetable::new(line, Some("Europe/Berlin")).unwrap(), at(from));
        let looks = (1..2 * 24 * 60).map(|minute| at(from) + minute * 60_000 + 7);
        let found = looks.filter_map(|now| timetable.latest(settled, now).inspect(|slot| settled = *slot));
        found.map(|slot| timetable.describe(slot)).collect()
    }

    #[test]
    fn a_fixed_time_comes_once_on_each_day_when_the_clocks_change() {
        let (spring, autumn) = ("2027-03-27T22:00:00Z", "2027-10-30T22:00:00Z");
        assert_eq!(slots("30 2 * * *", spring), ["2027-03-28T03:00:00+02:00", "2027-03-29T02:30:00+02:00"]);
        assert_eq!(slots("30 2 * * *", autumn), ["2027-10-31T02:30:00+02:00", "2027-11-01T02:30:00+01:00"]);
        for night in [spring, autumn] {
            assert_eq!([slots("0 2,14 * * *", night).len(), slots("15 * * * *", night).len()], [4, 48]);
        }
    }

    #[test]
    fn of_the_slots_that_were_missed_only_the_latest_is_due() {
        let timetable = Timetable::new("0 2 * * mon-fri", None).unwrap();
        let latest = timetable.latest(at("2026-01-01T02:00:00Z"), at("2027-01-03T12:00:00Z"));
        assert_eq!(latest, Some(at("2027-01-01T02:00:00Z")));
        assert_eq!(timetable.latest(at("2027-01-01T02:00:00Z"), at("2026-06-01T00:00:00Z")), None);
    }

    #[test]
    fn a_wrong_line_or_zone_is_refused_with_an_example() {
        for line in ["", "0 2 * *", "0 0 2 * * *", "61 * * * *", "*/0 * * * *", "é * * * *", "at two"] {
            assert!(Timetable::new(line, None).err().unwrap().contains("0 2 * * *"), "{line}");
        }
        assert!(Timetable::new("@daily", Some("Berlin")).err().unwrap().contains("Europe/Berlin"));
        assert_eq!(Timetable::new("0 0 30 2 *", None).ok().and_then(|never| never.next_after(0)), None);
    }
}
