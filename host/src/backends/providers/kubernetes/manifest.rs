//! A container as a pod that passes the `restricted` Pod Security level, with a Secret for its variables.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Pod, Secret};
use serde_json::{Value, json};

use super::config::{Config, Options};
use crate::backends::files::PlaceOptions;
use crate::backends::label;
use crate::backends::runtimes::bounds::Bounds;
use crate::backends::runtimes::scratch;
use crate::model::contract::{CallError, CallResult, ContainerRequest, amount_of, from_properties};
use crate::model::output::Output;
use crate::util::digest::Digest;

/// Every instance's address. It stands for the pod's own, which only the kubelet can fill in.
pub const OWN_ADDRESS: &str = "pod.invalid";

pub const OWNER: &str = "berth/owner";
pub const INSTANCE: &str = "berth/instance";
pub const CONTAINER: &str = "berth/container";
pub const ADOPTION: &str = "berth/adoption";
pub const LEFTOVERS: &str = "berth/leftovers";

pub const MAIN: &str = "main";
/// An init container, which waits for [`UPLOADED`].
pub const UPLOAD: &str = "upload";
/// It outlasts the main one, so that what that has written can still be read.
pub const KEEPER: &str = "keeper";

pub const UPLOADED: &str = ".uploaded";
const WORK: &str = "/work";
const HOST: &str = "BERTH_HOST";

/// Of the pod, and of its Secret.
pub fn name_of(owner: &str, container_id: &str) -> String {
    let plain = container_id.to_lowercase().replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
    format!("{plain:.50}-{:.12}", Digest::of(format!("{owner}/{container_id}").as_bytes()).to_string())
}

/// For a name that is valid in Berth.
pub fn label_value(name: &str) -> String {
    let is_valid = name.len() <= 63 && name.ends_with(|last: char| last.is_ascii_alphanumeric());
    if is_valid { name.to_owned() } else { format!("{:.32}", Digest::of(name.as_bytes()).to_string()) }
}

pub fn build(
    instance: &str,
    mut request: ContainerRequest,
    with: &PlaceOptions,
    config: &Config,
) -> CallResult<(Pod, Secret)> {
    let Options { image, user, workdir, java_options } =
        Options::parse(&request.options, config).map_err(CallError::fatal)?;
    let (scratch, image) = (scratch::mount(&mut request), image.as_str());
    let gpus = amount_of(&request.resources, "gpus").unwrap_or(0).div_ceil(1000);
    let mut variables = from_properties(request.env.clone());
    if let Some(options) = java_options {
        let all = variables.entry("JAVA_TOOL_OPTIONS".to_owned()).or_default();
        *all = format!("{options} {all}").trim_end().to_owned();
    }
    if gpus == 0 {
        variables.entry("NVIDIA_VISIBLE_DEVICES".to_owned()).or_insert_with(|| "void".to_owned());
    } else {
        variables
            .insert("BERTH_DEVICES_GPUS".to_owned(), Vec::from_iter((0..gpus).map(|gpu| gpu.to_string())).join(","));
    }
    let needs_folder = with.output.is_some() || variables.contains_key("SPARK_HOME");
    let has_volume = !with.files.is_empty() || needs_folder && workdir.is_none();
    let folder = workdir.as_deref().or(has_volume.then_some(WORK));
    let env = split_off_addresses(&mut variables);

    let (mut volumes, mut mounts) = (Vec::new(), Vec::new());
    if has_volume {
        volumes.push(json!({"name": "work", "emptyDir": {}}));
        mounts.push(json!({"name": "work", "mountPath": folder}));
    }
    let confined = json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}});
    let helper = |name: &str, script: &str| {
        json!({
            "name": name, "image": image, "command": ["sh", "-c", script], "workingDir": folder,
            "volumeMounts": mounts, "securityContext": confined,
            "resources": {"requests": {"memory": "8Mi", "cpu": "1m"}, "limits": {"memory": "128Mi", "cpu": "500m"}},
        })
    };
    let upload = (!with.files.is_empty())
        .then(|| helper(UPLOAD, &format!("until [ -e {UPLOADED} ]; do sleep 0.1 || sleep 1; done")));
    let keeper = (has_volume && with.output.is_some()).then(|| helper(KEEPER, "while :; do sleep 86400; done"));
    if let Some(scratch) = &scratch {
        let limit = scratch::size(&request).map(|size| format!("{size}Mi"));
        volumes.push(json!({"name": "scratch", "emptyDir": {"sizeLimit": limit}}));
        mounts.push(json!({"name": "scratch", "mountPath": scratch.path}));
    }

    let name = name_of(&request.owner, &request.id);
    let expand = |word: &String| word.replace('$', "$$").replace(OWN_ADDRESS, &format!("$({HOST})"));
    let main = json!({
        "name": MAIN, "image": image, "args": Vec::from_iter(request.command.iter().map(expand)), "workingDir": folder,
        "envFrom": [{"secretRef": {"name": name}}], "env": env,
        "volumeMounts": mounts, "securityContext": confined, "resources": resources(&request, gpus),
    });
    let labels = [
        (OWNER, &*request.owner),
        (INSTANCE, instance),
        ("berth/cluster", &request.cluster),
        ("berth/group", &request.group),
        ("berth/tenant", &request.tenant),
    ];
    let leftovers = match &with.output {
        Some(Output::Forbidden(leftovers)) => json!(leftovers).to_string(),
        _ => String::new(),
    };
    let metadata = json!({
        "name": name, "labels": BTreeMap::from(labels.map(|(label, value)| (label, label_value(value)))),
        "annotations": {CONTAINER: request.id, INSTANCE: instance, LEFTOVERS: leftovers, ADOPTION: label::of(&request)},
    });
    let spec = json!({
        "containers": Vec::from_iter([main].into_iter().chain(keeper)), "initContainers": Vec::from_iter(upload),
        "volumes": volumes, "restartPolicy": "Never", "terminationGracePeriodSeconds": config.stop_grace.0.as_secs(),
        // So that the main process is not PID 1, which would ignore signals and leave orphans unreaped.
        "shareProcessNamespace": true, "enableServiceLinks": false,
        "serviceAccountName": config.service_account, "automountServiceAccountToken": false,
        "imagePullSecrets": Vec::from_iter(config.image_pull_secrets.iter().map(|name| json!({"name": name}))),
        "nodeSelector": config.node_selector,
        "securityContext": {"runAsNonRoot": true, "runAsUser": user, "seccompProfile": {"type": "RuntimeDefault"}},
    });
    let pod = serde_json::from_value(json!({"metadata": metadata, "spec": spec}));
    let secret = serde_json::from_value(json!({"metadata": metadata, "immutable": true, "stringData": variables}));
    Ok((pod.map_err(CallError::fatal)?, secret.map_err(CallError::fatal)?))
}

/// Kubernetes fills in nothing that comes from a Secret, so a variable that holds the address is put together from parts.
fn split_off_addresses(variables: &mut BTreeMap<String, String>) -> Vec<Value> {
    variables.remove(HOST);
    let mut env = vec![json!({"name": HOST, "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}})];
    for (name, value) in Vec::from_iter(variables.extract_if(.., |_, value| value.contains(OWN_ADDRESS))) {
        let mut hide = |part: &str| {
            let name = format!("BERTH_PART_{}", variables.len());
            variables.insert(name.clone(), part.to_owned());
            format!("$({name})")
        };
        let parts: Vec<_> =
            value.split(OWN_ADDRESS).map(|part| if part.is_empty() { String::new() } else { hide(part) }).collect();
        env.push(json!({"name": name, "value": parts.join(&format!("$({HOST})"))}));
    }
    env
}

fn resources(request: &ContainerRequest, gpus: u64) -> Value {
    let bounds = Bounds::new(&request.resources, &request.limits);
    let mut requests = BTreeMap::from([("memory", format!("{}Mi", bounds.memory_request))]);
    let mut limits = BTreeMap::from([("memory", format!("{}Mi", bounds.memory_limit))]);
    // A ResourceQuota on CPUs refuses a pod that asks for none.
    requests.insert("cpu", format!("{}m", amount_of(&request.resources, "cpus").unwrap_or(0).max(1)));
    limits.extend(bounds.cpu_limit.map(|limit| ("cpu", format!("{limit}m"))));
    requests.extend(amount_of(&request.resources, "disk").map(|mib| ("ephemeral-storage", format!("{mib}Mi"))));
    limits.extend((gpus > 0).then(|| ("nvidia.com/gpu", gpus.to_string())));
    json!({"requests": requests, "limits": limits})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_kubernetes_would_confuse_or_refuse_stay_apart() {
        let names = [("us", "a.B_c"), ("us", "a-b-c"), ("them", "a-b-c")].map(|(owner, id)| name_of(owner, id));
        assert!(names.iter().all(|name| name.starts_with("a-b-c-")) && names[0] != names[1] && names[1] != names[2]);
        assert_eq!(name_of("us", &"x".repeat(200)).len(), 63);
        assert_eq!((&*label_value("run.etl"), label_value("etl-").len()), ("run.etl", 32));
    }

    #[test]
    fn the_text_around_an_address_stays_in_the_secret() {
        let mut variables = BTreeMap::from([("URL".to_owned(), format!("ann:sesame@{OWN_ADDRESS}"))]);
        assert_eq!(
            split_off_addresses(&mut variables)[1],
            json!({"name": "URL", "value": "$(BERTH_PART_0)$(BERTH_HOST)"})
        );
        assert_eq!(variables, [("BERTH_PART_0".to_owned(), "ann:sesame@".to_owned())].into());
    }
}
