//! What the handlers share.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use schemars::JsonSchema;
use serde::Serialize;
use tokio::sync::{Mutex, Notify, SetOnce};

use super::problem::Problem;
use crate::backends::providers::machines::Machines;
use crate::config::MachineTypes;
use crate::engine::store::EventReader;
use crate::engine::store::shared::Term;
use crate::manager::pages::Histories;
use crate::manager::schedules::Schedules;
use crate::manager::spending::Ledger;
use crate::model::clock::Clock;
use crate::model::contract::Config;
use crate::model::views::{PoolStatus, Server};
use crate::server::tickets::Tickets;
use crate::server::tokens::Tokens;

/// What the handlers share. They take the `Manager`, `Runs` or `Caller` as an argument, which then acts for the token.
pub struct Api {
    pub machines: Option<Arc<Machines>>,
    /// What the component was started with. Held while the machines change, so that it hears of changes in order.
    pub config: Mutex<Config>,
    /// For machines that are added.
    pub type_defaults: crate::config::TypeDefaults,
    pub tokens: Arc<Tokens>,
    pub tickets: Tickets,
    /// Those that open Spark's pages.
    pub ui_tickets: Tickets,
    pub ui_port: u16,
    pub ui_url: Option<String>,
    pub scheme: &'static str,
    pub(crate) histories: Arc<Histories>,
    pub(crate) ledger: Arc<Ledger>,
    pub events: EventReader,
    pub schedules: Arc<Schedules>,
    pub owner: String,
    pub clock: Clock,
    /// If the store is shared.
    pub term: Option<Arc<Term>>,
    pub provider_kind: String,
    pub runtime_kind: String,
    /// As they are configured.
    pub pools: Vec<PoolStatus>,
    pub(crate) machine_types: Arc<MachineTypes>,
    /// Notified when a client asks the server to stop.
    pub stop: Notify,
    /// Set once it does, for whatever reason. Streams end then.
    pub stopping: SetOnce<()>,
}

impl Api {
    pub fn servers(&self) -> Vec<Server> {
        self.term.as_ref().map(|term| term.servers()).unwrap_or_default()
    }

    pub fn is_cut_off(&self) -> bool {
        self.term.as_ref().is_some_and(|term| !term.is_sure())
    }
}

/// The header that a standby adds to what it passes on. It holds the port of its own for Spark's pages.
pub const VIA: &str = "berth-via";

pub type Shared = State<Arc<Api>>;

pub type Answer<T> = Result<Json<T>, Problem>;

/// The answer to a change that has nothing to show.
#[derive(Serialize, JsonSchema)]
pub struct Done {}
