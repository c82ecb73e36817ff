//! Where the database is, and what opens it.

use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, LoadBalanceHosts, SslMode, TargetSessionAttrs};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::cipher::Cipher;
use crate::util::http::loopback_address;
use crate::util::{random, tls};

pub const KEY_VARIABLE: &str = "BERTH_STORE_KEY";
const SHORTEST_KEY: usize = 32;

pub struct Access {
    pub(super) config: Config,
    pub(super) tls: MakeRustlsConnect,
    pub(super) cipher: Cipher,
    /// This process, in the tables and as the name of its sessions.
    pub(super) holder: String,
    pub lease: Duration,
}

impl Access {
    /// Contacts nothing.
    pub fn new(url: &str, ca_file: Option<&Path>, lease: Duration) -> Result<Self> {
        let key = std::env::var(KEY_VARIABLE).unwrap_or_default();
        ensure!(
            key.trim().chars().count() >= SHORTEST_KEY,
            "[store] needs the key that its content is encrypted with: set {KEY_VARIABLE} to {SHORTEST_KEY} characters or more, \
             the same for every server. `openssl rand -hex 32` makes one"
        );
        let (mut config, holder) = (parse(url, ca_file.is_some())?, format!("berth {}", random::hex::<8>()?));
        if let Some(password) = std::env::var("PGPASSWORD").ok().filter(|_| config.get_password().is_none()) {
            config.password(password);
        }
        config.application_name(&holder).target_session_attrs(TargetSessionAttrs::ReadWrite).connect_timeout(lease);
        // In order, a first host that hangs would use up every try.
        config.load_balance_hosts(LoadBalanceHosts::Random);
        let builder = ClientConfig::builder_with_provider(tls::cryptography()).with_safe_default_protocol_versions()?;
        let trust = match ca_file {
            Some(path) => tls::trusting(path).context("store.ca_file")?,
            None if config.get_ssl_mode() == SslMode::Disable => {
                builder.with_root_certificates(RootCertStore::empty()).with_no_client_auth()
            }
            None => builder.with_platform_verifier()?.with_no_client_auth(),
        };
        Ok(Self { config, tls: MakeRustlsConnect::new(trust), cipher: Cipher::new(key.trim()), holder, lease })
    }

    /// Without the password.
    pub fn describe(&self) -> String {
        let hosts = self.config.get_hosts().iter().map(|host| match host {
            Host::Tcp(name) => name.clone(),
            Host::Unix(path) => path.display().to_string(),
        });
        let name = self.config.get_dbname().or(self.config.get_user()).unwrap_or_default();
        format!("the PostgreSQL database {name} at {}", Vec::from_iter(hosts).join(" or "))
    }

    /// The address from which this machine reaches the database. Nothing is sent.
    pub fn own_address(&self, unspecified: IpAddr) -> Result<IpAddr> {
        let socket = std::net::UdpSocket::bind((unspecified, 0))?;
        match self.config.get_hosts().first() {
            Some(Host::Tcp(name)) => socket.connect((name.as_str(), 1))?,
            _ => socket.connect(("localhost", 1))?,
        }
        Ok(socket.local_addr()?.ip().to_canonical())
    }
}

/// TLS is always verified, and is required beyond this machine unless the URL switches it off.
fn parse(url: &str, has_authority: bool) -> Result<Config> {
    const EXAMPLE: &str = "store.url must be like postgres://berth@db.example:5432/berth";
    ensure!(url.starts_with("postgres://") || url.starts_with("postgresql://"), EXAMPLE);
    let url = ["sslmode=verify-full", "sslmode=verify-ca"]
        .iter()
        .fold(url.to_owned(), |url, mode| url.replace(mode, "sslmode=require"));
    let mut config: Config = url.parse().context(EXAMPLE)?;
    ensure!(!config.get_hosts().is_empty(), EXAMPLE);
    let is_local = |host: &Host| !matches!(host, Host::Tcp(name) if loopback_address(name).is_none());
    if config.get_ssl_mode() == SslMode::Prefer {
        let is_plain = !has_authority && config.get_hosts().iter().all(is_local);
        config.ssl_mode(if is_plain { SslMode::Disable } else { SslMode::Require });
    }
    Ok(config)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_or_the_operators_word_does_without_tls() {
        for (rest, mode) in [
            ("127.0.0.1/b", SslMode::Disable),
            ("127.0.0.1/b?sslmode=verify-full", SslMode::Require),
            ("localhost,db.example/b", SslMode::Require),
            ("db.example/b?sslmode=prefer", SslMode::Require),
            ("db.example/b?sslmode=disable", SslMode::Disable),
        ] {
            assert_eq!(parse(&format!("postgres://ann@{rest}"), false).unwrap().get_ssl_mode(), mode, "{rest}");
        }
        for url in ["mysql://ann:sesame@db/b", "postgres://ann:sesame@db:port/b", "postgres://ann:sesame@db/b?x=1"] {
            assert!(!format!("{:#}", parse(url, false).unwrap_err()).contains("sesame"));
        }
    }
}
