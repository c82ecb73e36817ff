//! A map that knows which of its rows have changed. Each is stored as one record.

use std::borrow::Borrow;
use std::collections::BTreeSet;
use std::hash::Hash;
use std::ops::{Bound, Index};

use rustc_hash::FxHashMap;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::encoding::{self, Key, Writer};
use crate::base::Name;
use crate::model::Outbox;

/// Brings a row that was read from one version up to the next.
pub type Migration<K, V> = fn(&K, &mut V);

pub struct Table<K, V> {
    kind: &'static str,
    /// One for each version after the first.
    migrations: Vec<Migration<K, V>>,
    /// Looking rows up is much of the manager's work, and searching a tree is slow in wasm.
    rows: FxHashMap<K, Box<V>>,
    order: BTreeSet<K>,
    /// With repeats.
    changed: Vec<K>,
}

impl<K: Key, V: Serialize + DeserializeOwned> Table<K, V> {
    pub fn new(kind: &'static str) -> Self {
        Self { kind, migrations: Vec::new(), rows: FxHashMap::default(), order: BTreeSet::new(), changed: Vec::new() }
    }

    pub fn then_version(mut self, migration: Migration<K, V>) -> Self {
        self.migrations.push(migration);
        self
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn contains(&self, key: &K) -> bool {
        self.rows.contains_key(key)
    }

    pub fn get<Q: Eq + Hash + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        self.rows.get(key).map(Box::as_ref)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        self.after(None)
    }

    pub fn keys(&self) -> Vec<K> {
        self.order.iter().cloned().collect()
    }

    pub fn after(&self, key: Option<K>) -> impl Iterator<Item = (&K, &V)> {
        let keys = self.order.range((key.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded));
        keys.map(|key| (key, &self[key]))
    }

    pub fn insert(&mut self, key: K, row: V) {
        self.changed.push(key.clone());
        self.add(key, row);
    }

    fn add(&mut self, key: K, row: V) {
        self.order.insert(key.clone());
        self.rows.insert(key, Box::new(row));
    }

    pub fn edit(&mut self, key: &K) -> &mut V {
        self.changed.push(key.clone());
        self.edit_unstored(key)
    }

    /// For fields that are not stored, so that the row need not be written again.
    pub fn edit_unstored(&mut self, key: &K) -> &mut V {
        self.rows.get_mut(key).expect("references between records are kept whole")
    }

    pub fn remove(&mut self, key: &K) -> V {
        self.changed.push(key.clone());
        self.order.remove(key);
        *self.rows.remove(key).expect("references between records are kept whole")
    }

    pub fn restore(&mut self, key: &str, value: &[u8]) -> Result<(), String> {
        let (key, version, json) = encoding::open(key, value, self.version())?;
        let mut row = encoding::parse(json)?;
        self.migrations[version - 1..].iter().for_each(|migrate| migrate(&key, &mut row));
        self.add(key, row);
        Ok(())
    }

    pub fn flush(&mut self, outbox: Outbox) {
        self.changed.sort();
        self.changed.dedup();
        let mut writer = Writer::new(self.kind, self.version(), outbox);
        for key in self.changed.drain(..) {
            match self.rows.get(&key) {
                Some(row) => writer.put(&key, row),
                None => writer.delete(&key),
            }
        }
    }

    fn version(&self) -> usize {
        self.migrations.len() + 1
    }
}

impl<V> Table<Name, V> {
    /// The rows that follow `after`: of all, or of those with these keys.
    pub fn among<'a>(
        &'a self,
        keys: Option<&'a BTreeSet<Name>>,
        after: Option<&str>,
    ) -> impl Iterator<Item = (&'a Name, &'a V)> + use<'a, V> {
        let range = (after.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded);
        keys.unwrap_or(&self.order).range::<str, _>(range).map(|key| (key, &self[key]))
    }
}

impl<K: Key, V> Index<&K> for Table<K, V> {
    type Output = V;

    fn index(&self, key: &K) -> &V {
        &self.rows[key]
    }
}

impl<V: Default + Serialize + DeserializeOwned> Table<(), V> {
    pub fn edit_or_default(&mut self) -> &mut V {
        if self.is_empty() {
            self.add((), V::default());
        }
        self.edit(&())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Output;

    fn flushed(table: &mut Table<Name, u32>) -> Vec<String> {
        let mut written = Vec::new();
        table.flush(&mut |output| {
            written.push(match output {
                Output::Put(key, value) => format!("{key}={}", str::from_utf8(value).unwrap()),
                other => format!("{other:?}"),
            })
        });
        written
    }

    #[test]
    fn only_changed_rows_are_written_and_each_once() {
        let mut table = Table::new("row");
        for key in ["edited", "removed", "untouched"] {
            table.restore(key, b"17").unwrap();
        }
        *table.edit(&Name::from("edited")) += 1;
        *table.edit(&Name::from("edited")) += 1;
        table.remove(&"removed".into());

        assert_eq!(flushed(&mut table), ["row/edited=19", "Delete(\"row/removed\")"]);
        assert!(flushed(&mut table).is_empty());
    }

    #[test]
    fn an_older_row_is_migrated_once_and_written_in_the_latest_version() {
        let mut table = Table::<Name, u32>::new("row").then_version(|_, row| *row *= 10);
        for (key, value) in [("old", b"17"), ("present", b"27")] {
            table.restore(key, value).unwrap();
            table.edit(&key.into());
        }
        assert_eq!(flushed(&mut table), ["row/old=270", "row/present=27"]);
        assert!(table.restore("a", b"37").unwrap_err().contains("newer"));
    }

    #[test]
    fn newer_and_damaged_records_are_told_apart() {
        let mut table = Table::<Name, u32>::new("row");
        assert!(table.restore("a", b"27").unwrap_err().contains("newer"));
        assert!(table.restore("a", b"1{").unwrap_err().contains("damaged"));
        assert!(table.restore("a", b"").unwrap_err().contains("damaged"));
    }
}
