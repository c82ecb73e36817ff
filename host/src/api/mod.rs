//! The HTTP API.

mod clusters;
mod dashboard;
mod discovery;
mod events;
mod exec;
mod extract;
mod fleet;
mod forward;
mod guard;
mod lists;
mod metrics;
mod openapi;
mod paging;
mod planning;
mod problem;
mod routes;
mod runs;
mod schedulers;
mod sizing;
mod strict;
mod system;
mod tickets;
mod tokens;
mod upgrade;

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
pub use problem::Problem;
pub use routes::{router, routes};
use schemars::JsonSchema;
use serde::Serialize;
pub use tickets::Ticket;
use tokio::sync::{Mutex, Notify, SetOnce};

use crate::access::{Tickets, Tokens};
use crate::contract::Config;
use crate::providers::machines::Machines;
use crate::service::Clock;
use crate::store::EventReader;

/// What the handlers share. They take the `Manager`, `Runs` or `Caller` as an argument, which then acts for the token.
pub struct Api {
    pub machines: Option<Arc<Machines>>,
    /// What the component was started with. Held while the machines change, so that it hears of changes in order.
    pub config: Mutex<Config>,
    /// For machines that are added.
    pub type_defaults: crate::config::TypeDefaults,
    pub tokens: Arc<Tokens>,
    pub tickets: Tickets,
    pub events: EventReader,
    pub owner: String,
    pub clock: Clock,
    pub provider_kind: &'static str,
    pub runtime_kind: &'static str,
    /// Notified when a client asks the server to stop.
    pub stop: Notify,
    /// Set once it does, for whatever reason. Streams end then.
    pub stopping: SetOnce<()>,
}

type Shared = State<Arc<Api>>;
type Answer<T> = Result<Json<T>, Problem>;

/// The answer to a change that has nothing to show.
#[derive(Serialize, JsonSchema)]
pub struct Done {}
