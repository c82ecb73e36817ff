//! Where an engine listens.

use std::fmt;
use std::net::{Ipv6Addr, SocketAddr};
use std::path::PathBuf;

use serde::Deserialize;

use crate::util::http::bracketed;

const PLACEHOLDER: &str = "{address}";
const DEFAULT_SOCKET: &str = "/var/run/docker.sock";
const FORMS: &str = "write it like unix:///var/run/docker.sock, ssh://user@{address} or https://{address}:2376";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Endpoint {
    Unix(PathBuf),
    Loopback(SocketAddr),
    Tls { host: String, port: u16 },
    Ssh(SshTarget),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SshTarget {
    pub user: Option<String>,
    pub host: String,
    pub port: Option<u16>,
    pub socket: String,
}

/// An endpoint in which `{address}` stands for an instance's address.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct EndpointTemplate(String);

impl TryFrom<String> for EndpointTemplate {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let template = Self(text);
        template.example().map(|_| template)
    }
}

impl EndpointTemplate {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn example(&self) -> Result<Endpoint, String> {
        self.fill("127.0.0.1")
    }

    pub fn fill(&self, address: &str) -> Result<Endpoint, String> {
        // A provider's answer must not add a user, a path or an option.
        let host = match address.parse::<Ipv6Addr>() {
            Ok(_) => bracketed(address),
            Err(_) if is_plain_name(address) || !self.0.contains(PLACEHOLDER) => address.to_owned(),
            Err(_) => return Err(format!("the address {address:?} is neither a host name nor an IP address")),
        };
        parse(&self.0.replace(PLACEHOLDER, &host))
    }
}

fn parse(text: &str) -> Result<Endpoint, String> {
    let malformed = || format!("{text:?} is not an engine's endpoint; {FORMS}");
    let (scheme, rest) = text.split_once("://").ok_or_else(malformed)?;
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let (user, server) = authority.rsplit_once('@').map_or((None, authority), |(user, server)| (Some(user), server));
    if user.is_some_and(|user| user.contains(':')) {
        return Err("an endpoint cannot hold a password; use an SSH key or a TLS certificate".to_owned());
    }
    let server = || host_and_port(server).ok_or_else(malformed);
    match (scheme, user, path.trim_end_matches('/')) {
        ("unix", None, path) if authority.is_empty() && !path.is_empty() => Ok(Endpoint::Unix(path.into())),
        ("https", None, "") => server().map(|(host, port)| Endpoint::Tls { host, port: port.unwrap_or(2376) }),
        ("tcp" | "http", None, "") => {
            let (host, port) = server()?;
            let ip = crate::util::http::loopback_address(&host).ok_or_else(|| {
                format!("{text} would give root on that machine to the whole network; use ssh:// or https://")
            })?;
            Ok(Endpoint::Loopback(SocketAddr::new(ip, port.unwrap_or(2375))))
        }
        ("ssh", user, path) if user.is_none_or(is_plain_name) && path.split('/').all(is_plain_part) => {
            let socket = if path.is_empty() { DEFAULT_SOCKET } else { path }.to_owned();
            server().map(|(host, port)| Endpoint::Ssh(SshTarget { user: user.map(Into::into), host, port, socket }))
        }
        _ => Err(malformed()),
    }
}

fn host_and_port(text: &str) -> Option<(String, Option<u16>)> {
    let (host, port) = match text.strip_prefix('[') {
        Some(rest) => rest.split_once(']').filter(|(host, _)| host.parse::<Ipv6Addr>().is_ok())?,
        None => Some(text.split_at(text.find(':').unwrap_or(text.len()))).filter(|(host, _)| is_plain_name(host))?,
    };
    let port = if port.is_empty() { None } else { Some(port.strip_prefix(':')?.parse().ok()?) };
    Some((host.to_owned(), port))
}

/// Safe as an argument, and within a URL or a path.
pub fn is_plain_name(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '_') && is_plain_part(text)
}

fn is_plain_part(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}

impl fmt::Display for Endpoint {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Unix(path) => write!(out, "unix://{}", path.display()),
            Self::Loopback(address) => write!(out, "tcp://{address}"),
            Self::Tls { host, port } => write!(out, "https://{}:{port}", bracketed(host)),
            Self::Ssh(SshTarget { user, host, port, socket }) => {
                let user = user.as_ref().map(|user| format!("{user}@")).unwrap_or_default();
                let port = port.map(|port| format!(":{port}")).unwrap_or_default();
                write!(out, "ssh://{user}{}{port}{socket}", bracketed(host))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fill(template: &str, address: &str) -> Result<String, String> {
        Ok(EndpointTemplate::try_from(template.to_owned())?.fill(address)?.to_string())
    }

    #[test]
    fn the_address_and_the_defaults_are_filled_in() {
        for (template, address, filled) in [
            ("unix:///run/a b.sock", "not used", "unix:///run/a b.sock"),
            ("ssh://me@{address}", "a.example", "ssh://me@a.example/var/run/docker.sock"),
            ("ssh://{address}:22/run/p.sock", "fd00::1", "ssh://[fd00::1]:22/run/p.sock"),
            ("https://{address}/", "192.0.2.1", "https://192.0.2.1:2376"),
            ("http://{address}:1", "localhost", "tcp://127.0.0.1:1"),
            ("tcp://{address}", "::1", "tcp://[::1]:2375"),
        ] {
            assert_eq!(fill(template, address).unwrap(), filled);
        }
    }

    #[test]
    fn plain_tcp_stays_on_loopback() {
        for address in ["192.0.2.1", "localhost.example", "0.0.0.0"] {
            assert!(fill("tcp://{address}", address).unwrap_err().contains("use ssh://"), "{address}");
        }
    }

    #[test]
    fn an_address_is_only_ever_a_host() {
        for address in ["-oProxyCommand=x", "-v", "root@a", "a/b", "a:1", "a b", "..", ""] {
            assert!(fill("ssh://me@{address}", address).unwrap_err().contains("host name"), "{address}");
        }
    }

    #[test]
    fn a_malformed_endpoint_is_refused_without_showing_a_password() {
        for template in ["/a.sock", "unix://a", "ssh://-l@a", "ssh://a/b:c", "https://a/b", "https://a:x", "ftp://a"] {
            assert!(fill(template, "a").unwrap_err().contains("write it like"), "{template}");
        }
        assert!(!fill("ssh://me:hunter2@a", "a").unwrap_err().contains("hunter2"));
    }

    #[test]
    fn fuzz_endpoints() {
        let seeds = [
            "ssh://me@{address}:22/run/p.sock a.example",
            "https://{address}:1 fd00::1",
            "tcp://127.0.0.1:2 a",
            "unix:///a a",
        ];
        crate::util::fuzz::fuzz(&seeds, |text| {
            let (template, address) = text.split_once(' ').unwrap_or((text, ""));
            let Ok(endpoint) = EndpointTemplate::try_from(template.to_owned()).and_then(|it| it.fill(address)) else {
                return false;
            };
            assert_eq!(parse(&endpoint.to_string()).as_ref(), Ok(&endpoint));
            match endpoint {
                Endpoint::Loopback(address) => assert!(address.ip().to_canonical().is_loopback()),
                Endpoint::Ssh(SshTarget { user, host, socket, .. }) => {
                    assert!(user.iter().chain([&host]).all(|word| !word.starts_with('-')) && !socket.contains(':'));
                }
                _ => {}
            }
            true
        });
    }
}
