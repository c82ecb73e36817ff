//! Takes every request, and brings it to whoever leads. During a takeover it waits for the next leader.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use hyper::body::Body as _;
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout_at};

use super::peer::Peer;
use crate::engine::store::shared::{Card, Term};
use crate::model::error::Unanswered;
use crate::server::api::{Problem, VIA};

const STOP: &str = "/v1/stop";
const BETWEEN_TRIES: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub enum Lead {
    Nobody,
    /// With the routers of the API and of Spark's pages.
    Here {
        routers: Arc<[Router; 2]>,
        term: Arc<Term>,
    },
    There(Arc<Peer>),
}

pub struct Front {
    lead: watch::Sender<Lead>,
    ui_port: u16,
    /// How long a request waits for a leader.
    patience: Duration,
    /// Notified once the leader has allowed a client to stop this standby.
    pub stop: Notify,
}

enum Outcome {
    Answered(Response),
    Unsent(Request),
    /// It may have been carried out.
    Cut,
}

impl Front {
    pub fn new(ui_port: u16, lease: Duration) -> Self {
        Self { lead: watch::Sender::new(Lead::Nobody), ui_port, patience: 2 * lease, stop: Notify::new() }
    }

    pub fn set(&self, lead: Lead) {
        if let Lead::There(peer) = self.lead.send_replace(lead) {
            peer.deposed.cancel();
        }
    }

    /// Says whether that is a new leader.
    pub fn follow(&self, card: Option<&Card>) -> Result<bool> {
        let is_known = matches!(&*self.lead.borrow(), Lead::There(peer) if Some(&peer.card) == card);
        if !is_known {
            self.set(card.cloned().map(Peer::new).transpose()?.map_or(Lead::Nobody, Lead::There));
        }
        Ok(!is_known && card.is_some())
    }

    pub fn routers(self: &Arc<Self>) -> [Router; 2] {
        [false, true].map(|is_for_pages| {
            let front = self.clone();
            Router::new().fallback(async move |request: Request| front.answer(request, is_for_pages).await)
        })
    }

    async fn answer(&self, mut request: Request, is_for_pages: bool) -> Response {
        let (mut leads, mut give_up_at) = (self.lead.subscribe(), Instant::now() + self.patience);
        loop {
            let (lead, spare) = (leads.borrow_and_update().clone(), copy_if_harmless(&request));
            let outcome = match lead {
                Lead::Here { routers, term } => {
                    here(request, &routers[usize::from(is_for_pages)], &term, leads.clone()).await
                }
                Lead::There(peer) if !request.headers().contains_key(VIA) => {
                    self.there(request, &peer, is_for_pages, give_up_at).await
                }
                _ => Outcome::Unsent(request),
            };
            request = match (outcome, spare) {
                (Outcome::Answered(answer), _) => return answer,
                (Outcome::Unsent(request), _) => request,
                (Outcome::Cut, Some(spare)) => {
                    // A long poll has not been waiting for a leader so far.
                    if leads.has_changed().unwrap_or(false) {
                        give_up_at = Instant::now() + self.patience;
                    }
                    spare
                }
                (Outcome::Cut, None) => {
                    return unavailable("the leader has changed or gone, and may have carried this out; send it again");
                }
            };
            if Instant::now() >= give_up_at {
                return unavailable("no server leads, or this one cannot reach it; the servers' logs say why");
            }
            tokio::select! {
                _ = leads.changed() => {}
                () = sleep(BETWEEN_TRIES) => {}
            }
        }
    }

    async fn there(&self, mut request: Request, peer: &Arc<Peer>, is_for_pages: bool, give_up_at: Instant) -> Outcome {
        let connect = timeout_at(give_up_at, peer.connect(is_for_pages, request.version()));
        let Some(Ok(Ok(sender))) = peer.deposed.run_until_cancelled(connect).await else {
            return Outcome::Unsent(request);
        };
        let is_stop = !is_for_pages && request.uri().path() == STOP;
        request.headers_mut().insert(VIA, self.ui_port.into());
        let Ok(answer) = peer.send(sender, request, is_for_pages).await else { return Outcome::Cut };
        if is_stop && answer.status() == StatusCode::ACCEPTED {
            self.stop.notify_one();
        }
        Outcome::Answered(answer.map(Body::new))
    }
}

async fn here(request: Request, router: &Router, term: &Term, mut leads: watch::Receiver<Lead>) -> Outcome {
    if !term.becomes_sure().await {
        if term.is_over() {
            return Outcome::Unsent(request);
        }
        if !request.method().is_safe() && request.uri().path() != STOP {
            return Outcome::Answered(unavailable("changes are refused for now, because the database does not answer"));
        }
    }

    tokio::select! {
        biased;
        Ok(answer) = TowerToHyperService::new(router.clone()).call(request) => Outcome::Answered(answer),
        _ = leads.changed() => Outcome::Cut,
    }
}

fn copy_if_harmless(request: &Request) -> Option<Request> {
    let is_read = request.method() == Method::GET && request.body().is_end_stream();
    (is_read && !request.headers().contains_key(header::UPGRADE)).then(|| {
        let mut copy = Request::new(Body::empty());
        (*copy.uri_mut(), *copy.version_mut(), *copy.headers_mut()) =
            (request.uri().clone(), request.version(), request.headers().clone());
        copy
    })
}

fn unavailable(cause: &str) -> Response {
    Problem::from(Unanswered::Unavailable(cause.to_owned())).into_response()
}
