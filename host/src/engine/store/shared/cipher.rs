//! Every value in the database is encrypted, so that none has to be known for a secret.

use anyhow::{Context, Result};
use ring::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce};
use ring::hkdf::{HKDF_SHA256, Prk, Salt};

use crate::util::random;

/// Each value has a key of its own, since a fleet can write more of them than random nonces allow for one.
const SALT_BYTES: usize = 24;

pub struct Cipher(Prk);

impl Cipher {
    pub fn new(key: &str) -> Self {
        Self(Salt::new(HKDF_SHA256, b"berth store 1").extract(key.as_bytes()))
    }

    /// It opens only under the same `name`.
    pub fn seal(&self, name: &str, mut value: Vec<u8>) -> Result<Vec<u8>> {
        let salt = random::bytes::<SALT_BYTES>()?;
        let sealed = self
            .key(&salt)
            .and_then(|(key, nonce)| key.seal_in_place_append_tag(nonce, Aad::from(name), &mut value).ok());
        sealed.context("it is too large to encrypt")?;
        value.extend(salt);
        Ok(value)
    }

    pub fn open(&self, name: &str, mut sealed: Vec<u8>) -> Result<Vec<u8>> {
        let salt = sealed.split_off(sealed.len().saturating_sub(SALT_BYTES));
        let length = self
            .key(&salt)
            .and_then(|(key, nonce)| Some(key.open_in_place(nonce, Aad::from(name), &mut sealed).ok()?.len()));
        sealed.truncate(length.with_context(|| format!("{name:?} is damaged, or was encrypted with another key"))?);
        Ok(sealed)
    }

    fn key(&self, salt: &[u8]) -> Option<(LessSafeKey, Nonce)> {
        let key = LessSafeKey::new(self.0.expand(&[salt], &AES_256_GCM).ok()?.into());
        Some((key, Nonce::assume_unique_for_key([0; NONCE_LEN])))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_opens_only_whole_under_its_own_name_and_key() {
        let cipher = Cipher::new("one");
        let [sealed, again] = [(); 2].map(|()| cipher.seal("a", b"sesame".into()).unwrap());
        assert!(sealed[..6] != again[..6] && !sealed.starts_with(b"sesame"));
        assert_eq!(cipher.open("a", sealed.clone()).unwrap(), b"sesame");
        assert!(cipher.open("b", sealed.clone()).is_err() && Cipher::new("two").open("a", sealed.clone()).is_err());
        assert!((0..sealed.len()).all(|length| cipher.open("a", sealed[..length].into()).is_err()));
    }
}
