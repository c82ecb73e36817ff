//! The accept loop, for HTTP and TLS alike. It closes connections whose clients have stalled.
//!
//! Anybody can open a connection, so a full server does not turn newcomers away: it closes the one whose client has
//! kept it waiting longest. An upgraded connection leaves its care.

mod activity;
mod limits;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use activity::{Activity, Exchange, WatchedBody, WatchedStream};
use axum::Router;
use axum::http::{HeaderMap, Request, StatusCode, Version, header};
use axum::response::IntoResponse;
use hyper::body::Incoming;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use hyper_util::service::TowerToHyperService;
pub use limits::Limits;
use rustix::io::Errno;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::{AbortHandle, Id, JoinSet};
use tokio::time::{MissedTickBehavior, interval, sleep};
use tokio_rustls::TlsAcceptor;

use super::api::Problem;
use super::https;
use crate::model::error::Unanswered;

const LARGEST_HEAD: usize = 64 << 10;
const MOST_STREAMS: u32 = 64;
const SWEEP_EVERY: Duration = Duration::from_millis(500);
const REST_AFTER_FAILURE: Duration = Duration::from_millis(10);

/// With no descriptor left, `accept` fails even if nobody is waiting. So whoever took the last one gets this long to speak.
const TIME_TO_SPEAK: Duration = Duration::from_millis(250);

#[derive(Clone)]
pub struct Site {
    pub router: Router,
    pub tls: Option<TlsAcceptor>,
    pub limits: Limits,
    /// Once this closes, each connection ends after the request that is under way.
    pub is_open: watch::Receiver<()>,
}

#[derive(Default)]
struct Connections {
    tasks: JoinSet<()>,
    open: HashMap<Id, (Arc<Activity>, AbortHandle)>,
}

impl Connections {
    /// Returns false if there is none to wait for.
    async fn forget_next_to_end(&mut self) -> bool {
        let Some(ended) = self.tasks.join_next_with_id().await else { return false };
        self.open.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
        true
    }

    /// Returns once a descriptor is free, unless no client has kept the server waiting for `at_least`.
    async fn make_room(&mut self, at_least: Duration) {
        let waiting = self.open.values().filter_map(|(activity, task)| Some((activity.waiting_since()?, task)));
        if let Some((_, task)) =
            waiting.min_by_key(|(since, _)| *since).filter(|(since, _)| since.elapsed() >= at_least)
        {
            task.abort();
            self.forget_next_to_end().await;
        }
    }
}

impl Site {
    /// Returns once it has been closed, and its last connection has ended.
    pub async fn serve(mut self, listener: TcpListener) {
        let (mut connections, working) = (Connections::default(), Arc::default());
        let mut sweeps = interval(SWEEP_EVERY);
        sweeps.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let has_any = !connections.open.is_empty();
            tokio::select! {
                biased;
                _ = self.is_open.changed() => break,
                _ = sweeps.tick(), if has_any => {
                    let overdue = connections.open.values().filter(|(activity, _)| activity.is_overdue(&self.limits));
                    overdue.for_each(|(_, task)| task.abort());
                }
                _ = connections.forget_next_to_end(), if has_any => {}
                accepted = listener.accept() => match accepted {
                    Ok((stream, _)) => {
                        if connections.open.len() >= self.limits.connections {
                            connections.make_room(Duration::ZERO).await;
                        }
                        let activity = Activity::new(Arc::clone(&working));
                        let task = connections.tasks.spawn(self.clone().greet(stream, activity.clone()));
                        connections.open.insert(task.id(), (activity, task));
                    }
                    Err(error) => {
                        if matches!(Errno::from_io_error(&error), Some(Errno::MFILE | Errno::NFILE)) {
                            connections.make_room(TIME_TO_SPEAK).await;
                        }
                        sleep(REST_AFTER_FAILURE).await;
                    }
                },
            }
        }
        drop(listener);
        while connections.forget_next_to_end().await {}
    }

    async fn greet(self, stream: TcpStream, activity: Arc<Activity>) {
        let _ = stream.set_nodelay(true);
        let mut stream = WatchedStream(stream, activity.clone());
        let Some(tls) = &self.tls else { return self.converse(stream, activity).await };
        if https::insist(&mut stream.0).await.is_ok()
            && let Ok(stream) = tls.accept(stream).await
        {
            self.converse(stream, activity).await;
        }
    }

    async fn converse(mut self, stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, activity: Arc<Activity>) {
        let (router, most) = (TowerToHyperService::new(self.router), self.limits.requests());
        let answer = service_fn(move |request: Request<Incoming>| {
            let has_room = activity.all_working() < most;
            let exchange = Exchange::begin(activity.clone());
            // Its flow control hides a client that has stopped reading, so only gRPC, which takes a token, gets a body.
            let is_http_2 = request.version() == Version::HTTP_2;
            let is_grpc = |headers: &HeaderMap| {
                headers.get(header::CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc"))
            };
            let is_welcome = !is_http_2 || is_grpc(request.headers());
            let handled = (has_room && is_welcome)
                .then(|| router.call(request.map(|body| WatchedBody::of_request(body, activity.clone()))));
            async move {
                let response = match handled {
                    Some(handled) => handled.await?,
                    None if !is_welcome => StatusCode::HTTP_VERSION_NOT_SUPPORTED.into_response(),
                    None => {
                        let cause = format!("the server is overloaded: {most} requests are under way, counting waits");
                        Problem::from(Unanswered::Unavailable(cause)).into_response()
                    }
                };
                let response = if is_http_2 && !is_grpc(response.headers()) {
                    response.status().into_response()
                } else {
                    response
                };
                Ok::<_, Infallible>(response.map(|body| WatchedBody::of_answer(body, exchange)))
            }
        });
        // HTTP/2 is for Spark Connect.
        let mut builder = auto::Builder::new(TokioExecutor::new());
        builder.http1().max_buf_size(LARGEST_HEAD).header_read_timeout(None);
        builder.http2().max_concurrent_streams(MOST_STREAMS);
        let mut connection = pin!(builder.serve_connection_with_upgrades(TokioIo::new(stream), answer));
        tokio::select! {
            // A client may hang up as it likes.
            _ = &mut connection => return,
            _ = self.is_open.changed() => connection.as_mut().graceful_shutdown(),
        }
        let _ = connection.await;
    }
}
