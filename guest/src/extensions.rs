//! Reads the `extensions` of an input record.

use crate::contract::{Extension, ExtensionValue, Refusal};
use crate::refusal::invalid;

/// Removes the extension from the list, so that only unknown ones are left to refuse.
pub fn take_count(extensions: &mut Vec<Extension>, name: &str) -> Result<Option<u64>, Refusal> {
    let Some(index) = extensions.iter().position(|extension| extension.name == name) else { return Ok(None) };
    match extensions.remove(index).value {
        ExtensionValue::Integer(count @ 0..) => Ok(Some(count as u64)),
        _ => Err(invalid(format!("the extension {name:?} must be an integer of 0 or more"))),
    }
}

pub fn text<'a>(extensions: &'a [Extension], name: &str) -> Option<&'a str> {
    extensions.iter().find_map(|extension| match &extension.value {
        ExtensionValue::Text(text) if extension.name == name => Some(text.as_str()),
        _ => None,
    })
}

/// Ignoring an extension would silently drop something that the caller asked for.
pub fn refuse_any(extensions: &[Extension]) -> Result<(), Refusal> {
    match extensions.first() {
        Some(unknown) => Err(invalid(format!("this component does not know the extension {:?}", unknown.name))),
        None => Ok(()),
    }
}
