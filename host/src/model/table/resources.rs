//! The columns that give a size, which are the same in catalogues and traces.

use anyhow::{Context, Result, ensure};

use super::columns::{Column, MEMORY, OTHERS, Unit};
use super::reader::Table;
use super::row::Row;
use crate::model::units::Resources;

/// Memory, and whichever of CPUs, GPUs and disk a table has.
pub struct ResourceColumns(Vec<(&'static str, Column, f64)>);

impl ResourceColumns {
    pub fn of(table: &Table) -> Result<Self> {
        let names = |units: &[Unit]| units.iter().map(|(name, _)| *name).collect::<Vec<_>>();
        table.required(&names(MEMORY))?;
        let mut found = Vec::new();
        for (resource, units) in [("memory", MEMORY)].into_iter().chain(OTHERS) {
            if let Some(column) = table.column(&names(units))? {
                let scale = units.iter().find(|(name, _)| *name == column.name).map_or(1.0, |(_, scale)| *scale);
                found.push((resource, column, scale));
            }
        }
        if found.iter().all(|(resource, ..)| *resource != "gpus") {
            refuse_unknown_gpus(table)?;
        }
        Ok(Self(found))
    }

    pub fn columns(&self) -> impl Iterator<Item = &Column> {
        self.0.iter().map(|(_, column, _)| column)
    }

    /// It always has memory. Any other resource is left out where its cell is empty or 0.
    pub fn read(&self, row: &Row) -> Result<Resources> {
        let mut resources = Resources::default();
        for (resource, column, scale) in &self.0 {
            let amount = match (row.amount(column, *scale)?, *resource) {
                (amount, "memory") => amount.with_context(|| format!("{} is empty", column.name))?,
                (None | Some(0), _) => continue,
                (Some(amount), _) => amount,
            };
            resources.0.insert((*resource).to_owned(), amount);
        }
        Ok(resources)
    }
}

/// As a label, such a column would leave machines without their GPUs, or work without its need for them.
fn refuse_unknown_gpus(table: &Table) -> Result<()> {
    for column in table.other_columns(&[]) {
        let is_about_gpus = ["gpu", "accelerator"].iter().any(|word| column.name.contains(word));
        let has_numbers = || table.rows.iter().any(|row| matches!(row.number(&column), Ok(Some(_))));
        ensure!(
            !(is_about_gpus && has_numbers()),
            "{}: the column {} may count GPUs; if it does, name it gpus, and if not, add a column gpus",
            table.source,
            column.name
        );
    }
    Ok(())
}
