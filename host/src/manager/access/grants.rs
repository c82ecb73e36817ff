//! What a tenant's token may ask for. Whatever could reach past its own containers has to be granted.

use std::collections::BTreeMap;

use super::caller::Caller;
use super::role::forbidden;
use crate::backends::client::RuntimeClient;
use crate::backends::runtimes::docker::check_mounts;
use crate::config::Tenant;
use crate::model::contract::{Property, Refusal, Template};

/// They have their effect within the container.
const HARMLESS_OPTIONS: [&str; 2] = ["workdir", "java_options"];

/// NVIDIA's runtime reads it, and would hand over GPUs that others hold.
const DEVICE_VARIABLE: &str = "NVIDIA_VISIBLE_DEVICES";

impl Caller {
    pub fn check_priority(&self, priority: i32) -> Result<(), Refusal> {
        match self.grants() {
            Some((name, Tenant { max_priority, .. })) if priority > *max_priority => {
                Err(forbidden(format!("priority {priority} is above tenants.{name}.max_priority = {max_priority}")))
            }
            _ => Ok(()),
        }
    }

    /// Call it before anything looks at a path in the request.
    pub fn check_runtime(&self, runtime: &RuntimeClient) -> Result<(), Refusal> {
        let is_exposed = |tenant: &Tenant| runtime.is_local() || runtime.has_local_pool(tenant.pools.as_deref());
        match self.grants() {
            Some((name, tenant)) if is_exposed(tenant) && !tenant.allow_process_runtime => Err(forbidden(format!(
                "the process runtime is no security boundary, so it runs no tenant's work; \
                     an operator who trusts this one can set tenants.{name}.allow_process_runtime = true"
            ))),
            _ => Ok(()),
        }
    }

    /// Every tenant may have the `usual` options.
    pub fn check_template(&self, template: &Template, usual: &BTreeMap<String, String>) -> Result<(), Refusal> {
        let Some((name, tenant)) = self.grants() else { return Ok(()) };

        for option in template.options.iter().filter(|option| usual.get(&option.name) != Some(&option.value)) {
            check_option(name, tenant, option).map_err(forbidden)?;
        }
        let probes = template.ready.iter().chain(template.liveness.iter().map(|liveness| &liveness.probe));
        let mut probes = probes.chain(template.drain.iter().map(|drain| &drain.until));
        if let Some(probe) = probes.find(|probe| !leads_to_own_port(&probe.url)) {
            return Err(forbidden(format!(
                "the server would connect to {:?}; a tenant's probe must name its own port, \
                 as in http://${{BERTH_HOST}}:${{BERTH_PORT_HTTP}}/health",
                probe.url
            )));
        }
        if template.env.iter().chain(template.secret_env()).any(|variable| variable.name == DEVICE_VARIABLE) {
            return Err(forbidden(format!("a tenant cannot set {DEVICE_VARIABLE}; ask for the resource `gpus`")));
        }
        Ok(())
    }
}

fn check_option(tenant_name: &str, tenant: &Tenant, Property { name, value }: &Property) -> Result<(), String> {
    let (patterns, setting) = match name.as_str() {
        harmless if HARMLESS_OPTIONS.contains(&harmless) => return Ok(()),
        "mounts" => return check_mounts(value, &tenant.mounts, &format!("tenants.{tenant_name}.mounts")),
        "image" => (Some(&tenant.images), "images".to_owned()),
        _ => (tenant.options.get(name), format!("options.{name}")),
    };
    if patterns.into_iter().flatten().any(|pattern| covers(pattern, value)) {
        return Ok(());
    }
    Err(format!("the {name} {value:?} is not in the server's tenants.{tenant_name}.{setting}"))
}

/// A last `*` stands for any ending, but for one that goes up a level or adds to a list. Alone, it covers everything.
fn covers(pattern: &str, value: &str) -> bool {
    let is_plain = |ending: &str| {
        !ending.contains("..")
            && ending.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_./:@".contains(letter))
    };
    match pattern.strip_suffix('*') {
        Some("") => true,
        Some(start) => value.strip_prefix(start).is_some_and(is_plain),
        None => pattern == value,
    }
}

/// Whether both the host and the port are left for the manager to fill in.
fn leads_to_own_port(url: &str) -> bool {
    let Some((scheme, rest)) = url.split_once("://") else { return false };
    let (address, path) = rest.split_once('/').unwrap_or((rest, ""));
    let is_own = |whose: &str| {
        let port = address.strip_prefix(&format!("${{{whose}_HOST}}:${{{whose}_PORT_"));
        let is_name = |name: &str| name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
        port.and_then(|port| port.strip_suffix('}')).is_some_and(is_name)
    };
    ["BERTH", "BERTH_MAIN", "BERTH_AFTER"].into_iter().any(is_own) && (scheme == "http" || path.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_covers_one_name_that_starts_with_it() {
        assert!(covers("r.example/a/*", "r.example/a/b/c:1") && covers("app:1", "app:1") && covers("*", "a, ../b"));
        for value in ["r.example/ab", "r.example/a/../b", "r.example/a/x,r.example/b/y", "r.example/a/x y"] {
            assert!(!covers("r.example/a/*", value), "{value}");
        }
        assert!(!covers("app:1", "app:10"));
    }

    #[test]
    fn a_probe_leads_only_to_a_port_that_the_manager_gave_out() {
        for url in ["tcp://${BERTH_HOST}:${BERTH_PORT_A}", "http://${BERTH_MAIN_HOST}:${BERTH_MAIN_PORT_A_1}/x?y=@z"] {
            assert!(leads_to_own_port(url), "{url}");
        }
        for url in [
            "http://other.example/",
            "http://${BERTH_HOST}:22",
            "http://${BERTH_HOST}:${BERTH_PORT_A}@other.example/",
            "http://${BERTH_HOST}:${BERTH_PORT_A}@other.example:${BERTH_PORT_A}",
            "http://${BERTH_HOST}.other.example:${BERTH_PORT_A}",
            "http://${BERTH_HOST}:${BERTH_AFTER_PORT_A}",
            "tcp://${BERTH_HOST}:${BERTH_PORT_A}/.other.example:22",
        ] {
            assert!(!leads_to_own_port(url), "{url}");
        }
    }

    #[test]
    fn fuzz_probes() {
        crate::util::fuzz::fuzz(&["http://${BERTH_HOST}:${BERTH_PORT_UI}/json/?a=1"], |text| {
            let filled = text.replace("${BERTH_HOST}", "own.test").replace("${BERTH_PORT_UI}", "7");
            let url = reqwest::Url::parse(&filled).ok().filter(|url| leads_to_own_port(text) && url.has_host());
            url.inspect(|url| assert_eq!((url.host_str(), url.port()), (Some("own.test"), Some(7)))).is_some()
        });
    }
}
