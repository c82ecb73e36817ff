//! The instance types on offer, and the settings of the fleet.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use anyhow::Result;
use schemars::JsonSchema;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};

use super::disruption::{DisruptionBudget, QuietHours, Zone};
use super::pools::DEFAULT_POOL;
use super::spec::Arch;
use super::units::{Resources, Span, SpanOrNever};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct InstanceType {
    pub name: String,
    /// Without it, `default`.
    pub pool: Option<String>,
    pub zone: Option<String>,
    /// Stands for one entry in each of these.
    #[serde(default)]
    pub zones: Vec<String>,
    pub market: Option<String>,
    pub arch: Option<Arch>,
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    #[serde(default)]
    pub taints: Vec<String>,
    /// In place of the fleet's.
    pub reserve: Option<Resources>,
    /// A provider that knows the type can fill these in.
    #[serde(default)]
    pub resources: Resources,
    pub price: Option<f64>,
    #[serde(default)]
    pub parameters: BTreeMap<String, String>,
    /// In each zone and market.
    pub max_instances: Option<u32>,
    /// Whom it is set aside for.
    pub tenant: Option<String>,
}

impl InstanceType {
    pub fn pool(&self) -> &str {
        self.pool.as_deref().unwrap_or(DEFAULT_POOL)
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Fleet {
    pub reconcile_every: Span,
    pub missing_grace: Span,
    pub boot_timeout: Span,
    pub call_timeout: Span,
    pub objective: Objective,
    /// Counted in steps, so it is only roughly a time.
    pub search_budget: Span,
    pub reserve: Resources,
    pub warm_instances: u32,
    pub warm_type: Option<String>,
    pub max_instances: Option<u32>,
    /// Without it, only instances that cost money are released.
    pub release_idle_after: Option<SpanOrNever>,
    pub hold_after: SpanOrNever,
    pub consolidate_after: Span,
    pub disruption_budget: DisruptionBudget,
    pub quiet_hours: Vec<QuietHours>,
    /// Of the quiet hours. Without it, UTC.
    pub time_zone: Option<Zone>,
    #[serde(deserialize_with = "port_range")]
    pub ports: RangeInclusive<u16>,
}

impl Default for Fleet {
    fn default() -> Self {
        Self {
            reconcile_every: Span::seconds(10),
            missing_grace: Span::seconds(5 * 60),
            boot_timeout: Span::seconds(10 * 60),
            call_timeout: Span::seconds(60),
            objective: Objective::Count,
            search_budget: Span::seconds(1),
            reserve: Resources::default(),
            warm_instances: 0,
            warm_type: None,
            max_instances: None,
            release_idle_after: None,
            hold_after: SpanOrNever(Some(Span::seconds(15 * 60))),
            consolidate_after: Span::seconds(20 * 60),
            disruption_budget: DisruptionBudget::Percent(10),
            quiet_hours: Vec::new(),
            time_zone: None,
            // Below the ports that Linux and macOS hand out to outgoing connections.
            ports: 20_000..=29_999,
        }
    }
}

/// What placement minimises.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Objective {
    Count,
    Cost,
}

fn port_range<'de, D: Deserializer<'de>>(input: D) -> Result<RangeInclusive<u16>, D::Error> {
    let text = String::deserialize(input)?;
    let range =
        text.split_once('-').and_then(|(first, last)| Some(first.trim().parse().ok()?..=last.trim().parse().ok()?));
    let range = range.filter(|range| !range.is_empty() && *range.start() > 0);
    range.ok_or_else(|| D::Error::custom(format!("{text:?} is not a range of ports, such as \"20000-29999\"")))
}
