//! Where a container's scratch volume is, and how much it may hold.

use crate::model::contract::{ContainerRequest, ExtensionValue};
use crate::model::units::Size;

const VARIABLE: &str = "BERTH_SCRATCH";

/// For a runtime that can mount it anywhere.
pub const DEFAULT_PATH: &str = "/scratch";

/// A volume, and where its container has been told to find it.
pub struct Mounted {
    pub id: String,
    pub path: String,
}

pub fn announce(container: &mut ContainerRequest, path: &str) {
    super::containers::set_variable(container, VARIABLE, path);
}

/// The most that its volume may hold, in MiB.
pub fn size(container: &ContainerRequest) -> Option<u64> {
    container.extensions.iter().find_map(|extension| match (&*extension.name, &extension.value) {
        ("scratch-size", ExtensionValue::Integer(size)) => u64::try_from(*size).ok(),
        _ => None,
    })
}

/// Completes a sentence that begins with the container.
pub fn overflow(size: u64) -> String {
    format!("wrote more than its scratch size of {}, and was killed; raise that size", Size(size))
}

/// Announces the path that the container has asked for, or the usual one.
pub fn mount(container: &mut ContainerRequest) -> Option<Mounted> {
    let volume = container.scratch.clone()?;
    let path = volume.path.unwrap_or_else(|| DEFAULT_PATH.to_owned());
    announce(container, &path);
    Some(Mounted { id: volume.id, path })
}
