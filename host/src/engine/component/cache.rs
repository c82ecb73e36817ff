//! Where compiled components are kept. wasmtime files each under a hash of the component and of the engine.
//!
//! What is loaded from there runs outside the sandbox, so nobody else may be able to write to it, or to swap it.

use std::fs::{self, DirBuilder, Metadata};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustix::fs::{Access, access};
use wasmtime::{Cache, CacheConfig};

/// A folder of its own, because the cache's clean-up deletes whatever it does not recognise.
const SUBFOLDER: &str = "compiled";

/// The folder that this user has for it, if that can be trusted and written to.
pub fn user_cache_dir() -> Option<PathBuf> {
    let configured = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let folder = configured.or_else(|| Some(std::env::home_dir()?.join(".cache")))?.join("berth");
    prepare(&folder).is_ok_and(|cache| access(cache, Access::WRITE_OK).is_ok()).then_some(folder)
}

/// Without it, everything still works.
pub(super) fn open(folder: &Path) -> Option<Cache> {
    let open = || {
        let mut config = CacheConfig::new();
        config.with_directory(prepare(folder)?);
        // Or one start in 256 would spend seconds, and a lot of memory, on compressing it better.
        config.with_optimized_compression_usage_counter_threshold(u64::MAX);
        Cache::new(config).map_err(anyhow::Error::from)
    };
    let advice = "so every start compiles; set component.cache_dir to a folder of this user's alone";
    open().inspect_err(|error| tracing::warn!("cannot cache in {} ({error:#}), {advice}", folder.display())).ok()
}

/// Creates the cache if need be, and returns its path, with no links in it.
fn prepare(folder: &Path) -> Result<PathBuf> {
    let cache = std::path::absolute(folder.join(SUBFOLDER))?;
    // First, so that nothing is created in somebody else's folder.
    check_path(&cache.ancestors().find_map(|path| path.canonicalize().ok()).context("it leads nowhere")?)?;
    DirBuilder::new().recursive(true).mode(0o700).create(&cache)?;
    let cache = cache.canonicalize()?;
    check_path(&cache)?;
    // Its contents get their modes from the umask.
    let about = fs::metadata(&cache)?;
    ensure!(about.uid() == own_id() && about.mode() & 0o077 == 0, "others can enter {}", cache.display());
    Ok(cache)
}

fn check_path(path: &Path) -> Result<()> {
    for folder in path.ancestors() {
        ensure!(is_protected(&fs::metadata(folder)?), "others can write to {}", folder.display());
    }
    Ok(())
}

/// Whether only this user and root can replace what this user has in the folder.
fn is_protected(about: &Metadata) -> bool {
    const STICKY: u32 = 0o1000;
    // The group counts as others, whichever it is: its bits also show what an ACL allows.
    const OTHERS_WRITE: u32 = 0o022;
    [0, own_id()].contains(&about.uid()) && (about.mode() & OTHERS_WRITE == 0 || about.mode() & STICKY != 0)
}

fn own_id() -> u32 {
    rustix::process::geteuid().as_raw()
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    fn set_mode(path: &Path, mode: u32) {
        fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
    }

    #[test]
    fn a_cache_that_others_could_fill_or_swap_is_not_used() {
        let home = tempfile::tempdir().unwrap();
        let (parent, link) = (home.path().join("parent"), home.path().join("link"));
        let cache = prepare(&parent.join("berth")).unwrap();
        symlink(parent.join("berth"), &link).unwrap();
        for (folder, mode, is_trusted) in [
            (&parent, 0o755, true),
            (&parent, 0o1777, true),
            (&parent, 0o757, false),
            (&parent, 0o775, false),
            (&cache, 0o1777, false),
            (&cache, 0o711, false),
        ] {
            set_mode(folder, mode);
            assert_eq!([&parent.join("berth"), &link].map(|path| open(path).is_some()), [is_trusted; 2], "{mode:o}");
            set_mode(folder, 0o700);
        }
    }

    #[test]
    fn nothing_is_created_in_a_folder_that_others_can_write_to() {
        let open_to_all = tempfile::tempdir().unwrap();
        set_mode(open_to_all.path(), 0o777);
        let error = prepare(&open_to_all.path().join("berth")).unwrap_err();
        assert!(error.to_string().starts_with("others can write to"), "{error}");
        assert_eq!(fs::read_dir(open_to_all.path()).unwrap().count(), 0);
    }
}
