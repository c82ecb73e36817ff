//! The HTTP API.

mod clusters;
mod dashboard;
mod discovery;
mod document;
mod events;
mod exec;
mod extract;
mod fleet;
mod forward;
mod guard;
mod lists;
mod livy;
mod metrics;
mod openapi;
mod paging;
mod planning;
mod problem;
mod route;
mod routes;
mod runs;
mod schedulers;
mod schedules;
mod sizing;
mod spark;
mod state;
mod strict;
mod system;
mod tickets;
mod tokens;
mod upgrade;

pub use problem::Problem;
pub use routes::{list_routes, router};
pub use spark::connect::ConnectLink;
pub use spark::pages::{UiLink, router as pages_router};
pub use state::Api;
pub use tickets::Ticket;
