//! Names that have been checked, and so are safe as the last part of a path.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::util::digest::Digest;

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

pub type Files = BTreeMap<FileName, Digest>;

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
