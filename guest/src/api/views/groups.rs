//! What a group's samples and measurements have shown.

use crate::base::{Millis, Name, describe_duration};
use crate::model::wit::{Amount, Extension, ExtensionValue, Reason, WatchedGroup};
use crate::model::{Group, Mobility, Resources, describe_amount};
use crate::state::{Peak, State};

const MINUTE: Millis = 60_000;

/// Before anything is said. There must also be a measurement for each container that runs.
const LEAST_TIME: Millis = 5 * MINUTE;

const FEWEST_MEASUREMENTS: usize = 10;

/// Far more is this many times the peak.
const OVERSIZED_AT: u64 = 3;

/// With the step that a suggestion is rounded up to, and the least saving that is worth a word.
const RESOURCES: [(&str, u64, u64); 2] = [("memory", 64, 256), ("cpus", 100, 500)];

pub fn watched_groups(state: &State) -> Vec<WatchedGroup> {
    let groups = state
        .sampled_clusters()
        .iter()
        .flat_map(|name| state.clusters()[name].groups.iter().map(move |group| (name, group)));
    let may_move = state.may_consolidate();
    let watched = |(cluster, (name, group)): (&Name, (&Name, &Group))| {
        Some(WatchedGroup {
            cluster: cluster.to_string(),
            group: name.to_string(),
            metric: group.metric.clone()?,
            extensions: Vec::from_iter(
                (may_move && group.mobility == Mobility::UnlessPinned)
                    .then(|| Extension { name: "needs-pins".to_owned(), value: ExtensionValue::Flag(true) }),
            ),
        })
    };
    groups.filter_map(watched).collect()
}

/// `None` unless the group autoscales.
pub fn scaling_reason(state: &State, cluster: &Name, group: &Name) -> Option<Reason> {
    let known = state.clusters().get(cluster).filter(|cluster| cluster.is_active())?;
    let spec = &known.groups[group];
    let (autoscale, metric) = (spec.autoscale.as_ref()?, spec.metric.as_ref()?);
    let samples = state
        .index(cluster)
        .transient
        .samples
        .get(group)
        .filter(|samples| samples.is_fresh(state.now(), Some(autoscale)));
    let missing =
        || Reason::new("no-metric", format!("there is no recent sample of {metric}, so the count stays as it is"));
    Some(samples.and_then(|samples| samples.reason.clone()).unwrap_or_else(missing))
}

/// The `peak` and `oversized` of a group's status.
pub fn describe_use(state: &State, cluster: &Name, group: &Name) -> Option<(Vec<Amount>, Option<String>)> {
    let (index, record) = (state.index(cluster), &state.clusters()[cluster]);
    let peak = index.transient.peaks.get(group)?;
    let (requested, running) = (&record.groups[group].template.resources, index.members(group).running.len());
    if running == 0 || peak.subject != (record.created_at, requested.clone()) {
        return None;
    }
    let is_known = peak.last_at - peak.first_at >= LEAST_TIME && peak.measurements >= FEWEST_MEASUREMENTS.max(running);
    Some((peak.highest.to_amounts(), advice(peak, requested).filter(|_| is_known)))
}

/// Points out a group that requests far more than it uses.
fn advice(peak: &Peak, requested: &Resources) -> Option<String> {
    let oversized = RESOURCES.iter().filter_map(|(name, step, least_saving)| {
        let (request, peak) = (requested.get(name), peak.highest.get(name));
        let enough = (peak * 3 / 2).max(1).next_multiple_of(*step);
        (request >= peak * OVERSIZED_AT && request >= enough + least_saving).then(|| {
            let [request, peak, enough] = [request, peak, enough].map(|amount| describe_amount(name, amount));
            format!("reserves {name} = {request} and has used at most {peak}, so {enough} may do")
        })
    });
    let oversized: Vec<_> = oversized.collect();
    let time = describe_duration((peak.last_at - peak.first_at) / MINUTE * MINUTE);
    (!oversized.is_empty()).then(|| format!("{} (measured for {time})", oversized.join("; it ")))
}
