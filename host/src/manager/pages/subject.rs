//! Where the pages of a cluster or a run begin, and where their links may lead.

use std::collections::HashMap;
use std::fmt;
use std::time::Duration;

use tokio::net::TcpStream;

use super::entry::Entry;
use super::history::{self, Histories};
use crate::manager::Manager;
use crate::manager::runs::Runs;
use crate::model::contract::{ContainerStatus, Endpoint};
use crate::model::error::{Error, invalid, refused};
use crate::model::names::is_valid_name;
use crate::model::views::{is_final, is_up};
use crate::spark::pages::PORT;
use crate::spark::{CONNECT, MASTER, SparkState};

const KNOCK_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub enum Subject {
    Cluster(String),
    Run(String),
}

/// One container's pages.
pub struct Source {
    pub endpoint: Endpoint,
    pub token: Option<String>,
}

/// As one segment of a path. Spark's scripts take a bare `history` or `proxy` there for their own.
impl fmt::Display for Subject {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Cluster(name) => write!(out, "cluster.{name}"),
            Self::Run(name) => write!(out, "run.{name}"),
        }
    }
}

impl Subject {
    pub fn parse(text: &str) -> Option<Self> {
        match text.split_once('.').filter(|(_, name)| is_valid_name(name))? {
            ("cluster", name) => Some(Self::Cluster(name.to_owned())),
            ("run", name) => Some(Self::Run(name.to_owned())),
            _ => None,
        }
    }

    pub fn name(&self) -> &str {
        let (Self::Cluster(name) | Self::Run(name)) = self;
        name
    }

    /// For a run that has ended, this starts a history server.
    pub(crate) async fn entry(&self, runs: &Runs, histories: &Histories) -> Result<Entry, Error> {
        let Manager { caller, handle, runtime, .. } = &runs.manager;
        caller.check_runtime(runtime)?;
        let name = self.name();
        if let Self::Cluster(_) = self {
            let cluster = caller.own(name, handle.cluster(name).await?)?;
            let state = SparkState::of(&cluster.annotations);
            let state = state.ok_or_else(|| invalid(format!("cluster {name} is not a Spark cluster")))?;
            let group = if state.master.is_none() { MASTER } else { CONNECT };
            if cluster.has_ended() || cluster.groups.iter().all(|own| own.name != group) {
                return Err(invalid(format!("cluster {name} runs no Master; each of its runs has a UI of its own")));
            }
            let containers = handle.all_containers(name).await?;
            let first =
                containers.into_iter().find(|container| container.group == group && container.state == "running");
            return Ok(knock(first).await.unwrap_or_else(|| Entry::Waiting(format!("its {group} is starting"))));
        }
        let run = caller.own(name, handle.run(name).await?)?;
        let installation = SparkState::of(&run.annotations)
            .ok_or_else(|| invalid(format!("run {name} is not a Spark application, so it has no Spark UI")))?;
        if is_final(&run.state) {
            return histories.entry(runs, &run, installation).await;
        }
        let driver = match &run.container {
            Some(id) if run.state == "running" => handle.container(id).await?,
            _ => return Ok(Entry::Waiting(format!("the run is {}", run.state))),
        };
        Ok(knock(driver).await.unwrap_or_else(|| Entry::Waiting("its driver shows no pages yet".to_owned())))
    }

    /// The tenant, and the clusters whose pages belong to this.
    async fn reach(&self, Manager { caller, handle, runtime, .. }: &Manager) -> Result<(String, Vec<String>), Error> {
        caller.check_runtime(runtime)?;
        Ok(match self {
            Self::Cluster(name) => (caller.own(name, handle.cluster(name).await?)?.tenant, vec![name.clone()]),
            Self::Run(name) => {
                let run = caller.own(name, handle.run(name).await?)?;
                let history = history::cluster_of(&run);
                (run.tenant, vec![run.cluster, history])
            }
        })
    }

    /// `None` once that container has gone. The client names it, and never an address.
    pub(crate) async fn source(
        &self,
        manager: &Manager,
        histories: &Histories,
        id: &str,
    ) -> Result<Option<Source>, Error> {
        let (tenant, clusters) = self.reach(manager).await?;
        let Some(container) = manager.handle.container(id).await?.filter(|container| is_up(&container.state)) else {
            return Ok(None);
        };
        if container.tenant != tenant || !clusters.contains(&container.cluster) {
            return Err(refused("not-found", format!("container {id} is no part of {}", self.name())));
        }
        histories.note_use(&container.cluster);
        let cluster = manager.handle.cluster(&container.cluster).await?;
        let state = cluster.and_then(|cluster| SparkState::of(&cluster.annotations));
        Ok(container.endpoint.zip(state).map(|(endpoint, state)| Source { endpoint, token: state.pages_token() }))
    }

    /// Its containers' ids, by the `HOST:PORT` that Spark's links have for them.
    pub(crate) async fn neighbours(&self, manager: &Manager) -> Result<HashMap<String, String>, Error> {
        let (tenant, clusters) = self.reach(manager).await?;
        let mut found = HashMap::new();
        for cluster in clusters {
            let containers = match manager.handle.all_containers(&cluster).await {
                // It has gone, or has never been started.
                Err(Error::Refused(_)) => continue,
                containers => containers?.into_iter(),
            };
            found.extend(containers.filter(|one| one.tenant == tenant && is_up(&one.state)).filter_map(|container| {
                let (address, port) = container.endpoint.as_ref()?.socket(PORT)?;
                Some((format!("{address}:{port}"), container.id.clone()))
            }));
        }
        Ok(found)
    }
}

async fn knock(container: Option<ContainerStatus>) -> Option<Entry> {
    let ContainerStatus { id, endpoint, .. } = container?;
    tokio::time::timeout(KNOCK_TIMEOUT, TcpStream::connect(endpoint?.socket(PORT)?)).await.ok()?.ok()?;
    Some(Entry::Open { container: id, path: String::new() })
}
