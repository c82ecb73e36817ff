//! Spark's pages ask for nothing by default. Spark 4 can be made to ask for a signed token, which only Berth then has.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use ring::hmac;

use super::conf::Conf;
use super::state::SparkState;

/// The name of the port that they are on.
pub const PORT: &str = "ui";

pub(super) const FILTERS: &str = "spark.ui.filters";
const FILTER: &str = "org.apache.spark.ui.JWSFilter";

fn sign(key: &[u8], text: &str) -> hmac::Tag {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), text.as_bytes())
}

impl SparkState {
    /// Not the secret itself, which pages that are served over HTTP must not give away.
    fn pages_key(&self) -> Option<hmac::Tag> {
        self.secret.as_ref().filter(|_| self.guards_pages).map(|secret| sign(secret.as_bytes(), "pages"))
    }

    /// For a JVM that Berth starts.
    pub(super) fn guard(&self) -> Conf {
        let Some(key) = self.pages_key() else { return Conf::default() };
        Conf::of([(FILTERS, FILTER), (&format!("spark.{FILTER}.param.secretKey"), &BASE64.encode(key))])
    }

    /// The bearer token that its pages ask for, if they do.
    pub fn pages_token(&self) -> Option<String> {
        let signed = [r#"{"alg":"HS256"}"#, r#"{"sub":"berth"}"#].map(|part| BASE64.encode(part)).join(".");
        Some(format!("{signed}.{}", BASE64.encode(sign(self.pages_key()?.as_ref(), &signed))))
    }

    /// A probe's URL for one of a container's own pages.
    pub(super) fn page(&self, path: &str) -> String {
        let token = self.pages_token().map(|token| format!("#bearer={token}")).unwrap_or_default();
        format!("http://${{BERTH_HOST}}:${{BERTH_PORT_UI}}{path}{token}")
    }
}
