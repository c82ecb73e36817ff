//! A run as the command line and the HTTP API describe it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::manager::clusters::spec::ClusterSpec;
use crate::manager::fingerprint::Fingerprint;
use crate::manager::naming::{fresh_name, program_name, stem};
use crate::manager::output::ClientFolder;
use crate::model::file_name::Files;
use crate::model::names::is_valid_name;
use crate::model::spec::{GroupSpec, PlacementSpec};
use crate::model::units::{Resources, Span};
use crate::spark::Conf;
use crate::spark::application::SparkApplication;
use crate::util::digest::Digest;

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("examples" = [{"cluster": "nightly", "ephemeral": {}, "command": ["report"]}]))]
pub struct RunSpec {
    /// Also its idempotency key. Without one, a name is made up.
    pub name: Option<String>,
    pub cluster: String,
    /// Creates that cluster for the run, and stops it afterwards.
    pub ephemeral: Option<ClusterSpec>,
    #[serde(default)]
    pub command: Vec<String>,
    /// In place of `command`.
    pub spark: Option<SparkApplication>,
    /// Uploads, by the names that they get in its working folder.
    #[serde(default)]
    pub files: Files,
    #[serde(default)]
    pub resources: Resources,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// Like `env`, but hidden in output.
    #[serde(default)]
    pub secret_env: BTreeMap<String, String>,
    #[serde(default)]
    pub options: BTreeMap<String, String>,
    pub placement: Option<PlacementSpec>,
    #[serde(default)]
    pub ports: Vec<String>,
    pub after: Option<String>,
    pub timeout: Option<Span>,
    /// How often it starts again after a failure. With any number, a lost instance or a preemption spends none.
    pub retries: Option<u32>,
    /// Has it recorded in the history under this name.
    pub workload: Option<String>,
    /// Has the ephemeral Spark cluster's instance type and count chosen, so that the workload takes no longer.
    pub within: Option<Span>,
    /// The least chance of that, in percent.
    pub confidence: Option<u8>,
    /// Has each of the ephemeral Spark cluster's Workers fill an instance of this type.
    pub fill: Option<String>,
    /// Where its output is kept, if it can be. Otherwise it fails if it leaves any in its container.
    pub folder: Option<ClientFolder>,
    /// Uploads for the files that its Spark cluster's settings name.
    pub inherited: Option<InheritedFiles>,
}

/// No part of what tells one request from another, since a retry may find the cluster gone.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct InheritedFiles {
    /// Those settings, as they are to be for this run. Its own options win over them.
    pub settings: BTreeMap<String, String>,
    pub files: Files,
}

impl RunSpec {
    pub(crate) fn application(&self) -> Result<&str, String> {
        let path = match (&self.spark, self.command.first()) {
            (Some(_), Some(_)) => return Err("give either `command` or `spark`, not both".to_owned()),
            (Some(spark), None) if spark.application.is_empty() => return Err("spark.application is empty".to_owned()),
            (Some(spark), None) if spark.application.starts_with('-') => {
                return Err("spark-submit would take spark.application for an option; put ./ before it".to_owned());
            }
            (Some(spark), None) => &spark.application,
            (None, program) => program.map_or("", String::as_str),
        };
        Ok(program_name(path))
    }

    pub fn fresh_name(&self) -> anyhow::Result<String> {
        fresh_name(self.application().unwrap_or_default())
    }

    /// Schedulers' keys hold all sorts of characters. One that is a valid name stays as it is.
    pub fn name_for_key(key: &str) -> String {
        if is_valid_name(key) {
            return key.to_owned();
        }
        format!("{}-{:.16}", stem(key), Digest::of(key.as_bytes()))
    }

    /// Once the fingerprint is taken.
    pub(super) fn inherit(&mut self) {
        let InheritedFiles { settings, files } = self.inherited.take().unwrap_or_default();
        self.files = files.into_iter().chain(std::mem::take(&mut self.files)).collect();
        self.spark.iter_mut().for_each(|spark| drop(spark.options.splice(..0, Conf(settings.clone()).to_options())));
    }

    pub(super) fn fingerprint(&self) -> Fingerprint {
        let mut spec = Self { folder: None, inherited: None, ..self.clone() };
        if let Some(spark) = spec.ephemeral.as_mut().and_then(|cluster| cluster.spark.as_mut()) {
            spark.forget_location();
        }
        Fingerprint::of(serde_json::json!([spec, spec.ephemeral.is_some()]))
    }

    /// Lays the run's own settings over `group`.
    pub(super) fn container(&self, mut group: GroupSpec) -> GroupSpec {
        group.name = "run".to_owned();
        group.command.extend(self.command.clone());
        group.resources.0.extend(self.resources.0.clone());
        group.env.extend(self.env.clone());
        group.secret_env.extend(self.secret_env.clone());
        group.options.extend(self.options.clone());
        group.ports.extend(self.ports.clone());
        group.after = self.after.clone().or(group.after);
        group.placement = self.placement.clone().unwrap_or(group.placement);
        group
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_application_is_never_taken_for_an_option() {
        let spec = |application: &str| {
            let spark = SparkApplication {
                options: vec![],
                application: application.into(),
                arguments: vec![],
                requirements: vec![],
            };
            RunSpec { spark: Some(spark), ..RunSpec::default() }
        };
        assert!(spec("--version").application().unwrap_err().contains("put ./ before it"));
        assert!(spec("./-a.py").application().is_ok());
    }

    #[test]
    fn any_key_gives_a_valid_name_of_its_own() {
        assert_eq!(RunSpec::name_for_key("etl_2026-01-01.3"), "etl_2026-01-01.3");
        let long = "x".repeat(200);
        let keys = ["daily/2026-01-01T00:00+00:00", "daily/2026-01-01T00:00-00:00", "é", "-a", &long, &long[1..]];
        let names = keys.map(RunSpec::name_for_key);
        assert!(names[0].starts_with("daily-2026-01-01T00-00-00-00-"), "{names:?}");
        assert!(names.iter().all(|name| RunSpec::name_for_key(name) == *name), "{names:?}");
        assert_eq!(names.iter().collect::<std::collections::HashSet<_>>().len(), keys.len());
    }

    #[test]
    fn requests_differ_by_what_they_mean_and_not_by_how_they_are_written() {
        let digest = |rest: &str| {
            serde_json::from_str::<RunSpec>(&format!(r#"{{"cluster": "c", "command": ["x"], {rest}}}"#))
                .unwrap()
                .fingerprint()
                .stored
        };
        assert_eq!(digest(r#""timeout": "60s", "env": {}"#), digest(r#""timeout": "1m""#));
        assert_ne!(digest(r#""env": {"A": ""}"#), digest(r#""env": {}"#));
        assert_ne!(digest(r#""ephemeral": {}"#), digest(r#""ephemeral": null"#));

        let spark = |rest: &str| digest(&format!(r#""ephemeral": {{"spark": {{"workers": 1 {rest}}}}}"#));
        assert_eq!(
            spark(r#", "home": "/a", "python_executable": "/b", "env": {"JAVA_HOME": "/c"}, "connect": false"#),
            spark("")
        );
        for difference in [r#", "authenticate": false"#, r#", "own_host_names": false"#, r#", "env": {"A": "b"}"#] {
            assert_ne!(spark(difference), spark(""), "{difference}");
        }
    }

    #[test]
    fn a_rotated_secret_makes_no_other_request_but_another_secret_does() {
        let fingerprint = |name: &str, secret: &str, memory: &str| {
            let options = ["--conf", &format!("spark.hadoop.fs.s3a.secret.key={secret}"), "--driver-memory", memory];
            let cluster =
                serde_json::json!({"spark": {"secret_env": {name: secret}, "conf": {"spark.db.password": secret}}});
            let spec = serde_json::json!({
                "cluster": "c", "secret_env": {name: secret}, "ephemeral": cluster,
                "spark": {"options": options, "application": "a.py"},
            });
            serde_json::from_value::<RunSpec>(spec).unwrap().fingerprint()
        };
        let first = fingerprint("A", "first", "1g").stored;
        assert!(fingerprint("A", "second", "1g").matches(Some(&first)));
        assert!(
            !fingerprint("B", "first", "1g").matches(Some(&first))
                && !fingerprint("A", "first", "2g").matches(Some(&first))
        );
    }

    #[test]
    fn fuzz_keys_and_file_names() {
        crate::util::fuzz::fuzz(&["nightly-2026.01", "app.py"], |text| {
            let name = RunSpec::name_for_key(text);
            assert!(is_valid_name(&name) && RunSpec::name_for_key(&name) == name, "{name}");
            let file = crate::model::file_name::FileName::try_from(text.to_owned());
            assert!(file.is_err() || std::path::Path::new(text).file_name() == Some(text.as_ref()));
            file.is_ok()
        });
    }
}
