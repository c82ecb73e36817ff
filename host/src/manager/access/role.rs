//! What a token is for.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::contract::Refusal;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(inline)]
pub enum Role {
    /// Sees and does everything
    Admin,
    /// Sees and changes what is one tenant's, within its grants
    Tenant,
    /// Changes nothing; sees everything, or only what is one tenant's
    ReadOnly,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::Admin => "admin",
            Self::Tenant => "tenant",
            Self::ReadOnly => "read-only",
        }
    }
}

pub fn forbidden(message: String) -> Refusal {
    Refusal::new("forbidden", message)
}
