//! Questions about placement. None of them changes anything.

use super::spec::ClusterSpec;
use super::view::check_scalable;
use crate::engine::component::{Session, Trap};
use crate::manager::Manager;
use crate::model::contract::{self, Placement, Refusal, Template};
use crate::model::error::{Error, invalid, refused};
use crate::model::spec::GroupSpec;
use crate::model::views::{Explanation, Plan};
use crate::util::random;

impl Manager {
    /// What [`Self::apply`] would reuse and launch. Other requests are served while it searches.
    pub async fn plan(&self, name: &str, spec: ClusterSpec, replace: bool) -> Result<Plan, Error> {
        let (spec, caller) = (self.prepare(name, spec).await?, self.caller.clone());
        self.plan_from(move |session| match caller.check_name_is_free(session.get_cluster(&spec.name)?.as_ref()) {
            Ok(()) => session.begin_plan(&spec, replace),
            Err(taken) => Ok(Err(taken)),
        })
        .await
    }

    /// The same for [`Self::resize`].
    pub(crate) async fn plan_resize(&self, name: String, group: String, count: u32) -> Result<Plan, Error> {
        let caller = self.caller.clone();
        check_scalable(&caller.own(&name, self.handle.cluster(&name).await?)?, &group, count)?;
        self.plan_from(move |session| match caller.own(&name, session.get_cluster(&name)?) {
            Ok(_) => session.begin_resize_plan(&name, &group, count),
            Err(refusal) => Ok(Err(refusal)),
        })
        .await
    }

    /// For a run or a job, as if its containers were one more group of `cluster`, and that were new.
    pub(crate) async fn plan_work(
        &self,
        cluster: contract::ClusterSpec,
        count: u32,
        template: Template,
        placement: Placement,
    ) -> Result<Plan, Error> {
        let name = format!("new-{}", random::hex::<8>().map_err(|error| invalid(error.to_string()))?);
        let bare = GroupSpec { name: name.clone(), count: Some(count), min_count: Some(1), ..GroupSpec::default() };
        let mut group =
            contract::GroupSpec { placement, ..bare.into_contract(self.container_memory).map_err(invalid)? };
        (group.template.resources, group.template.limits, group.template.best_effort) =
            (template.resources, template.limits, template.best_effort);
        let mut cluster = contract::ClusterSpec { name, ..cluster };
        cluster.groups.push(group);
        self.plan_from(move |session| session.begin_plan(&cluster, false)).await
    }

    async fn plan_from(
        &self,
        begin: impl Fn(&mut Session) -> Result<Result<u64, Refusal>, Trap> + Send + 'static,
    ) -> Result<Plan, Error> {
        let _permit = self.caller.lock_planning().await;
        let ticket = self.handle.read(begin).await?.map_err(Error::Refused)?;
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
