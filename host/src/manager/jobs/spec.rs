//! A job as the command line and the HTTP API describe it, and its conversion to the WIT.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::file::JobDefaults;
use crate::manager::annotations::{APPLICATION, REQUEST, WORKLOAD};
use crate::manager::fingerprint::Fingerprint;
use crate::manager::naming::{fresh_name, program_name};
use crate::manager::output::ClientFolder;
use crate::model::contract::{self, to_properties};
use crate::model::ranking::Ranking;
use crate::model::spec::{GroupSpec, LivenessSpec, PlacementSpec, ScratchSpec};
use crate::model::units::{Resources, Size, Span};

/// So that a task survives a passing fault, and one that can never succeed does not take long to say so.
const DEFAULT_RETRIES: u32 = 2;

/// A number of tasks of one command.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("examples" = [{"name": "frames", "tasks": 10, "command": ["render"]}]))]
pub struct JobSpec {
    /// Also its idempotency key. Without one, a name is made up.
    pub(crate) name: Option<String>,
    pub(crate) tenant: Option<String>,
    pub(crate) priority: i32,
    /// By default, one.
    pub(crate) tasks: Option<u32>,
    pub(crate) command: Vec<String>,
    /// Of each task.
    pub(crate) resources: Resources,
    pub(crate) limits: Resources,
    pub(crate) best_effort: bool,
    pub(crate) env: BTreeMap<String, String>,
    /// Like `env`, but hidden in output.
    pub(crate) secret_env: BTreeMap<String, String>,
    pub(crate) options: BTreeMap<String, String>,
    pub(crate) ports: Vec<String>,
    /// Resources besides `gpus` that come as numbered devices.
    pub(crate) devices: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) scratch: Option<ScratchSpec>,
    /// A task that keeps failing it has failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) liveness: Option<LivenessSpec>,
    pub(crate) placement: PlacementSpec,
    pub(crate) ranking: Option<Ranking>,
    /// How often a task that has failed is started again.
    pub(crate) retries: Option<u32>,
    /// For one attempt at a task.
    pub(crate) task_timeout: Option<Span>,
    /// For the whole job, with any wait for capacity.
    pub(crate) timeout: Option<Span>,
    /// The most instances, launched for it, that may exist at once.
    pub(crate) max_instances: Option<u32>,
    /// Has it recorded in the history under this name.
    pub(crate) workload: Option<String>,
    /// Beneath which its tasks' files are kept, if they can be. Otherwise a task fails if it leaves any in its container.
    pub(crate) folder: Option<ClientFolder>,
}

impl JobSpec {
    /// Tasks of the default size.
    pub fn new(tasks: u32, command: &[impl ToString]) -> Self {
        Self { tasks: Some(tasks), command: command.iter().map(ToString::to_string).collect(), ..Self::default() }
    }

    pub(crate) fn fresh_name(&self) -> anyhow::Result<String> {
        fresh_name(self.program())
    }

    pub(crate) fn program(&self) -> &str {
        self.command.first().map_or("", |path| program_name(path))
    }

    /// The server's defaults are no part of it, so it stays the same when they change.
    pub(super) fn fingerprint(&self) -> Fingerprint {
        let (tasks, retries) = (self.tasks.or(Some(1)), self.retries.or(Some(DEFAULT_RETRIES)));
        Fingerprint::of(serde_json::json!(Self {
            name: None,
            tenant: None,
            folder: None,
            tasks,
            retries,
            ..self.clone()
        }))
    }

    /// The component checks the rest.
    pub(super) fn into_contract(
        self,
        name: &str,
        tenant: &str,
        defaults: JobDefaults,
        default_memory: Size,
    ) -> Result<contract::JobSpec, String> {
        if let Some(key) = [("timeout", self.timeout), ("task_timeout", self.task_timeout)]
            .into_iter()
            .find_map(|(key, limit)| (limit?.millis() == 0).then_some(key))
        {
            return Err(format!("{key} must be above zero; for no limit, leave it out"));
        }
        let annotations = [(REQUEST, self.fingerprint().stored), (APPLICATION, self.program().to_owned())];
        let annotations = annotations.into_iter().chain(self.workload.map(|workload| (WORKLOAD, workload)));
        let group = GroupSpec {
            name: "task".to_owned(),
            count: Some(1),
            resources: self.resources,
            limits: self.limits,
            best_effort: self.best_effort,
            command: self.command,
            env: self.env,
            secret_env: self.secret_env,
            ports: self.ports,
            devices: self.devices,
            scratch: self.scratch,
            liveness: self.liveness,
            options: self.options,
            placement: self.placement,
            ..GroupSpec::default()
        };
        let contract::GroupSpec { template, placement, .. } = group.into_contract(default_memory)?;
        Ok(contract::JobSpec {
            name: name.to_owned(),
            tenant: Some(tenant.to_owned()),
            priority: self.priority,
            tasks: self.tasks.unwrap_or(1),
            template,
            placement,
            ranking: self.ranking.unwrap_or(defaults.ranking).name().to_owned(),
            retries: self.retries.unwrap_or(DEFAULT_RETRIES),
            task_timeout: self.task_timeout.map(Span::millis),
            timeout: self.timeout.map(Span::millis),
            max_instances: self.max_instances,
            annotations: to_properties(&annotations.map(|(name, value)| (name.to_owned(), value)).collect()),
            extensions: Vec::new(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(rest: &str) -> JobSpec {
        serde_json::from_str(&format!(r#"{{"command": ["/bin/x"] {rest}}}"#)).unwrap()
    }

    #[test]
    fn requests_differ_by_what_they_mean_and_not_by_how_they_are_written() {
        let plain = parse("").fingerprint().stored;
        assert_eq!(
            parse(r#", "name": "a", "tasks": 1, "retries": 2, "priority": 0, "env": {}"#).fingerprint().stored,
            plain
        );
        for difference in [r#", "tasks": 2"#, r#", "retries": 0"#, r#", "max_instances": 0"#, r#", "env": {"A": ""}"#] {
            assert_ne!(parse(difference).fingerprint().stored, plain, "{difference}");
        }
    }

    #[test]
    fn a_job_has_the_servers_ranking_unless_it_names_its_own() {
        let defaults = JobDefaults { ranking: Ranking::Spread };
        let ranking = |rest| parse(rest).into_contract("a", "default", defaults, Size(1)).unwrap().ranking;
        assert_eq!([ranking(""), ranking(r#", "ranking": "best-fit""#)], ["spread", "best-fit"]);
    }
}
