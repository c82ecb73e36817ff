//! Finds the header among a file's rows, and checks the rows against it.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::columns::{Column, column_name, is_size};
use super::number::{self, Mark};
use super::records;
use super::row::Row;

const SEPARATORS: [u8; 3] = [b',', b';', b'\t'];

/// How many rows of titles and notes may come before the header.
const MAX_TITLE_ROWS: usize = 50;

pub struct Table {
    /// What messages call it.
    pub(super) source: String,
    /// In lower case, with `_` between words.
    header: Vec<String>,
    pub(super) rows: Vec<Row>,
    /// The decimal mark for a column that does not show its own.
    mark: Option<Mark>,
}

impl Table {
    /// The header is the first row that has one of the `key_columns` among its names.
    /// The columns that hold numbers are the sizes, and those named in `numeric`.
    pub fn read(path: &Path, key_columns: &[&str], numeric: &[&str]) -> Result<Self> {
        Self::parse(&path.display().to_string(), &crate::util::text::read(path)?, key_columns, numeric)
    }

    pub fn parse(source: &str, text: &str, key_columns: &[&str], numeric: &[&str]) -> Result<Self> {
        // An open quote shows as a line end in a cell, so the last line needs one too.
        let text = crate::util::text::normalize_lines(text) + "\n";
        Self::from_lines(source, &text, key_columns, numeric).with_context(|| source.to_owned())
    }

    fn from_lines(source: &str, text: &str, key_columns: &[&str], numeric: &[&str]) -> Result<Self> {
        ensure!(!text.trim().is_empty(), "the file is empty");
        let is_header = |row: &Row| row.cells.iter().any(|cell| key_columns.contains(&&*column_name(cell)));
        let header_under = |separator| {
            let header = records::rows(text, separator).take(MAX_TITLE_ROWS).flatten().find(is_header)?;
            Some((separator, header))
        };
        let found = SEPARATORS.into_iter().filter_map(header_under).max_by_key(|(_, header)| header.cells.len());
        let (separator, header) = found.with_context(|| {
            format!("found no header: a row near the top must name the columns, among them {}", any_of(key_columns))
        })?;
        let rows: Result<Vec<Row>, _> = records::rows(text, separator).collect();
        let mut rows = rows.map_err(|line| anyhow!("line {line} opens a quote that is not closed"))?;
        rows.retain(|row| row.line > header.line);

        let names: Vec<String> = header.cells.iter().map(|cell| column_name(cell)).collect();
        for (index, name) in names.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
            ensure!(!names[..index].contains(name), "line {}: two columns are named {name}", header.line);
        }
        let width = names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        for Row { line, cells } in &rows {
            ensure!(
                cells.len() >= width && cells.iter().skip(names.len()).all(String::is_empty),
                "line {line} has {} cells, and the header has {width}; a value that holds {:?} must be in quotes",
                cells.len(),
                char::from(separator)
            );
        }
        let is_numeric = |index: &usize| numeric.contains(&&*names[*index]) || is_size(&names[*index]);
        let numeric: Vec<usize> = (0..width).filter(is_numeric).collect();
        let mark = agreed_mark(&rows, &numeric, separator);
        let table = Self { source: source.to_owned(), header: names, rows, mark };

        let (last, above) = table.rows.split_last().context("there are no rows below the header")?;
        let is_total = last.is_named_total() && numeric.iter().all(|at| last.may_sum(above, &table.column_at(*at)));
        ensure!(!is_total, "line {} looks like a row of totals; remove it", last.line);
        Ok(table)
    }

    /// The column that has one of these names, which mean the same.
    pub fn column(&self, names: &[&str]) -> Result<Option<Column>> {
        let mut found = self.header.iter().enumerate().filter(|(_, name)| names.contains(&name.as_str()));
        match (found.next(), found.next()) {
            (Some((_, one)), Some((_, other))) => {
                bail!("{}: keep only one of the columns {one} and {other}", self.source)
            }
            (first, _) => Ok(first.map(|(index, _)| self.column_at(index))),
        }
    }

    pub fn required(&self, names: &[&str]) -> Result<Column> {
        self.column(names)?.with_context(|| self.missing_column(names))
    }

    /// The named columns but for these.
    pub fn other_columns(&self, taken: &[&Column]) -> Vec<Column> {
        let is_other = |index: &usize| !self.header[*index].is_empty() && taken.iter().all(|own| own.index != *index);
        (0..self.header.len()).filter(is_other).map(|index| self.column_at(index)).collect()
    }

    /// Reads every row. An error gets the file and the line.
    pub fn map<T>(&self, mut read: impl FnMut(&Row) -> Result<T>) -> Result<Vec<T>> {
        self.rows.iter().map(|row| read(row).with_context(|| format!("{}, line {}", self.source, row.line))).collect()
    }

    fn missing_column(&self, names: &[&str]) -> String {
        format!("{} needs a column named {}; it has {}", self.source, any_of(names), self.header.join(", "))
    }

    fn column_at(&self, index: usize) -> Column {
        let own = self.rows.iter().filter_map(|row| row.cells.get(index));
        let mark = number::shown_by(own).next().or(self.mark);
        Column { name: self.header[index].clone(), index, mark }
    }
}

/// The decimal mark that the numeric columns show, unless any cell shows the other. A label such as `1.5` may be no
/// number at all, so it can cast doubt but not decide.
fn agreed_mark(rows: &[Row], numeric: &[usize], separator: u8) -> Option<Mark> {
    let numbers = rows.iter().flat_map(|row| numeric.iter().filter_map(|index| row.cells.get(*index)));
    // Whoever writes decimal commas seldom separates with commas.
    let mark = number::shown_by(numbers).next().or((separator == b',').then_some(Mark::Point))?;
    number::shown_by(rows.iter().flat_map(|row| &row.cells)).all(|shown| shown == mark).then_some(mark)
}

fn any_of(names: &[&str]) -> String {
    names.join(" or ")
}
