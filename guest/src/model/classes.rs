//! Service classes, which follow from a container's request and limits.

use super::refusal::invalid;
use super::resources::{Resources, describe_amount};
use super::wit::{Amount, Refusal};

pub const MEASURED: [&str; 2] = ["memory", "cpus"];

pub fn class_of(request: &Resources, limits: Option<&Resources>) -> &'static str {
    match limits {
        None => "guaranteed",
        Some(_) if request.memory == 0 => "best-effort",
        Some(_) => "burstable",
    }
}

/// The limits in full, if any is above the request.
pub fn check_limits(request: &Resources, given: &[Amount], is_best_effort: bool) -> Result<Option<Resources>, Refusal> {
    let mut limits = Resources::from_amounts(given).map_err(|refusal| refusal.within("limits"))?;
    if is_best_effort && !given.is_empty() {
        return Err(invalid("limits: those of best_effort work are its resources, so leave `limits` out"));
    }
    if let Some((name, _)) = request.iter().find(|(name, _)| is_best_effort && !MEASURED.contains(name)) {
        return Err(invalid(format!("best_effort: only memory and cpus can be lent, not {name}")));
    }
    for Amount { name, value } in given {
        let requested = request.get(name);
        if !MEASURED.contains(&name.as_str()) && *value != requested {
            return Err(invalid(format!("limits: only memory and cpus can be above the request, not {name}")));
        }
        if *value < requested {
            let [limit, requested] = [*value, requested].map(|amount| describe_amount(name, amount));
            return Err(invalid(format!("limits: {name} = {limit} is below the request of {requested}")));
        }
    }
    limits.cover(request);
    Ok((limits != *request).then_some(limits))
}
