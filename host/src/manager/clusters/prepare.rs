//! Turns a user's spec into the component's.

use super::spec::ClusterSpec;
use crate::manager::{Manager, sampler};
use crate::model::contract::{self, DEFAULT_TENANT, Refusal};
use crate::model::error::{Error, Unanswered, invalid};
use crate::spark::SparkState;
use crate::util::random;

impl Manager {
    /// Also refuses what the caller is not granted, what the runtime could never start, and what could never be measured.
    pub(crate) async fn prepare(&self, name: &str, mut spec: ClusterSpec) -> Result<contract::ClusterSpec, Error> {
        spec.tenant = self.caller.claim(spec.tenant)?;
        self.caller.check_runtime(&self.runtime)?;
        self.caller.check_priority(spec.priority.unwrap_or(0))?;
        if let Some(spark) = &mut spec.spark {
            let live = self.handle.cluster(name).await?.filter(|cluster| !cluster.has_ended());
            // Nobody must get another tenant's secret, so whose it is cannot be left to the component.
            let tenant =
                spec.tenant.get_or_insert_with(|| live.as_ref().map_or(DEFAULT_TENANT, |live| &live.tenant).to_owned());
            let live = live.filter(|live| live.tenant == *tenant).and_then(|live| SparkState::of(&live.annotations));
            let secret = random::hex::<32>().map_err(|error| Unanswered::Unavailable(format!("{error:#}")))?;
            tokio::task::block_in_place(|| self.spark.complete(name, tenant, spark, live.as_ref(), secret))
                .map_err(invalid)?;
        }
        let origin = Some(spec.origin(self.container_memory));
        let mut spec =
            contract::ClusterSpec { origin, ..spec.into_contract(name, self.container_memory).map_err(invalid)? };
        let state = SparkState::of(&spec.annotations);
        for group in &spec.groups.clone() {
            self.check_grants(&group.template).map_err(|Refusal { code, message }| Refusal {
                code,
                message: format!("group {}: {message}", group.name),
            })?;
            let main = group.sidecar_of.as_ref().unwrap_or(&group.name);
            let Some(main) = spec.groups.iter_mut().find(|other| other.name == *main) else { continue };
            let checked = self
                .fit_to_pools(&group.template, group.sidecar_of.is_some(), &mut main.placement)
                .and_then(|()| sampler::check(group, state.as_ref()));
            checked.map_err(|cause| invalid(format!("group {}: {cause}", group.name)))?;
        }
        Ok(spec)
    }
}
