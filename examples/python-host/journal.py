"""The component's records and events, in SQLite."""

import sqlite3
from pathlib import Path

from component import Record, Writes

EVENTS_KEPT = 1000

# The exclusive lock, which ends only with the process, makes this host the one writer.
SETUP = """
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    BEGIN EXCLUSIVE;
    CREATE TABLE IF NOT EXISTS records (key TEXT PRIMARY KEY, value BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS events (number INTEGER PRIMARY KEY, at INTEGER, code TEXT, cluster TEXT, message TEXT);
    CREATE TABLE IF NOT EXISTS clock AS SELECT 0 AS last_commit;
    COMMIT;
"""


class Journal:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._db = sqlite3.connect(folder / "journal.db", timeout=0)
        try:
            self._db.executescript(SETUP)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise RuntimeError(f"another host is using {folder}") from error
            raise

    def last_commit(self) -> int:
        """When the latest commit was made, or 0."""
        return int(self._db.execute("SELECT last_commit FROM clock").fetchone()[0])

    def load(self) -> list[Record]:
        return [{"key": key, "value": value} for key, value in self._db.execute("SELECT key, value FROM records")]

    def commit(self, now: int, writes: Writes) -> None:
        """Stores all of the writes or none, and returns only once they would survive a loss of power."""
        with self._db as db:
            db.execute("UPDATE clock SET last_commit = ?", (now,))
            for key, value in writes.records:
                if value is None:
                    db.execute("DELETE FROM records WHERE key = ?", (key,))
                else:
                    db.execute("REPLACE INTO records VALUES (?, ?)", (key, value))
            db.executemany("INSERT INTO events VALUES (NULL, :at, :code, :cluster, :message)", writes.events)
            db.execute("DELETE FROM events WHERE number <= (SELECT max(number) FROM events) - ?", (EVENTS_KEPT,))
