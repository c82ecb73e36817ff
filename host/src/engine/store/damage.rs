//! Tells a damaged file from one that cannot be read just now. Only the first calls for a restore, which loses changes.

use anyhow::{Error, anyhow};
use rusqlite::ErrorCode;

use crate::util::damage::Damaged;

/// For what one of our own checks has found.
pub fn damaged(finding: impl std::fmt::Display) -> Error {
    anyhow!("{finding}").context(Damaged)
}

/// For an error in reading. One that is not SQLite's own comes from decoding or checking what it gave.
pub fn diagnose(error: impl Into<Error>) -> Error {
    let error: Error = error.into();
    match error.downcast_ref::<rusqlite::Error>().and_then(rusqlite::Error::sqlite_error_code) {
        None | Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => error.context(Damaged),
        Some(_) => error,
    }
}

#[cfg(test)]
mod tests {
    use rusqlite::ffi;

    use super::*;

    #[test]
    fn a_full_disk_a_lock_or_a_permission_is_no_damage() {
        let is_damage = |code| diagnose(rusqlite::Error::SqliteFailure(ffi::Error::new(code), None)).is::<Damaged>();
        for code in
            [ffi::SQLITE_IOERR_SHMSIZE, ffi::SQLITE_FULL, ffi::SQLITE_BUSY, ffi::SQLITE_CANTOPEN, ffi::SQLITE_READONLY]
        {
            assert!(!is_damage(code), "{code}");
        }
        assert!(is_damage(ffi::SQLITE_CORRUPT) && is_damage(ffi::SQLITE_NOTADB));
        assert!(diagnose(rusqlite::Error::IntegralValueOutOfRange(2, -1)).is::<Damaged>());
    }

    #[test]
    fn damage_shows_through_further_context() {
        let error = damaged("a row is torn").context("cannot open it");
        assert!(error.is::<Damaged>());
        assert_eq!(format!("{error:#}"), "cannot open it: it is damaged: a row is torn");
    }
}
