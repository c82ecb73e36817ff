//! A table for the things that come by the thousand. Rows that are alike, with ids in a row, share one record.
//!
//! A record is `[first, [[offset, count, own], ...]]` under the id of its first row. The list gives the other rows: so
//! many in a row, so far after the first, that differ from it only in `own`. No record crosses a page of ids, which
//! bounds what one change rewrites. Version 1 has a record for each row.

use std::ops::Index;

use rustc_hash::FxHashMap;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::encoding::{self, Key, Writer};
use crate::base::{IdMap, IdSet, PAGE_SIZE, SerialId};
use crate::model::Outbox;

const VERSION: usize = 2;

pub trait Batched: Serialize + DeserializeOwned {
    type Id: SerialId + Key;
    /// What may differ between the rows of one record.
    type Own: PartialEq + Serialize + DeserializeOwned;

    fn own(&self) -> Self::Own;

    /// Whether all else that is stored is the same.
    fn is_like(&self, other: &Self) -> bool;

    /// Another row of this one's record.
    fn sibling(&self, id: Self::Id, own: &Self::Own) -> Self;
}

type Repeats<V> = Vec<(u8, u8, <V as Batched>::Own)>;

/// Where the stored records of one page begin and end, as bits.
#[derive(Clone, Copy, Default)]
struct Bounds {
    firsts: u64,
    lasts: u64,
}

pub struct BatchTable<V: Batched> {
    kind: &'static str,
    rows: IdMap<V::Id, Box<V>>,
    ids: IdSet<V::Id>,
    changed: IdSet<V::Id>,
    stored: FxHashMap<u64, Bounds>,
}

impl<V: Batched> BatchTable<V> {
    pub fn new(kind: &'static str) -> Self {
        Self { kind, rows: IdMap::default(), ids: IdSet::new(), changed: IdSet::new(), stored: FxHashMap::default() }
    }

    pub fn len(&self) -> usize {
        self.ids.len()
    }

    pub fn contains(&self, id: &V::Id) -> bool {
        self.get(id).is_some()
    }

    pub fn get(&self, id: &V::Id) -> Option<&V> {
        self.rows.get(id).map(Box::as_ref)
    }

    pub fn ids(&self) -> &IdSet<V::Id> {
        &self.ids
    }

    pub fn keys(&self) -> Vec<V::Id> {
        self.ids.iter().collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = (V::Id, &V)> {
        self.after(None)
    }

    pub fn after(&self, last: Option<V::Id>) -> impl Iterator<Item = (V::Id, &V)> {
        self.ids.after(last).map(|id| (id, &self[&id]))
    }

    pub fn insert(&mut self, id: V::Id, row: V) {
        self.changed.insert(id);
        self.add(id, row);
    }

    fn add(&mut self, id: V::Id, row: V) {
        self.ids.insert(id);
        self.rows.insert(id, Box::new(row));
    }

    pub fn edit(&mut self, id: &V::Id) -> &mut V {
        self.changed.insert(*id);
        self.edit_unstored(id)
    }

    /// For fields that are not stored, so that the row need not be written again.
    pub fn edit_unstored(&mut self, id: &V::Id) -> &mut V {
        self.rows.get_mut(id).expect("references between records are kept whole")
    }

    pub fn remove(&mut self, id: &V::Id) -> V {
        self.changed.insert(*id);
        self.ids.remove(id);
        *self.rows.remove(id).expect("references between records are kept whole")
    }

    pub fn restore(&mut self, key: &str, value: &[u8]) -> Result<(), String> {
        let (id, version, json) = encoding::open::<V::Id>(key, value, VERSION)?;
        let (first, repeats): (V, Repeats<V>) =
            if version == 1 { (encoding::parse(json)?, Vec::new()) } else { encoding::parse(json)? };
        let (mut last, taken) = (id, self.ids.bits(id.page()));
        for (offset, count, own) in &repeats {
            for slot in (id.slot() + usize::from(*offset)..).take((*count).into()) {
                if slot <= last.slot() || slot >= PAGE_SIZE {
                    return Err("it is damaged (its rows are out of order)".to_owned());
                }
                last = V::Id::at(id.page(), slot);
                self.add(last, first.sibling(last, own));
            }
        }
        if taken & span(id, last) != 0 {
            return Err("it is damaged (another record has its rows)".to_owned());
        }
        self.add(id, first);
        let bounds = self.stored.entry(id.page()).or_default();
        (bounds.firsts, bounds.lasts) = (bounds.firsts | id.bit(), bounds.lasts | last.bit());
        Ok(())
    }

    pub fn flush(&mut self, outbox: Outbox) {
        let mut writer = Writer::new(self.kind, VERSION, outbox);
        for (page, changed) in std::mem::take(&mut self.changed).pages() {
            let (before, mut after) = (self.stored.remove(&page).unwrap_or_default(), Bounds::default());
            let rows: Vec<_> = V::Id::all_in(page, self.ids.bits(page)).map(|id| (id, &*self.rows[&id])).collect();
            for batch in rows.chunk_by(|(_, one), (_, other)| one.is_like(other)) {
                let ((first, row), (last, _)) = (batch[0], batch[batch.len() - 1]);
                (after.firsts, after.lasts) = (after.firsts | first.bit(), after.lasts | last.bit());
                let within = |bits: u64| bits & span(first, last);
                if [changed, before.firsts, before.lasts].map(within) != [0, first.bit(), last.bit()] {
                    writer.put(&first, &(row, repeats(batch)));
                }
            }
            V::Id::all_in(page, before.firsts & !after.firsts).for_each(|id| writer.delete(&id));
            self.stored.extend((after.firsts != 0).then_some((page, after)));
        }
    }
}

/// The bits of these two, and of all between them.
fn span<K: SerialId>(first: K, last: K) -> u64 {
    (last.bit() - first.bit()) | last.bit()
}

fn repeats<V: Batched>(batch: &[(V::Id, &V)]) -> Repeats<V> {
    let mut repeats = Repeats::<V>::new();
    for (id, row) in &batch[1..] {
        let (offset, own) = ((id.slot() - batch[0].0.slot()) as u8, row.own());
        match repeats.last_mut() {
            Some((from, count, same)) if *from + *count == offset && *same == own => *count += 1,
            _ => repeats.push((offset, 1, own)),
        }
    }
    repeats
}

impl<V: Batched> Index<&V::Id> for BatchTable<V> {
    type Output = V;

    fn index(&self, id: &V::Id) -> &V {
        &self.rows[id]
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::base::ContainerId;
    use crate::model::Output;

    /// What it shares, and what is its own.
    type Row = (char, u8);

    impl Batched for Row {
        type Id = ContainerId;
        type Own = u8;

        fn own(&self) -> u8 {
            self.1
        }

        fn is_like(&self, other: &Self) -> bool {
            self.0 == other.0
        }

        fn sibling(&self, _: ContainerId, own: &u8) -> Self {
            (self.0, *own)
        }
    }

    type Journal = BTreeMap<String, String>;

    /// Returns how many writes that took.
    fn flush(table: &mut BatchTable<Row>, journal: &mut Journal) -> usize {
        let mut writes = 0;
        table.flush(&mut |output| {
            writes += 1;
            match output {
                Output::Put(key, value) => _ = journal.insert(key[1..].into(), str::from_utf8(value).unwrap().into()),
                Output::Delete(key) => assert!(journal.remove(&key[1..]).is_some()),
                other => panic!("{other:?}"),
            }
        });
        writes
    }

    fn restored(journal: &Journal) -> Result<BatchTable<Row>, String> {
        let mut table = BatchTable::new("");
        journal.iter().try_for_each(|(key, value)| table.restore(key, value.as_bytes())).map(|()| table)
    }

    fn journal_of(records: &[(&str, &str)]) -> Journal {
        records.iter().map(|(id, value)| (format!("{id:0>10}"), (*value).to_owned())).collect()
    }

    #[test]
    fn rows_that_are_alike_share_a_record_and_only_changed_records_are_written() {
        let (mut table, mut journal) = (BatchTable::new(""), Journal::new());
        (60..70).for_each(|id| table.insert(ContainerId(id), ('a', 0)));
        flush(&mut table, &mut journal);
        table.insert(ContainerId(70), ('b', 0));
        assert_eq!(flush(&mut table, &mut journal), 1);
        table.edit(&ContainerId(66)).1 = 7;
        assert_eq!(flush(&mut table, &mut journal), 1);
        let split = r#"2[["a",0],[[1,1,0],[2,1,7],[3,3,0]]]"#;
        assert_eq!(
            journal,
            journal_of(&[("60", r#"2[["a",0],[[1,3,0]]]"#), ("64", split), ("70", r#"2[["b",0],[]]"#)])
        );
    }

    #[test]
    fn whatever_changes_is_read_back_also_from_version_1() {
        for seed in 0..20 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut journal = (50..80).map(|id| (format!("{id:010}"), r#"1["a",1]"#.to_owned())).collect();
            let mut table = restored(&journal).unwrap();
            for _ in 0..200 {
                for _ in 0..random.u8(1..6) {
                    let id = ContainerId(random.u64(40..140));
                    match random.u8(..10) {
                        0..3 if table.contains(&id) => _ = table.remove(&id),
                        kind => table.insert(id, (if kind == 9 { 'b' } else { 'a' }, random.u8(..2))),
                    }
                }
                flush(&mut table, &mut journal);
                let again = restored(&journal).unwrap();
                assert!(again.iter().eq(table.iter()), "seed {seed}");
                table = if random.bool() { again } else { table };
            }
        }
    }

    #[test]
    fn records_that_overlap_or_leave_their_page_are_damaged() {
        let overlapping = [("1", r#"2[["a",0],[[1,3,0]]]"#), ("3", r#"1["b",0]"#)];
        for records in [&overlapping[..], &[("60", r#"2[["a",0],[[1,4,0]]]"#)], &[("1", r#"2[["a",0],[[0,1,0]]]"#)]] {
            assert!(restored(&journal_of(records)).is_err_and(|cause| cause.contains("damaged")), "{records:?}");
        }
    }
}
