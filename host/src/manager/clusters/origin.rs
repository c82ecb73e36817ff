//! Tells that a request is the same as before, whatever this version makes of it.

use serde_json::{Value, json};

use super::spec::ClusterSpec;
use crate::model::units::Size;
use crate::util::digest::Digest;

impl ClusterSpec {
    /// A digest of all that its groups are made from, counts and `movable` aside.
    ///
    /// It must stay the same from version to version. So a new field is left out of the JSON unless it is set, as
    /// an `Option` is here, or with `skip_serializing_if`.
    pub(crate) fn origin(&self, default_memory: Size) -> String {
        let (mut groups, mut spark) = (self.groups.clone(), self.spark.clone());
        groups.iter_mut().for_each(|group| (group.count, group.min_count, group.movable) = (None, None, None));
        if let Some(spark) = &mut spark {
            (spark.workers, spark.min_workers, spark.movable) = (None, None, None);
            spark.profiles.values_mut().for_each(|profile| (profile.workers, profile.min_workers) = (None, None));
        }
        let site = spark.as_ref().map(|spark| (spark.site.has_steady_types, &spark.site.secret));
        let mut request = vec![json!(groups), json!(spark), json!(site), json!(default_memory.0)];
        request.extend(
            spark.iter().map(|spark| &spark.site.conf.0).filter(|conf| !conf.is_empty()).map(|conf| json!(conf)),
        );
        let mut request = Value::Array(request);
        drop_nulls(&mut request);
        request.sort_all_objects();
        format!("{:.32}", Digest::of(request.to_string().as_bytes()).to_string())
    }
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_counts_and_the_clusters_own_terms_leave_it_the_same() {
        let origin = |text: &str, memory| toml::from_str::<ClusterSpec>(text).unwrap().origin(Size(memory));
        let plain = origin("spark.workers = 1", 9);
        assert_eq!(origin("priority = 3\nspark = { workers = 7, min_workers = 2 }", 9), plain);
        assert_ne!(origin("spark.workers = 1", 8), plain);
        for more in ["authenticate = false", "env.A = ''", "grace = '1s'", "autoscale.max = 2"] {
            assert_ne!(origin(&format!("spark.workers = 1\nspark.{more}"), 9), plain, "{more}");
        }
    }
}
