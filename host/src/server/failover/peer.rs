//! Passes a request on to another server, whatever it is: plain, an upgrade, or gRPC.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use axum::body::Body;
use axum::http::{Request, Response, StatusCode, Version};
use hyper::body::Incoming;
use hyper::client::conn::{http1, http2};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::TlsConnector;
use tokio_util::either::Either;
use tokio_util::sync::CancellationToken;

use crate::engine::store::shared::Card;
use crate::server::api::VIA;
use crate::util::http::connect_to;
use crate::util::sync::lock;
use crate::util::tls::trusting_pem;

const MOST_IDLE: usize = 32;

pub struct Peer {
    pub card: Card,
    /// It trusts only the certificate on the card, which is sealed with the store's key.
    tls: Option<TlsConnector>,
    /// To the API.
    idle: Mutex<Vec<http1::SendRequest<Body>>>,
    /// Cuts every connection, since a server that hangs would never end them.
    pub deposed: CancellationToken,
}

pub enum Sender {
    One(http1::SendRequest<Body>),
    Two(http2::SendRequest<Body>),
}

impl Peer {
    pub fn new(card: Card) -> Result<Arc<Self>> {
        let tls = card.certificate.as_deref().map(trusting_pem).transpose()?.map(|trust| Arc::new(trust).into());
        Ok(Self { card, tls, idle: Mutex::default(), deposed: CancellationToken::new() }.into())
    }

    /// A standby that is asked by another does not pass the question on.
    pub async fn leads(self: &Arc<Self>) -> bool {
        let ask = async {
            let request = Request::get("/healthz").header(VIA, 0).body(Body::empty())?;
            self.send(self.connect(false, Version::HTTP_11).await?, request, false).await
        };
        ask.await.is_ok_and(|answer| answer.status() == StatusCode::OK)
    }

    pub async fn connect(&self, is_for_pages: bool, version: Version) -> Result<Sender> {
        if !is_for_pages && version != Version::HTTP_2 {
            let mut idle = lock(&self.idle);
            if let Some(sender) = std::iter::from_fn(|| idle.pop()).find(http1::SendRequest::is_ready) {
                return Ok(Sender::One(sender));
            }
        }
        let stream = TokioIo::new(self.open(if is_for_pages { self.card.ui_port } else { self.card.port }).await?);
        if version == Version::HTTP_2 {
            let (sender, connection) = http2::handshake(TokioExecutor::new(), stream).await?;
            self.spawn(connection);
            return Ok(Sender::Two(sender));
        }
        let (sender, connection) = http1::handshake(stream).await?;
        self.spawn(connection.with_upgrades());
        Ok(Sender::One(sender))
    }

    pub async fn send(
        self: &Arc<Self>,
        sender: Sender,
        mut request: Request<Body>,
        is_for_pages: bool,
    ) -> Result<Response<Incoming>> {
        let mut sender = match sender {
            Sender::Two(mut sender) => return Ok(sender.send_request(request).await?),
            Sender::One(sender) => sender,
        };
        let upgrade = request.extensions_mut().remove::<OnUpgrade>();
        let (mut answer, own) = (sender.send_request(request).await?, self.clone());
        if let Some(near) = upgrade.filter(|_| answer.status() == StatusCode::SWITCHING_PROTOCOLS) {
            let far = hyper::upgrade::on(&mut answer);
            self.spawn(async move {
                let (near, far) = tokio::try_join!(near, far)?;
                anyhow::Ok(tokio::io::copy_bidirectional(&mut TokioIo::new(near), &mut TokioIo::new(far)).await?)
            });
        } else if !is_for_pages {
            self.spawn(async move {
                let is_open = sender.ready().await.is_ok();
                let mut idle = lock(&own.idle);
                let has_room = idle.len() < MOST_IDLE;
                idle.extend((is_open && has_room).then_some(sender));
            });
        }
        Ok(answer)
    }

    async fn open(&self, port: u16) -> Result<impl AsyncRead + AsyncWrite + Unpin + Send + use<>> {
        let stream = connect_to((&self.card.host, port)).await?;
        Ok(match &self.tls {
            Some(tls) => Either::Left(tls.connect(self.card.host.clone().try_into()?, stream).await?),
            None => Either::Right(stream),
        })
    }

    fn spawn(&self, work: impl Future<Output: Send> + Send + 'static) {
        tokio::spawn(self.deposed.clone().run_until_cancelled_owned(work));
    }
}
