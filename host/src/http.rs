//! HTTP clients, all on one TLS stack.

use reqwest::ClientBuilder;

/// For servers anywhere: it trusts the system's certificates and honours its proxy variables.
pub fn client() -> ClientBuilder {
    // ring lacks post-quantum key exchange, but the alternative takes minutes to build. It fails only if
    // there already is a provider.
    #[allow(deprecated)]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder()
}

/// For plain HTTP, with no proxy in between. It needs no certificates, so it does not spend time loading them.
pub fn direct_client() -> ClientBuilder {
    client().no_proxy().tls_certs_only([])
}
