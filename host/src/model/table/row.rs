//! A row's cells as text, amounts and counts.

use anyhow::{Result, anyhow, ensure};

use super::columns::{Column, column_name};
use super::number;

/// By what share a total may differ from the sum, since spreadsheets save numbers as they show them, rounded.
const ROUNDING: f64 = 0.01;

pub struct Row {
    pub line: u64,
    pub(super) cells: Vec<String>,
}

impl Row {
    /// `None` for an empty cell.
    pub fn text(&self, column: &Column) -> Option<&str> {
        self.cells.get(column.index).map(String::as_str).filter(|cell| !cell.is_empty())
    }

    /// A finite number, or `None` for an empty cell.
    pub fn number(&self, column: &Column) -> Result<Option<f64>> {
        if let Some(text) = self.text(column).filter(|text| number::without_currency(text) != *text) {
            ensure!(
                column.name.contains("price"),
                "{}: {text:?} is an amount of money, and this is no price",
                column.name
            );
        }
        let read =
            |text| number::parse(text, column.mark).map_err(|cause| anyhow!("{}: {text:?} {cause}", column.name));
        self.text(column).map(read).transpose()
    }

    /// The number times `scale`, rounded. It must not be negative.
    pub fn amount(&self, column: &Column, scale: f64) -> Result<Option<u64>> {
        const MAX: f64 = (1u64 << 40) as f64;
        let Some(number) = self.number(column)? else { return Ok(None) };
        ensure!(number >= 0.0, "{}: {number} is negative", column.name);
        ensure!(number * scale <= MAX, "{}: {number} is too large", column.name);
        Ok(Some((number * scale).round() as u64))
    }

    /// A whole number that is not negative.
    pub fn count(&self, column: &Column) -> Result<Option<u32>> {
        let Some(number) = self.number(column)? else { return Ok(None) };
        ensure!(f64::from(number as u32) == number, "{}: {number} is not a count, such as 0 or 12", column.name);
        Ok(Some(number as u32))
    }

    pub(super) fn is_named_total(&self) -> bool {
        self.cells.iter().any(|cell| matches!(&*column_name(cell), "total" | "totals" | "grand_total" | "sum"))
    }

    /// Whether the cell has the sum of those above it, or no number.
    pub(super) fn may_sum(&self, above: &[Row], column: &Column) -> bool {
        let number = |row: &Row| row.number(column).ok().flatten();
        let sum: f64 = above.iter().filter_map(number).sum();
        number(self).is_none_or(|own| (own - sum).abs() <= sum.abs() * ROUNDING)
    }
}
