//! Each cluster's secret for Spark's RPC authentication.

use std::path::Path;
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};
use ring::hmac;

use crate::files::{read_stored, replace_durably};
use crate::{file_names, lock, random, text};

const KEY_BYTES: usize = 32;

/// It is derived from the names and one key in the data directory, so a repeated request changes nothing.
pub(crate) fn secret_of(tenant: &str, cluster: &str, data_dir: &Path) -> Result<String> {
    let path = data_dir.join(file_names::SPARK_KEY);
    let key = stored_key(&path)?;
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), format!("{tenant}/{cluster}").as_bytes());
    Ok(text::hex(tag.as_ref()))
}

fn stored_key(path: &Path) -> Result<Vec<u8>> {
    // Two first requests must not make a key each.
    static CREATION: Mutex<()> = Mutex::new(());
    let _only_us = lock(&CREATION);
    if let Some(key) = read_key(path)? {
        return Ok(key);
    }
    let key = random::hex::<KEY_BYTES>()?.into_bytes();
    replace_durably(path, &key).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(key)
}

pub(crate) fn check_key(path: &Path) -> Result<()> {
    read_key(path).map(drop)
}

fn read_key(path: &Path) -> Result<Option<Vec<u8>>> {
    read_stored(path, |key| {
        let is_whole = key.len() == 2 * KEY_BYTES && key.iter().all(u8::is_ascii_hexdigit);
        ensure!(is_whole, "restore it, or delete it and `--replace` each Spark cluster");
        Ok(key)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_depends_on_the_tenant_the_cluster_and_the_data_directory_alone() {
        let [here, there] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let secret = |cluster, folder: &tempfile::TempDir| secret_of("t", cluster, folder.path()).unwrap();
        assert_eq!(secret("a", &here), secret("a", &here));
        assert_ne!(secret("a", &here), secret("b", &here));
        assert_ne!(secret("a", &here), secret("a", &there));
        assert_ne!(secret("a", &here), secret_of("u", "a", here.path()).unwrap());
    }
}
