//! Reads CSV files as people and spreadsheets save them. What cannot be read for sure is refused, with its line.

mod number;
mod quotes;
mod resources;

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use number::Mark;
pub use resources::ResourceColumns;

const SEPARATORS: [u8; 3] = [b',', b';', b'\t'];

/// How many rows of titles and notes may come before the header.
const LONGEST_PREAMBLE: usize = 50;

/// By what share a total may differ from the sum, since spreadsheets save numbers as they show them, rounded.
const ROUNDING: f64 = 0.01;

pub struct Table {
    /// What messages call it.
    source: String,
    /// In lower case, with `_` between words.
    header: Vec<String>,
    rows: Vec<Row>,
    /// The decimal mark for a column that does not show its own.
    mark: Option<Mark>,
}

pub struct Row {
    pub line: u64,
    cells: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Column {
    pub name: String,
    index: usize,
    /// The decimal mark, if the file shows which it is.
    mark: Option<Mark>,
}

impl Table {
    /// The header is the first row that has one of the `landmarks` among its names.
    /// The columns that hold numbers are the sizes, and those named in `numeric`.
    pub fn read(path: &Path, landmarks: &[&str], numeric: &[&str]) -> Result<Self> {
        Self::parse(&path.display().to_string(), &crate::text::read(path)?, landmarks, numeric)
    }

    pub fn parse(source: &str, text: &str, landmarks: &[&str], numeric: &[&str]) -> Result<Self> {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        Self::from_lines(source, &text, landmarks, numeric).with_context(|| source.to_owned())
    }

    fn from_lines(source: &str, text: &str, landmarks: &[&str], numeric: &[&str]) -> Result<Self> {
        ensure!(!text.trim().is_empty(), "the file is empty");
        let is_header = |row: &Row| row.cells.iter().any(|cell| landmarks.contains(&&*column_name(cell)));
        let header_under = |separator| {
            let (at, row) =
                split(text, separator).take(LONGEST_PREAMBLE).enumerate().find(|(_, row)| is_header(row))?;
            Some((separator, at, row))
        };
        let found = SEPARATORS.into_iter().filter_map(header_under).max_by_key(|(_, _, row)| row.cells.len());
        let (separator, at, header) = found.with_context(|| {
            format!("found no header: a row near the top must name the columns, among them {}", any_of(landmarks))
        })?;
        if let Some(line) = quotes::unclosed(text, separator.into()) {
            bail!("line {line} opens a quote that is not closed");
        }

        let names: Vec<String> = header.cells.iter().map(|cell| column_name(cell)).collect();
        for (index, name) in names.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
            ensure!(!names[..index].contains(name), "line {}: two columns are named {name}", header.line);
        }
        let width = names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        let rows: Vec<Row> = split(text, separator).skip(at + 1).collect();
        for Row { line, cells } in &rows {
            ensure!(
                cells.len() >= width && cells.iter().skip(names.len()).all(String::is_empty),
                "line {line} has {} cells, and the header has {width}; a value that holds {:?} must be in quotes",
                cells.len(),
                char::from(separator)
            );
        }
        let is_numeric = |index: &usize| numeric.contains(&&*names[*index]) || resources::is_size(&names[*index]);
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
        self.column(names)?.with_context(|| self.lacks(names))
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

    fn lacks(&self, names: &[&str]) -> String {
        format!("{} needs a column named {}; it has {}", self.source, any_of(names), self.header.join(", "))
    }

    fn column_at(&self, index: usize) -> Column {
        let own = self.rows.iter().filter_map(|row| row.cells.get(index));
        let mark = number::shown_by(own).next().or(self.mark);
        Column { name: self.header[index].clone(), index, mark }
    }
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
        const LARGEST: f64 = (1u64 << 40) as f64;
        let Some(number) = self.number(column)? else { return Ok(None) };
        ensure!(number >= 0.0, "{}: {number} is negative", column.name);
        ensure!(number * scale <= LARGEST, "{}: {number} is too large", column.name);
        Ok(Some((number * scale).round() as u64))
    }

    /// A whole number that is not negative.
    pub fn count(&self, column: &Column) -> Result<Option<u32>> {
        let Some(number) = self.number(column)? else { return Ok(None) };
        ensure!(f64::from(number as u32) == number, "{}: {number} is not a count, such as 0 or 12", column.name);
        Ok(Some(number as u32))
    }

    fn is_named_total(&self) -> bool {
        self.cells.iter().any(|cell| matches!(&*column_name(cell), "total" | "totals" | "grand_total" | "sum"))
    }

    /// Whether the cell has the sum of those above it, or no number.
    fn may_sum(&self, above: &[Row], column: &Column) -> bool {
        let number = |row: &Row| row.number(column).ok().flatten();
        let sum: f64 = above.iter().filter_map(number).sum();
        number(self).is_none_or(|own| (own - sum).abs() <= sum.abs() * ROUNDING)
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

/// The rows that hold anything.
fn split(text: &str, separator: u8) -> impl Iterator<Item = Row> {
    let reader =
        csv::ReaderBuilder::new().has_headers(false).flexible(true).delimiter(separator).from_reader(text.as_bytes());
    // With text in memory and rows of any length, reading cannot fail.
    let rows = reader.into_records().flatten().map(move |record| {
        let (line, start) = record.position().map_or((0, 0), |at| (at.line(), at.byte() as usize));
        // A record's position is that of the empty lines before it.
        let skipped = text.as_bytes()[start..].iter().take_while(|byte| **byte == b'\n').count();
        Row { line: line + skipped as u64, cells: record.iter().map(clean).collect() }
    });
    rows.filter(|row| row.cells.iter().any(|cell| !cell.is_empty()) && !row.cells[0].starts_with("```"))
}

/// Quotes that follow a space are not the CSV reader's to remove.
fn clean(cell: &str) -> String {
    let cell = cell.trim();
    cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(cell).trim().to_owned()
}

/// Names that other programs write as one word, such as SkyPilot's `InstanceType`.
const COMPOUND_NAMES: [&str; 7] = [
    "accelerator_count",
    "accelerator_name",
    "availability_zone",
    "instance_type",
    "memory_gib",
    "memory_mib",
    "spot_price",
];

/// `Memory (MiB)` as `memory_mib`.
pub fn column_name(cell: &str) -> String {
    let words = cell.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty());
    let name = words.collect::<Vec<_>>().join("_").to_lowercase();
    COMPOUND_NAMES.iter().find(|known| known.replace('_', "") == name).map_or(name, |known| (*known).to_owned())
}

fn any_of(names: &[&str]) -> String {
    names.join(" or ")
}

#[cfg(test)]
mod tests;
