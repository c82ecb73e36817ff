//! Brings records that earlier versions stored up to date, as they are read.

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::cluster::Cluster;
use crate::base::Name;
use crate::model::{Properties, Role, Template, WorkloadKind};

pub fn cluster_to_2(name: &Name, cluster: &mut Cluster) {
    let kind = WorkloadKind::from_name(name);
    for (name, group) in cluster.groups.iter_mut() {
        let role = Role::from_name(&kind, name);
        template_to_2(&mut group.template, role.run().or(role.job()).is_some());
    }
}

/// Version 1 has secrets in `env`, under marked names, and the uploads and output of a run or task in options.
fn template_to_2(template: &mut Template, has_files: bool) {
    const MARK: &str = "secret:";

    let marked = template.env.extract_if(.., |name, _| name.starts_with(MARK));
    template.secret_env.extend(marked.map(|(name, value)| (name[MARK.len()..].to_owned(), value)));
    if has_files {
        template.uploads = take_json(&mut template.options, "berth.files").unwrap_or_default();
        template.output = take_json(&mut template.options, "berth.output").map(output_fields).unwrap_or_default();
    }
}

fn take_json<T: DeserializeOwned>(options: &mut Properties, name: &str) -> Option<T> {
    serde_json::from_str(options.get(name)?).ok().inspect(|_| drop(options.remove(name)))
}

fn output_fields(output: Value) -> Properties {
    let places = [
        ("folder", "/in_folder"),
        ("folder", "/in_subfolder/parent"),
        ("subfolder", "/in_subfolder/name"),
        ("moves-up", "/in_subfolder/moves_up"),
        ("counts-folders", "/forbidden/counts_folders"),
    ];
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    places.into_iter().filter_map(|(field, place)| Some((field.to_owned(), text(output.pointer(place)?)))).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_kind_of_output_becomes_the_fields_that_the_host_reads() {
        for (stored, fields) in [
            (json!({"in_folder": "/a"}), json!({"folder": "/a"})),
            (
                json!({"in_subfolder": {"parent": "/a", "name": "b", "moves_up": true}}),
                json!({"folder": "/a", "subfolder": "b", "moves-up": "true"}),
            ),
            (json!({"forbidden": {"uploads": [], "counts_folders": false}}), json!({"counts-folders": "false"})),
        ] {
            let mut template =
                Template { options: [("berth.output".into(), stored.to_string())].into(), ..Template::default() };
            template_to_2(&mut template, true);
            assert_eq!(json!([template.output, template.options]), json!([fields, {}]));
        }
    }

    #[test]
    fn secrets_and_a_runs_uploads_move_to_fields_of_their_own() {
        let options = json!({"image": "spark", "berth.files": r#"{"app.py": "abc"}"#});
        let migrated = |is_run| {
            let stored = json!({"env": {"A": "1", "secret:A": "hunter2"}, "options": options});
            let mut template: Template = serde_json::from_value(stored).unwrap();
            template_to_2(&mut template, is_run);
            json!([template.env, template.secret_env, template.uploads, template.options])
        };
        assert_eq!(migrated(true), json!([{"A": "1"}, {"A": "hunter2"}, {"app.py": "abc"}, {"image": "spark"}]));
        assert_eq!(migrated(false), json!([{"A": "1"}, {"A": "hunter2"}, {}, options]));
    }
}
