//! The rows of a SQLite database as items, whatever its tables.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Row, params_from_iter};

use super::item::Item;

pub struct Tables {
    /// The name of the database's file.
    database: String,
    by_name: BTreeMap<String, Table>,
}

struct Table {
    /// The column that tells a row.
    id: String,
    /// With that one first.
    columns: Vec<String>,
}

impl Tables {
    pub fn of(connection: &Connection, database: &str) -> Result<Self> {
        let mut query = connection.prepare(
            "SELECT t.name, c.name, c.pk FROM sqlite_schema t, pragma_table_info(t.name) c
             WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite%' ORDER BY c.cid",
        )?;
        let mut by_name = BTreeMap::new();
        for found in query.query_map([], |row| <(String, String, bool)>::try_from(row))? {
            let (table, column, is_id) = found?;
            let table = by_name
                .entry(table)
                .or_insert_with(|| Table { id: "rowid".to_owned(), columns: vec!["rowid".to_owned()] });
            if is_id { (table.id, table.columns[0]) = (column.clone(), column) } else { table.columns.push(column) }
        }
        Ok(Self { database: database.to_owned(), by_name })
    }

    /// From now on, the connection notes which rows it changes. A rollback takes the notes back too.
    pub fn watch(&self, connection: &Connection) -> Result<()> {
        connection.execute_batch("PRAGMA temp_store = MEMORY; CREATE TEMP TABLE changed (name, id)")?;
        for (name, Table { id, .. }) in &self.by_name {
            for (change, row) in [("INSERT", "new"), ("UPDATE", "new"), ("DELETE", "old")] {
                connection.execute_batch(&format!(
                    "CREATE TEMP TRIGGER {name}_{change} AFTER {change} ON main.{name}
                     BEGIN INSERT INTO changed VALUES ('{name}', {row}.{id}); END"
                ))?;
            }
        }
        Ok(())
    }

    pub fn take_changes(&self, connection: &Connection) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        let mut changed =
            connection.prepare_cached("SELECT DISTINCT name, CAST(id AS TEXT) FROM changed ORDER BY name")?;
        let changed = changed.query_map([], |row| <(String, String)>::try_from(row))?.collect::<Result<Vec<_>, _>>()?;
        for rows in changed.chunk_by(|one, other| one.0 == other.0) {
            let (name, table) = (&rows[0].0, self.table(&rows[0].0)?);
            let mut read = connection.prepare_cached(&format!(
                "SELECT {} FROM {name} WHERE {} = ?1",
                table.columns.join(", "),
                table.id
            ))?;
            for (_, id) in rows {
                items.push(self.item(name, id, read.query([id])?.next()?.map(encode).transpose()?));
            }
        }
        connection.prepare_cached("DELETE FROM changed")?.execute([])?;
        Ok(items)
    }

    pub fn read_all(&self, connection: &Connection, mut take: impl FnMut(Item) -> Result<()>) -> Result<()> {
        for (name, Table { columns, .. }) in &self.by_name {
            let mut query = connection.prepare(&format!("SELECT {} FROM {name}", columns.join(", ")))?;
            let mut rows = query.query([])?;
            while let Some(row) = rows.next()? {
                let id = row.get::<_, i64>(0).map(|number| number.to_string()).or_else(|_| row.get(0))?;
                take(self.item(name, &id, Some(encode(row)?)))?;
            }
        }
        Ok(())
    }

    /// `key` is `TABLE/ID`.
    pub fn apply(&self, connection: &Connection, key: &str, value: Option<&[u8]>) -> Result<()> {
        let (name, id) = key.split_once('/').unwrap_or_default();
        let Table { id: column, columns } = self.table(name)?;
        match value {
            Some(value) => {
                let (names, marks) = (columns.join(", "), vec!["?"; columns.len()].join(", "));
                let mut put =
                    connection.prepare_cached(&format!("INSERT OR REPLACE INTO {name} ({names}) VALUES ({marks})"))?;
                put.execute(params_from_iter(decode(value).context("it is malformed")?))?
            }
            None => connection.prepare_cached(&format!("DELETE FROM {name} WHERE {column} = ?1"))?.execute([id])?,
        };
        Ok(())
    }

    fn table(&self, name: &str) -> Result<&Table> {
        self.by_name.get(name).with_context(|| format!("{} has no table {name:?}", self.database))
    }

    fn item(&self, table: &str, id: &str, value: Option<Vec<u8>>) -> Item {
        Item { key: format!("{}/{table}/{id}", self.database), part: 0, value }
    }
}

/// Each cell is a letter for its type, a length of four bytes, and its content.
fn encode(row: &Row) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for column in 0..row.as_ref().column_count() {
        let (kind, content): (u8, &[u8]) = match row.get_ref(column)? {
            ValueRef::Null => (b'n', &[]),
            ValueRef::Integer(number) => (b'i', &number.to_be_bytes()),
            ValueRef::Text(text) => (b't', text),
            ValueRef::Blob(blob) => (b'b', blob),
            ValueRef::Real(_) => bail!("no table holds fractions"),
        };
        bytes.push(kind);
        bytes.extend(u32::try_from(content.len())?.to_be_bytes());
        bytes.extend(content);
    }
    Ok(bytes)
}

fn decode(mut bytes: &[u8]) -> Option<Vec<ValueRef<'_>>> {
    let mut cells = Vec::new();
    while let Some((&[kind, length @ ..], rest)) = bytes.split_first_chunk::<5>() {
        let content;
        (content, bytes) = rest.split_at_checked(u32::from_be_bytes(length) as usize)?;
        cells.push(match kind {
            b'n' => ValueRef::Null,
            b'i' => ValueRef::Integer(i64::from_be_bytes(content.try_into().ok()?)),
            b't' => ValueRef::Text(content),
            b'b' => ValueRef::Blob(content),
            _ => return None,
        });
    }
    Some(cells)
}

#[cfg(test)]
mod tests {
    use super::*;

    const TABLES: &str = "CREATE TABLE pets (name TEXT PRIMARY KEY, photo BLOB) WITHOUT ROWID;
        CREATE TABLE toys (pet TEXT REFERENCES pets ON DELETE CASCADE, age INTEGER)";

    fn content(tables: &Tables, connection: &Connection) -> Vec<Item> {
        let mut items = Vec::new();
        let take = |item| {
            items.push(item);
            Ok(())
        };
        tables.read_all(connection, take).unwrap();
        items
    }

    #[test]
    fn a_follower_ends_up_the_same_through_updates_cascades_and_rollbacks() {
        let [leader, follower] = ["ON", "OFF"].map(|keys| {
            let connection = Connection::open_in_memory().unwrap();
            connection.execute_batch(&format!("PRAGMA foreign_keys = {keys}; {TABLES}")).unwrap();
            connection
        });
        let tables = Tables::of(&leader, "a.db").unwrap();
        tables.watch(&leader).unwrap();
        for (change, changed, left) in [
            (
                "INSERT INTO pets VALUES ('a/b', x'00ff'), ('007', NULL); INSERT INTO toys VALUES ('a/b', -1), ('007', 2)",
                4,
                4,
            ),
            ("UPDATE toys SET age = 3; UPDATE toys SET age = age + rowid; REPLACE INTO pets VALUES ('new', x'')", 3, 5),
            ("BEGIN; DELETE FROM toys; ROLLBACK", 0, 5),
            ("DELETE FROM pets WHERE name = 'a/b'", 2, 3),
            ("DELETE FROM pets", 3, 0),
        ] {
            leader.execute_batch(change).unwrap();
            let items = tables.take_changes(&leader).unwrap();
            assert_eq!(items.len(), changed, "{change}");
            items.iter().for_each(|item| tables.apply(&follower, &item.key[5..], item.value.as_deref()).unwrap());
            assert_eq!(
                (content(&tables, &follower), content(&tables, &follower).len()),
                (content(&tables, &leader), left)
            );
        }
    }
}
