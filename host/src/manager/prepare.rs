//! Turns a user's spec into the component's.

use super::{Error, Manager, invalid};
use crate::access::DEFAULT_TENANT;
use crate::config::ProviderConfig;
use crate::contract::{self, Refusal, from_properties};
use crate::http::loopback_address;
use crate::kernel::Unanswered;
use crate::spark::{Notes, Site, SparkSpec};
use crate::spec::ClusterSpec;
use crate::{random, sampler};

impl Manager {
    /// Also refuses what the caller is not granted, what the runtime could never start, and what could never be measured.
    pub(crate) async fn prepare(&self, name: &str, mut spec: ClusterSpec) -> Result<contract::ClusterSpec, Error> {
        spec.tenant = self.caller.claim(spec.tenant)?;
        self.caller.check_runtime(&*self.runtime)?;
        self.caller.check_priority(spec.priority.unwrap_or(0))?;
        if let Some(spark) = &mut spec.spark {
            let live = self.handle.cluster(name).await?.filter(|cluster| !cluster.has_ended());
            // Nobody must get another tenant's secret, so whose it is cannot be left to the component.
            let tenant =
                spec.tenant.get_or_insert_with(|| live.as_ref().map_or(DEFAULT_TENANT, |live| &live.tenant).to_owned());
            let live = live
                .filter(|live| live.tenant == *tenant)
                .and_then(|live| Notes::of(&from_properties(live.annotations)));
            tokio::task::block_in_place(|| self.complete(name, spark, live.as_ref()))?;
        }
        let origin = Some(spec.origin(self.container_memory));
        let spec =
            contract::ClusterSpec { origin, ..spec.into_contract(name, self.container_memory).map_err(invalid)? };
        let notes = Notes::of(&from_properties(spec.annotations.clone()));
        for group in &spec.groups {
            self.caller.check_template(&group.template, &*self.runtime).map_err(|Refusal { code, message }| {
                Refusal { code, message: format!("group {}: {message}", group.name) }
            })?;
            let checked = self.runtime.check(&group.template).and_then(|()| sampler::check(group, notes.as_ref()));
            checked.map_err(|cause| invalid(format!("group {}: {cause}", group.name)))?;
        }
        Ok(spec)
    }

    fn complete(&self, name: &str, spark: &mut SparkSpec, live: Option<&Notes>) -> Result<(), Error> {
        spark.options = self.runtime.spark_options().into_iter().chain(std::mem::take(&mut spark.options)).collect();
        let is_local = self.runtime.uses_local_programs();
        if is_local {
            spark.locate().map_err(invalid)?;
        }
        spark.site =
            Site { cluster: name.to_owned(), has_steady_types: self.has_steady_types, is_local, ..Site::default() };
        let secret = random::hex::<32>().map_err(|error| Unanswered::Unavailable(format!("{error:#}")))?;
        spark.secure(live, self.is_on_loopback, secret).map_err(invalid)
    }
}

impl ProviderConfig {
    /// Other providers can gain an instance anywhere, at any time.
    pub(crate) fn is_on_loopback(&self) -> bool {
        match self {
            Self::Local(local) => loopback_address(&local.address).is_some(),
            other => matches!(other, Self::Sim(_)),
        }
    }
}
