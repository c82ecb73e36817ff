//! What every container of a group is made from.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::checks::{Drain, Liveness, Probe};
use super::properties::Properties;
use super::resources::Resources;
use crate::base::{Name, bytes_of_texts, is_default};

pub const MAX_PORTS: usize = 32;

/// Its size is part of the template's `disk`.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Scratch {
    pub path: Option<String>,
}

/// A repeated request is compared with this, so a new field's default must mean what leaving it out has always meant.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Template {
    pub resources: Resources,
    /// `None` unless some are above the request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limits: Option<Resources>,
    #[serde(skip_serializing_if = "is_default")]
    pub is_best_effort: bool,
    pub command: Vec<String>,
    pub env: Properties,
    /// The host hides their values in what the container writes.
    #[serde(skip_serializing_if = "is_default")]
    pub secret_env: Properties,
    /// Sorted.
    pub ports: Vec<String>,
    pub devices: BTreeSet<String>,
    pub after: Option<Name>,
    pub ready: Option<Probe>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub liveness: Option<Box<Liveness>>,
    pub drain: Option<Drain>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scratch: Option<Scratch>,
    pub options: Properties,
    /// The files that the host puts into the container, and what it does with those that the container writes.
    #[serde(skip_serializing_if = "is_default")]
    pub uploads: Properties,
    #[serde(skip_serializing_if = "is_default")]
    pub output: Properties,
}

impl Template {
    /// Roughly how much memory its texts take.
    pub fn bytes(&self) -> usize {
        let probes = self.ready.iter().chain(self.drain.as_ref().map(|drain| &drain.until));
        let probes = probes.chain(self.liveness.as_ref().map(|liveness| &liveness.probe));
        let probes = probes.flat_map(|probe| probe.contains.iter().chain([&probe.url]));
        let texts = self.command.iter().chain(probes).chain(self.drain.as_ref().map(|drain| &drain.signal));
        let texts = texts.chain(self.scratch.iter().flat_map(|scratch| &scratch.path));
        let properties =
            [&self.env, &self.secret_env, &self.options, &self.uploads, &self.output].into_iter().flatten();
        bytes_of_texts(texts.chain(properties.flat_map(|(name, value)| [name, value])))
    }

    /// What a container requests, and its limits if they are higher.
    pub fn request_and_limits(&self) -> (Resources, Option<Resources>) {
        if self.is_best_effort {
            (Resources::default(), Some(self.resources.clone()))
        } else {
            (self.resources.clone(), self.limits.clone())
        }
    }

    /// The first field that differs, as a user would name it. Values stay out of it, since they may be secret.
    /// The liveness check and the drain step are no part of a running container, so they can change freely.
    pub fn first_difference(&self, other: &Self) -> Option<String> {
        let resource = |name: &&str| self.resources.get(name) != other.resources.get(name);
        let resources = self.resources.iter().chain(other.resources.iter()).map(|(name, _)| name).find(resource);
        let key = |ours: &Properties, theirs: &Properties| {
            ours.keys().chain(theirs.keys()).find(|key| ours.get(*key) != theirs.get(*key)).cloned()
        };
        let plain = [
            ("limits", self.limits != other.limits),
            ("best_effort", self.is_best_effort != other.is_best_effort),
            ("command", self.command != other.command),
            ("ports", self.ports != other.ports),
            ("devices", self.devices != other.devices),
            ("after", self.after != other.after),
            ("ready", self.ready != other.ready),
            ("scratch", self.scratch != other.scratch),
            ("uploads", self.uploads != other.uploads),
            ("output", self.output != other.output),
        ];
        (resources.map(|name| format!("resources.{name}")))
            .or_else(|| plain.iter().find(|(_, differs)| *differs).map(|(field, _)| (*field).to_owned()))
            .or_else(|| key(&self.env, &other.env).map(|name| format!("env.{name}")))
            .or_else(|| key(&self.secret_env, &other.secret_env).map(|name| format!("secret_env.{name}")))
            .or_else(|| key(&self.options, &other.options).map(|name| format!("options.{name}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_difference_is_named_without_its_value() {
        let plain = Template { resources: Resources::of_memory(1), ..Template::default() };
        let secret = Template { env: [("KEY".into(), "hunter2".into())].into(), ..plain.clone() };
        let larger = Template { resources: Resources::of_memory(2), ..plain.clone() };
        let differences = [&plain, &secret, &larger].map(|other| plain.first_difference(other));
        assert_eq!(differences, [None, Some("env.KEY".into()), Some("resources.memory".into())]);
    }
}
