//! One engine, which several instances may share, and what all engines have in common.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use tokio::sync::Semaphore;

use super::client::Client;
use super::config::Config;
use super::credentials::Credentials;
use super::endpoint::Endpoint;
use super::gates::Gates;
use super::logs::Bookmarks;
use super::pulls::Pulls;
use super::task::Task;
use super::transport::{Route, Transport, Trust};
use crate::lock;
use crate::service::Reporter;

/// More would only make each of them slower, and use up file descriptors.
const STARTS_AT_ONCE: usize = 8;

pub struct Context {
    pub config: Config,
    pub owner: String,
    pub trust: Arc<Trust>,
    pub credentials: Credentials,
    pub reporter: Reporter,
    pub gates: Gates,
    pub bookmarks: Bookmarks,
    /// By the engine's id, the containers that were killed for passing their scratch size, with that.
    pub overflows: Mutex<HashMap<String, u64>>,
    /// What engines have said on creating a container, such as that they cannot limit its memory.
    pub warnings: Mutex<BTreeSet<String>>,
    /// One for each engine that stays connected.
    pub connections: Arc<Semaphore>,
}

impl Context {
    pub fn note_warnings(&self, warnings: Vec<String>) {
        const MOST_KEPT: usize = 10;
        let mut known = lock(&self.warnings);
        for warning in warnings {
            if known.len() < MOST_KEPT && known.insert(format!("{warning:.500}")) {
                tracing::warn!("a container engine warns: {warning}");
            }
        }
    }
}

pub struct Engine {
    pub context: Arc<Context>,
    pub endpoint: Endpoint,
    pub client: Arc<Client>,
    pub pulls: Mutex<Pulls>,
    pub starts: Arc<Semaphore>,
    /// Held from choosing devices until the container's label shows them as taken.
    pub choosing_gpus: tokio::sync::Mutex<()>,
    pub watcher: Mutex<Option<Task>>,
    /// Held while its volumes are measured, and for a pause after that.
    pub measuring_volumes: Arc<Semaphore>,
}

impl Engine {
    pub fn new(context: Arc<Context>, route: Route) -> Self {
        let endpoint = route.endpoint.clone();
        let client = Client::new(Transport::new(route, context.trust.clone()), context.config.connect_timeout.0);
        Self {
            context,
            endpoint,
            client: Arc::new(client),
            pulls: Mutex::default(),
            starts: Arc::new(Semaphore::new(STARTS_AT_ONCE)),
            choosing_gpus: Default::default(),
            watcher: Mutex::default(),
            measuring_volumes: Arc::new(Semaphore::new(1)),
        }
    }
}
