//! The store as one SQLite file.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rusqlite::{Connection, ErrorCode, OptionalExtension, ToSql, params, params_from_iter};

use super::checks::{checksum, verify_rows};
use super::damage::{damaged, diagnose};
use super::database::{self, Schema};
use super::journal::{EventQuery, Store, Writes};
use super::reserve::Reserve;
use super::shared::{self, Capture, Term};
use super::watermark::Watermark;
use crate::model::contract::{Event, Millis, StoredRecord, actor_of, done_by};
use crate::model::file_names::DATABASE;
use crate::model::units::timestamp;

const SCHEMA: Schema = Schema {
    application_id: i32::from_be_bytes(*b"BRTH"),
    // `fullfsync` is for macOS, whose plain fsync stops at the drive's cache. A large batch fits the cache, and a burst
    // of them goes into the log before a checkpoint holds one up.
    settings: "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
        PRAGMA cache_size = -6000; PRAGMA wal_autocheckpoint = 4000; PRAGMA journal_size_limit = 67108864",
    steps: &[FORMAT_1, FORMAT_2],
};
const FORMAT_1: &str = "
    CREATE TABLE records (key TEXT PRIMARY KEY, value BLOB NOT NULL, checksum INTEGER NOT NULL) WITHOUT ROWID, STRICT;
    CREATE TABLE events (
        number INTEGER PRIMARY KEY, at INTEGER NOT NULL, code TEXT NOT NULL, tenant TEXT, cluster TEXT,
        actor TEXT, message TEXT NOT NULL
    ) STRICT;
    CREATE INDEX events_by_cluster ON events (cluster, number);
    CREATE INDEX events_by_tenant ON events (tenant, number);
    CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL, checksum INTEGER NOT NULL) WITHOUT ROWID, STRICT;
";
/// The tables stay, and the component migrates each record as it reads it. The step has the file backed up before
/// the first is written in a form that 1.0.0 cannot read.
const FORMAT_2: &str = "";

const FORGET_FACT: &str = "DELETE FROM facts WHERE name = ?1";
const LAST_COMMIT: &str = "last_commit";
const EVENTS_KEPT: i64 = 100_000;

/// Starting a statement costs about as much as writing a row.
const ROWS_PER_STATEMENT: usize = 64;
const RECORDS_PER_CHUNK: usize = 2048;

pub struct SqliteStore {
    connection: Connection,
    watermark: Option<Watermark>,
    reserve: Option<Arc<Reserve>>,
    capture: Option<Capture>,
}

impl SqliteStore {
    /// Opens, creates or migrates the file. One that is damaged, another program's or a newer version's is refused, untouched.
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            let (mut store, format) = Self::checked(path, Some(Watermark::of(path)))?;
            SCHEMA.migrate(&mut store.connection, format)?;
            anyhow::Ok(store)
        };
        open().with_context(|| cannot_open(path))
    }

    /// Makes the same checks, but does not migrate, so it needs no lock on the data directory.
    pub(crate) fn examine(path: &Path) -> Result<Self> {
        Self::existing(path, Some(Watermark::of(path)))
    }

    /// Whether [`Self::open`] would pass the file. It creates and changes none.
    pub(crate) fn check(path: &Path) -> Result<()> {
        let watermark = Watermark::of(path);
        let verdict = if path.exists() {
            Self::checked(path, Some(watermark)).map(drop)
        } else {
            refuse_if_gone(path, watermark.read())
        };
        verdict.with_context(|| cannot_open(path))
    }

    /// As [`Self::examine`], for a file that may have lost its latest commits.
    pub(crate) fn salvage(path: &Path) -> Result<Self> {
        Self::existing(path, None)
    }

    /// A store that lasts as long as the value does.
    pub fn in_memory() -> Result<Self> {
        let mut connection = Connection::open_in_memory()?;
        SCHEMA.migrate(&mut connection, 0)?;
        Ok(Self { connection, watermark: None, reserve: None, capture: None })
    }

    /// The manager's connection to a file that [`Self::open`] has passed. It keeps a reserve beside that.
    pub(crate) fn reopen(path: &Path) -> Result<Self> {
        let mut connection = database::connect(path)?;
        SCHEMA.migrate(&mut connection, SCHEMA.steps.len())?;
        let reserve = path.parent().map(|folder| Reserve::in_folder(folder).into());
        Ok(Self { connection, watermark: Some(Watermark::of(path)), reserve, capture: None })
    }

    /// The same for a replica's file, whose every commit is first PostgreSQL's.
    pub(crate) fn shared(path: &Path, term: Arc<Term>) -> Result<Self> {
        let store = Self::reopen(path)?;
        Ok(Self { capture: Some(Capture::begin(&store.connection, DATABASE, term)?), watermark: None, ..store })
    }

    fn existing(path: &Path, watermark: Option<Watermark>) -> Result<Self> {
        let open = || {
            ensure!(database::has_content(path), "it is empty or missing");
            let (store, format) = Self::checked(path, watermark)?;
            ensure!(format > 0, "it holds nothing");
            Ok(store)
        };
        open().with_context(|| cannot_open(path))
    }

    /// Also gives its format.
    fn checked(path: &Path, watermark: Option<Watermark>) -> Result<(Self, usize)> {
        // First, since a server may be writing.
        let acknowledged = watermark.as_ref().and_then(Watermark::read);
        refuse_if_gone(path, acknowledged)?;
        let store = Self { connection: database::connect(path)?, watermark, reserve: None, capture: None };
        let format = SCHEMA.format_of(&store.connection)?;
        let mut last_commit = 0;
        if format > 0 {
            SCHEMA.verify(&store.connection, format)?;
            verify_rows(&store.connection).map_err(diagnose)?;
            last_commit = store.last_commit()?;
        }
        if let Some(until) = acknowledged {
            ensure!(
                last_commit >= until,
                damaged(lost_changes(path, until) + "; its write-ahead log may have been lost")
            );
        }
        Ok((store, format))
    }

    /// Until this is called, a write-ahead log that a crash has left stays as it is, in case the start is refused.
    pub(crate) fn fold_log_at_close(&self) -> Result<()> {
        database::allow_checkpoint_at_close(&self.connection)
    }

    pub(crate) fn copy_to(&self, target: &Path) -> Result<()> {
        database::copy(&self.connection, target)
    }

    /// Something that the host, not the component, has to remember.
    pub fn fact(&self, name: &str) -> Result<Option<String>> {
        Ok(self.connection.query_row("SELECT value FROM facts WHERE name = ?1", [name], |row| row.get(0)).optional()?)
    }

    /// Those whose names start with `prefix`, without it.
    pub fn facts_under(&self, prefix: &str) -> Result<Vec<(String, String)>> {
        let query = "SELECT substr(name, length(?1) + 1), value FROM facts WHERE instr(name, ?1) = 1";
        Ok(self.connection.prepare(query)?.query_map([prefix], |row| row.try_into())?.collect::<Result<_, _>>()?)
    }

    pub fn set_fact(&mut self, name: &str, value: &str) -> Result<()> {
        self.change(|connection| set_fact(connection, name, value))
    }

    fn change(&mut self, change: impl FnOnce(&Connection) -> Result<()>) -> Result<()> {
        let transaction = self.connection.transaction()?;
        change(&transaction)?;
        shared::commit(transaction, self.capture.as_ref())
    }

    pub fn forget_fact(&mut self, name: &str) -> Result<()> {
        self.change(|connection| Ok(connection.execute(FORGET_FACT, [name]).map(drop)?))
    }

    /// Forgets every cluster and instance. The facts and the history stay.
    pub fn erase_records(&mut self) -> Result<()> {
        self.change(|connection| Ok(connection.execute_batch("DELETE FROM records")?))
    }

    /// The time of the last commit, before which the clock must not start.
    pub fn last_commit(&self) -> Result<Millis> {
        Ok(self.fact(LAST_COMMIT)?.and_then(|time| time.parse().ok()).unwrap_or(0))
    }

    /// Events with their numbers, oldest first.
    pub fn events(&self, query: &EventQuery) -> Result<Vec<(u64, Event)>> {
        let filter = match (&query.cluster, &query.tenant) {
            // The plus has SQLite go by the cluster's index.
            (Some(_), _) => "cluster = ?1 AND (?4 IS NULL OR +tenant = ?4)",
            (None, Some(_)) => "tenant = ?4",
            (None, None) => "?4 IS NULL",
        };
        let order = if query.after.is_some() { "ASC" } else { "DESC" };
        let mut statement = self.connection.prepare_cached(&format!(
            "SELECT number, at, code, tenant, cluster, actor, message FROM events WHERE {filter} AND number > ?2
             ORDER BY number {order} LIMIT ?3"
        ))?;
        let after = i64::try_from(query.after.unwrap_or(0)).unwrap_or(i64::MAX);
        let rows = statement.query_map(params![query.cluster, after, query.limit, query.tenant], |row| {
            let (number, at, code, tenant, cluster, actor, message): (i64, i64, _, _, _, Option<String>, _) =
                row.try_into()?;
            let extensions = actor.map(done_by).into_iter().collect();
            Ok((number as u64, Event { at: at as u64, code, tenant, cluster, message, extensions }))
        })?;
        let mut events = rows.collect::<Result<Vec<_>, _>>()?;
        events.sort_by_key(|(number, _)| *number);
        Ok(events)
    }
}

impl Store for SqliteStore {
    fn load(&mut self, take: &mut dyn FnMut(&[StoredRecord]) -> Result<()>) -> Result<()> {
        let mut statement = self.connection.prepare("SELECT key, value FROM records")?;
        let mut records = statement.query_map([], |row| Ok(StoredRecord { key: row.get(0)?, value: row.get(1)? }))?;
        loop {
            let chunk = records.by_ref().take(RECORDS_PER_CHUNK).collect::<Result<Vec<_>, _>>()?;
            if chunk.is_empty() {
                return Ok(());
            }
            take(&chunk)?;
        }
    }

    fn commit(&mut self, now: Millis, writes: &Writes) -> Result<()> {
        let Some(reserve) = self.reserve.clone() else { return self.write(now, writes) };
        if writes.ends_things {
            reserve.make_room();
        }
        loop {
            match self.write(now, writes) {
                Err(error) if is_out_of_space(&error) && reserve.give_up_some() => {
                    // The log is then written over from its start, and need not grow.
                    let _ = self.connection.execute_batch("PRAGMA wal_checkpoint(RESTART)");
                }
                outcome => return outcome,
            }
        }
    }

    fn reserve(&self) -> Option<Arc<Reserve>> {
        self.reserve.clone()
    }
}

impl SqliteStore {
    fn write(&mut self, now: Millis, writes: &Writes) -> Result<()> {
        let transaction = self.connection.transaction()?;
        {
            write_records(&transaction, &writes.records)?;
            let mut append = transaction.prepare_cached("INSERT INTO events VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6)")?;
            for event in &writes.events {
                let Event { at, code, tenant, cluster, message, .. } = event;
                append.execute(params![*at as i64, code, tenant, cluster, actor_of(event), message])?;
            }
            for (name, value) in &writes.facts {
                match value {
                    Some(value) => set_fact(&transaction, name, value)?,
                    None => drop(transaction.execute(FORGET_FACT, [name])?),
                }
            }
            if !writes.events.is_empty() {
                let last_to_drop = transaction.last_insert_rowid() - EVENTS_KEPT;
                transaction.prepare_cached("DELETE FROM events WHERE number <= ?1")?.execute([last_to_drop])?;
            }
            set_fact(&transaction, LAST_COMMIT, &now.to_string())?;
        }
        shared::commit(transaction, self.capture.as_ref())?;
        self.watermark.iter_mut().for_each(|watermark| watermark.raise(now));
        Ok(())
    }
}

/// SQLite reports it as an I/O error if it is the log's index that cannot grow, or a quota that is used up.
fn is_out_of_space(error: &anyhow::Error) -> bool {
    let code = error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code);
    matches!(code, Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure))
}

fn cannot_open(path: &Path) -> String {
    format!("cannot open the database {}", path.display())
}

/// An empty or missing file is a new one, unless its companions show that it has held something.
fn refuse_if_gone(path: &Path, acknowledged: Option<Millis>) -> Result<()> {
    if let Some(until) = acknowledged {
        ensure!(database::has_content(path), damaged(lost_changes(path, until) + ", and is empty or missing"));
    }
    database::refuse_lone_log(path)
}

fn lost_changes(path: &Path, until: Millis) -> String {
    format!("it lacks changes that were made until {}, by {}", timestamp(until), Watermark::of(path).path.display())
}

fn set_fact(connection: &Connection, name: &str, value: &str) -> Result<()> {
    let mut set = connection.prepare_cached("INSERT OR REPLACE INTO facts VALUES (?1, ?2, ?3)")?;
    set.execute(params![name, value, checksum(name, value.as_bytes())])?;
    Ok(())
}

fn write_records(connection: &Connection, records: &[(String, Option<Vec<u8>>)]) -> Result<()> {
    let put = |rows| {
        let values = vec!["(?, ?, ?)"; rows].join(", ");
        connection.prepare_cached(&format!(
            "INSERT INTO records VALUES {values} ON CONFLICT DO UPDATE SET value = excluded.value, checksum = excluded.checksum"
        ))
    };
    let (mut put_one, mut delete) = (put(1)?, connection.prepare_cached("DELETE FROM records WHERE key = ?1")?);
    for chunk in records.chunks(ROWS_PER_STATEMENT) {
        if chunk.len() == ROWS_PER_STATEMENT && chunk.iter().all(|(_, value)| value.is_some()) {
            let sums: Vec<_> =
                chunk.iter().map(|(key, value)| checksum(key, value.as_deref().unwrap_or(&[]))).collect();
            let fields = chunk.iter().zip(&sums).flat_map(|((key, value), sum)| [key as &dyn ToSql, value, sum]);
            put(chunk.len())?.execute(params_from_iter(fields))?;
            continue;
        }
        for (key, value) in chunk {
            match value {
                Some(value) => put_one.execute(params![key, value, checksum(key, value)])?,
                None => delete.execute([key])?,
            };
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn event(cluster: &str) -> Event {
        Event {
            at: 1,
            code: "code".into(),
            cluster: Some(cluster.into()),
            message: String::new(),
            tenant: None,
            extensions: vec![],
        }
    }

    fn numbers(store: &SqliteStore, cluster: Option<&str>, after: Option<u64>) -> Vec<u64> {
        let query = EventQuery { cluster: cluster.map(Into::into), after, limit: 2, tenant: None };
        store.events(&query).unwrap().into_iter().map(|(number, _)| number).collect()
    }

    #[test]
    fn what_was_committed_is_there_after_reopening() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("berth.db");
        let records = vec![("a".into(), Some(vec![1])), ("b".into(), Some(vec![2])), ("a".into(), None)];
        SqliteStore::open(&path).unwrap().commit(77, &Writes { records, ..Writes::default() }).unwrap();

        let mut store = SqliteStore::open(&path).unwrap();
        let mut loaded = Vec::new();
        let mut take = |chunk: &[StoredRecord]| {
            loaded.extend_from_slice(chunk);
            Ok(())
        };
        store.load(&mut take).unwrap();
        assert_eq!(loaded, [StoredRecord { key: "b".into(), value: vec![2] }]);
        assert_eq!(store.last_commit().unwrap(), 77);
        let synchronous: i64 = store.connection.query_row("PRAGMA synchronous", [], |row| row.get(0)).unwrap();
        assert_eq!(synchronous, 2, "FULL");
    }

    #[test]
    fn the_last_write_of_a_key_stands_however_many_share_a_statement() {
        let mut store = SqliteStore::in_memory().unwrap();
        let records = (0..200).map(|round: u8| ((round % 3).to_string(), Some(vec![round]))).collect();
        store.commit(1, &Writes { records, ..Writes::default() }).unwrap();
        let check = |chunk: &[StoredRecord]| {
            assert_eq!(chunk.iter().map(|record| record.value[0]).collect::<Vec<_>>(), [198, 199, 197]);
            Ok(())
        };
        store.load(&mut { check }).unwrap();
    }

    #[test]
    fn a_newer_foreign_or_damaged_file_is_refused_untouched() {
        let newer =
            format!("CREATE TABLE t (x); PRAGMA application_id = {}; PRAGMA user_version = 99", SCHEMA.application_id);
        for (sql, cause) in
            [(Some(&*newer), "newer"), (Some("CREATE TABLE t (x)"), "another"), (None, "not a database")]
        {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("berth.db");
            match sql {
                Some(sql) => Connection::open(&path).unwrap().execute_batch(sql).unwrap(),
                None => std::fs::write(&path, [7; 8192]).unwrap(),
            }
            let before = std::fs::read(&path).unwrap();
            let error = format!("{:#}", SqliteStore::open(&path).err().unwrap());
            assert!(error.contains(cause), "{error}");
            assert!(std::fs::read(&path).unwrap() == before);
        }
    }

    #[test]
    fn no_flipped_bit_changes_a_record_or_a_fact_unnoticed() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("berth.db");
        let records = (0..150).map(|number| (format!("row/{number}"), Some(vec![b'0'; number]))).collect();
        let writes = Writes {
            records,
            events: vec![event("a"); 9],
            facts: vec![("owner".into(), Some("us".into()))],
            ends_things: false,
        };
        SqliteStore::open(&path).unwrap().commit(7, &writes).unwrap();
        let content = || {
            let (mut store, mut records) = (SqliteStore::examine(&path)?, Vec::new());
            store.load(&mut |chunk| {
                records.extend_from_slice(chunk);
                Ok(())
            })?;
            anyhow::Ok((records, store.facts_under("")?))
        };
        let (sound, expected) = (std::fs::read(&path).unwrap(), content().unwrap());

        let mut refused = 0;
        // Every page's header, and a sample of the rest.
        for at in (0..sound.len()).filter(|at| at % 4096 < 16 || at % 97 == 0) {
            let mut damaged = sound.clone();
            damaged[at] ^= 1 << (at % 8);
            std::fs::write(&path, &damaged).unwrap();
            match content() {
                Ok(found) => assert!(found == expected, "a flip in byte {at} went unnoticed"),
                Err(_) => refused += 1,
            }
        }
        assert!(refused > 150, "{refused}");
    }

    #[test]
    fn events_are_read_from_a_point_or_from_the_end() {
        let mut store = SqliteStore::in_memory().unwrap();
        store.commit(1, &Writes { events: ["a", "b", "a", "b", "b"].map(event).into(), ..Writes::default() }).unwrap();
        assert_eq!(numbers(&store, None, Some(1)), [2, 3]);
        assert_eq!(numbers(&store, None, None), [4, 5]);
        assert_eq!(numbers(&store, Some("a"), None), [1, 3]);
    }

    #[test]
    fn the_oldest_events_make_way() {
        let mut store = SqliteStore::in_memory().unwrap();
        store.commit(1, &Writes { events: vec![event("a"); EVENTS_KEPT as usize + 5], ..Writes::default() }).unwrap();
        assert_eq!(numbers(&store, None, Some(0)), [6, 7]);
    }
}
