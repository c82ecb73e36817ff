//! Mutual TLS with engines.

use std::io;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, RootCertStore};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use super::config::TlsConfig;
use crate::util::files::locate;
use crate::util::tls::{certificates, cryptography, private_key};

pub const NOT_CONFIGURED: &str = "an https:// endpoint needs ca_file, cert_file and key_file under [runtime.tls]";

#[derive(Clone)]
pub struct Tls {
    connector: TlsConnector,
    server_name: Option<ServerName<'static>>,
}

impl Tls {
    pub fn load(config: &TlsConfig, folder: &Path) -> Result<Self> {
        let mut roots = RootCertStore::empty();
        for authority in certificates(&locate(folder, &config.ca_file)).context("runtime.tls.ca_file")? {
            roots.add(authority).context("runtime.tls.ca_file")?;
        }
        let chain = certificates(&locate(folder, &config.cert_file)).context("runtime.tls.cert_file")?;
        let key = private_key(&locate(folder, &config.key_file)).context("runtime.tls.key_file")?;
        let client = ClientConfig::builder_with_provider(cryptography())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_client_auth_cert(chain, key)
            .context("runtime.tls.key_file must hold the key of cert_file")?;
        let server_name = config.server_name.clone().map(ServerName::try_from).transpose();
        Ok(Self { connector: Arc::new(client).into(), server_name: server_name.context("runtime.tls.server_name")? })
    }

    pub async fn connect(&self, host: &str, port: u16) -> io::Result<TlsStream<TcpStream>> {
        let name = self.server_name.clone().map_or_else(|| host.to_owned().try_into(), Ok).map_err(io::Error::other)?;
        let stream = TcpStream::connect((host, port)).await?;
        stream.set_nodelay(true)?;
        self.connector.connect(name, stream).await
    }
}
