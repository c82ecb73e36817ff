//! Acts on the host's samples: it resizes groups, and stops clusters that are idle.
//!
//! Nothing here runs on a timer, so a metric that is missing changes nothing.

mod policy;
mod window;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

pub use policy::Autoscale;
use policy::{Consumer, Situation};
use window::Window;

use crate::clusters::{self, Phase, align_sidecars};
use crate::config::describe_duration;
use crate::contract::{Millis, Reason, Refusal, Sample, WatchedGroup};
use crate::ids::{ContainerId, Name};
use crate::manager::{Manager, counted};
use crate::resources::{Resources, describe_amount};
use crate::{extensions, refusal};

/// After a silence longer than this, and than its window, a group's samples start afresh.
const LONGEST_SILENCE: Millis = 60_000;

const MOST_CONSUMERS: usize = 10_000;

/// What the samples have shown of a group. It is not stored: after a restart, each window must fill again.
pub struct Gauge {
    highest: Window<u32>,
    lowest: Window<Reverse<u32>>,
    sampled_at: Millis,
    was_at_count: bool,
    pub idle: BTreeSet<ContainerId>,
    pub idle_since: Option<Millis>,
    reason: Option<Reason>,
}

impl Gauge {
    fn new(count: u32, now: Millis) -> Self {
        Self {
            highest: Window::new(count),
            lowest: Window::new(Reverse(count)),
            sampled_at: now,
            was_at_count: false,
            idle: BTreeSet::new(),
            idle_since: None,
            reason: None,
        }
    }

    fn is_fresh(&self, now: Millis, autoscale: Option<&Autoscale>) -> bool {
        now <= self.sampled_at + LONGEST_SILENCE.max(autoscale.map_or(0, |autoscale| autoscale.down_window))
    }
}

impl Manager {
    /// Keeps the list of clusters to sample up to date.
    pub fn note_watch(&mut self, name: &Name) {
        let cluster = &self.records.clusters[name];
        if cluster.is_active() && cluster.groups.values().any(|group| group.metric.is_some()) {
            self.watched.insert(name.clone());
        } else {
            self.watched.remove(name);
        }
    }

    /// After a change of the spec, the windows fill again. Which containers are idle has not changed.
    pub fn restart_gauges(&mut self, name: &Name) {
        let groups = &self.records.clusters[name].groups;
        self.rosters.entry(name.clone()).or_default().gauges.retain(|group, gauge| {
            let Some(group) = groups.get(group) else { return false };
            *gauge = Gauge { idle: std::mem::take(&mut gauge.idle), ..Gauge::new(group.count, gauge.sampled_at) };
            true
        });
    }

    pub fn watched_groups(&self) -> Vec<WatchedGroup> {
        let groups = self
            .watched
            .iter()
            .flat_map(|name| self.records.clusters[name].groups.iter().map(move |group| (name, group)));
        let watched = |(cluster, (name, group)): (&Name, (&Name, &clusters::Group))| {
            Some(WatchedGroup {
                cluster: cluster.to_string(),
                group: name.to_string(),
                metric: group.metric.clone()?,
                extensions: Vec::new(),
            })
        };
        groups.filter_map(watched).collect()
    }

    pub fn report(&mut self, cluster: &str, group: &str, sample: Sample) -> Result<(), Refusal> {
        let known = self.records.clusters.get(cluster).ok_or_else(|| clusters::unknown(cluster))?;
        let unwatched = || refusal::not_found(format!("cluster {cluster} has no group {group:?} with a metric"));
        let spec = known.groups.get(group).filter(|group| group.metric.is_some()).ok_or_else(unwatched)?;
        let consumers = servable(&sample)?;
        if !known.is_active() || known.is_paused {
            return Ok(());
        }
        let (cluster, group, now) = (Name::from(cluster), Name::from(group), self.now);
        let idle = sample.idle.iter().filter_map(|name| self.find_container(name)).collect();
        let roster = self.rosters.entry(cluster.clone()).or_default();
        let members = roster.members(&group);
        // What has not started has not been measured.
        let is_complete = sample.is_complete && members.count() as usize == members.running.len();
        let is_at_count = members.running.len() >= spec.count as usize;
        let is_wanted = |consumer: &Consumer| consumer.wanted > 0;
        let is_idle = is_complete && !consumers.iter().any(is_wanted) && known.runs().is_empty();

        let earlier = roster.gauges.remove(&group).filter(|gauge| gauge.is_fresh(now, spec.autoscale.as_ref()));
        let mut gauge = earlier.unwrap_or_else(|| Gauge::new(spec.count, now));
        let has_settled = std::mem::replace(&mut gauge.was_at_count, is_at_count) && is_at_count;
        (gauge.sampled_at, gauge.idle) = (now, idle);
        gauge.idle_since = is_idle.then(|| gauge.idle_since.unwrap_or(now));
        self.autoscale(&cluster, &group, &mut gauge, &consumers, is_complete, has_settled);
        self.roster_mut(&cluster).gauges.insert(group, gauge);
        self.stop_if_idle(&cluster);
        Ok(())
    }

    fn autoscale(
        &mut self,
        cluster: &Name,
        name: &Name,
        gauge: &mut Gauge,
        consumers: &[Consumer],
        is_complete: bool,
        has_settled: bool,
    ) {
        let group = &self.records.clusters[cluster].groups[name];
        let Some(policy) = &group.autoscale else { return };
        let (count, mut grown_for) = (group.count, group.grown_for.clone());
        let by_name: BTreeMap<_, _> = consumers.iter().map(|consumer| (&consumer.name, consumer)).collect();
        let has_room = grown_for.len() <= MOST_CONSUMERS;
        // A consumer is given up on only for as long as what it has stays the same.
        grown_for.retain(|name, granted| match by_name.get(name) {
            Some(consumer) => consumer.granted == Some(*granted),
            None => !is_complete && has_room,
        });
        let asked = policy.recommend(consumers, Situation { count, has_settled, grown_for: &grown_for });
        let asked = asked.max(if is_complete { count.min(group.is_needed.into()) } else { count });
        let at_most = gauge.highest.push(self.now, asked, policy.down_window);
        let Reverse(at_least) = gauge.lowest.push(self.now, Reverse(asked), policy.up_window);
        let new_count = count.min(at_most).max(at_least).max(count.min(group.is_needed.into()));

        let load = describe_amount("", consumers.iter().fold(0, |load, consumer| consumer.wanted.saturating_add(load)));
        let summary = format!("the load is {load}, at a target of {} a container", describe_amount("", policy.target));
        let (code, detail) = match asked.cmp(&new_count) {
            std::cmp::Ordering::Less => (
                "stabilising",
                format!("; it shrinks if that lasts for down_window = {}", describe_duration(policy.down_window)),
            ),
            std::cmp::Ordering::Greater => (
                "stabilising",
                format!("; it grows if that lasts for up_window = {}", describe_duration(policy.up_window)),
            ),
            _ if !is_complete => ("unmeasured", "; not everything could be measured, so it does not shrink".to_owned()),
            _ if has_settled && !grown_for.is_empty() => (
                "no-gain",
                "; the last growth gave an application nothing, so it does not grow for that one".to_owned(),
            ),
            _ => ("steady", String::new()),
        };
        gauge.reason = Some(Reason::new(code, format!("{summary}{detail}")));

        if new_count > count {
            let short = consumers.iter().filter(|consumer| consumer.is_short());
            grown_for.extend(short.filter_map(|consumer| Some((consumer.name.clone(), consumer.granted?))));
            gauge.was_at_count = false;
        }
        if new_count != count || grown_for != group.grown_for {
            let groups = &mut self.records.clusters.edit(cluster).groups;
            groups.entry(name.clone()).and_modify(|group| (group.count, group.grown_for) = (new_count, grown_for));
            align_sidecars(groups);
        }
        if new_count != count {
            let message = format!(
                "group {name} of cluster {cluster} goes from {count} to {}: {summary}",
                counted(new_count as usize, "container")
            );
            self.log_event("autoscaled", Some(cluster), message);
            self.revise(cluster);
        }
    }

    fn stop_if_idle(&mut self, name: &Name) {
        let cluster = &self.records.clusters[name];
        let Some(limit) = cluster.terms.stop_after_idle else { return };
        let has_been_idle = |(group_name, group): (&Name, &clusters::Group)| {
            let gauge = self.rosters[name]
                .gauges
                .get(group_name)
                .filter(|gauge| gauge.is_fresh(self.now, group.autoscale.as_ref()));
            group.metric.is_none()
                || gauge.is_some_and(|gauge| gauge.idle_since.is_some_and(|since| gauge.sampled_at >= since + limit))
        };
        if cluster.groups.iter().all(has_been_idle) {
            let message = format!("cluster {name} has been idle for stop_after_idle = {}", describe_duration(limit));
            self.log_event("cluster-idle", Some(name), message);
            self.set_phase(name, Phase::Stopping(None));
        }
    }

    /// `None` unless the group autoscales.
    pub fn scaling_reason(&self, cluster: &Name, group: &Name) -> Option<Reason> {
        let known = self.records.clusters.get(cluster).filter(|cluster| cluster.is_active())?;
        let spec = &known.groups[group];
        let (autoscale, metric) = (spec.autoscale.as_ref()?, spec.metric.as_ref()?);
        let gauge = self.rosters[cluster].gauges.get(group).filter(|gauge| gauge.is_fresh(self.now, Some(autoscale)));
        let missing =
            || Reason::new("no-metric", format!("there is no recent sample of {metric}, so the count stays as it is"));
        Some(gauge.and_then(|gauge| gauge.reason.clone()).unwrap_or_else(missing))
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
