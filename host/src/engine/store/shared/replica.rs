//! A data directory that follows the database. Nothing in it is synced, since each start makes a new one.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rusqlite::Connection;

use super::files;
use super::item::{FILE, Item};
use super::rows::Tables;
use crate::engine::store::database;
use crate::model::file_names::DATABASES;

pub struct Replica {
    pub(super) folder: PathBuf,
    databases: Vec<(Connection, Tables)>,
    /// It has every commit up to this one.
    pub(super) version: i64,
    /// A pass has broken off. It may hold commits that the database then loses, so no later pass can mend it.
    pub(super) is_torn: bool,
}

impl Replica {
    /// The folder must hold the databases, with their tables and no rows.
    pub fn in_folder(folder: &Path) -> Result<Self> {
        let open = |name| {
            let connection = database::connect(&folder.join(name))?;
            // Items come in the order of their last change, and a deletion comes for each row.
            connection.execute_batch("PRAGMA synchronous = OFF; PRAGMA foreign_keys = OFF")?;
            let tables = Tables::of(&connection, name)?;
            Ok((connection, tables))
        };
        Ok(Self {
            folder: folder.to_owned(),
            databases: DATABASES.into_iter().map(open).collect::<Result<_>>()?,
            version: 0,
            is_torn: false,
        })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Each database is then one whole file.
    pub fn close(self) -> Result<()> {
        for (connection, _) in self.databases {
            let is_busy: bool = connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
            anyhow::ensure!(!is_busy, "another program has opened the copy");
        }
        Ok(())
    }

    pub fn fact(&self, name: &str) -> Option<String> {
        self.databases[0].0.query_row("SELECT value FROM facts WHERE name = ?1", [name], |row| row.get(0)).ok()
    }

    pub(super) fn apply(&self, Item { key, part, value }: &Item) -> Result<()> {
        let apply = || {
            if let Some(name) = key.strip_prefix(FILE) {
                return files::apply(&self.folder, name, *part, value.as_deref());
            }
            let (name, rest) = key.split_once('/').unwrap_or_default();
            let index = DATABASES.iter().position(|known| *known == name).context("it is of an unknown kind")?;
            let (connection, tables) = &self.databases[index];
            if connection.is_autocommit() {
                connection.execute_batch("BEGIN")?;
            }
            tables.apply(connection, rest, value.as_deref())
        };
        apply().with_context(|| format!("cannot copy {key:?} to {}", self.folder.display()))
    }

    pub(super) fn reach(&mut self, version: i64) -> Result<()> {
        let mut begun = self.databases.iter().filter(|(connection, _)| !connection.is_autocommit());

        begun.try_for_each(|(connection, _)| connection.execute_batch("COMMIT"))?;
        (self.version, self.is_torn) = (version, false);
        Ok(())
    }
}
