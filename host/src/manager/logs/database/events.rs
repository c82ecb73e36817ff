//! Spark's event logs. Each goes when the output of its run does.

use anyhow::Result;
use rusqlite::{OptionalExtension, params};

use super::{EventLog, LogDatabase};
use crate::engine::store::shared;
use crate::spark::event_log::application_of;

impl LogDatabase {
    /// Stores what is new of it. Another application's takes the place of the one before.
    pub fn put_events(&mut self, container_id: &str, EventLog { name, content }: &EventLog) -> Result<()> {
        let change = self.0.transaction()?;
        let open = "SELECT number FROM logs WHERE container = ?1 AND file = '' AND bookmark NOT NULL";
        let Some(log) = change.query_row(open, [container_id], |row| row.get::<_, i64>(0)).optional()? else {
            return Ok(());
        };
        let last = "SELECT next, name FROM events WHERE log = ?1 ORDER BY next DESC, rowid DESC LIMIT 1";
        let (mut next, known) =
            change.query_row(last, [log], |row| <(i64, String)>::try_from(row)).optional()?.unwrap_or_default();
        if application_of(&known) != application_of(name) {
            change.execute("DELETE FROM events WHERE log = ?1", [log])?;
            next = 0;
        }
        if let Some(piece) = content.get(next as usize..).filter(|piece| !piece.is_empty() || known != *name) {
            let insert = "INSERT INTO events VALUES (?1, ?2, ?3, ?4)";
            change.execute(insert, params![log, content.len() as i64, name, piece])?;
        }
        shared::commit(change, self.1.as_ref())
    }

    pub fn events(&self, container_id: &str) -> Result<Option<EventLog>> {
        let mut query = self.0.prepare(
            "SELECT name, bytes FROM events JOIN logs ON number = log WHERE container = ?1 ORDER BY events.next, events.rowid",
        )?;
        let (mut pieces, mut whole) = (query.query([container_id])?, None::<EventLog>);
        while let Some(piece) = pieces.next()? {
            let (name, bytes) = <(String, Vec<u8>)>::try_from(piece)?;
            let mut content = whole.map(|log| log.content).unwrap_or_default();
            content.extend(bytes);
            whole = Some(EventLog { name, content });
        }
        Ok(whole)
    }
}
