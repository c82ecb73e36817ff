//! Changes to a cluster. Whose it is gets checked in the same kernel request, so nothing can come between.

use super::spec::ClusterSpec;
use super::view::{Cluster, check_scalable};
use crate::engine::component::{Session, Trap};
use crate::manager::Manager;
use crate::manager::access::{AuditEntry, Caller};
use crate::manager::annotations::REQUEST;
use crate::model::contract::{self, ClusterStatus, Property, Refusal};
use crate::model::error::{Error, invalid};
use crate::util::digest::Digest;

enum Change {
    Apply,
    /// `may_grow` is what the runtime's grant says.
    Resize {
        group: String,
        count: u32,
        may_grow: Result<(), Refusal>,
    },
    Stop,
}

impl Manager {
    /// Creates or resizes a cluster. With `replace`, containers whose template has changed are replaced.
    pub async fn apply(&self, name: &str, spec: ClusterSpec, replace: bool) -> Result<Cluster, Error> {
        // With the digest, every change to a cluster shows in its status.
        let request = self.caller.is_audited().then(|| digest_of(&spec)).transpose()?;
        let attempt = async |spec| {
            let mut spec = self.prepare(name, spec).await?;
            spec.annotations.extend(request.clone().map(|digest| Property { name: REQUEST.to_owned(), value: digest }));
            self.change(name, Change::Apply, move |session| session.apply(&spec, replace)).await
        };
        let repeat = spec.spark.is_some().then(|| spec.clone());
        match (attempt(spec).await, repeat) {
            // Another request may just have created it, with a secret that this one must take over.
            (Err(Error::Refused(refusal)), Some(spec)) if refusal.code == "template-changed" => attempt(spec).await,
            (outcome, _) => outcome,
        }
    }

    /// For a cluster of the host's own making.
    pub(crate) async fn apply_prepared(&self, spec: contract::ClusterSpec) -> Result<Cluster, Error> {
        self.change(&spec.name.clone(), Change::Apply, move |session| session.apply(&spec, false)).await
    }

    /// Changes one group's count.
    pub async fn resize(&self, name: &str, group: &str, count: u32) -> Result<Cluster, Error> {
        let known = self.caller.own(name, self.handle.cluster(name).await?).ok();
        known.iter().try_for_each(|known| check_scalable(known, group, count))?;
        let shrinks = known.is_some_and(|known| known.groups.iter().any(|own| own.name == group && count < own.count));
        let manager = if shrinks { &self.ending() } else { self };
        let (cluster, group) = (name.to_owned(), group.to_owned());
        let change = Change::Resize { group: group.clone(), count, may_grow: self.caller.check_runtime(&self.runtime) };
        manager.change(name, change, move |session| session.resize(&cluster, &group, count)).await
    }

    /// Unplaces a cluster's containers, and keeps the instances.
    pub async fn down(&self, name: &str) -> Result<Cluster, Error> {
        if let Some(job) = name.strip_prefix(crate::model::names::CLUSTER_PREFIX) {
            return Err(invalid(format!("{name} stands for a job, and not a cluster; cancel the job {job} instead")));
        }
        let cluster = name.to_owned();
        self.ending().change(name, Change::Stop, move |session| session.stop(&cluster)).await
    }

    /// Runs a command, and answers with the cluster as that leaves it.
    async fn change(
        &self,
        name: &str,
        change: Change,
        command: impl Fn(&mut Session) -> Result<Result<(), Refusal>, Trap> + Send + 'static,
    ) -> Result<Cluster, Error> {
        let (caller, cluster) = (self.caller.clone(), name.to_owned());
        let guarded = move |session: &mut Session| {
            if !caller.is_audited() {
                return command(session);
            }
            let before = session.get_cluster(&cluster)?;
            if let Err(refusal) = change.check(&caller, &cluster, before.as_ref()) {
                return Ok(Err(refusal));
            }
            let outcome = command(session)?;
            if let Some(after) = session.get_cluster(&cluster)?.filter(|after| before.as_ref() != Some(after)) {
                caller.audit(session, change.entry(before.as_ref(), after));
            }
            Ok(outcome)
        };
        let cluster = name.to_owned();
        let query = move |session: &mut Session| session.get_cluster(&cluster);
        let (outcome, status) = self.handle.write_then_read(guarded, query).await?;
        outcome?;
        Ok(self.caller.own(name, status)?.into())
    }
}

impl Change {
    fn check(&self, caller: &Caller, name: &str, found: Option<&ClusterStatus>) -> Result<(), Refusal> {
        match self {
            Self::Apply => caller.check_name_is_free(found),
            Self::Stop => caller.own(name, found).map(drop),
            Self::Resize { group, count, may_grow } => {
                let cluster = caller.own(name, found)?;
                let grows = cluster.groups.iter().any(|known| known.name == *group && known.count < *count);
                if grows { may_grow.clone().and(caller.check_priority(cluster.priority)) } else { Ok(()) }
            }
        }
    }

    fn entry(&self, before: Option<&ClusterStatus>, ClusterStatus { name, tenant, .. }: ClusterStatus) -> AuditEntry {
        let (command, what) = match self {
            Self::Apply if before.is_none_or(ClusterStatus::has_ended) => ("create", format!("created cluster {name}")),
            Self::Apply => ("change", format!("changed cluster {name}")),
            Self::Resize { group, count, .. } => {
                ("resize", format!("resized group {group} of cluster {name} to {count}"))
            }
            Self::Stop => ("stop", format!("stopped cluster {name}")),
        };
        AuditEntry::in_cluster(command, what, name, tenant)
    }
}

fn digest_of(spec: &ClusterSpec) -> Result<String, Error> {
    // To name these or to leave them out makes no difference.
    let spec = ClusterSpec { name: None, tenant: None, priority: None, ..spec.clone() };
    let json = serde_json::to_vec(&spec).map_err(|error| invalid(error.to_string()))?;
    Ok(format!("{:.16}", Digest::of(&json)))
}
