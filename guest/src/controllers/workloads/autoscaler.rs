//! Acts on the host's samples: it resizes groups, and stops clusters that are idle.
//!
//! Nothing here runs on a timer, so a metric that is missing changes nothing.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::algorithms::autoscaling::{Consumer, Situation, recommend_count};
use crate::base::{Name, counted, describe_duration};
use crate::controllers::stopping::endings;
use crate::model::wit::{Reason, Refusal, Sample};
use crate::model::{Group, Resources, describe_amount, extensions, refusal};
use crate::state::{ClusterChange, Phase, Samples, State};

const MOST_CONSUMERS: usize = 10_000;

pub fn report(state: &mut State, cluster: &str, group: &str, sample: Sample) -> Result<(), Refusal> {
    let known = state.clusters().get(cluster).ok_or_else(|| refusal::unknown_cluster(cluster))?;
    let unwatched = || refusal::not_found(format!("cluster {cluster} has no group {group:?} with a metric"));
    let spec = known.groups.get(group).filter(|group| group.metric.is_some()).ok_or_else(unwatched)?;
    let consumers = servable(&sample)?;
    if !known.is_active() || known.is_paused {
        return Ok(());
    }
    let (cluster, group, now) = (Name::from(cluster), Name::from(group), state.now());
    let idle = sample.idle.iter().filter_map(|name| state.find_container(name)).collect();
    let members = state.index(&cluster).members(&group);
    // What has not started has not been measured.
    let is_complete = sample.is_complete && members.count() as usize == members.running.len();
    let is_at_count = members.running.len() >= spec.count as usize;
    let is_wanted = |consumer: &Consumer| consumer.wanted > 0;
    let is_idle = is_complete && !consumers.iter().any(is_wanted) && known.runs().is_empty();

    let (count, policy) = (spec.count, spec.autoscale.clone());
    let earlier = state.cluster_transient(&cluster).samples.remove(&group);
    let earlier = earlier.filter(|samples| samples.is_fresh(now, policy.as_ref()));
    let mut samples = earlier.unwrap_or_else(|| Samples::new(count, now));
    let has_settled = std::mem::replace(&mut samples.was_at_count, is_at_count) && is_at_count;
    (samples.sampled_at, samples.idle) = (now, idle);
    samples.idle_since = is_idle.then(|| samples.idle_since.unwrap_or(now));
    autoscale(state, &cluster, &group, &mut samples, &consumers, is_complete, has_settled);
    state.cluster_transient(&cluster).samples.insert(group, samples);
    stop_if_idle(state, &cluster);
    Ok(())
}

fn autoscale(
    state: &mut State,
    cluster: &Name,
    name: &Name,
    samples: &mut Samples,
    consumers: &[Consumer],
    is_complete: bool,
    has_settled: bool,
) {
    let group = &state.clusters()[cluster].groups[name];
    let Some(policy) = &group.autoscale else { return };
    let (count, mut grown_for) = (group.count, group.grown_for.clone());
    let by_name: BTreeMap<_, _> = consumers.iter().map(|consumer| (&consumer.name, consumer)).collect();
    let is_short_list = grown_for.len() <= MOST_CONSUMERS;
    // A consumer is given up on only for as long as what it has stays the same.
    grown_for.retain(|name, granted| match by_name.get(name) {
        Some(consumer) => consumer.granted == Some(*granted),
        None => !is_complete && is_short_list,
    });
    let asked = recommend_count(policy, consumers, Situation { count, has_settled, grown_for: &grown_for });
    // A group that a run needs keeps one container.
    let least = count.min(group.is_needed.into());
    let asked = asked.max(if is_complete { least } else { count });
    let at_most = samples.highest.push(state.now(), asked, policy.down_window);
    let Reverse(at_least) = samples.lowest.push(state.now(), Reverse(asked), policy.up_window);
    let new_count = count.min(at_most).max(at_least).max(least);

    let load = describe_amount("", consumers.iter().fold(0, |load, consumer| consumer.wanted.saturating_add(load)));
    let summary = format!("the load is {load}, at a target of {} a container", describe_amount("", policy.target));
    let (code, detail) = match asked.cmp(&new_count) {
        std::cmp::Ordering::Less => (
            "stabilising",
            format!("; it shrinks if that lasts for down_window = {}", describe_duration(policy.down_window)),
        ),
        std::cmp::Ordering::Greater => {
            ("stabilising", format!("; it grows if that lasts for up_window = {}", describe_duration(policy.up_window)))
        }
        _ if !is_complete => ("unmeasured", "; not everything could be measured, so it does not shrink".to_owned()),
        _ if has_settled && !grown_for.is_empty() => {
            ("no-gain", "; the last growth gave an application nothing, so it does not grow for that one".to_owned())
        }
        _ => ("steady", String::new()),
    };
    samples.reason = Some(Reason::new(code, format!("{summary}{detail}")));

    if new_count > count {
        let short = consumers.iter().filter(|consumer| consumer.is_short());
        grown_for.extend(short.filter_map(|consumer| Some((consumer.name.clone(), consumer.granted?))));
        samples.was_at_count = false;
    }
    if new_count != count || grown_for != group.grown_for {
        state.change_cluster(cluster, ClusterChange::Autoscaled { group: name.clone(), count: new_count, grown_for });
    }
    if new_count != count {
        let message = format!(
            "group {name} of cluster {cluster} goes from {count} to {}: {summary}",
            counted(new_count as usize, "container")
        );
        state.log_event("autoscaled", Some(cluster), message);
    }
}

fn stop_if_idle(state: &mut State, name: &Name) {
    let cluster = &state.clusters()[name];
    let Some(limit) = cluster.settings.stop_after_idle else { return };
    let has_been_idle = |(group_name, group): (&Name, &Group)| {
        let samples = state
            .index(name)
            .transient
            .samples
            .get(group_name)
            .filter(|samples| samples.is_fresh(state.now(), group.autoscale.as_ref()));
        group.metric.is_none()
            || samples
                .is_some_and(|samples| samples.idle_since.is_some_and(|since| samples.sampled_at >= since + limit))
    };
    if cluster.groups.iter().all(has_been_idle) {
        let message = format!("cluster {name} has been idle for stop_after_idle = {}", describe_duration(limit));
        state.log_event("cluster-idle", Some(name), message);
        endings::set_phase(state, name, Phase::Stopping(None));
    }
}

/// The consumers that one of the group's containers could serve. Growing for any other would be of no use.
fn servable(sample: &Sample) -> Result<Vec<Consumer>, Refusal> {
    extensions::refuse_any(&sample.extensions)?;
    if sample.consumers.len() > MOST_CONSUMERS {
        return Err(refusal::limit(format!("a sample can have {MOST_CONSUMERS} consumers")));
    }
    let offer = Resources::offer(&sample.offer)?;
    let mut consumers = Vec::new();
    for consumer in &sample.consumers {
        extensions::refuse_any(&consumer.extensions)?;
        if offer.fits(&Resources::from_amounts(&consumer.needs)?) {
            consumers.push(Consumer {
                name: consumer.name.clone(),
                wanted: consumer.wanted,
                granted: consumer.granted,
            });
        }
    }
    Ok(consumers)
}
