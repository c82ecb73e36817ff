//! SQLite notices damage to its own structures, but not to what they hold. So records and facts carry a checksum.

use anyhow::{Result, ensure};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Row};

pub fn checksum(key: &str, value: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(key.len() as u32);
    hasher.update(key.as_bytes());
    hasher.update(value);
    hasher.finalize()
}

/// For a row of a key, a value and their checksum.
fn verify_checksum(row: &Row) -> Result<()> {
    let (key, value) = (row.get_ref(0)?.as_str()?, row.get_ref(1)?.as_bytes()?);
    ensure!(row.get::<_, u32>(2)? == checksum(key, value), "{key:?} does not match its checksum");
    Ok(())
}

pub fn verify_rows(connection: &Connection) -> Result<()> {
    for table in ["records", "facts"] {
        each_row(connection, table, verify_checksum)?;
    }
    // Nothing is decided from events, so they need only be readable.
    each_row(connection, "events", |row| {
        for column in 0..row.as_ref().column_count() {
            if let ValueRef::Text(text) = row.get_ref(column)? {
                str::from_utf8(text)?;
            }
        }
        Ok(())
    })
}

fn each_row(connection: &Connection, table: &str, check: impl Fn(&Row) -> Result<()>) -> Result<()> {
    let mut query = connection.prepare(&format!("SELECT * FROM {table}"))?;
    let mut rows = query.query([])?;
    while let Some(row) = rows.next()? {
        check(row)?;
    }
    Ok(())
}
