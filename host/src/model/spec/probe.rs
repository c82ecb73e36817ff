//! A check of a container, over the network.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProbeSpec {
    /// `tcp://HOST:PORT` or `http://...`. Variables such as `${BERTH_HOST}` are filled in.
    pub url: String,
    /// Text that the reply must have.
    pub contains: Option<String>,
}
