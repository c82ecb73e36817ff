//! One engine, which several instances may share, and what all engines have in common.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use tokio::sync::{Semaphore, watch};

use super::client::Client;
use super::config::Config;
use super::credentials::Credentials;
use super::logs::Bookmarks;
use super::task::Task;
use super::transport::{Auth, Route, Transport};
use crate::backends::inbox::Reporter;
use crate::backends::runtimes::image::Image;
use crate::backends::runtimes::locks::ContainerLocks;
use crate::model::contract::CallResult;
use crate::util::sync::lock;

/// More would only make each of them slower, and use up file descriptors.
const MAX_CONCURRENT_STARTS: usize = 8;

pub struct Context {
    pub config: Config,
    pub owner: String,
    pub auth: Arc<Auth>,
    pub credentials: Credentials,
    pub reporter: Reporter,
    pub locks: ContainerLocks,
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
        const MAX_WARNINGS: usize = 10;
        let mut known = lock(&self.warnings);
        for warning in warnings {
            if known.len() < MAX_WARNINGS && known.insert(format!("{warning:.500}")) {
                tracing::warn!("a container engine warns: {warning}");
            }
        }
    }
}

pub struct Engine {
    pub context: Arc<Context>,
    pub client: Client,
    /// Those under way, each with the channel in which its outcome will appear.
    pub pulls: Mutex<HashMap<Image, watch::Receiver<Option<CallResult<()>>>>>,
    pub starts: Arc<Semaphore>,
    /// Held from choosing devices until the container's label shows them as taken.
    pub choosing_gpus: tokio::sync::Mutex<()>,
    pub watcher: Mutex<Option<Task>>,
    /// Held while its volumes are measured, and for a pause after that.
    pub measuring_volumes: Arc<Semaphore>,
}

impl Engine {
    pub fn new(context: Arc<Context>, route: Route) -> Self {
        let transport = Transport::new(route, context.auth.clone(), context.config.connect_timeout.0);
        Self {
            context,
            client: Client::new(transport),
            pulls: Mutex::default(),
            starts: Arc::new(Semaphore::new(MAX_CONCURRENT_STARTS)),
            choosing_gpus: Default::default(),
            watcher: Mutex::default(),
            measuring_volumes: Arc::new(Semaphore::new(1)),
        }
    }
}
