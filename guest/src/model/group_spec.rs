//! Checks the groups of a cluster's spec, and turns them into the form that is stored.

use super::autoscale::Autoscale;
use super::consolidation::Mobility;
use super::constraints::Placement;
use super::group::{Group, Groups, align_sidecars};
use super::names::check_name;
use super::refusal::invalid;
use super::wit::{GroupSpec, Refusal};
use super::workload::refuse_reserved_group_name;
use super::{extensions, template_spec};
use crate::base::Name;

const MAX_GROUPS: usize = 1000;

const MAX_CONTAINERS: u64 = 1_000_000;

const MAX_SIDECARS: usize = 16;

const LONGEST_METRIC: usize = 253;

pub fn check_total(groups: &Groups) -> Result<(), Refusal> {
    let most = |group: &Group| u64::from(group.autoscale.as_ref().map_or(group.count, |autoscale| autoscale.max));
    let total: u64 = groups
        .values()
        .map(|group| most(group.sidecar_of.as_ref().and_then(|main| groups.get(main)).unwrap_or(group)))
        .sum();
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
        refuse_reserved_group_name(&name)?;
        let group = group(spec, &groups).map_err(|refusal| refusal.within(format_args!("group {name}")))?;
        if let Some(main) = group.sidecar_of.as_ref().and_then(|main| groups.get_mut(main)) {
            main.sidecars.push(name.clone());
            main.pod_size.get_or_insert_with(|| main.template.resources.clone()).add(&group.template.resources, 1);
        }
        if groups.insert(name.clone(), group).is_some() {
            return Err(invalid(format!("two groups are named {name}; give each a name of its own")));
        }
    }
    align_sidecars(&mut groups);
    check_total(&groups)?;
    Ok(groups)
}

fn group(mut spec: GroupSpec, earlier: &Groups) -> Result<Group, Refusal> {
    let mobility = Mobility::take(&mut spec.extensions);
    extensions::refuse_any(&spec.extensions)?;
    if spec.metric.as_ref().is_some_and(|metric| metric.len() > LONGEST_METRIC) {
        return Err(invalid(format!("a metric's name can have {LONGEST_METRIC} bytes")));
    }
    let main = spec.sidecar_of.as_deref().map(|name| main_group(name, earlier)).transpose()?;
    let group = Group {
        position: earlier.len() as u64,
        count: spec.count,
        asked: spec.count,
        min_count: spec.min_count,
        template: template_spec::template(spec.template, earlier, main.map(|main| &main.template))?,
        placement: Placement::try_from(spec.placement)?.into(),
        sidecar_of: spec.sidecar_of.map(Name::from),
        metric: spec.metric,
        mobility,
        autoscale: spec.autoscale.map(Autoscale::try_from).transpose()?,
        ..Group::default()
    };
    if main.is_some() {
        check_sidecar(&group)?;
    } else if let Some(min_count) = group.min_count.filter(|min_count| *min_count > group.count) {
        return Err(invalid(format!("min_count ({min_count}) must not be above count ({})", group.count)));
    }
    if group.template.is_best_effort && group.min_count.is_some_and(|least| least > 0) {
        return Err(invalid("best_effort work is promised no capacity, so it can have no min_count"));
    }
    if let Some(autoscale) = &group.autoscale {
        autoscale.check_count(group.count)?;
        group.metric.as_ref().ok_or_else(|| invalid("autoscale needs a metric"))?;
    }
    Ok(group)
}

fn main_group<'a>(name: &str, earlier: &'a Groups) -> Result<&'a Group, Refusal> {
    match earlier.get(name) {
        None => Err(invalid(format!("sidecar_of: no group named {name:?} comes before this one"))),
        Some(Group { sidecar_of: Some(main), .. }) => {
            Err(invalid(format!("sidecar_of: {name} is itself a sidecar; name its group, {main}, instead")))
        }
        Some(main) if main.sidecars.len() >= MAX_SIDECARS => {
            Err(invalid(format!("sidecar_of: a group can have {MAX_SIDECARS} sidecars")))
        }
        Some(main) => Ok(main),
    }
}

fn check_sidecar(group: &Group) -> Result<(), Refusal> {
    let own = [
        ("min_count", group.min_count.is_some()),
        ("placement", !group.placement.is_default()),
        ("after", group.template.after.is_some()),
        ("drain", group.template.drain.is_some()),
        ("autoscale", group.metric.is_some()),
        ("movable", group.mobility != Mobility::Fixed),
    ];
    match own.into_iter().find(|(_, is_given)| *is_given) {
        Some((field, _)) => Err(invalid(format!("a sidecar follows its group, so `{field}` belongs there"))),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::resources::tests::amounts;
    use crate::model::wit;

    fn spec(name: &str, change: impl FnOnce(&mut GroupSpec)) -> GroupSpec {
        let template = wit::Template {
            resources: amounts(&[("memory", 1)]),
            limits: vec![],
            best_effort: false,
            command: vec![],
            env: vec![],
            ports: vec![],
            devices: vec![],
            drain: None,
            after: None,
            ready: None,
            options: vec![],
            extensions: vec![],
            liveness: None,
            scratch: None,
        };
        let placement = wit::Placement {
            require: vec![],
            prefer: vec![],
            tolerate: vec![],
            max_per_instance: None,
            spread: false,
            extensions: vec![],
        };
        let mut spec = GroupSpec {
            name: name.into(),
            count: 1,
            min_count: None,
            template,
            placement,
            sidecar_of: None,
            metric: None,
            autoscale: None,
            extensions: vec![],
        };
        change(&mut spec);
        spec
    }

    fn probe(url: &str) -> Option<wit::Probe> {
        Some(wit::Probe { url: url.into(), contains: None, extensions: Vec::new() })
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
            (vec![spec("a", |g| g.template.limits = amounts(&[("gpus", 1)]))], "limits: only memory and cpus"),
            (vec![spec("a", |g| g.template.limits = amounts(&[("memory", 0)]))], "below the request"),
            (vec![spec("a", |g| (g.template.best_effort, g.min_count) = (true, Some(1)))], "no min_count"),
            (
                vec![spec("a", |g| g.template.scratch = Some(wit::Scratch { size: 0, path: Some("tmp".into()) }))],
                "scratch: the path",
            ),
            (
                vec![spec("a", |g| g.template.scratch = Some(wit::Scratch { size: u64::MAX - 1, path: None }))],
                "too large",
            ),
            (vec![spec("run.a", |_| ())], "runs"),
            (vec![spec("a", |g| g.placement.max_per_instance = Some(0))], "max_per_instance"),
            (vec![spec("a", |g| g.template.devices = vec!["gpus".into()])], "devices"),
            (vec![spec("a", |g| g.sidecar_of = Some("a".into()))], "sidecar_of"),
            (
                vec![spec("a", |_| ()), spec("b", |g| (g.sidecar_of, g.placement.spread) = (Some("a".into()), true))],
                "`placement` belongs",
            ),
            (vec![spec("a", |g| g.count = 500_001), spec("b", |g| g.sidecar_of = Some("a".into()))], "1000002"),
        ];
        for (specs, cause) in cases {
            let message = groups(specs).err().expect(cause).message;
            assert!(message.contains(cause), "{message}");
        }
    }
}
