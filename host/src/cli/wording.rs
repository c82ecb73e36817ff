//! How several commands write prices, offerings and resources.

use serde_json::json;

use crate::model::pools::DEFAULT_POOL;
use crate::model::units::Resources;

/// In whatever currency the prices are in. Small amounts get more decimals.
pub fn price(amount: f64) -> String {
    if amount > 0.0 && amount < 1.0 { format!("{amount:.4}") } else { format!("{amount:.2}") }
}

/// `m5.large`, or `m5.large (us-east-1a, spot)`.
pub fn offering(instance_type: &str, pool: &str, zone: &Option<String>, market: &Option<String>) -> String {
    let pool = (pool != DEFAULT_POOL).then(|| format!("pool {pool}"));
    let details: Vec<&str> = pool.iter().chain(zone).chain(market).map(String::as_str).collect();
    if details.is_empty() { instance_type.to_owned() } else { format!("{instance_type} ({})", details.join(", ")) }
}

pub fn resources(resources: &Resources) -> String {
    let written = json!(resources);
    let amounts = written.as_object().into_iter().flatten();
    let text =
        |(name, amount): (&String, &serde_json::Value)| format!("{name} {}", amount.to_string().trim_matches('"'));
    amounts.map(text).collect::<Vec<_>>().join(", ")
}

pub fn standing(server: &crate::model::views::Server) -> String {
    match server.lag_commits {
        _ if server.leads => "leader".to_owned(),
        0 => "standby, up to date".to_owned(),
        _ => format!("standby, {:.1} s behind", server.lag_s),
    }
}
