//! Text as rows of cells. This is the one call to the CSV parser.

use super::row::Row;

/// The rows that hold anything. An error is the line of a row with a quote that is not closed.
pub fn rows(text: &str, separator: u8) -> impl Iterator<Item = Result<Row, u64>> {
    let mut reader =
        csv::ReaderBuilder::new().has_headers(false).flexible(true).delimiter(separator).from_reader(text.as_bytes());
    let mut record = csv::StringRecord::new();
    let rows = std::iter::from_fn(move || {
        let start = reader.position().clone();
        // With text in memory and rows of any length, reading cannot fail.
        reader.read_record(&mut record).ok().filter(|has_read| *has_read)?;
        let source = &text[start.byte() as usize..reader.position().byte() as usize];
        // A record's position is that of the empty lines before it.
        let line = start.line() + source.bytes().take_while(|byte| *byte == b'\n').count() as u64;
        // The parser lets an open quote swallow the rows below it.
        let is_open = record.iter().any(|cell| cell.contains('\n') && !is_quoted_in(source, cell));
        Some(if is_open { Err(line) } else { Ok(Row { line, cells: record.iter().map(trim).collect() }) })
    });
    let is_blank = |row: &Row| row.cells.iter().all(String::is_empty) || row.cells[0].starts_with("```");
    rows.filter(move |row| !row.as_ref().is_ok_and(is_blank))
}

fn is_quoted_in(source: &str, cell: &str) -> bool {
    let opening = format!("\"{}", cell.trim_end_matches(' ').replace('"', "\"\""));
    source.split(&opening).skip(1).any(|rest| rest.trim_start_matches(' ').starts_with('"'))
}

/// Quotes that follow a space are not the parser's to remove.
fn trim(cell: &str) -> String {
    let cell = cell.trim();
    cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(cell).trim().to_owned()
}
