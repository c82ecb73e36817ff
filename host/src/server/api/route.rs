//! One entry of the table of routes.

use std::sync::Arc;

use axum::routing::MethodRouter;

use super::guard::Rule;
use super::openapi::Operation;
use super::state::Api;

pub struct Route {
    pub topic: &'static str,
    /// Its first sentence is the summary.
    pub about: &'static str,
    pub method: &'static str,
    pub path: &'static str,
    pub rule: Rule,
    /// What generated clients call it.
    pub id: &'static str,
    /// Statuses besides those that follow from the rule and the handler's types.
    pub refusals: &'static [u16],
    pub describe: fn(&mut Operation),
    pub(super) reads_query: bool,
    pub(super) handler: MethodRouter<Arc<Api>>,
}
