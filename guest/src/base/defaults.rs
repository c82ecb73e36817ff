//! Keeps records short.

/// For fields that records leave out unless they are set.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
