//! The ways in which a job can choose instances for its tasks.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::refusal::invalid;
use super::wit::Refusal;

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ranking {
    #[default]
    BestFit,
    Spread,
    /// Batch sampling, from Ousterhout and others' "Sparrow".
    Sampling,
}

impl FromStr for Ranking {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        match text {
            "best-fit" => Ok(Self::BestFit),
            "spread" => Ok(Self::Spread),
            "sampling" => Ok(Self::Sampling),
            _ => Err(invalid(format!("ranking: {text:?} is not one of best-fit, spread and sampling"))),
        }
    }
}
