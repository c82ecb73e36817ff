//! A map that knows which of its rows have changed, and how they are stored.

use std::borrow::Borrow;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Bound, Index};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::ids::Name;
use crate::outbox::{Outbox, Output};

/// The first byte of every record; JSON follows. A new field with a default needs no new version.
const FORMAT_VERSION: u8 = b'1';

pub trait Key: Ord + Clone {
    fn encode(&self) -> String;
    fn decode(text: &str) -> Option<Self>;
}

impl Key for Name {
    fn encode(&self) -> String {
        self.to_string()
    }

    fn decode(text: &str) -> Option<Self> {
        Some(text.into())
    }
}

impl Key for () {
    fn encode(&self) -> String {
        String::new()
    }

    fn decode(text: &str) -> Option<Self> {
        text.is_empty().then_some(())
    }
}

pub struct Table<K, V> {
    kind: &'static str,
    rows: BTreeMap<K, V>,
    changed: BTreeSet<K>,
}

impl<K: Key, V: Serialize + DeserializeOwned> Table<K, V> {
    pub fn new(kind: &'static str) -> Self {
        Self { kind, rows: BTreeMap::new(), changed: BTreeSet::new() }
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn contains(&self, key: &K) -> bool {
        self.rows.contains_key(key)
    }

    pub fn get<Q: Ord + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        self.rows.get(key)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        self.rows.iter()
    }

    pub fn keys(&self) -> Vec<K> {
        self.rows.keys().cloned().collect()
    }

    pub fn after(&self, key: Option<K>) -> impl Iterator<Item = (&K, &V)> {
        self.rows.range((key.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded))
    }

    pub fn insert(&mut self, key: K, row: V) {
        self.changed.insert(key.clone());
        self.rows.insert(key, row);
    }

    pub fn edit(&mut self, key: &K) -> &mut V {
        self.changed.insert(key.clone());
        self.edit_unstored(key)
    }

    /// For fields that are not stored, so that the row need not be written again.
    pub fn edit_unstored(&mut self, key: &K) -> &mut V {
        self.rows.get_mut(key).expect("references between records are kept whole")
    }

    pub fn remove(&mut self, key: &K) -> V {
        self.changed.insert(key.clone());
        self.rows.remove(key).expect("references between records are kept whole")
    }

    pub fn restore(&mut self, key: &str, value: &[u8]) -> Result<(), String> {
        let key = K::decode(key).ok_or("its key is damaged")?;
        let row = match value.split_first() {
            Some((&FORMAT_VERSION, json)) => serde_json::from_slice(json),
            Some((newer, _)) if *newer > FORMAT_VERSION => return Err("a newer version of Berth wrote it".to_owned()),
            _ => return Err("it is damaged".to_owned()),
        };
        self.rows.insert(key, row.map_err(|error| format!("it is damaged ({error})"))?);
        Ok(())
    }

    pub fn flush(&mut self, outbox: Outbox) {
        for key in std::mem::take(&mut self.changed) {
            let stored_key = format!("{}/{}", self.kind, key.encode());
            outbox(match self.rows.get(&key) {
                Some(row) => {
                    let mut value = Vec::with_capacity(256);
                    value.push(FORMAT_VERSION);
                    serde_json::to_writer(&mut value, row).expect("records have only string keys");
                    Output::Put(stored_key, value)
                }
                None => Output::Delete(stored_key),
            });
        }
    }
}

impl<K: Ord, V> Index<&K> for Table<K, V> {
    type Output = V;

    fn index(&self, key: &K) -> &V {
        &self.rows[key]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flushed(table: &mut Table<Name, u32>) -> Vec<String> {
        let mut written = Vec::new();
        table.flush(&mut |output| {
            written.push(match output {
                Output::Put(key, value) => format!("{key}={}", String::from_utf8(value).unwrap()),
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
    fn newer_and_damaged_records_are_told_apart() {
        let mut table = Table::<Name, u32>::new("row");
        assert!(table.restore("a", b"27").unwrap_err().contains("newer"));
        assert!(table.restore("a", b"1{").unwrap_err().contains("damaged"));
        assert!(table.restore("a", b"").unwrap_err().contains("damaged"));
    }
}
