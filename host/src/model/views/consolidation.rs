//! What consolidation could do, and what keeps it from doing more.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::fields::{money, split};
use crate::model::contract;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Consolidation {
    /// The instances that are being emptied.
    pub under_way: Vec<String>,
    /// Each counts on those before it.
    pub steps: Vec<ConsolidationStep>,
    /// Dearest first.
    pub blockers: Vec<Blocker>,
    /// Why no step begins by itself at present.
    pub reason: Option<String>,
    /// `off`, `quiet-hours` or `budget`.
    pub reason_code: Option<String>,
    /// False if only the emptiest instances of a large fleet were looked at.
    pub is_complete: bool,
}

/// One or several instances that could be emptied together.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ConsolidationStep {
    pub instances: Vec<String>,
    pub reason: String,
    /// `spare`, `cheaper`, `preferred` or `outdated`.
    pub reason_code: String,
    pub moves: Vec<Move>,
    /// The type of each instance that would be launched.
    pub launches: Vec<String>,
    /// Negative if the bill rises, and null if a price is unknown.
    pub saving_per_hour: Option<f64>,
    /// How long until Berth takes it by itself, if nothing changes.
    pub due_in_s: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Move {
    pub container: String,
    pub cluster: String,
    pub from: String,
    /// Null for an instance that would be launched.
    pub to: Option<String>,
}

/// A group whose containers keep instances that could otherwise be given up.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Blocker {
    pub tenant: String,
    pub cluster: String,
    pub group: String,
    pub reason: String,
    /// `not-movable`, `runs-to-completion`, `followed`, `pinned` or `changing`.
    pub reason_code: String,
    pub instances: u32,
    /// The groups that keep one instance share its cost evenly.
    pub price_per_hour: f64,
}

impl From<contract::Survey> for Consolidation {
    fn from(survey: contract::Survey) -> Self {
        let (reason, reason_code) = split(survey.hold);
        Self {
            under_way: survey.under_way,
            steps: survey.steps.into_iter().map(Into::into).collect(),
            blockers: survey.blockers.into_iter().map(Into::into).collect(),
            reason,
            reason_code,
            is_complete: survey.is_complete,
        }
    }
}

impl From<contract::ConsolidationStep> for ConsolidationStep {
    fn from(step: contract::ConsolidationStep) -> Self {
        let moves = step.moves.into_iter().map(|one| Move {
            container: one.container,
            cluster: one.cluster,
            from: one.source,
            to: one.target,
        });
        Self {
            instances: step.instances,
            reason: step.cause.message,
            reason_code: step.cause.code,
            moves: moves.collect(),
            launches: step.launches,
            saving_per_hour: step.saving.map(|saving| money(saving.unsigned_abs()).copysign(saving as f64)),
            due_in_s: step.due_in.div_ceil(1000),
        }
    }
}

impl From<contract::Blocker> for Blocker {
    fn from(contract::Blocker { tenant, cluster, group, reason, instances, per_hour, .. }: contract::Blocker) -> Self {
        let (reason_code, reason, price_per_hour) = (reason.code, reason.message, money(per_hour));
        Self { tenant, cluster, group, reason, reason_code, instances, price_per_hour }
    }
}
