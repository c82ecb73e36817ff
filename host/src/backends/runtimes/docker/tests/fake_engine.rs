//! An engine in memory that answers as Docker's API is described, and can hold a request back.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::path::Path;
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::extract::{Query, State};
use axum::response::{IntoResponse, Response};
use axum::serve::Listener;
use axum::{Json, Router};
use http::{Method, StatusCode, Uri};
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::util::sync::lock;

#[derive(Default)]
pub struct EngineState {
    pub api: &'static str,
    pub podman: Option<&'static str>,
    pub lacks_image: bool,
    /// What a pull says, in place of succeeding.
    pub pull_failure: Option<String>,
    /// By name: the state, and the request that created it.
    pub containers: BTreeMap<String, (&'static str, Value)>,
    /// The answers to the next copies out of a container.
    pub archives: VecDeque<Vec<u8>>,
    /// Such as `POST /v1.44/containers/create`.
    pub requests: Vec<String>,
}

#[derive(Clone)]
pub struct FakeEngine {
    pub state: Arc<Mutex<EngineState>>,
    /// Requests whose path ends like this wait.
    pub held: watch::Sender<Option<&'static str>>,
}

impl FakeEngine {
    pub fn listen(socket: &Path) -> Self {
        Self::serve(tokio::net::UnixListener::bind(socket).unwrap())
    }

    pub fn serve(listener: impl Listener<Addr: std::fmt::Debug>) -> Self {
        let state = Arc::new(Mutex::new(EngineState { api: "1.44", ..EngineState::default() }));
        let engine = Self { state, held: watch::Sender::new(None) };
        tokio::spawn(axum::serve(listener, Router::new().fallback(handle).with_state(engine.clone())).into_future());
        engine
    }

    pub fn count(&self, ending: &str) -> usize {
        lock(&self.state).requests.iter().filter(|request| request.ends_with(ending)).count()
    }

    pub fn names(&self) -> Vec<String> {
        lock(&self.state).containers.keys().cloned().collect()
    }
}

type Parameters = HashMap<String, String>;

async fn handle(
    State(engine): State<FakeEngine>,
    method: Method,
    uri: Uri,
    query: Query<Parameters>,
    body: Bytes,
) -> Response {
    lock(&engine.state).requests.push(format!("{method} {}", uri.path()));
    // Like a real engine, it finishes the work even if the caller has gone.
    let work = tokio::spawn(async move {
        let is_free = |held: &Option<&str>| held.is_none_or(|ending| !uri.path().ends_with(ending));
        engine.held.subscribe().wait_for(is_free).await.unwrap();
        lock(&engine.state).answer(uri.path(), &query, &body)
    });
    work.await.unwrap()
}

impl EngineState {
    fn answer(&mut self, path: &str, query: &Parameters, body: &[u8]) -> Response {
        let status = match path.split('/').skip(1).collect::<Vec<_>>()[..] {
            ["_ping"] => {
                let podman = self.podman.map(|version| [("libpod-api-version", version)]);
                return ([("api-version", self.api)], podman, "OK").into_response();
            }
            [version, ..] if version[1..] != *self.api.min("1.52") => StatusCode::BAD_REQUEST,
            [_, "info"] => return Json(json!({"NCPU": 2})).into_response(),
            [_, "images", "create"] => {
                if let Some(lines) = self.pull_failure.clone() {
                    return lines.into_response();
                }
                self.lacks_image = false;
                return "{\"status\":\"Downloading\"}\r\n{\"status\":\"Done\"}".into_response();
            }
            // It ignores filters, as a careless proxy might.
            [_, "containers", "json"] => {
                let summary = |(name, (state, body)): (&String, &(&str, Value))| json!({"Id": name, "State": state, "Status": "Exited (3) just now", "Labels": body["Labels"]});
                return Json(self.containers.iter().map(summary).collect::<Vec<_>>()).into_response();
            }
            [_, "containers", "create"] if self.lacks_image => StatusCode::NOT_FOUND,
            [_, "containers", "create"] if self.containers.contains_key(&query["name"]) => StatusCode::CONFLICT,
            [_, "containers", "create"] => {
                self.containers.insert(query["name"].clone(), ("created", serde_json::from_slice(body).unwrap()));
                return Json(json!({"Id": query["name"], "Warnings": []})).into_response();
            }
            [_, "containers", name, ref action @ ..] if self.containers.contains_key(name) => {
                match action {
                    ["json"] => return Json(json!({})).into_response(),
                    ["archive"] => return self.archives.pop_front().unwrap_or_default().into_response(),
                    ["start"] => self.containers.get_mut(name).unwrap().0 = "running",
                    ["stop"] => self.containers.get_mut(name).unwrap().0 = "exited",
                    _ => drop(self.containers.remove(name)),
                }
                StatusCode::NO_CONTENT
            }
            _ => StatusCode::NOT_FOUND,
        };
        status.into_response()
    }
}
