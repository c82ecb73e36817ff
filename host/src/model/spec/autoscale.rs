//! How a group follows its load.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::contract;
use crate::model::units::{Quantity, Span};

/// The defaults are those of Kubernetes' horizontal autoscaler.
const TOLERANCE: Quantity = Quantity(100);
const DOWN_WINDOW: Span = Span::seconds(5 * 60);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AutoscaleSpec {
    #[serde(default)]
    pub min: u32,
    pub max: u32,
    /// `cpus`, `memory`, `backlog`, or the name of one that is pushed through the API.
    #[serde(default)]
    pub metric: String,
    /// For each container. Of `cpus`, `memory` and `backlog`, a fraction of what the container has.
    pub target: Option<Quantity>,
    pub tolerance: Option<Quantity>,
    pub up_window: Option<Span>,
    pub down_window: Option<Span>,
}

impl AutoscaleSpec {
    pub(super) fn to_contract(&self) -> Result<contract::Autoscale, String> {
        let target = match (self.metric.as_str(), self.target) {
            ("", _) => return Err("autoscale needs a `metric`: cpus, memory, or a name of your own".to_owned()),
            // It would otherwise be taken for one that is pushed, and never be measured.
            ("cpu", _) => return Err("the metric of CPU use is named `cpus`, like the resource".to_owned()),
            (_, Some(target)) => target,
            ("cpus" | "memory", None) => Quantity(700),
            ("backlog", None) => Quantity(1000),
            (pushed, None) => return Err(format!("autoscale needs a `target`: how much {pushed} suits one container")),
        };
        Ok(contract::Autoscale {
            min: self.min,
            max: self.max,
            target: target.0,
            tolerance: self.tolerance.unwrap_or(TOLERANCE).0.try_into().unwrap_or(u32::MAX),
            up_window: self.up_window.map_or(0, Span::millis),
            down_window: self.down_window.unwrap_or(DOWN_WINDOW).millis(),
        })
    }
}
