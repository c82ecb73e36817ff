//! For Berth's own program, tests and benchmarks. Any release may change or remove anything here.

pub use crate::backends::provider::Provider;
pub use crate::backends::providers::{sim, wasm};
pub use crate::model::{contract, effect, units};
pub use crate::server::api::list_routes as routes;
pub use crate::util::http;

pub mod cli {
    pub use crate::cli::grammar::help::grammar;
    pub use crate::cli::main;
}

pub mod config {
    pub use crate::config::file::ConfigFile;
}

pub mod engine {
    pub use crate::engine::component::{EMBEDDED_COMPONENT, Limits, Program, Session, Trap};
    pub use crate::engine::kernel::{Input, Kernel, Reply, Report, Request, Step, Ticket};
    pub use crate::engine::store::{SqliteStore, Store, Writes};
}

pub mod simulate {
    pub use crate::admin::simulate::{Job, Scenario, Trace};
}

pub mod sizing {
    pub use crate::manager::sizing::{Advice, Estimate, PastRun, Question, Setup, read_catalog, read_history};
}
