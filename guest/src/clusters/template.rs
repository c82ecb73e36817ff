//! What every container of a group is made from.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Groups;
use super::checks::{Drain, Liveness, Probe};
use super::spec::LONGEST_NAME;
use crate::containers::variables;
use crate::contract::{self, Amount, Properties, Refusal, bytes_of_texts, from_properties};
use crate::extensions;
use crate::ids::Name;
use crate::journal::is_default;
use crate::refusal::invalid;
use crate::resources::Resources;
use crate::usage;

pub const MAX_PORTS: usize = 32;
const MAX_DEVICES: u64 = 1024;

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
}

impl Template {
    /// Roughly how much memory its texts take.
    pub fn bytes(&self) -> usize {
        let probes = self.ready.iter().chain(self.drain.as_ref().map(|drain| &drain.until));
        let probes = probes.chain(self.liveness.as_ref().map(|liveness| &liveness.probe));
        let probes = probes.flat_map(|probe| probe.contains.iter().chain([&probe.url]));
        let texts = self.command.iter().chain(probes).chain(self.drain.as_ref().map(|drain| &drain.signal));
        let texts = texts.chain(self.scratch.iter().flat_map(|scratch| &scratch.path));
        bytes_of_texts(texts.chain(self.env.iter().chain(&self.options).flat_map(|(name, value)| [name, value])))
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
        ];
        (resources.map(|name| format!("resources.{name}")))
            .or_else(|| plain.iter().find(|(_, differs)| *differs).map(|(field, _)| (*field).to_owned()))
            .or_else(|| key(&self.env, &other.env).map(|name| format!("env.{name}")))
            .or_else(|| key(&self.options, &other.options).map(|name| format!("options.{name}")))
    }
}

/// `main` is the template of the group that this is a sidecar of.
pub fn template(spec: contract::Template, earlier: &Groups, main: Option<&Template>) -> Result<Template, Refusal> {
    extensions::refuse_any(&spec.extensions)?;
    let mut resources = Resources::request(&spec.resources)?;
    if main.is_some_and(|main| main.is_best_effort || spec.best_effort) {
        return Err(invalid("best_effort: such a container can neither have a sidecar nor be one"));
    }
    // Following only earlier groups rules out cycles.
    let leader = |name: &str| {
        earlier.get(name).ok_or_else(|| invalid(format!("after: no group named {name:?} comes before this one")))
    };
    let leader_ports = spec.after.as_deref().map(leader).transpose()?.map(|leader| &*leader.template.ports);
    let ports = ports(spec.ports)?;
    let known = variables::example(&ports, leader_ports, main.map(|main| &*main.ports));
    let within = |field: &'static str| move |refusal: Refusal| refusal.within(field);
    let template = Template {
        scratch: spec.scratch.map(|given| scratch(given, &mut resources)).transpose().map_err(within("scratch"))?,
        limits: usage::check_limits(&resources, &spec.limits, spec.best_effort)?,
        is_best_effort: spec.best_effort,
        resources,
        command: spec.command,
        env: from_properties(spec.env),
        ports,
        after: spec.after.map(Name::from),
        devices: spec.devices.into_iter().collect(),
        ready: spec.ready.map(|given| Probe::new(given, &known)).transpose().map_err(within("ready"))?,
        liveness: spec
            .liveness
            .map(|given| Liveness::new(given, &known))
            .transpose()
            .map_err(within("liveness"))?
            .map(Box::new),
        drain: spec.drain.map(|given| Drain::new(given, &known)).transpose().map_err(within("drain"))?,
        options: from_properties(spec.options),
    };
    if let Some(name) = template.env.keys().find(|name| name.is_empty() || name.contains(['=', '\0'])) {
        return Err(invalid(format!("env: {name:?} is not a valid name for a variable")));
    }
    if template.command.iter().chain(template.env.values()).any(|text| text.contains('\0')) {
        return Err(invalid("command and env must not contain a NUL character"));
    }
    let is_countable = |name: &&String| {
        !matches!(name.as_str(), "memory" | "disk") && (1..=MAX_DEVICES * 1000).contains(&template.resources.get(name))
    };
    if let Some(name) = template.devices.iter().find(|name| !is_countable(name)) {
        return Err(invalid(format!(
            "devices: the group must ask for some {name:?}, and for at most {MAX_DEVICES} of them"
        )));
    }
    Ok(template)
}

/// For `what` runs to completion in a cluster of its own.
pub fn lone_template(what: &str, spec: contract::Template) -> Result<Template, Refusal> {
    if spec.after.is_some() || spec.drain.is_some() {
        return Err(invalid(format!(
            "{what} follows nothing and is never drained, so it can have no `after` or `drain`"
        )));
    }
    template(spec, &Groups::new(), None)
}

fn ports(names: Vec<String>) -> Result<Vec<String>, Refusal> {
    if names.len() > MAX_PORTS {
        return Err(invalid(format!("ports: a container can have {MAX_PORTS}, not {}", names.len())));
    }
    let allowed = |character: char| matches!(character, 'a'..='z' | '0'..='9' | '_');
    let mut sorted = BTreeSet::new();
    for name in names {
        let well_formed = name.starts_with(|first: char| first.is_ascii_lowercase()) && name.chars().all(allowed);
        if !well_formed || name.len() > LONGEST_NAME || sorted.contains(&name) {
            return Err(invalid(format!(
                "ports: {name:?} must be a distinct name of lower-case letters, digits and '_', such as \"http\"; \
                 Berth chooses the number"
            )));
        }
        sorted.insert(name);
    }
    Ok(sorted.into_iter().collect())
}

/// Adds its size to the request.
fn scratch(contract::Scratch { size, path }: contract::Scratch, request: &mut Resources) -> Result<Scratch, Refusal> {
    if let Some(path) = path.as_ref().filter(|path| !path.starts_with('/') || path.contains('\0')) {
        return Err(invalid(format!("the path {path:?} must be absolute")));
    }
    let disk = Amount { name: "disk".to_owned(), value: request.get("disk").saturating_add(size) };
    request.cover(&Resources::from_amounts(&[disk])?);
    Ok(Scratch { path })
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
