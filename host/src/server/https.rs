//! The API over TLS.

use std::io;
use std::sync::Arc;

use anyhow::{Context, Result};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rustls::ServerConfig;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;

use crate::config::file::TlsFiles;
use crate::util::tls::{certificates, cryptography, private_key};

/// The first byte that a TLS client sends.
const HANDSHAKE_RECORD: u8 = 22;
const NOT_TLS: &str = "HTTP/1.1 400 Bad Request\r\ncontent-type: application/problem+json\r\nconnection: close\r\n\r\n\
    {\"type\":\"about:blank\",\"title\":\"Bad Request\",\"status\":400,\"code\":\"malformed\",\
    \"detail\":\"this server uses TLS; start its URL with https://\"}";

pub struct Identity {
    pub acceptor: TlsAcceptor,
    /// The server's own certificate alone: the configured file may hold the key too.
    pub certificate_pem: String,
}

impl Identity {
    pub fn load(files: &TlsFiles) -> Result<Self> {
        let chain = certificates(&files.cert_file).context("tls.cert_file")?;
        let key = private_key(&files.key_file).context("tls.key_file")?;
        let encoded = STANDARD.encode(&chain[0]);
        let lines: Vec<_> = encoded.as_bytes().chunks(64).map(String::from_utf8_lossy).collect();
        let certificate_pem = format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----", lines.join("\n"));
        let mut config = ServerConfig::builder_with_provider(cryptography())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, key)
            .context("tls.key_file must hold the key of the first certificate in tls.cert_file")?;
        // In this order, only gRPC clients get HTTP/2, which has no upgrades.
        config.alpn_protocols = vec![b"http/1.1".into(), b"h2".into()];
        Ok(Self { acceptor: Arc::new(config).into(), certificate_pem })
    }
}

/// Fails unless the client begins a handshake, and tells one that speaks plain HTTP so.
pub async fn insist(stream: &mut TcpStream) -> io::Result<()> {
    let mut first = [0];
    stream.peek(&mut first).await?;
    if first == [HANDSHAKE_RECORD] {
        return Ok(());
    }
    stream.write_all(NOT_TLS.as_bytes()).await?;
    stream.shutdown().await?;
    // Closing with its request unread would reset the connection, and lose the answer.
    tokio::io::copy(stream, &mut tokio::io::sink()).await?;
    Err(io::ErrorKind::InvalidData.into())
}
