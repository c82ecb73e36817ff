//! How a record is stored: its kind and key, then a byte for its version, and JSON. A new field with a default needs
//! no new version.

use std::hash::Hash;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::{ContainerId, EntryId, InstanceId, LaunchId, Name};
use crate::model::{Outbox, Output};

pub trait Key: Ord + Hash + Clone {
    fn encode(&self, text: &mut String);
    fn decode(text: &str) -> Option<Self>;
}

macro_rules! serial_keys {
    ($($id:ident),*) => {$(
        impl Key for $id {
            // Padded, so that a store that sorts its keys only ever appends.
            fn encode(&self, text: &mut String) {
                let mut digits = itoa::Buffer::new();
                let digits = digits.format(self.0);
                text.extend([&"0000000000"[digits.len().min(10)..], digits]);
            }

            fn decode(text: &str) -> Option<Self> {
                text.parse().ok().map(Self)
            }
        }
    )*};
}

serial_keys!(InstanceId, ContainerId, LaunchId, EntryId);

impl Key for Name {
    fn encode(&self, text: &mut String) {
        text.push_str(self);
    }

    fn decode(text: &str) -> Option<Self> {
        Some(text.into())
    }
}

impl Key for () {
    fn encode(&self, _: &mut String) {}

    fn decode(text: &str) -> Option<Self> {
        text.is_empty().then_some(())
    }
}

/// A record's key, its version and its JSON.
pub fn open<'a, K: Key>(key: &str, value: &'a [u8], latest: usize) -> Result<(K, usize, &'a [u8]), String> {
    let key = K::decode(key).ok_or("its key is damaged")?;
    let (digit, json) = value.split_first().filter(|(digit, _)| **digit > b'0').ok_or("it is damaged")?;
    let version = Some(usize::from(digit - b'0')).filter(|version| *version <= latest);
    Ok((key, version.ok_or("a newer version of Berth wrote it")?, json))
}

pub fn parse<V: DeserializeOwned>(json: &[u8]) -> Result<V, String> {
    serde_json::from_slice(json).map_err(|error| format!("it is damaged ({error})"))
}

/// Writes the records of one kind.
pub struct Writer<'a> {
    kind: &'static str,
    version: usize,
    outbox: Outbox<'a>,
    key: String,
    value: Vec<u8>,
}

impl<'a> Writer<'a> {
    pub fn new(kind: &'static str, version: usize, outbox: Outbox<'a>) -> Self {
        Self { kind, version, outbox, key: String::new(), value: Vec::new() }
    }

    pub fn put(&mut self, key: &impl Key, row: &impl Serialize) {
        self.set_key(key);
        self.value.clear();
        self.value.push(b'0' + self.version as u8);
        serde_json::to_writer(&mut self.value, row).expect("records have only string keys");
        (self.outbox)(Output::Put(&self.key, &self.value));
    }

    pub fn delete(&mut self, key: &impl Key) {
        self.set_key(key);
        (self.outbox)(Output::Delete(&self.key));
    }

    fn set_key(&mut self, key: &impl Key) {
        self.key.clear();
        self.key.extend([self.kind, "/"]);
        key.encode(&mut self.key);
    }
}
