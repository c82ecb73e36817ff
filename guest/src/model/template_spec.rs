//! Checks a template, and turns it into the form that is stored.

use std::collections::BTreeSet;

use super::checks::{Drain, Liveness, Probe};
use super::classes::check_limits;
use super::extensions::{OUTPUT, SECRET_ENV, UPLOADS};
use super::group::Groups;
use super::names::LONGEST_NAME;
use super::properties::from_properties;
use super::refusal::invalid;
use super::resources::Resources;
use super::template::{MAX_PORTS, Scratch, Template};
use super::wit::{Amount, Refusal};
use super::{extensions, variables, wit};
use crate::base::Name;

const MAX_DEVICES: u64 = 1024;

/// `main` is the template of the group that this is a sidecar of.
pub fn template(mut spec: wit::Template, earlier: &Groups, main: Option<&Template>) -> Result<Template, Refusal> {
    let [secret_env, uploads, output] =
        [SECRET_ENV, UPLOADS, OUTPUT].map(|name| extensions::take_properties(&mut spec.extensions, name));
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
        limits: check_limits(&resources, &spec.limits, spec.best_effort)?,
        is_best_effort: spec.best_effort,
        resources,
        command: spec.command,
        env: from_properties(spec.env),
        secret_env,
        uploads,
        output,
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
    for (field, variables) in [("env", &template.env), ("secret_env", &template.secret_env)] {
        if let Some(name) = variables.keys().find(|name| name.is_empty() || name.contains(['=', '\0'])) {
            return Err(invalid(format!("{field}: {name:?} is not a valid name for a variable")));
        }
    }
    if template
        .command
        .iter()
        .chain(template.env.values())
        .chain(template.secret_env.values())
        .any(|text| text.contains('\0'))
    {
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
pub fn lone_template(what: &str, spec: wit::Template) -> Result<Template, Refusal> {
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
fn scratch(wit::Scratch { size, path }: wit::Scratch, request: &mut Resources) -> Result<Scratch, Refusal> {
    if let Some(path) = path.as_ref().filter(|path| !path.starts_with('/') || path.contains('\0')) {
        return Err(invalid(format!("the path {path:?} must be absolute")));
    }
    let disk = Amount { name: "disk".to_owned(), value: request.get("disk").saturating_add(size) };
    request.cover(&Resources::from_amounts(&[disk])?);
    Ok(Scratch { path })
}
