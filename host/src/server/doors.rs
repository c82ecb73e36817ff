//! The two listeners: for the API, and for Spark's pages.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use axum::Router;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio::task::JoinHandle;

use super::connections::{Limits, Site};
use super::https::Identity;
use crate::config::Settings;
use crate::config::data_dir::{DataDir, url_of};

/// How long requests under way get at a stop. Long polls are cut off.
const DRAIN_TIME: Duration = Duration::from_millis(500);

pub struct Doors {
    listeners: [TcpListener; 2],
    tls: Option<Identity>,
    pub address: Address,
}

#[derive(Clone)]
pub struct Address {
    pub api: SocketAddr,
    pub ui_port: u16,
    /// As PEM, if there is TLS.
    pub certificate: Option<String>,
}

pub struct OpenDoors(watch::Sender<()>, JoinHandle<((), ())>);

impl Doors {
    pub fn bind(settings: &Settings) -> Result<Self> {
        let tls = settings.tls.as_ref().map(Identity::load).transpose()?;
        check_exposure(settings)?;
        let listeners = [bind(settings.listen, "`listen` or --listen")?, bind(settings.ui_listen, "`ui_listen`")?];
        let certificate = tls.as_ref().map(|tls| tls.certificate_pem.clone());
        let address =
            Address { api: listeners[0].local_addr()?, ui_port: listeners[1].local_addr()?.port(), certificate };
        Ok(Self { listeners, tls, address })
    }

    pub fn open(self, [router, for_pages]: [Router; 2]) -> OpenDoors {
        let ((drain, is_open), [listener, pages_listener]) = (watch::channel(()), self.listeners);
        let site = Site { router, tls: self.tls.map(|tls| tls.acceptor), limits: Limits::of_this_process(), is_open };
        let pages = Site { router: for_pages, limits: site.limits.for_pages(), ..site.clone() };
        OpenDoors(drain, tokio::spawn(futures_util::future::join(site.serve(listener), pages.serve(pages_listener))))
    }
}

impl OpenDoors {
    pub async fn close(self) {
        drop(self.0);
        let _ = tokio::time::timeout(DRAIN_TIME, self.1).await;
    }
}

impl Address {
    pub fn scheme(&self) -> &'static str {
        if self.certificate.is_some() { "https" } else { "http" }
    }

    /// For clients on this machine.
    pub fn publish(&self, data_dir: &DataDir) -> Result<()> {
        self.certificate.iter().try_for_each(|pem| data_dir.publish_certificate(pem))?;
        data_dir.publish_url(&url_of(self.scheme(), self.api))
    }
}

/// Listens for SIGTERM and SIGINT from now on.
pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

pub fn check_exposure(settings: &Settings) -> Result<()> {
    let exposed = [settings.listen, settings.ui_listen].into_iter().find(|at| !at.ip().to_canonical().is_loopback());
    if let Some(address) = exposed.filter(|_| settings.tls.is_none()) {
        ensure!(
            settings.allow_plain_http,
            "{address} is beyond loopback, where tokens would travel unencrypted; give a certificate with [tls] \
             or --tls-cert-file and --tls-key-file, or accept that with `allow_plain_http = true` or --allow-plain-http"
        );
        tracing::warn!("listening beyond loopback without TLS: tokens and all else travel unencrypted");
    }
    Ok(())
}

/// `setting` chooses the address.
fn bind(address: SocketAddr, setting: &str) -> Result<TcpListener> {
    let listener = std::net::TcpListener::bind(address).map_err(|error| match error.kind() {
        io::ErrorKind::AddrInUse => anyhow!(
            "cannot listen on {address}: the port is in use; stop what uses it, or choose another with {setting}"
        ),
        _ => anyhow!("cannot listen on {address}: {error}; choose another address with {setting}"),
    })?;
    listener.set_nonblocking(true)?;
    Ok(TcpListener::from_std(listener)?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::file::ConfigFile;
    use crate::model::units::Size;

    #[test]
    fn beyond_loopback_it_takes_tls_or_the_operators_word() {
        let check = |address: &str, rest: &str| {
            let file: ConfigFile =
                toml::from_str(&format!("data_dir = 'state'\nlisten = '{address}:1'\n{rest}")).unwrap();
            check_exposure(&file.resolve(Size(8192)).unwrap())
        };
        assert!(["127.0.0.2", "[::1]"].iter().all(|address| check(address, "").is_ok()));
        for address in ["0.0.0.0", "[::]", "192.0.2.1"] {
            assert!(check(address, "").unwrap_err().to_string().contains("--allow-plain-http"));
            assert!(check(address, "allow_plain_http = true").is_ok());
            assert!(check(address, "tls = { cert_file = 'a', key_file = 'b' }").is_ok());
        }
    }
}
