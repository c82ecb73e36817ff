//! A row of one of a replica's databases, or a part of one of its files.

use anyhow::Result;

use super::cipher::Cipher;

pub const FILE: &str = "file/";

#[derive(Debug, PartialEq)]
pub struct Item {
    /// `DATABASE/TABLE/ID`, or `file/PATH`.
    pub key: String,
    /// The offset in its file. What is at 0 takes the place of the whole file.
    pub part: i64,
    /// `None` deletes it.
    pub value: Option<Vec<u8>>,
}

/// Items as the arguments of `unnest`.
#[derive(Default)]
pub struct Columns {
    pub keys: Vec<Vec<u8>>,
    pub parts: Vec<i64>,
    pub values: Vec<Option<Vec<u8>>>,
    /// The files whose later parts go.
    pub replaced: Vec<Vec<u8>>,
    pub bytes: usize,
}

impl Item {
    pub fn open(cipher: &Cipher, key: Vec<u8>, part: i64, sealed: Option<Vec<u8>>) -> Result<Self> {
        let key = String::from_utf8(key)?;
        let value = sealed.map(|sealed| cipher.open(&format!("{key}@{part}"), sealed)).transpose()?;
        Ok(Self { key, part, value })
    }
}

impl Columns {
    pub fn push(&mut self, cipher: &Cipher, Item { key, part, value }: Item) -> Result<()> {
        self.bytes += key.len() + value.as_ref().map_or(0, Vec::len);
        self.values.push(value.map(|value| cipher.seal(&format!("{key}@{part}"), value)).transpose()?);
        self.replaced.extend((part == 0 && key.starts_with(FILE)).then(|| key.clone().into_bytes()));
        self.parts.push(part);
        self.keys.push(key.into_bytes());
        Ok(())
    }
}
