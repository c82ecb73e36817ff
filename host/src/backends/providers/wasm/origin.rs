//! The entries of `http_hosts`, and what each lets through.

use std::net::Ipv4Addr;

use reqwest::Url;
use serde::Deserialize;

/// `[SCHEME://]HOST[:PORT]`, where the scheme is `https` and the port the scheme's own unless they are given.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct OriginPattern {
    scheme: String,
    host: Host,
    port: Option<u16>,
}

#[derive(Clone, Debug)]
enum Host {
    Exactly(String),
    /// `*.example.com`, held with its first dot.
    Below(String),
    /// `10.0.*.*`
    Addresses([Option<u8>; 4]),
}

impl OriginPattern {
    pub(super) fn allows(&self, url: &Url) -> bool {
        let host = url.host_str().unwrap_or_default();
        let host_matches = match &self.host {
            Host::Exactly(name) => host == name,
            Host::Below(suffix) => host.ends_with(suffix),
            Host::Addresses(octets) => host.parse().is_ok_and(|address: Ipv4Addr| {
                octets.iter().zip(address.octets()).all(|(wanted, found)| wanted.is_none_or(|wanted| wanted == found))
            }),
        };
        host_matches && url.scheme() == self.scheme && url.port_or_known_default() == self.port
    }

    fn parse(text: &str) -> Option<Self> {
        let (scheme, rest) = text.split_once("://").unwrap_or(("https", text));
        let (host, after_host) = rest.split_at(rest.find([':', '/']).unwrap_or(rest.len()));
        // A stand-in for each wildcard lets the parser that reads requests read this too.
        let url = |host: &str| Url::parse(&format!("{scheme}://{host}{after_host}")).ok();
        let (url, host) = if let Some(octets) = address_pattern(host) {
            (url("0.0.0.0")?, Host::Addresses(octets))
        } else if let Some(domain) = host.strip_prefix("*.") {
            let url = url(domain)?;
            let suffix = format!(".{}", url.domain()?);
            (url, Host::Below(suffix))
        } else {
            let url = url(host)?;
            let name = url.host_str()?.to_owned();
            (url, Host::Exactly(name))
        };
        // A path would look like a limit, and be none.
        let is_bare = url.as_str() == format!("{}/", url.origin().ascii_serialization()) && !url.as_str().contains('*');
        let is_http = matches!(url.scheme(), "http" | "https");
        (is_bare && is_http).then(|| Self { scheme: url.scheme().to_owned(), host, port: url.port_or_known_default() })
    }
}

fn address_pattern(host: &str) -> Option<[Option<u8>; 4]> {
    let octet = |part: &str| if part == "*" { Some(None) } else { part.parse().ok().map(Some) };
    host.split('.').map(octet).collect::<Option<Vec<_>>>()?.try_into().ok()
}

impl TryFrom<String> for OriginPattern {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        // The entry is not repeated, since it may hold a password.
        Self::parse(&text).ok_or(
            "an entry of http_hosts is a host with no path or user name, such as \"api.example.com\", \
             \"*.example.com\" or \"http://10.0.*.*:8080\"",
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_allows_one_scheme_and_port_of_the_hosts_that_it_names() {
        for (entry, url, allowed) in [
            ("api.example.com", "https://API.example.com:443/v1?x", true),
            ("API.example.com", "https://api.example.com/", true),
            ("api.example.com", "http://api.example.com:443/", false),
            ("api.example.com", "https://api.example.com:8443/", false),
            ("api.example.com", "https://api.example.com.example.org/", false),
            ("api.example.com", "https://api.example.com@example.org/", false),
            ("*.example.com", "https://a.b.example.com/", true),
            ("*.example.com", "https://example.com/", false),
            ("*.example.com", "https://badexample.com/", false),
            ("http://127.0.0.1:81/", "http://127.0.0.1:81/x", true),
            ("http://127.0.0.1:81", "http://localhost:81/", false),
            ("http://[::1]:81", "http://[::1]:81/", true),
            ("http://10.0.*.*:81", "http://10.0.3.4:81/", true),
            ("http://10.0.*.*:81", "http://10.1.3.4:81/", false),
            ("http://10.0.*.*:81", "http://10.0.example.com:81/", false),
        ] {
            let pattern = OriginPattern::parse(entry).unwrap();
            assert_eq!(pattern.allows(&url.parse().unwrap()), allowed, "{entry} and {url}");
        }
    }

    #[test]
    fn an_entry_that_would_not_mean_what_it_says_is_refused() {
        for entry in
            ["", "*", "*.", "a.*.com", "a*.com", "*.*.com", "ftp://a", "a/v1", "a?b", "me:pw@a", "a:x", "*.1.2"]
        {
            assert!(OriginPattern::parse(entry).is_none(), "{entry}");
        }
    }

    #[test]
    fn fuzz_patterns() {
        let elsewhere = ["https://other.test/", "http://other.test:8080/"].map(|url| Url::parse(url).unwrap());
        crate::util::fuzz::fuzz(&["api.example.com", "*.example.com:8443", "http://10.0.*.*:8080"], |text| {
            let Some(pattern) = OriginPattern::parse(text) else { return false };
            assert!(!elsewhere.iter().any(|url| pattern.allows(url)));
            true
        });
    }
}
