//! Questions about placement. None of them changes anything.

use super::spec::ClusterSpec;
use crate::manager::Manager;
use crate::model::error::{Error, refused};
use crate::model::views::{Explanation, Plan};

impl Manager {
    /// What [`Self::apply`] would reuse and launch. Other requests are served while it searches.
    pub async fn plan(&self, name: &str, spec: ClusterSpec, replace: bool) -> Result<Plan, Error> {
        let (spec, caller) = (self.prepare(name, spec).await?, self.caller.clone());
        let _permit = self.caller.lock_planning().await;
        let begun = self.handle.read(move |session| {
            match caller.check_name_is_free(session.get_cluster(&spec.name)?.as_ref()) {
                Ok(()) => session.begin_plan(&spec, replace),
                Err(taken) => Ok(Err(taken)),
            }
        });
        let ticket = begun.await?.map_err(Error::Refused)?;
        loop {
            let progress = self.handle.read(move |session| session.continue_plan(ticket)).await?;
            if let Some(plan) = progress.map_err(Error::Refused)? {
                let mut plan = Plan::from(plan);
                plan.hide_victims(|tenant| self.caller.sees(tenant));
                return Ok(plan);
            }
        }
    }

    /// About the container with this id, or else the groups of the cluster with this name.
    pub(crate) async fn explain(&self, name: &str) -> Result<Vec<Explanation>, Error> {
        let (wanted, caller) = (name.to_owned(), self.caller.clone());
        let _permit = self.caller.lock_planning().await;
        let explanations = self.handle.read(move |session| {
            let tenant = match session.get_container(&wanted)? {
                Some(container) => Some(container.tenant),
                None => session.get_cluster(&wanted)?.map(|cluster| cluster.tenant),
            };
            tenant.filter(|tenant| caller.sees(tenant)).map(|_| session.explain(&wanted)).transpose()
        });
        let missing = || refused("not-found", format!("there is no cluster or container named {name:?}"));
        Ok(explanations.await?.ok_or_else(missing)??.into_iter().map(Explanation::from).collect())
    }
}
