//! Which Spark applications have work and no executor. The component cannot tell, since their drivers run.

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::util::sync::lock;

pub(super) const CODE: &str = "no-executor";

/// Why each waits, by cluster and by its driver's group.
#[derive(Default)]
pub struct Waits(Mutex<BTreeMap<String, BTreeMap<String, String>>>);

impl Waits {
    pub fn set(&self, cluster: &str, by_group: BTreeMap<String, String>) {
        lock(&self.0).insert(cluster.to_owned(), by_group);
    }

    pub fn keep_clusters(&self, is_kept: impl Fn(&str) -> bool) {
        lock(&self.0).retain(|cluster, _| is_kept(cluster));
    }

    pub(super) fn of(&self, cluster: &str, group: &str, state: &str) -> Option<String> {
        lock(&self.0).get(cluster).filter(|_| state == "running")?.get(group).cloned()
    }
}
