//! Certificates and keys, and whom the command line trusts.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but it is the program's one TLS stack")]
pub fn cryptography() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

// The parser's errors can quote the file, which may hold a key, so these two leave them out.

/// At least one.
pub fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let found = CertificateDer::pem_slice_iter(&read(path)?).collect::<Result<Vec<_>, _>>().unwrap_or_default();
    ensure!(!found.is_empty(), "{} holds no certificate in PEM form", path.display());
    Ok(found)
}

pub fn private_key(path: &Path) -> Result<PrivateKeyDer<'static>> {
    PrivateKeyDer::from_pem_slice(&read(path)?)
        .map_err(|_| anyhow!("{} holds no unencrypted private key in PEM form", path.display()))
}

/// Trusts a server whose certificate is in the file, or was issued for its name by an authority that is.
pub fn trusting(path: &Path) -> Result<ClientConfig> {
    trusting_listed(certificates(path)?).with_context(|| format!("{} holds no usable certificate", path.display()))
}

pub fn trusting_pem(pem: &str) -> Result<ClientConfig> {
    trusting_listed(vec![CertificateDer::from_pem_slice(pem.as_bytes())?])
}

fn trusting_listed(listed: Vec<CertificateDer<'static>>) -> Result<ClientConfig> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(listed.clone());
    let issued = WebPkiServerVerifier::builder_with_provider(roots.into(), cryptography()).build()?;
    let builder = ClientConfig::builder_with_provider(cryptography()).with_safe_default_protocol_versions()?;
    Ok(builder.dangerous().with_custom_certificate_verifier(Arc::new(Trust { listed, issued })).with_no_client_auth())
}

/// The usual check alone refuses what `openssl req -x509` makes, and a server that is reached at 127.0.0.1.
#[derive(Debug)]
struct Trust {
    listed: Vec<CertificateDer<'static>>,
    issued: Arc<WebPkiServerVerifier>,
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.listed.iter().any(|listed| listed == own) {
            // The handshake's signature still has to prove that the server holds the key.
            return Ok(ServerCertVerified::assertion());
        }
        self.issued.verify_server_cert(own, intermediates, name, ocsp, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.issued.verify_tls12_signature(message, own, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.issued.verify_tls13_signature(message, own, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.issued.supported_verify_schemes()
    }
}
