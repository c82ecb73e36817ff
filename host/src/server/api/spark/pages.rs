//! Serves Spark's pages. Jobs can put scripts into them, so they have a port, and so an origin, of their own.
//!
//! All tenants' pages share that origin. A visit's cookie goes only to a path that no other page can guess.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Json, Router};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::relay::{fetch, relink, unreachable};
use crate::manager::pages::{Entry, Subject};
use crate::manager::runs::Runs;
use crate::server::api::extract::Path;
use crate::server::api::guard::{bearer, host_of};
use crate::server::api::problem::Problem;
use crate::server::api::state::VIA;
use crate::server::api::state::{Answer, Api, Shared};
use crate::util::random;

const COOKIE: &str = "berth-pass";
const VISIT_SECONDS: u64 = 12 * 3600;

/// How long a request waits for the pages to open, before it is told to come again.
const PATIENCE: Duration = Duration::from_secs(30);
const LOOK_EVERY: Duration = Duration::from_millis(250);

/// Of a page whose links are rewritten.
const LARGEST_PAGE: usize = 64 << 20;

const HEADERS: [(&str, &str); 4] = [
    ("content-security-policy", "connect-src 'self'; frame-ancestors 'none'; worker-src 'none'"),
    ("cross-origin-opener-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
];

/// Spark's tables save their state under the page's path, where another tenant's page would find it.
const KEEP_VISIT_PRIVATE: &[u8] = b"<script>{const set=Storage.prototype.setItem,visit=location.pathname.split('/')[2];\
    Storage.prototype.setItem=function(key,value){if(!`${key}${value}`.includes(visit))set.call(this,key,value)}}</script>";

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct UiLink {
    /// Opens the pages in one browser: once, and within two minutes.
    pub url: String,
    /// Why they cannot be shown yet. The link then leads to a page that waits for them.
    pub waiting: Option<String>,
}

pub async fn link_to_run(
    State(api): Shared,
    runs: Runs,
    Path(name): Path<String>,
    headers: HeaderMap,
) -> Answer<UiLink> {
    link(&api, &runs, Subject::Run(name), headers).await
}

pub async fn link_to_cluster(
    State(api): Shared,
    runs: Runs,
    Path(name): Path<String>,
    headers: HeaderMap,
) -> Answer<UiLink> {
    link(&api, &runs, Subject::Cluster(name), headers).await
}

async fn link(api: &Api, runs: &Runs, subject: Subject, headers: HeaderMap) -> Answer<UiLink> {
    let host = host_of(&headers)?;
    let port = headers.get(VIA).and_then(|port| port.to_str().ok()?.parse().ok()).unwrap_or(api.ui_port);
    let origin = api.ui_url.clone().unwrap_or_else(|| format!("{}://{}:{port}", api.scheme, host.host()));
    let waiting = match subject.entry(runs, &api.histories).await? {
        Entry::Open { .. } => None,
        Entry::Waiting(cause) => Some(cause),
    };
    // The ticket stands for this visit's pass, and never for the token.
    let visit =
        format!("{}-{}", api.clock.now() / 1000 + VISIT_SECONDS, random::hex::<16>().map_err(Problem::internal)?);
    let base = format!("/{subject}/{visit}/");
    let pass = format!("{base} {}", api.tokens.pass(bearer(&headers)?, &base));
    // A client that asks again and again while it waits must not crowd out the token's other links.
    let holder = format!("{} {}", runs.manager.caller.name(), waiting.is_some());
    let ticket = api.ui_tickets.issue(&holder, &pass, Instant::now()).map_err(Problem::internal)?;
    Ok(Json(UiLink { url: format!("{origin}/{subject}?ticket={ticket}"), waiting }))
}

pub fn router(api: Arc<Api>, runs: Runs) -> Router {
    Router::new().fallback(async move |method: Method, uri: Uri, headers: HeaderMap| {
        let mut response = answer(&api, &runs, method, uri, headers).await.unwrap_or_else(Problem::into_text);
        let own = HEADERS.map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value)));
        response.headers_mut().extend(own);
        response
    })
}

/// A path is `/SUBJECT/VISIT/CONTAINER/`, and then Spark's own.
async fn answer(api: &Api, runs: &Runs, method: Method, uri: Uri, headers: HeaderMap) -> Result<Response, Problem> {
    if method != Method::GET && method != Method::HEAD {
        return Err(Problem::new(StatusCode::METHOD_NOT_ALLOWED, "wrong-method", "these pages can only be read"));
    }
    let mut segments = uri.path().splitn(5, '/').skip(1);
    let subject = segments.next().and_then(Subject::parse);
    let subject =
        subject.ok_or_else(|| Problem::not_found("Spark's pages are served here; `berth ui RUN` opens them"))?;
    let refusal = |cause| {
        Problem::new(
            StatusCode::FORBIDDEN,
            "forbidden",
            format!("{cause}; `berth ui {}` makes a new link", subject.name()),
        )
    };
    let Some(visit) = segments.next() else {
        return begin_visit(api, &uri).ok_or_else(|| refusal("this link has been used, or is too old"));
    };
    let base = format!("/{subject}/{visit}/");
    let ends_at = visit.split('-').next().and_then(|seconds| seconds.parse().ok());
    let cookies =
        headers.get_all(header::COOKIE).iter().flat_map(|line| line.to_str()).flat_map(|line| line.split(';'));
    let mut passes = cookies.filter_map(|cookie| cookie.trim().strip_prefix(COOKIE)?.strip_prefix('='));
    let caller = passes.find_map(|pass| api.tokens.identify_pass(pass, &base).ok());
    let caller = caller.filter(|_| ends_at > Some(api.clock.now() / 1000));
    let caller = caller.ok_or_else(|| refusal("this browser is not signed in to these pages, or is no longer"))?;
    let (_in_flight, runs) = (caller.admit()?, runs.on_behalf_of(caller));

    let Some(container) = segments.next().filter(|id| !id.is_empty()) else {
        return enter(api, &runs, &subject, &base).await;
    };
    // The run may have ended, or its history server have been stopped.
    let Some(source) = subject.source(&runs.manager, &api.histories, container).await? else {
        return Ok(Redirect::temporary(&base).into_response());
    };
    let (own, path) = (format!("{base}{container}"), segments.next().unwrap_or_default());
    let target = uri.query().map_or_else(|| path.to_owned(), |query| format!("{path}?{query}"));
    let context = (HeaderName::from_static("x-forwarded-context"), own.parse().map_err(Problem::malformed)?);
    let (mut head, body) = fetch(&source, method, &target, [context].into_iter().collect()).await?.into_parts();

    let media_type = head.headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let is_html = media_type.starts_with("text/html");
    if !is_html && !media_type.starts_with("application/json") && !head.status.is_redirection() {
        return Ok(Response::from_parts(head, body));
    }
    let neighbours = subject.neighbours(&runs.manager).await?;
    if let Some(location) = head.headers.get_mut(header::LOCATION) {
        let mut path = relink(location.as_bytes(), &base, &neighbours);
        if !path.starts_with(base.as_bytes()) && path.starts_with(b"/") {
            path.splice(..0, own.bytes());
        }
        *location = HeaderValue::from_bytes(&path).map_err(unreachable)?;
    }
    let page = axum::body::to_bytes(body, LARGEST_PAGE).await.map_err(unreachable)?;
    let mut page = relink(&page, &base, &neighbours);
    if let Some(at) = page.windows(7).position(|tag| is_html && tag == b"<script") {
        page.splice(at..at, KEEP_VISIT_PRIVATE.iter().copied());
    }
    Ok(Response::from_parts(head, Body::from(page)))
}

fn begin_visit(api: &Api, uri: &Uri) -> Option<Response> {
    let redeemed = api.ui_tickets.redeem(uri.query()?.strip_prefix("ticket=")?, Instant::now())?;
    let (base, pass) = redeemed.split_once(' ')?;
    let secure = if api.ui_url.as_deref().unwrap_or(api.scheme).starts_with("https") { "; Secure" } else { "" };
    let cookie = format!("{COOKIE}={pass}; Path={base}; Max-Age={VISIT_SECONDS}; HttpOnly; SameSite=Lax{secure}");
    Some(([(header::SET_COOKIE, cookie)], Redirect::to(base)).into_response())
}

async fn enter(api: &Api, runs: &Runs, subject: &Subject, base: &str) -> Result<Response, Problem> {
    let began = Instant::now();
    loop {
        match subject.entry(runs, &api.histories).await? {
            Entry::Open { container, path } => {
                return Ok(Redirect::to(&format!("{base}{container}/{path}")).into_response());
            }
            Entry::Waiting(_) if began.elapsed() < PATIENCE => tokio::time::sleep(LOOK_EVERY).await,
            Entry::Waiting(cause) => {
                let text =
                    format!("Waiting for the Spark UI of {}: {cause}. This page reloads by itself.\n", subject.name());
                return Ok((
                    StatusCode::SERVICE_UNAVAILABLE,
                    [(header::REFRESH, "1"), (header::RETRY_AFTER, "1")],
                    text,
                )
                    .into_response());
            }
        }
    }
}
