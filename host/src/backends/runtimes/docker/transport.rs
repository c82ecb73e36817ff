//! Sends HTTP requests to one engine, each on a connection of its own.
//!
//! bollard's own connectors cannot hold an SSH tunnel, check another name than the host's, or time out only connecting.

use std::io;
use std::path::PathBuf;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use bollard::BollardRequest;
use http::header::HOST;
use http::{HeaderValue, Response, Uri};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use tokio::io::AsyncReadExt;
use tokio::net::{TcpStream, UnixStream};
use tokio_util::io::InspectReader;

use super::endpoint::{Endpoint, SshTarget};
use super::ssh::Ssh;
use super::tls::{self, Tls};
use super::tunnel::Tunnel;
use crate::model::exec::Stream;
use crate::util::sync::lock;

/// `ssh` closes a connection a moment before it says why.
const STDERR_DELAY: Duration = Duration::from_millis(50);

/// bollard holds an answer, or one line of it, in memory. A listing of several thousand containers fits.
const MOST_ANSWER_BYTES: u64 = 32 << 20;

/// The ends of the paths whose answers pass through in pieces, and may have any length.
const STREAMS: [&str; 3] = ["/logs", "/archive", "/start"];

/// How engines and this server prove themselves to each other.
pub struct Auth {
    pub ssh: Ssh,
    pub tls: Option<Tls>,
}

/// Instances with the same route share an engine.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Route {
    pub endpoint: Endpoint,
    /// For SSH with trust on first use.
    pub key_file: Option<PathBuf>,
}

pub struct Transport {
    pub route: Route,
    auth: Arc<Auth>,
    connect_timeout: Duration,
    keeps_tunnel: AtomicBool,
    /// Calls that overlap share a session, which ends with the last of them unless it is kept.
    tunnel: Mutex<Weak<Tunnel>>,
    kept_tunnel: Mutex<Option<Arc<Tunnel>>>,
    opening: tokio::sync::Mutex<()>,
}

impl Transport {
    pub fn new(route: Route, auth: Arc<Auth>, connect_timeout: Duration) -> Self {
        let (keeps_tunnel, tunnel, kept_tunnel, opening) = Default::default();
        Self { route, auth, connect_timeout, keeps_tunnel, tunnel, kept_tunnel, opening }
    }

    /// From now on an SSH session stays open between calls.
    pub fn stay_connected(&self) {
        self.keeps_tunnel.store(true, Ordering::Relaxed);
    }

    pub async fn send(&self, mut request: BollardRequest) -> io::Result<Response<Incoming>> {
        // An absolute URL is for proxies.
        *request.uri_mut() = request.uri().path_and_query().cloned().map(Uri::from).unwrap_or_default();
        request.headers_mut().insert(HOST, HeaderValue::from_static("localhost"));

        let (stream, tunnel) = self.with_timeout(self.connect()).await?;
        // The stream owns the tunnel, so that it also outlasts an upgrade.
        let held = tunnel.clone();
        let is_stream = STREAMS.iter().any(|end| request.uri().path().ends_with(end));
        let (reader, writer) = tokio::io::split(InspectReader::new(stream, move |_| _ = held.as_ref()));
        let stream = tokio::io::join(reader.take(if is_stream { u64::MAX } else { MOST_ANSWER_BYTES }), writer);
        let (mut sender, connection) =
            hyper::client::conn::http1::handshake(TokioIo::new(stream)).await.map_err(io::Error::other)?;
        // Until the answer begins, dropping this call must close the connection, even in the middle of an upload.
        let (mut connection, mut answer) = (Box::pin(connection.with_upgrades()), pin!(sender.send_request(request)));
        let answer = tokio::select! {
            answer = &mut answer => {
                // It ends when the response is dropped.
                tokio::spawn(connection);
                answer
            }
            _ = &mut connection => {
                drop(connection);
                answer.await
            }
        };
        let cause = match (answer, tunnel) {
            (Ok(response), _) => return Ok(response),
            (Err(error), None) => format!("{:#}", anyhow::Error::from(error)),
            (Err(error), Some(tunnel)) => {
                tokio::time::sleep(STDERR_DELAY).await;
                let cause = tunnel.last_error().unwrap_or_else(|| error.to_string());
                format!("{cause}; is it running, and may this user open its socket?")
            }
        };
        Err(io::Error::other(cause))
    }

    pub async fn with_timeout<T>(&self, work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
        tokio::time::timeout(self.connect_timeout, work).await.unwrap_or_else(|_| {
            let limit = humantime::format_duration(self.connect_timeout);
            Err(io::Error::other(format!("no answer within connect_timeout = {limit}")))
        })
    }

    async fn connect(&self) -> io::Result<(Box<dyn Stream>, Option<Arc<Tunnel>>)> {
        Ok(match &self.route.endpoint {
            Endpoint::Unix(path) => (Box::new(UnixStream::connect(path).await?), None),
            Endpoint::Loopback(address) => (Box::new(TcpStream::connect(address).await?), None),
            Endpoint::Tls { host, port } => {
                let tls = self.auth.tls.as_ref().ok_or_else(|| io::Error::other(tls::NOT_CONFIGURED))?;
                (Box::new(tls.connect(host, *port).await?), None)
            }
            Endpoint::Ssh(target) => {
                let tunnel = self.tunnel(target).await?;
                if self.keeps_tunnel.load(Ordering::Relaxed) {
                    *lock(&self.kept_tunnel) = Some(tunnel.clone());
                }
                (Box::new(tunnel.connect().await?), Some(tunnel))
            }
        })
    }

    /// A session can be of no use and yet stay open, as when its user has joined the engine's group since.
    pub fn reset(&self) {
        *lock(&self.tunnel) = Weak::new();
        *lock(&self.kept_tunnel) = None;
    }

    async fn tunnel(&self, target: &SshTarget) -> io::Result<Arc<Tunnel>> {
        let _opening = self.opening.lock().await;
        if let Some(tunnel) = lock(&self.tunnel).upgrade().filter(|tunnel| tunnel.is_open()) {
            return Ok(tunnel);
        }
        let tunnel = Arc::new(Tunnel::open(&self.auth.ssh, target, self.route.key_file.as_deref()).await?);
        *lock(&self.tunnel) = Arc::downgrade(&tunnel);
        Ok(tunnel)
    }
}
