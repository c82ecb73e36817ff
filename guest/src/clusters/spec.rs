//! Checks a cluster's spec, and turns it into the form that is stored.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Groups;
use crate::containers::variables;
use crate::contract::{self, GroupSpec, Properties, Refusal, from_properties};
use crate::extensions;
use crate::ids::Name;
use crate::refusal::invalid;
use crate::resources::Resources;

const MAX_GROUPS: usize = 1000;
const MAX_CONTAINERS: u64 = 1_000_000;
const MAX_PORTS: usize = 32;
const LONGEST_NAME: usize = 63;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Group {
    /// Its place in the spec.
    pub position: usize,
    pub count: u32,
    /// `None` follows the count.
    pub min_count: Option<u32>,
    pub template: Template,
}

impl Group {
    pub fn min_count(&self) -> u32 {
        self.min_count.unwrap_or(self.count)
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Probe {
    pub url: String,
    pub contains: Option<String>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Template {
    pub resources: Resources,
    pub command: Vec<String>,
    pub env: Properties,
    /// Sorted.
    pub ports: Vec<String>,
    pub after: Option<Name>,
    pub ready: Option<Probe>,
    pub options: Properties,
}

impl Template {
    /// The first field that differs, as a user would name it. Values stay out of it, since they may be secret.
    pub fn first_difference(&self, other: &Self) -> Option<String> {
        let resource = |name: &&str| self.resources.get(name) != other.resources.get(name);
        let resources = self.resources.iter().chain(other.resources.iter()).map(|(name, _)| name).find(resource);
        let key = |ours: &Properties, theirs: &Properties| {
            ours.keys().chain(theirs.keys()).find(|key| ours.get(*key) != theirs.get(*key)).cloned()
        };
        let plain = [
            ("command", self.command != other.command),
            ("ports", self.ports != other.ports),
            ("after", self.after != other.after),
            ("ready", self.ready != other.ready),
        ];
        (resources.map(|name| format!("resources.{name}")))
            .or_else(|| plain.iter().find(|(_, differs)| *differs).map(|(field, _)| (*field).to_owned()))
            .or_else(|| key(&self.env, &other.env).map(|name| format!("env.{name}")))
            .or_else(|| key(&self.options, &other.options).map(|name| format!("options.{name}")))
    }
}

/// Names end up in container ids, URLs and folder names.
pub fn check_name(what: &str, name: &str) -> Result<(), Refusal> {
    let allowed = |character: char| character.is_ascii_alphanumeric() || "-_.".contains(character);
    let starts_well = name.starts_with(|first: char| first.is_ascii_alphanumeric());
    if starts_well && name.len() <= LONGEST_NAME && name.chars().all(allowed) {
        return Ok(());
    }
    let shown: String = name.chars().take(2 * LONGEST_NAME).collect();
    Err(invalid(format!(
        "{shown:?} is not a valid {what} name: use up to {LONGEST_NAME} letters, digits, '-', '_' and '.', \
         starting with a letter or digit"
    )))
}

pub fn check_total(groups: &Groups) -> Result<(), Refusal> {
    let total: u64 = groups.values().map(|group| u64::from(group.count)).sum();
    if total > MAX_CONTAINERS {
        return Err(invalid(format!(
            "a cluster can have {MAX_CONTAINERS} containers, but the counts add up to {total}"
        )));
    }
    Ok(())
}

pub fn groups(specs: Vec<GroupSpec>) -> Result<Groups, Refusal> {
    if !(1..=MAX_GROUPS).contains(&specs.len()) {
        return Err(invalid(format!("a cluster needs from 1 to {MAX_GROUPS} groups, not {}", specs.len())));
    }
    let mut groups = Groups::new();
    for spec in specs {
        check_name("group", &spec.name)?;
        let name = Name::from(spec.name.as_str());
        let group = group(spec, &groups).map_err(|refusal| refusal.within(format_args!("group {name}")))?;
        if groups.insert(name.clone(), group).is_some() {
            return Err(invalid(format!("two groups are named {name}; give each a name of its own")));
        }
    }
    check_total(&groups)?;
    Ok(groups)
}

fn group(spec: GroupSpec, earlier: &Groups) -> Result<Group, Refusal> {
    extensions::refuse_any(&spec.extensions)?;
    if let Some(min_count) = spec.min_count.filter(|min_count| *min_count > spec.count) {
        return Err(invalid(format!("min_count ({min_count}) must not be above count ({})", spec.count)));
    }
    let template = template(spec.template, earlier)?;
    Ok(Group { position: earlier.len(), count: spec.count, min_count: spec.min_count, template })
}

fn template(spec: contract::Template, earlier: &Groups) -> Result<Template, Refusal> {
    extensions::refuse_any(&spec.extensions)?;
    let template = Template {
        resources: Resources::request(&spec.resources)?,
        command: spec.command,
        env: from_properties(spec.env),
        ports: ports(spec.ports)?,
        after: spec.after.map(Name::from),
        ready: spec.ready.map(|probe| Probe { url: probe.url, contains: probe.contains }),
        options: from_properties(spec.options),
    };
    if let Some(name) = template.env.keys().find(|name| name.is_empty() || name.contains(['=', '\0'])) {
        return Err(invalid(format!("env: {name:?} is not a valid name for a variable")));
    }
    if template.command.iter().chain(template.env.values()).any(|text| text.contains('\0')) {
        return Err(invalid("command and env must not contain a NUL character"));
    }
    // Following only earlier groups rules out cycles.
    let leader = |name| {
        earlier.get(name).ok_or_else(|| invalid(format!("after: no group named {name:?} comes before this one")))
    };
    let leader_ports = template.after.as_ref().map(leader).transpose()?.map(|leader| &*leader.template.ports);
    if let Some(probe) = &template.ready {
        check_probe(&probe.url, &variables::example(&template.ports, leader_ports))?;
    }
    Ok(template)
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

fn check_probe(url: &str, known: &Properties) -> Result<(), Refusal> {
    if !url.starts_with("tcp://") && !url.starts_with("http://") {
        return Err(invalid(format!("ready: the url {url:?} must start with tcp:// or http://")));
    }
    if variables::fill(url, known).contains("${") {
        let names = known.keys().cloned().collect::<Vec<_>>().join(", ");
        return Err(invalid(format!("ready: the url {url:?} has an unknown variable; this group has {names}")));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::resources::tests::amounts;

    fn spec(name: &str, change: impl FnOnce(&mut GroupSpec)) -> GroupSpec {
        let template = contract::Template {
            resources: amounts(&[("memory", 1)]),
            command: vec![],
            env: vec![],
            ports: vec![],
            after: None,
            ready: None,
            options: vec![],
            extensions: vec![],
        };
        let mut spec = GroupSpec { name: name.into(), count: 1, min_count: None, template, extensions: vec![] };
        change(&mut spec);
        spec
    }

    fn probe(url: &str) -> Option<contract::Probe> {
        Some(contract::Probe { url: url.into(), contains: None })
    }

    #[test]
    fn names_that_could_escape_a_folder_or_a_url_are_refused() {
        for name in ["../x", "", ".", "-a", "a/b", "a b", "é", &"a".repeat(64)] {
            assert!(check_name("cluster", name).is_err(), "{name}");
        }
        assert_eq!(check_name("cluster", "Etl_2.night-1"), Ok(()));
    }

    #[test]
    fn each_bad_spec_is_refused_with_its_cause() {
        let cases = [
            (vec![], "groups"),
            (vec![spec("a", |_| ()), spec("a", |_| ())], "two groups"),
            (vec![spec("a", |g| g.count = 600_000), spec("b", |g| g.count = 400_001)], "1000001"),
            (vec![spec("a", |g| g.min_count = Some(2))], "group a: min_count"),
            (vec![spec("a", |g| g.template.after = Some("a".into()))], "after"),
            (vec![spec("a", |g| g.template.ports = vec!["8080".into()])], "ports"),
            (vec![spec("a", |g| g.template.command = vec!["\0".into()])], "NUL"),
            (vec![spec("a", |g| g.template.ready = probe("ftp://x"))], "tcp://"),
            (vec![spec("a", |g| g.template.ready = probe("tcp://x:${BERTH_PORT_UI}"))], "unknown variable"),
        ];
        for (specs, cause) in cases {
            let message = groups(specs).err().expect(cause).message;
            assert!(message.contains(cause), "{message}");
        }
    }

    #[test]
    fn a_difference_is_named_without_its_value() {
        let plain = Template { resources: Resources::of_memory(1), ..Template::default() };
        let secret = Template { env: [("KEY".into(), "hunter2".into())].into(), ..plain.clone() };
        let larger = Template { resources: Resources::of_memory(2), ..plain.clone() };
        let differences = [&plain, &secret, &larger].map(|other| plain.first_difference(other));
        assert_eq!(differences, [None, Some("env.KEY".into()), Some("resources.memory".into())]);
    }
}
