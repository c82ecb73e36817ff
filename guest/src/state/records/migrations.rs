//! Brings records that earlier versions stored up to date, as they are read.

use super::cluster::Cluster;
use crate::base::Name;
use crate::model::{Role, Template, WorkloadKind};

pub fn cluster_to_2(name: &Name, cluster: &mut Cluster) {
    let kind = WorkloadKind::from_name(name);
    for (name, group) in cluster.groups.iter_mut() {
        template_to_2(&mut group.template, Role::from_name(&kind, name).run().is_some());
    }
}

/// Version 1 has secrets in `env`, under marked names, and a run's uploads in an option, as JSON.
fn template_to_2(template: &mut Template, is_run: bool) {
    const MARK: &str = "secret:";
    const OPTION: &str = "berth.files";
    let marked = template.env.extract_if(.., |name, _| name.starts_with(MARK));
    template.secret_env.extend(marked.map(|(name, value)| (name[MARK.len()..].to_owned(), value)));
    let uploads = template.options.get(OPTION).filter(|_| is_run).and_then(|json| serde_json::from_str(json).ok());
    if let Some(uploads) = uploads {
        template.uploads = uploads;
        template.options.remove(OPTION);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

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
