//! What a plugin is loaded as.

/// What a plugin is loaded for.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Provider,
    Runtime,
    Both,
}

impl Role {
    /// The part of the configuration that holds the plugin's settings.
    pub(super) fn section(self) -> &'static str {
        if self == Self::Runtime { "runtime" } else { "provider" }
    }
}
