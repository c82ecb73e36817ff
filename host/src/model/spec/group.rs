//! A group of containers.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::autoscale::AutoscaleSpec;
use super::liveness::LivenessSpec;
use super::placement::PlacementSpec;
use super::probe::ProbeSpec;
use crate::model::attachments::Attachments;
use crate::model::contract::{self, Extension, MOVABLE, MOVABLE_UNLESS_PINNED, to_properties};
use crate::model::secrets;
use crate::model::units::{Resources, Size, Span};

/// Identical containers, kept at a count.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GroupSpec {
    pub name: String,
    /// A sidecar has none.
    pub count: Option<u32>,
    /// How many must fit for the cluster to be admitted. By default, `count`.
    pub min_count: Option<u32>,
    /// What each container requests. `memory` has the server's default, and the rest is zero.
    #[serde(default)]
    pub resources: Resources,
    /// The `memory` and `cpus` that each may use while its instance has them to spare.
    #[serde(default)]
    pub limits: Resources,
    /// They hold no capacity, and run in what others leave unused.
    #[serde(default)]
    pub best_effort: bool,
    /// The program and its arguments, with no shell.
    #[serde(default)]
    pub command: Vec<String>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// Like `env`, but hidden in output.
    #[serde(default)]
    pub secret_env: BTreeMap<String, String>,
    /// Names. The server picks the numbers.
    #[serde(default)]
    pub ports: Vec<String>,
    /// Resources besides `gpus` that come as numbered devices.
    #[serde(default)]
    pub devices: Vec<String>,
    /// An earlier group, which must run first.
    pub after: Option<String>,
    /// A container counts as running once this passes.
    pub ready: Option<ProbeSpec>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub liveness: Option<LivenessSpec>,
    pub drain: Option<DrainSpec>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scratch: Option<ScratchSpec>,
    /// For the runtime, such as `image`.
    #[serde(default)]
    pub options: BTreeMap<String, String>,
    #[serde(default)]
    pub placement: PlacementSpec,
    /// An earlier group. One of these goes beside each of its containers.
    pub sidecar_of: Option<String>,
    pub autoscale: Option<AutoscaleSpec>,
    /// Whether Berth may replace its containers elsewhere, to save money. By default, not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub movable: Option<bool>,
    /// Whether it moves only once its work has been found safe. Only presets set it.
    #[serde(skip)]
    pub has_pins: bool,
    /// What to measure of a group that does not autoscale. Only presets set it.
    #[serde(skip)]
    pub metric: Option<String>,
}

/// Lets a container hand over its work: it gets `signal`, and goes once `until` passes or `grace` is up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DrainSpec {
    pub signal: String,
    pub until: ProbeSpec,
    pub grace: Span,
}

/// A writable folder that starts empty, and is removed with the container. `BERTH_SCRATCH` holds its path.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ScratchSpec {
    /// Added to the `disk` that the container requests. A container that writes more is killed.
    pub size: Option<Size>,
    /// Where a runtime that has mounts puts it. By default `/scratch`.
    pub path: Option<String>,
}

impl GroupSpec {
    pub(crate) fn into_contract(mut self, default_memory: Size) -> Result<contract::GroupSpec, String> {
        let within = |cause: &str| format!("group {}: {cause}", self.name);
        let count = match (self.count, &self.sidecar_of, &self.autoscale) {
            (Some(_), Some(_), _) => return Err(within("a sidecar has the count of its group; leave `count` out")),
            (Some(count), None, _) => count,
            (None, Some(_), _) => 0,
            (None, None, Some(autoscale)) => autoscale.min,
            (None, None, None) => return Err(within("`count` is missing")),
        };
        let autoscale = self.autoscale.as_ref().map(AutoscaleSpec::to_contract).transpose();
        let autoscale = autoscale.map_err(|cause| within(&cause))?;
        secrets::check(&self.secret_env).map_err(|cause| within(&cause))?;
        self.resources.0.entry("memory".to_owned()).or_insert(default_memory.0);
        if self.resources.0.get("gpus").is_some_and(|gpus| *gpus > 0) {
            self.devices.push("gpus".to_owned());
        }
        let drain = |DrainSpec { signal, until, grace }| contract::DrainStep {
            signal: signal.to_ascii_uppercase().trim_start_matches("SIG").to_owned(),
            until: until.into(),
            grace: grace.millis(),
        };
        let template = contract::Template {
            resources: self.resources.to_amounts(),
            limits: self.limits.to_amounts(),
            best_effort: self.best_effort,
            command: self.command,
            env: to_properties(&self.env),
            ports: self.ports,
            devices: self.devices,
            after: self.after,
            ready: self.ready.map(Into::into),
            liveness: self.liveness.map(Into::into),
            drain: self.drain.map(drain),
            scratch: self
                .scratch
                .map(|ScratchSpec { size, path }| contract::Scratch { size: size.map_or(0, |size| size.0), path }),
            options: to_properties(&self.options),
            extensions: Attachments { secrets: to_properties(&self.secret_env), ..Attachments::default() }
                .into_extensions(),
        };
        let mobility = if self.has_pins { MOVABLE_UNLESS_PINNED } else { MOVABLE };
        Ok(contract::GroupSpec {
            name: self.name,
            count,
            min_count: self.min_count,
            template,
            placement: self.placement.into(),
            sidecar_of: self.sidecar_of,
            metric: self.metric.or(self.autoscale.map(|autoscale| autoscale.metric)),
            autoscale,
            extensions: Vec::from_iter((self.movable == Some(true)).then(|| Extension::flag(mobility))),
        })
    }
}

impl From<ProbeSpec> for contract::Probe {
    fn from(ProbeSpec { url, contains }: ProbeSpec) -> Self {
        Self { url, contains, extensions: Vec::new() }
    }
}
