//! Reads and writes the `extensions` of a record.

use super::properties::{Properties, from_properties, to_properties};
use super::refusal::invalid;
use super::wit::{Extension, ExtensionValue, Refusal};

pub const SECRET_ENV: &str = "secret-env";
pub const UPLOADS: &str = "uploads";
pub const OUTPUT: &str = "output";
pub const NEEDS_GROUP: &str = "needs-group";
pub const MORE: &str = "more";
pub const RETRIES: &str = "retries";
pub const MOVABLE: &str = "movable";
pub const MOVABLE_UNLESS_PINNED: &str = "movable-unless-pinned";

pub const POOL: &str = "pool";
pub const POOLS: &str = "pools";

/// Those that a host can require.
const KNOWN: [&str; 9] =
    [POOLS, NEEDS_GROUP, RETRIES, SECRET_ENV, UPLOADS, OUTPUT, MORE, MOVABLE, MOVABLE_UNLESS_PINNED];

/// Ignoring an extension would silently drop something that the caller asked for.
pub fn refuse_any(extensions: &[Extension]) -> Result<(), Refusal> {
    extensions.first().map_or(Ok(()), |extension| Err(unknown(&extension.name)))
}

/// Refuses a host that will send what this component does not know.
pub fn check_required(extensions: &mut Vec<Extension>) -> Result<(), Refusal> {
    let required = take_texts(extensions, "required");
    required.iter().flatten().find(|name| !KNOWN.contains(&name.as_str())).map_or(Ok(()), |name| Err(unknown(name)))
}

fn unknown(name: &str) -> Refusal {
    invalid(format!("this component does not know the extension {name:?}"))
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

pub fn take_texts(extensions: &mut Vec<Extension>, name: &str) -> Option<Vec<String>> {
    take(extensions, name, |value| if let ExtensionValue::Texts(texts) = value { Some(texts.clone()) } else { None })
}

/// Empty for the pool `default`.
pub fn of_pool(pool: Option<&str>) -> Vec<Extension> {
    Vec::from_iter(pool.map(|pool| Extension { name: POOL.to_owned(), value: ExtensionValue::Text(pool.to_owned()) }))
}

pub fn take_properties(extensions: &mut Vec<Extension>, name: &str) -> Properties {
    let read = |value: &_| if let ExtensionValue::Properties(list) = value { Some(list.clone()) } else { None };
    from_properties(take(extensions, name, read).unwrap_or_default())
}

/// `None` if there are none.
pub fn of_properties(name: &str, properties: Properties) -> Option<Extension> {
    let list = Some(to_properties(properties)).filter(|list| !list.is_empty())?;
    Some(Extension { name: name.to_owned(), value: ExtensionValue::Properties(list) })
}

pub fn of_integer(name: &str, value: u64) -> Extension {
    Extension { name: name.to_owned(), value: ExtensionValue::Integer(value.try_into().unwrap_or(i64::MAX)) }
}

fn take<T>(extensions: &mut Vec<Extension>, name: &str, read: impl Fn(&ExtensionValue) -> Option<T>) -> Option<T> {
    let index = extensions.iter().position(|extension| extension.name == name)?;
    read(&extensions[index].value).inspect(|_| drop(extensions.remove(index)))
}
