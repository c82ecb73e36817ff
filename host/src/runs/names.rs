//! Names that have been checked, and so are safe as the last part of a path.

use std::fmt;

use ring::digest::{Context, SHA256};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A SHA-256, in lower-case hexadecimal.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Digest(String);

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        let mut context = Self::begin();
        context.update(bytes);
        context.into()
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }

    pub(crate) fn begin() -> Context {
        Context::new(&SHA256)
    }
}

impl From<Context> for Digest {
    fn from(context: Context) -> Self {
        // Every request's token is hashed, so this allocates once.
        let digest = context.finish();
        let nibbles = digest.as_ref().iter().flat_map(|byte| [byte >> 4, byte & 15]);
        Self(nibbles.map(|nibble| char::from(b"0123456789abcdef"[usize::from(nibble)])).collect())
    }
}

impl TryFrom<String> for Digest {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.len() != 64 || !text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(format!("{text:?} is not a SHA-256, which has 64 hexadecimal digits"));
        }
        Ok(Self(text.to_ascii_lowercase()))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(out)
    }
}

/// The name of a file in a container's working folder.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline)]
pub struct FileName(String);

impl TryFrom<String> for FileName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let is_odd = |character: char| character.is_control() || character == '/' || character == '\\';
        if matches!(&*name, "" | "." | "..") || name.len() > 255 || name.contains(is_odd) {
            return Err(format!(
                "{name:?} is not a file's own name: up to 255 bytes, with no slash or control character"
            ));
        }
        Ok(Self(name))
    }
}

impl fmt::Display for FileName {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_leads_out_of_its_folder() {
        for name in ["", ".", "..", "../x", "/etc/x", "a/b", "a\\b", "a\0b", &"x".repeat(256)] {
            assert!(FileName::try_from(name.to_owned()).is_err(), "{name:?}");
        }
        assert!(FileName::try_from("..my app é.py".to_owned()).is_ok());
        assert!(Digest::try_from(format!("../{}", "a".repeat(61))).is_err());
        assert_eq!(Digest::of(b"").to_string(), "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855");
    }
}
