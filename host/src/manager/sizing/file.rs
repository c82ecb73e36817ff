//! A history of runs, from a CSV file.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::view::{PastRun, Setup};
use crate::model::names::check_name;
use crate::model::table::{Column, Row, Table};

const WORKLOAD: &str = "workload";
const INSTANCES: &str = "instances";
const RUNTIME: &str = "runtime_s";
const FAILED_AFTER: &str = "failed_after_s";
const LANDMARKS: &[&str] = &[WORKLOAD, RUNTIME];
const NUMBERS: &[&str] = &[INSTANCES, RUNTIME, FAILED_AFTER];

pub fn read_history(path: &Path) -> Result<Vec<PastRun>> {
    from_table(&Table::read(path, LANDMARKS, NUMBERS)?)
}

fn from_table(table: &Table) -> Result<Vec<PastRun>> {
    let [workload, instance_type, instances, runtime] =
        [WORKLOAD, "instance_type", INSTANCES, RUNTIME].map(|name| table.required(&[name]));
    let (workload, instance_type, instances, runtime) = (workload?, instance_type?, instances?, runtime?);
    let (completed, failed_after) = (table.column(&["completed"])?, table.column(&[FAILED_AFTER])?);
    table.map(|row| {
        let instances = row.count(&instances)?.with_context(|| empty(&instances))?;
        let mut run = PastRun {
            workload: name(row, &workload)?,
            setup: Setup { instance_type: name(row, &instance_type)?, instances },
            runtime_s: row.number(&runtime)?,
            failed_after_s: failed_after.as_ref().map(|column| row.number(column)).transpose()?.flatten(),
        };
        check_name(WORKLOAD, &run.workload)?;
        match completed.as_ref().map(|column| flag(row, column)).transpose()?.flatten() {
            Some(true) => ensure!(run.runtime_s.is_some(), "the run has completed, but {}", empty(&runtime)),
            Some(false) => run.failed_after_s = run.failed_after_s.or(run.runtime_s.take()),
            None => {}
        }
        run.to_trial().map_err(anyhow::Error::msg)?;
        Ok(run)
    })
}

fn empty(column: &Column) -> String {
    format!("{} is empty", column.name)
}

/// A character that cannot be seen would make it another name.
fn name(row: &Row, column: &Column) -> Result<String> {
    let text = row.text(column).with_context(|| empty(column))?;
    ensure!(!text.contains(char::is_control), "{}: {text:?} has a control character", column.name);
    Ok(text.to_owned())
}

fn flag(row: &Row, column: &Column) -> Result<Option<bool>> {
    let Some(text) = row.text(column) else { return Ok(None) };
    match &*text.to_lowercase() {
        "true" | "yes" | "1" => Ok(Some(true)),
        "false" | "no" | "0" => Ok(Some(false)),
        _ => bail!("{}: {text:?} is neither true nor false", column.name),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn times(row: &str) -> Result<(Option<f64>, Option<f64>)> {
        let text = format!("workload,instance_type,instances,runtime_s,completed,failed_after_s\n{row}");
        let run = from_table(&Table::parse("runs.csv", &text, LANDMARKS, NUMBERS)?)?.remove(0);
        Ok((run.runtime_s, run.failed_after_s))
    }

    #[test]
    fn a_run_has_failed_if_it_says_so_or_has_no_runtime() {
        assert_eq!(times("w,t,2,1.5,,").unwrap(), (Some(1.5), None));
        assert_eq!(times("w,t,2,,,").unwrap(), (None, None));
        assert_eq!(times("w,t,2,,false,7").unwrap(), (None, Some(7.0)));
        assert_eq!(times("w,t,2,9,FALSE,").unwrap(), (None, Some(9.0)));
    }

    #[test]
    fn a_mistake_is_named_with_its_line() {
        for (row, cause) in [
            (",t,2,1,,", "workload is empty"),
            ("w\0,t,2,1,,", "workload: \"w\\0\" has a control character"),
            ("no good,t,2,1,,", "\"no good\" is not a valid workload name"),
            ("w,t,0,1,,", "instances must be from 1"),
            ("w,t,2.5,1,,", "instances: 2.5 is not a count"),
            ("w,t,2,-1,,", "runtime_s must be from 0.001"),
            ("w,t,2,1e30,,", "runtime_s must be from 0.001"),
            ("w,t,2,,true,", "the run has completed, but runtime_s is empty"),
            ("w,t,2,1,,1", "a run has either runtime_s or failed_after_s"),
            ("w,t,2,1,maybe,", "completed: \"maybe\" is neither"),
        ] {
            let error = format!("{:#}", times(row).unwrap_err());
            assert!(error.contains(&format!("runs.csv, line 2: {cause}")), "{error}");
        }
    }

    #[test]
    fn fuzz_histories() {
        let seed =
            "workload,instance_type,instances,runtime_s,completed,failed_after_s\nw,t,2,1.5,true,\nw,u,8,9,no,7\n";
        crate::util::fuzz::fuzz(&[seed], |text| {
            let table = Table::parse("runs.csv", text, LANDMARKS, NUMBERS);
            let Ok(runs) = table.and_then(|table| from_table(&table)) else { return false };
            for run in runs {
                // As `history import` sends it.
                let sent: PastRun = serde_json::from_value(serde_json::json!(run)).unwrap();
                assert!(sent.to_trial().is_ok() && sent.setup.instances > 0 && sent.runtime_s == run.runtime_s);
            }
            true
        });
    }
}
