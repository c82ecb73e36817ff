//! HTTP clients, all on one TLS stack.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::time::Duration;

use reqwest::ClientBuilder;
use tokio::net::TcpStream;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub async fn connect_to(socket: (&str, u16)) -> std::io::Result<TcpStream> {
    let stream = tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect(socket)).await??;
    stream.set_nodelay(true)?;
    Ok(stream)
}

/// A host as it stands in a URL or before a port, where an IPv6 address needs brackets.
pub fn bracketed(host: &str) -> String {
    if host.parse::<Ipv6Addr>().is_ok() { format!("[{host}]") } else { host.to_owned() }
}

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

/// The address that `host` stands for, if it is this machine's loopback. Only there may secrets travel in the clear.
pub(crate) fn loopback_address(host: &str) -> Option<IpAddr> {
    let address = if host == "localhost" { Some(Ipv4Addr::LOCALHOST.into()) } else { host.parse().ok() };
    address.filter(IpAddr::is_loopback)
}
