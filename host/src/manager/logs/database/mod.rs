//! The database of saved logs. It is apart from the manager's, whose commits must never wait for it.

mod events;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use rusqlite::{Connection, OptionalExtension, Row, params};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::backends::logs::{LogChunk, LogStart, LogUpdate};
use crate::engine::store::database::{self, Schema};
use crate::engine::store::shared::{self, Capture, Term};
use crate::model::contract::{ContainerStatus, Millis};
use crate::model::units::timestamp;

const SCHEMA: Schema = Schema {
    application_id: i32::from_be_bytes(*b"BRTL"),
    settings: "PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON",
    steps: &[FORMAT_1, FORMAT_2],
};

/// `file` is empty for a container's own output. `run` is the id of the container of the run that the log belongs to.
/// `bookmark` is null once no more can come. `first` and `next` are offsets.
const FORMAT_1: &str = "
    CREATE TABLE logs (
        number INTEGER PRIMARY KEY AUTOINCREMENT, container TEXT NOT NULL, file TEXT NOT NULL, cluster TEXT NOT NULL,
        tenant TEXT NOT NULL, group_name TEXT NOT NULL, run TEXT, bookmark TEXT, first INTEGER NOT NULL DEFAULT 0,
        next INTEGER NOT NULL DEFAULT 0, written_at INTEGER NOT NULL, saved_at INTEGER NOT NULL, UNIQUE (container, file));
    CREATE INDEX logs_by_cluster ON logs (cluster);
    CREATE INDEX logs_by_tenant ON logs (tenant);
    CREATE INDEX logs_by_run ON logs (run);
    CREATE TABLE pieces (
        log INTEGER NOT NULL REFERENCES logs ON DELETE CASCADE, next INTEGER NOT NULL, text TEXT NOT NULL, UNIQUE (log, next));";

/// Spark's event logs. In pieces, since a log only grows. The last piece has the file's present name.
const FORMAT_2: &str = "
    CREATE TABLE events (
        log INTEGER NOT NULL REFERENCES logs ON DELETE CASCADE, next INTEGER NOT NULL, name TEXT NOT NULL, bytes BLOB NOT NULL);
    CREATE INDEX events_by_log ON events (log, next);";

#[derive(Debug, PartialEq)]
pub struct EventLog {
    /// Of its file.
    pub name: String,
    pub content: Vec<u8>,
}

const CHUNK_BYTES: usize = 256 << 10;

/// What a log counts for besides its text, which bounds the number of empty ones.
pub const OVERHEAD_BYTES: i64 = 4096;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SavedLog {
    /// The cursor of a list.
    pub number: u64,
    pub container: String,
    /// `None` for the container's own output.
    pub file: Option<String>,
    pub cluster: String,
    pub group: String,
    pub bytes: u64,
    pub saved_at: String,
}

impl SavedLog {
    /// As `berth logs` takes it.
    pub fn name(&self) -> String {
        self.file.as_ref().map_or_else(|| self.container.clone(), |file| format!("{}/{file}", self.container))
    }
}

#[derive(Default)]
pub struct LogFilter {
    pub tenant: Option<String>,
    pub cluster: Option<String>,
    pub container: Option<String>,
    /// The id of its container.
    pub run: Option<String>,
    pub after: u64,
    pub limit: u32,
}

pub struct Tail {
    pub file: String,
    pub text: String,
    /// The offset of its end.
    pub next: u64,
    pub written_at: Millis,
}

/// What a log survives once it is saved.
#[derive(Clone, Copy)]
pub enum Durability {
    PowerLoss,
    /// No save waits for the disk.
    Crash,
}

/// Reads every page of a database of logs. It is neither created nor migrated.
pub fn check_logs(path: &Path) -> Result<()> {
    let check = || {
        if !path.exists() {
            return database::refuse_lone_log(path);
        }
        let connection = database::connect(path)?;
        SCHEMA.verify(&connection, SCHEMA.format_of(&connection)?)
    };
    check().with_context(|| format!("cannot read {}", path.display()))
}

/// Creates the file, or brings it to the present format.
pub fn prepare_logs(path: &Path) -> Result<()> {
    LogDatabase::open(path, Durability::Crash).map(drop)
}

pub struct LogDatabase(Connection, Option<Capture>);

impl LogDatabase {
    pub fn open(path: &Path, durability: Durability) -> Result<Self> {
        let open = || {
            let mut connection = database::connect(path)?;
            let format = SCHEMA.format_of(&connection)?;
            SCHEMA.migrate(&mut connection, format)?;
            connection.execute_batch(match durability {
                Durability::PowerLoss => "PRAGMA synchronous = FULL",
                Durability::Crash => "PRAGMA synchronous = NORMAL",
            })?;
            database::allow_checkpoint_at_close(&connection)?;
            anyhow::Ok(Self(connection, None))
        };
        open().with_context(|| format!("cannot open {}", path.display()))
    }

    /// For a replica's file of that name.
    pub fn shared(self, name: &str, term: Arc<Term>) -> Result<Self> {
        let capture = Capture::begin(&self.0, name, term)?;
        Ok(Self(self.0, Some(capture)))
    }

    fn execute(&self, statement: &str, parameters: impl rusqlite::Params) -> Result<()> {
        let change = self.0.unchecked_transaction()?;
        change.execute(statement, parameters)?;
        shared::commit(change, self.1.as_ref())
    }

    /// Each replaces an earlier one, unless it is empty: the container may have been removed since.
    pub fn put_tails(&mut self, container: &ContainerStatus, tails: &[Tail], now: Millis) -> Result<()> {
        let change = self.0.transaction()?;
        for Tail { file, text, next, written_at } in tails {
            let log = ensure_log(&change, container, file, None, now)?;
            if !text.is_empty() {
                change.execute("DELETE FROM pieces WHERE log = ?1", [log])?;
                change.execute(
                    "UPDATE logs SET first = ?2, next = ?2, written_at = ?3 WHERE number = ?1",
                    [log, signed(next.saturating_sub(text.len() as u64)), signed(*written_at)],
                )?;
                add_piece(&change, log, text, now)?;
            }
        }
        shared::commit(change, self.1.as_ref())
    }

    /// `None` if there is no such log yet, and `Some(None)` once it is closed.
    pub fn bookmark(&self, container_id: &str) -> Result<Option<Option<String>>> {
        let query = "SELECT bookmark FROM logs WHERE container = ?1 AND file = ''";
        Ok(self.0.query_row(query, [container_id], |row| row.get(0)).optional()?)
    }

    /// Adds to a run's output, if its bookmark is still `from`. Drops whole pieces that end before the last `limit` bytes.
    pub fn append(
        &mut self,
        run: &ContainerStatus,
        from: &str,
        update: &LogUpdate,
        limit: u64,
        now: Millis,
    ) -> Result<()> {
        let change = self.0.transaction()?;
        let log = ensure_log(&change, run, "", Some(""), now)?;
        let moved = "UPDATE logs SET bookmark = ?3, run = container WHERE number = ?1 AND bookmark = ?2";
        if change.execute(moved, params![log, from, update.bookmark])? == 1 {
            add_piece(&change, log, &update.text, now)?;
            change.execute(
                "UPDATE logs SET first = coalesce(
                    (SELECT max(next) FROM pieces WHERE log = ?1 AND pieces.next <= logs.next - ?2), first)
                 WHERE number = ?1",
                [log, signed(limit)],
            )?;
            change.execute(
                "DELETE FROM pieces WHERE log = ?1 AND next <= (SELECT first FROM logs WHERE number = ?1)",
                [log],
            )?;
        }
        shared::commit(change, self.1.as_ref())
    }

    /// Does nothing if it is closed already.
    pub fn close(&mut self, container_id: &str, ending: &str, now: Millis) -> Result<()> {
        let change = self.0.transaction()?;
        let close = "UPDATE logs SET bookmark = NULL, saved_at = ?2 WHERE container = ?1 AND bookmark NOT NULL RETURNING number";
        if let Some(log) = change.query_row(close, params![container_id, signed(now)], |row| row.get(0)).optional()? {
            add_piece(&change, log, ending, now)?;
        }
        shared::commit(change, self.1.as_ref())
    }

    pub fn tenant_of(&self, container_id: &str) -> Result<Option<String>> {
        let query = "SELECT tenant FROM logs WHERE container = ?1 LIMIT 1";
        Ok(self.0.query_row(query, [container_id], |row| row.get(0)).optional()?)
    }

    pub fn open_logs(&self) -> Result<Vec<String>> {
        let mut query = self.0.prepare("SELECT container FROM logs WHERE bookmark NOT NULL")?;
        Ok(query.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }

    /// Gives a run the files beneath `folder`, in its cluster, that were written to `since` then and are no other's.
    pub fn attribute(&self, run: &ContainerStatus, folder: &str, since: Millis) -> Result<()> {
        let change = "UPDATE logs SET run = ?1
            WHERE cluster = ?2 AND tenant = ?5 AND run IS NULL AND instr(file, ?3) = 1 AND written_at >= ?4";
        self.execute(change, params![run.id, run.cluster, format!("{folder}/"), signed(since), run.tenant])
    }

    pub fn read(&self, container_id: &str, file: &str, start: LogStart) -> Result<Option<LogChunk>> {
        let query = "SELECT number, first, next FROM logs WHERE container = ?1 AND file = ?2";
        let found = self.0.query_row(query, [container_id, file], |row| <(i64, i64, i64)>::try_from(row));
        let Some((log, first, end)) = found.optional()? else { return Ok(None) };
        let from = match start {
            LogStart::Offset(offset) => signed(offset),
            LogStart::TailBytes(bytes) => end.saturating_sub(signed(bytes)),
        };
        let from = from.clamp(first, end);

        let mut query =
            self.0.prepare_cached("SELECT next, text FROM pieces WHERE log = ?1 AND next > ?2 ORDER BY next")?;
        let (mut pieces, mut chunk) = (query.query([log, from])?, LogChunk { text: String::new(), next: from as u64 });
        while chunk.text.len() < CHUNK_BYTES
            && let Some(piece) = pieces.next()?
        {
            let (next, text) = <(i64, String)>::try_from(piece)?;
            chunk.text += &text[text.ceil_char_boundary(text.len().saturating_sub((next - from) as usize))..];
            chunk.next = next as u64;
        }
        Ok(Some(chunk))
    }

    pub fn list(&self, filter: &LogFilter) -> Result<Vec<SavedLog>> {
        let tests = [
            ("tenant", &filter.tenant),
            ("cluster", &filter.cluster),
            ("container", &filter.container),
            ("run", &filter.run),
        ];
        let (tests, values): (String, Vec<_>) =
            tests.iter().filter_map(|(column, value)| Some((format!("{column} = ? AND "), value.as_ref()?))).unzip();
        let mut query = self.0.prepare(&format!(
            "SELECT number, container, nullif(file, ''), cluster, group_name, next - first, saved_at FROM logs
             WHERE {tests} number > {} ORDER BY number LIMIT {}",
            signed(filter.after),
            filter.limit,
        ))?;
        let log = |row: &Row| {
            let (number, container, file, cluster, group, bytes, saved_at): (i64, _, _, _, _, i64, i64) =
                row.try_into()?;
            let (number, bytes, saved_at) = (number as u64, bytes as u64, timestamp(saved_at as u64));
            Ok(SavedLog { number, container, file, cluster, group, bytes, saved_at })
        };
        Ok(query.query_map(rusqlite::params_from_iter(values), log)?.collect::<Result<_, _>>()?)
    }

    /// Drops the closed logs that were saved before `oldest`, and then the oldest until the rest fit `total_bytes`.
    pub fn prune(&self, oldest: Millis, total_bytes: u64) -> Result<()> {
        self.execute( "DELETE FROM logs WHERE bookmark IS NULL AND (saved_at < ?1 OR number IN (
                SELECT number FROM (
                    SELECT number, sum(next - first + ?3 + (SELECT coalesce(max(events.next), 0) FROM events WHERE log = number))
                        OVER (ORDER BY saved_at DESC, number DESC) AS bytes
                    FROM logs WHERE bookmark IS NULL)
                WHERE bytes > ?2))",
            [signed(oldest), signed(total_bytes), OVERHEAD_BYTES], )
    }
}

fn ensure_log(
    change: &Connection,
    of: &ContainerStatus,
    file: &str,
    bookmark: Option<&str>,
    now: Millis,
) -> Result<i64> {
    let insert = "INSERT INTO logs (container, file, cluster, group_name, bookmark, written_at, saved_at, tenant)
        VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?6, ?7) ON CONFLICT DO UPDATE SET file = file RETURNING number";
    Ok(change.query_row(
        insert,
        params![of.id, file, of.cluster, of.group, bookmark, signed(now), of.tenant],
        |row| row.get(0),
    )?)
}

fn add_piece(change: &Connection, log: i64, text: &str, now: Millis) -> Result<()> {
    if !text.is_empty() {
        let grow = "UPDATE logs SET next = next + ?2, saved_at = ?3 WHERE number = ?1";
        change.execute(grow, [log, text.len() as i64, signed(now)])?;
        change.execute("INSERT INTO pieces SELECT number, next, ?2 FROM logs WHERE number = ?1", params![log, text])?;
    }
    Ok(())
}

/// SQLite's integers are signed. This leaves room to add to it.
fn signed(number: u64) -> i64 {
    number.min(1 << 62) as i64
}
