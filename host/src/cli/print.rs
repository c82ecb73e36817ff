//! Writing to the terminal. Results go to stdout, and everything else to stderr.

use std::io::{self, IsTerminal, Write};

use anyhow::{Result, ensure};
use serde::Serialize;

use super::terminal::{harmless, harmless_json, harmless_output};
use crate::manager::clusters::view::Cluster;
use crate::model::contract::DEFAULT_TENANT;
use crate::model::views::Page;

/// For [`terse_table`]: somebody who shares with nobody sees none of these columns.
pub const UNSHARED: [(&str, &str); 3] = [("TENANT", DEFAULT_TENANT), ("PRIORITY", "0"), ("CLASS", "guaranteed")];

pub fn line(text: &str) -> Result<()> {
    raw(&format!("{}\n", harmless(text)))
}

/// A container's own output. A file or a pipe gets it unchanged.
pub fn output(mut out: impl Write + IsTerminal, text: &str) -> Result<()> {
    let shown = out.is_terminal().then(|| harmless_output(text));
    out.write_all(shown.as_deref().unwrap_or(text).as_bytes())?;
    Ok(out.flush()?)
}

fn raw(text: &str) -> Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(text.as_bytes())?;
    Ok(out.flush()?)
}

pub fn note(text: &str) {
    // With stderr gone there is nobody left to tell.
    let _ = writeln!(io::stderr(), "{}", harmless(text));
}

/// Says what is about to happen, and fails unless the user agrees.
pub fn confirm(warning: &str) -> Result<()> {
    note(warning);
    write!(io::stderr(), "Go on? [y/N] ")?;
    let mut answer = String::new();
    if io::stdin().read_line(&mut answer)? == 0 || !io::stdin().is_terminal() {
        note("");
    }
    ensure!(
        matches!(&*answer.trim().to_lowercase(), "y" | "yes"),
        "nothing was done; answer y, or pass --yes, to go on"
    );
    Ok(())
}

pub fn json(value: &impl Serialize) -> Result<()> {
    raw(&format!("{}\n", harmless_json(&serde_json::to_string_pretty(value)?)))
}

/// Every list has the form that the API gives it.
pub fn json_list(items: Vec<impl Serialize>) -> Result<()> {
    json(&Page { items, next: None, total: None })
}

/// For streams: one value a line.
pub fn json_line(value: &impl Serialize) -> Result<()> {
    raw(&format!("{}\n", harmless_json(&serde_json::to_string(value)?)))
}

pub fn table<const COLUMNS: usize>(
    header: [&str; COLUMNS],
    rows: impl Iterator<Item = [String; COLUMNS]>,
) -> Result<()> {
    terse_table(header, &[], rows)
}

/// Leaves out each column in `usual` whose cells all hold that value, or nothing.
pub fn terse_table<const COLUMNS: usize>(
    header: [&str; COLUMNS],
    usual: &[(&str, &str)],
    rows: impl Iterator<Item = [String; COLUMNS]>,
) -> Result<()> {
    let rows: Vec<_> = std::iter::once(header.map(str::to_owned)).chain(rows).collect();
    let is_shown = |column: &usize| {
        let usual = usual.iter().find(|(name, _)| *name == header[*column]);
        usual.is_none_or(|(_, usual)| rows[1..].iter().any(|row| !["", usual].contains(&&*row[*column])))
    };
    let shown: Vec<_> = (0..COLUMNS).filter(is_shown).collect();
    let mut table = tabwriter::TabWriter::new(Vec::new());
    for row in &rows {
        writeln!(table, "{}", shown.iter().map(|column| first_line(&row[*column])).collect::<Vec<_>>().join("\t"))?;
    }
    let text = String::from_utf8(table.into_inner()?)?;
    line(&text.lines().map(str::trim_end).collect::<Vec<_>>().join("\n"))
}

pub fn first_line(text: &str) -> String {
    let mut lines = text.lines();
    let first = harmless(lines.next().unwrap_or_default()).replace('\t', " ");
    if lines.next().is_some() { format!("{first} …") } else { first }
}

pub fn counted(count: u32, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// How many of a cluster's containers run, and how many should.
pub fn totals(cluster: &Cluster) -> (u32, u32) {
    (cluster.groups.iter().map(|group| group.running).sum(), cluster.groups.iter().map(|group| group.count).sum())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_is_one_line_with_no_escape_codes() {
        assert_eq!(first_line("a\tb\x1b[2J\nmore"), "a b\u{fffd}[2J …");
    }
}
