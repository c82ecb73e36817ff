//! A group as it is stored.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::autoscale::Autoscale;
use super::consolidation::Mobility;
use super::constraints::{Ask, Constraints, Placement, Scope, tag};
use super::devices::DeviceNeed;
use super::resources::Resources;
use super::template::Template;
use super::workload::Role;
use crate::base::{Millis, Name, is_default};

pub type Groups = BTreeMap<Name, Group>;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Group {
    #[serde(skip)]
    pub role: Role,
    /// Its place in the spec. Runs come after that, in the order of their arrival.
    pub position: u64,
    pub count: u32,
    /// The spec's count. Only the autoscaler, or resizing a group that has one, makes the two differ.
    pub asked: u32,
    /// `None` follows the spec's count.
    pub min_count: Option<u32>,
    pub template: Template,
    #[serde(skip_serializing_if = "Placement::is_default")]
    pub placement: Rc<Placement>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sidecar_of: Option<Name>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sidecars: Vec<Name>,
    /// With its sidecars, if it has any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_size: Option<Resources>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metric: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub autoscale: Option<Autoscale>,
    /// The consumers that it last grew for, with what each had been granted then.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub grown_for: BTreeMap<String, u64>,
    /// For a run: a group of its cluster that it can do nothing without.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub needs: Option<Name>,
    /// A run under way needs it, so it keeps one container at least.
    #[serde(skip_serializing_if = "is_default")]
    pub is_needed: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub mobility: Mobility,
    /// How long its containers are expected to last at most, by a timeout or the history.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lifetime: Option<Millis>,
}

impl Group {
    pub fn min_count(&self) -> u32 {
        let least = self.min_count.unwrap_or(self.asked).max(self.is_needed.into());
        if self.template.is_best_effort { 0 } else { least.min(self.count) }
    }

    /// Whether the scheduler finds its capacity. A sidecar's comes with its group's.
    pub fn is_planned(&self) -> bool {
        self.sidecar_of.is_none() && !self.template.is_best_effort
    }

    /// Of one pod.
    pub fn size(&self) -> &Resources {
        self.pod_size.as_ref().unwrap_or(&self.template.resources)
    }

    /// This group, and then its sidecars.
    pub fn pod<'a>(&'a self, groups: &'a Groups) -> impl Iterator<Item = &'a Self> {
        [self].into_iter().chain(self.sidecars.iter().filter_map(|name| groups.get(name)))
    }

    pub fn ask(&self, groups: &Groups, cluster: &str, name: &str, scope: Scope) -> Ask {
        let devices = self.pod(groups).flat_map(|Self { template, .. }| {
            template
                .devices
                .iter()
                .map(|name| DeviceNeed { resource: name.clone(), amount: template.resources.get(name) })
        });
        Ask {
            size: self.size().clone(),
            lifetime: self.lifetime,
            constraints: Constraints {
                placement: self.placement.clone(),
                scope,
                tag: self.placement.is_tallied().then(|| tag(cluster, name)),
                ports: self.pod(groups).map(|member| member.template.ports.len() as u32).sum(),
                devices: devices.collect(),
            },
        }
    }

    /// Roughly how much memory its texts take.
    pub fn bytes(&self) -> usize {
        self.template.bytes() + self.placement.bytes()
    }

    /// The first setting that differs and that a running container cannot take on, as a user would name it.
    pub fn first_difference(&self, other: &Self) -> Option<String> {
        let plain = [
            ("placement", self.placement != other.placement),
            ("sidecar_of", self.sidecar_of != other.sidecar_of),
            ("the set of sidecars", self.sidecars != other.sidecars),
        ];
        let plain = || plain.iter().find(|(_, differs)| *differs).map(|(field, _)| (*field).to_owned());
        self.template.first_difference(&other.template).or_else(plain)
    }
}

/// Marks the groups that runs need, and has one that autoscales start at once. It must follow every change of the runs.
pub fn align_with_runs(groups: &mut Groups) {
    let needed: Vec<Name> = groups.values().filter_map(|group| group.needs.clone()).collect();
    for (name, group) in groups.iter_mut() {
        group.is_needed = needed.contains(name);
        if let Some(autoscale) = group.autoscale.as_ref().filter(|_| group.is_needed) {
            group.count = group.count.max(1).min(autoscale.max);
        }
    }
    align_sidecars(groups);
}

/// Gives sidecars the counts of their groups. It must follow every change of those.
pub fn align_sidecars(groups: &mut Groups) {
    let mains: Vec<_> = groups.values().filter(|group| !group.sidecars.is_empty()).cloned().collect();
    for main in mains {
        for name in &main.sidecars {
            if let Some(sidecar) = groups.get_mut(name) {
                (sidecar.count, sidecar.asked, sidecar.min_count) = (main.count, main.asked, main.min_count);
            }
        }
    }
}

pub fn bytes_of_groups(groups: &Groups) -> usize {
    groups.values().map(|group| group.bytes() + size_of_val(group)).sum()
}

/// Whether another of the groups starts after this one.
pub fn has_followers(groups: &Groups, name: &Name) -> bool {
    groups.values().any(|other| other.template.after.as_ref() == Some(name))
}
