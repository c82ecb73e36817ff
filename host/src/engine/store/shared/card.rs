//! What a server tells the others of itself. It is sealed, so that nobody who can only write to the database can redirect them.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::access::Access;

const CARD: &str = "card";

/// How the other servers reach one.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Card {
    pub host: String,
    pub port: u16,
    pub ui_port: u16,
    /// Its own, as PEM, if it has TLS.
    pub certificate: Option<String>,
    pub version: String,
}

impl Card {
    pub(super) fn seal(&self, access: &Access) -> Result<Vec<u8>> {
        access.cipher.seal(CARD, serde_json::to_vec(self)?)
    }

    pub fn url(&self) -> String {
        let scheme = if self.certificate.is_some() { "https" } else { "http" };
        format!("{scheme}://{}:{}", crate::util::http::bracketed(&self.host), self.port)
    }
}

pub fn open_card(access: &Access, sealed: Vec<u8>) -> Result<Card> {
    Ok(serde_json::from_slice(&access.cipher.open(CARD, sealed)?)?)
}
