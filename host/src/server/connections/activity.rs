//! Whose turn it is on a connection. The server's own turns, such as a long poll, have no time limit here.

use std::io;
use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use hyper::body::{Body, Frame, SizeHint};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use super::limits::Limits;
use crate::util::sync::lock;

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    /// Until the head of its first request is complete.
    New,
    /// The handler that reads the body limits this.
    AwaitingBody,
    Working,
    /// Until the head of the next request is complete.
    Idle,
}

struct State {
    stage: Stage,
    since: Instant,
    /// Since when the client has taken nothing of an answer.
    blocked_since: Option<Instant>,
}

pub struct Activity {
    state: Mutex<State>,
    /// How many of the server's connections are at [`Stage::Working`].
    working: Arc<AtomicUsize>,
    /// HTTP/2 has several at once.
    exchanges: AtomicUsize,
}

impl Activity {
    pub fn new(working: Arc<AtomicUsize>) -> Arc<Self> {
        let state = State { stage: Stage::New, since: Instant::now(), blocked_since: None };
        Arc::new(Self { state: state.into(), working, exchanges: 0.into() })
    }

    pub fn all_working(&self) -> usize {
        self.working.load(Ordering::Relaxed)
    }

    /// Since when it has been the client's turn, if it is.
    pub fn waiting_since(&self) -> Option<Instant> {
        let state = lock(&self.state);
        state.blocked_since.or((state.stage != Stage::Working).then_some(state.since))
    }

    pub fn is_overdue(&self, limits: &Limits) -> bool {
        let state = lock(&self.state);
        let (since, limit) = match (state.blocked_since, state.stage) {
            (Some(since), _) => (since, limits.write),
            (None, Stage::New) => (state.since, limits.first_head),
            (None, Stage::Idle) => (state.since, limits.idle),
            (None, Stage::AwaitingBody | Stage::Working) => (state.since, Duration::MAX),
        };
        since.elapsed() > limit
    }

    /// Unless `applies` says no to the present stage.
    fn enter(&self, stage: Stage, applies: impl FnOnce(Stage) -> bool) {
        let mut state = lock(&self.state);
        if state.stage != stage && applies(state.stage) {
            self.working.fetch_add((stage == Stage::Working).into(), Ordering::Relaxed);
            self.working.fetch_sub((state.stage == Stage::Working).into(), Ordering::Relaxed);
            (state.stage, state.since) = (stage, Instant::now());
        }
    }

    fn note_write<T>(&self, outcome: Poll<T>) -> Poll<T> {
        let mut state = lock(&self.state);
        if outcome.is_pending() {
            state.blocked_since.get_or_insert_with(Instant::now);
        } else if state.blocked_since.take().is_some() && state.stage == Stage::Idle {
            state.since = Instant::now();
        }
        outcome
    }
}

/// Lasts from a request's head to the end of its answer.
pub struct Exchange(Arc<Activity>);

impl Exchange {
    pub fn begin(activity: Arc<Activity>) -> Self {
        activity.exchanges.fetch_add(1, Ordering::Relaxed);
        activity.enter(Stage::Working, |_| true);
        Self(activity)
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        self.0.exchanges.fetch_sub(1, Ordering::Relaxed);
        self.0.enter(Stage::Idle, |_| self.0.exchanges.load(Ordering::Relaxed) == 0);
    }
}

/// A request's body, or an answer's.
pub struct WatchedBody<B> {
    body: B,
    /// Of a request: told whenever more of it is waited for.
    reader: Option<Arc<Activity>>,
    _exchange: Option<Exchange>,
}

impl<B> WatchedBody<B> {
    pub fn of_request(body: B, activity: Arc<Activity>) -> Self {
        Self { body, reader: Some(activity), _exchange: None }
    }

    pub fn of_answer(body: B, exchange: Exchange) -> Self {
        Self { body, reader: None, _exchange: Some(exchange) }
    }
}

impl<B: Body + Unpin> Body for WatchedBody<B> {
    type Data = B::Data;
    type Error = B::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Result<Frame<B::Data>, B::Error>>> {
        let frame = Pin::new(&mut self.body).poll_frame(context);
        let stage = if frame.is_pending() { Stage::AwaitingBody } else { Stage::Working };
        self.reader.iter().for_each(|activity| activity.enter(stage, |present| present != Stage::Idle));
        frame
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

/// Notices when the client stops reading.
pub struct WatchedStream(pub TcpStream, pub Arc<Activity>);

impl AsyncRead for WatchedStream {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(context, buffer)
    }
}

impl AsyncWrite for WatchedStream {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[io::IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        pieces: &[io::IoSlice],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.0).poll_write_vectored(context, pieces);
        self.1.note_write(written)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}
