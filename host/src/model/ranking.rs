//! How a job's tasks choose among instances.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Which of the instances that have capacity a task gets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, clap::ValueEnum, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Ranking {
    #[default]
    BestFit,
    Spread,
    Sampling,
}

impl Ranking {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::BestFit => "best-fit",
            Self::Spread => "spread",
            Self::Sampling => "sampling",
        }
    }
}
