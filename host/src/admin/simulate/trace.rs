//! A trace: when each container is asked for and given up, and its size.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Result, ensure};

use crate::model::contract::{DEFAULT_TENANT, Millis};
use crate::model::names::check_name;
use crate::model::table::{Column, ResourceColumns, Row, Table, column_name};
use crate::model::units::Resources;

const ARRIVE: &[&str] = &["arrive_s"];
const DEPART: &[&str] = &["depart_s"];
const TIMES: &[&str] = &[ARRIVE[0], DEPART[0]];

/// Times above this, which is in 2001, count from 1970 and not from the start of the trace.
const UNIX_TIMES: f64 = 1e9;

/// Twenty years, in seconds.
const LONGEST: f64 = 20.0 * 365.0 * 86_400.0;

#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    pub name: String,
    /// If the trace has a column for that.
    pub tenant: Option<String>,
    /// From the start of the trace.
    pub arrive: Millis,
    /// Later than `arrive`.
    pub depart: Millis,
    pub resources: Resources,
}

#[derive(Debug, Default)]
pub struct Trace {
    pub jobs: Vec<Job>,
    pub end: Millis,
    /// What was made of odd rows.
    pub notes: Vec<String>,
}

struct Written {
    name: String,
    tenant: Option<String>,
    arrive: Option<f64>,
    depart: Option<f64>,
    resources: Resources,
}

impl Trace {
    /// `tenant_column` stands in for the one named `tenant`.
    pub fn read(path: &Path, tenant_column: Option<&str>) -> Result<Self> {
        Self::from_table(&Table::read(path, TIMES, TIMES)?, tenant_column)
    }

    pub fn parse(text: &str) -> Result<Self> {
        Self::from_table(&Table::parse("the trace", text, TIMES, TIMES)?, None)
    }

    pub fn tenants(&self) -> BTreeSet<&str> {
        self.jobs.iter().filter_map(|job| job.tenant.as_deref()).collect()
    }

    fn from_table(table: &Table, tenant_column: Option<&str>) -> Result<Self> {
        let owner = match tenant_column {
            Some(name) => Some(table.required(&[&column_name(name)])?),
            None => table.column(&["tenant"])?,
        };
        let (arrive, depart) = (table.required(ARRIVE)?, table.required(DEPART)?);
        let (name, sizes) = (table.column(&["name"])?, ResourceColumns::of(table)?);
        let rows = table.map(|row| {
            let (arrive, depart) = (row.number(&arrive)?, row.number(&depart)?);
            if let (Some(arrive), Some(depart)) = (arrive, depart) {
                ensure!(arrive <= depart, "it departs at {depart}, before it arrives at {arrive}");
            }
            let tenant = owner.as_ref().map(|column| row.text(column).unwrap_or(DEFAULT_TENANT).to_owned());
            tenant.iter().try_for_each(|tenant| check_name("tenant", tenant))?;
            Ok(Written { name: name_of(row, name.as_ref()), tenant, arrive, depart, resources: sizes.read(row)? })
        })?;

        let times = || rows.iter().flat_map(|row| [row.arrive, row.depart]).flatten();
        let (first, last) = (times().fold(f64::MAX, f64::min), times().fold(f64::MIN, f64::max));
        let start = if (0.0..UNIX_TIMES).contains(&first) { 0.0 } else { first };
        ensure!(last > start, "the trace has no length: at least one row needs a depart_s after the start");
        ensure!(last - start <= LONGEST, "the trace lasts over twenty years; arrive_s and depart_s must be seconds");

        let millis = |seconds: f64| ((seconds - start) * 1000.0).round() as Millis;
        let jobs = rows.into_iter().map(|Written { name, tenant, arrive, depart, resources }| Job {
            name,
            tenant,
            arrive: millis(arrive.unwrap_or(start)),
            depart: millis(depart.unwrap_or(last)),
            resources,
        });
        let mut trace = Self { jobs: jobs.collect(), end: millis(last), notes: Vec::new() };
        // A misspelt resource would otherwise pass unseen.
        let known: Vec<_> = sizes.columns().chain([&arrive, &depart]).chain(&name).chain(&owner).collect();
        let ignored: Vec<_> = table.other_columns(&known).into_iter().map(|column| column.name).collect();
        trace.notes.extend((!ignored.is_empty()).then(|| format!("ignored columns: {}", ignored.join(", "))));
        trace.notes.extend(trace.look_alikes());
        trace.mend();
        Ok(trace)
    }

    /// A slip in typing would otherwise make another tenant, unseen.
    fn look_alikes(&self) -> Vec<String> {
        let mut seen = BTreeMap::new();
        let note = |name| Some(format!("taken as two tenants: {} and {name}", seen.insert(column_name(name), name)?));
        self.tenants().into_iter().filter_map(note).collect()
    }

    fn mend(&mut self) {
        let instant: Vec<_> = self.jobs.extract_if(.., |job| job.arrive == job.depart).map(|job| job.name).collect();
        let mut weightless = Vec::new();
        for job in &mut self.jobs {
            if let Some(memory @ 0) = job.resources.0.get_mut("memory") {
                *memory = 1;
                weightless.push(job.name.clone());
            }
        }
        for (what, names) in [("left out, having no lifetime", instant), ("given 1MiB, having no memory", weightless)] {
            match &names[..] {
                [] => {}
                [name] => self.notes.push(format!("{what}: {name}")),
                [name, others @ ..] => self.notes.push(format!("{what}: {name} and {} more", others.len())),
            }
        }
    }
}

fn name_of(row: &Row, column: Option<&Column>) -> String {
    column.and_then(|column| row.text(column)).map_or_else(|| format!("line {}", row.line), str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spans(rows: &str) -> Result<Vec<(Millis, Millis)>> {
        let trace = Trace::parse(&format!("arrive_s,depart_s,memory_mib\n{rows}"))?;
        Ok(trace.jobs.iter().map(|job| (job.arrive, job.depart)).collect())
    }

    #[test]
    fn empty_times_reach_to_the_start_and_the_end() {
        assert_eq!(spans(",5,1\n2.5,,1\n3,9,1").unwrap(), [(0, 5000), (2500, 9000), (3000, 9000)]);
        assert_eq!(spans("-2,1,1\n,0,1").unwrap(), [(0, 3000), (0, 2000)]);
        assert_eq!(spans("1700000001,1700000003,1\n,1700000002,1").unwrap(), [(0, 2000), (0, 1000)]);
    }

    #[test]
    fn odd_rows_are_mended_and_noted() {
        let trace = Trace::parse("name,arrive_s,depart_s,memory_mib\na,1,1,5\nb,1,2,0\n,2,2,5").unwrap();
        assert_eq!((trace.jobs.len(), trace.jobs[0].resources.0["memory"]), (1, 1));
        assert_eq!(trace.notes, ["left out, having no lifetime: a and 1 more", "given 1MiB, having no memory: b"]);
        let misspelt = Trace::parse("arrive_s,depart_s,memory_mib,cores\n0,1,1,4").unwrap();
        assert_eq!(misspelt.notes, ["ignored columns: cores"]);
        let mistyped = Trace::parse("tenant,arrive_s,depart_s,memory_mib\nads,0,1,1\nAds.,0,1,1").unwrap();
        assert_eq!(mistyped.notes, ["taken as two tenants: Ads. and ads"]);
    }

    #[test]
    fn impossible_times_are_refused() {
        for (rows, cause) in [("5,4,1", "line 2: it departs at 4"), (",,1", "no length"), ("0,1e12,1", "seconds")] {
            let error = format!("{:#}", spans(rows).unwrap_err());
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn a_tenant_that_can_have_no_such_name_is_refused_with_its_line() {
        let error = Trace::parse("tenant,arrive_s,depart_s,memory_mib\nads,0,1,1\nData Science,0,1,1").unwrap_err();
        assert!(format!("{error:#}").contains("line 3: \"Data Science\" is not a valid tenant name"), "{error:#}");
    }

    #[test]
    fn fuzz_traces() {
        let seed =
            "name,tenant,arrive_s,depart_s,memory_mib,cpu_milli\na,t,0,3600.5,30720,4000\nb,,10,,0,\nc,u,,20,5,1\n";
        crate::util::fuzz::fuzz(&[seed], |text| {
            let Ok(trace) = Trace::parse(text) else { return false };
            assert!(trace.end as f64 <= LONGEST * 1000.0);
            for Job { arrive, depart, resources, .. } in trace.jobs {
                assert!(arrive < depart && depart <= trace.end && resources.0["memory"] > 0);
            }
            true
        });
    }
}
