//! How far a simulated cloud is from perfect.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::model::contract::Millis;
use crate::model::units::{Resources, Span};

/// By default the cloud is instant, unlimited and true to its word.
#[derive(Clone, Debug, Default)]
pub struct Behaviour {
    pub boot_time: Millis,
    /// Each boot takes up to this much longer.
    pub boot_jitter: Millis,
    /// How late listings show launches and terminations.
    pub list_lag: Millis,
    /// The most calls in one second to each of `launch`, `terminate` and `list_instances`.
    pub calls_per_second: Option<u32>,
    /// The most instances that can exist at once, by one of their [`stock_names`]. What is left out never sells out.
    pub stock: BTreeMap<String, u32>,
    /// By type: what its instances report once they have booted.
    pub measured: BTreeMap<String, Resources>,
}

impl From<&SimConfig> for Behaviour {
    fn from(config: &SimConfig) -> Self {
        let millis = |span: Option<Span>| span.map_or(0, Span::millis);
        Self {
            boot_time: millis(config.boot_time),
            boot_jitter: millis(config.boot_jitter),
            list_lag: millis(config.list_lag),
            calls_per_second: config.calls_per_second.map(Into::into),
            stock: config.stock.clone(),
            measured: config.measured.clone(),
        }
    }
}

/// Every stock that such an instance is taken from: `TYPE`, `TYPE/ZONE`, `TYPE/ZONE/MARKET`, and `TYPE//MARKET` for
/// that market in all zones together.
pub fn stock_names(instance_type: &str, zone: Option<&str>, market: Option<&str>) -> impl Iterator<Item = String> {
    let names = [
        Some(instance_type.to_owned()),
        zone.map(|zone| format!("{instance_type}/{zone}")),
        zone.zip(market).map(|(zone, market)| format!("{instance_type}/{zone}/{market}")),
        market.map(|market| format!("{instance_type}//{market}")),
    ];
    names.into_iter().flatten()
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SimConfig {
    pub boot_time: Option<Span>,
    pub boot_jitter: Option<Span>,
    pub list_lag: Option<Span>,
    pub calls_per_second: Option<std::num::NonZeroU32>,
    pub stock: BTreeMap<String, u32>,
    /// By type: what its instances report once they have booted.
    pub measured: BTreeMap<String, Resources>,
}
