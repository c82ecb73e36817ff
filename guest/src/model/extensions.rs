//! Reads the `extensions` of an input record.

use super::refusal::invalid;
use super::wit::{Extension, ExtensionValue, Refusal};

/// Ignoring an extension would silently drop something that the caller asked for.
pub fn refuse_any(extensions: &[Extension]) -> Result<(), Refusal> {
    match extensions.first() {
        Some(unknown) => Err(invalid(format!("this component does not know the extension {:?}", unknown.name))),
        None => Ok(()),
    }
}

/// These take only a value of the right case. Any other stays in the list, to be refused.
pub fn take_flag(extensions: &mut Vec<Extension>, name: &str) -> bool {
    take(extensions, name, |value| if let ExtensionValue::Flag(flag) = value { Some(*flag) } else { None })
        .unwrap_or(false)
}

pub fn take_count(extensions: &mut Vec<Extension>, name: &str) -> Option<u64> {
    take(
        extensions,
        name,
        |value| if let ExtensionValue::Integer(count) = value { (*count).try_into().ok() } else { None },
    )
}

pub fn take_text(extensions: &mut Vec<Extension>, name: &str) -> Option<String> {
    take(extensions, name, |value| if let ExtensionValue::Text(text) = value { Some(text.clone()) } else { None })
}

fn take<T>(extensions: &mut Vec<Extension>, name: &str, read: impl Fn(&ExtensionValue) -> Option<T>) -> Option<T> {
    let index = extensions.iter().position(|extension| extension.name == name)?;
    read(&extensions[index].value).inspect(|_| drop(extensions.remove(index)))
}
