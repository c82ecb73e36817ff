//! A provider and a runtime, together.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::client::RuntimeClient;
use super::logs::{LOG_TIMEOUT, LogStart, TAIL_BYTES, last_lines};
use super::provider::Provider;
use super::runtime::Runtime;
use crate::model::contract::{
    Amount, CallResult, ErrorKind, InstanceRef, LaunchRequest, ListedContainer, ListedInstance,
};
use crate::model::effect::Booted;
use crate::model::pools::{ByPool, POOL, pool_of};
use crate::model::units::Resources;

/// As the configuration names them, or as a program that embeds Berth supplies them.
#[derive(Clone)]
pub struct Implementations {
    pub provider: Arc<dyn Provider>,
    pub runtime: Arc<dyn Runtime>,
}

/// What effects go to. Ids and owners name their pool.
#[derive(Clone)]
pub struct Backends {
    pub providers: ByPool<Arc<dyn Provider>>,
    pub runtime: RuntimeClient,
}

impl std::fmt::Debug for Implementations {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        // It is part of a stored hash of the provider's settings.
        out.write_str("Backends")
    }
}

impl Backends {
    pub async fn launch(&self, mut request: LaunchRequest) -> CallResult<Vec<String>> {
        let pool = pool_of(&request.extensions).to_owned();
        request.extensions.retain(|extension| extension.name != POOL);
        let ids = self.providers.get(&pool)?.launch(request).await?;
        ids.iter().map(|id| self.providers.qualify(&pool, id)).collect()
    }

    /// Also those that the cloud still shows as ended.
    pub async fn list_all(&self, owner: &str) -> CallResult<Vec<ListedInstance>> {
        let (pool, owner) = self.providers.split(owner);
        let listing = self.providers.get(pool)?.list_instances(owner).await?.into_iter();
        listing.map(|listed| Ok(ListedInstance { id: self.providers.qualify(pool, &listed.id)?, ..listed })).collect()
    }

    pub async fn list(&self, owner: &str) -> CallResult<Vec<ListedInstance>> {
        Ok(self.list_all(owner).await?.into_iter().filter(|listed| !listed.has_ended()).collect())
    }

    /// Answers once both the provider and the runtime say that the instance is ready.
    pub async fn boot(&self, id: &str) -> CallResult<Booted> {
        let ((provider, own), hooks) = (self.providers.route(id)?, self.runtime.hooks(id)?);
        let Booted { address, measured } = provider.await_measured(own).await?;
        let instance = InstanceRef { id: own.to_owned(), address };
        if let Err(mut error) = hooks.await_usable(&instance).await {
            error.message.extend(provider.console(own).await.map(|lines| format!("; its console ends with: {lines}")));
            return Err(error);
        }
        let measured = least_of(measured.into_iter().chain(hooks.measure(&instance).await?));
        Ok(Booted { address: instance.address, measured })
    }

    pub async fn terminate(&self, id: &str) -> CallResult<()> {
        let (provider, own) = self.providers.route(id)?;
        match provider.terminate(own).await {
            Err(error) if error.kind != ErrorKind::NotFound => Err(error),
            _ => self.runtime.hooks(id)?.instance_terminated(own).await,
        }
    }

    pub async fn inspect(&self, instance: &InstanceRef, owner: &str) -> CallResult<Vec<ListedContainer>> {
        let mut containers = self.runtime.list_containers(instance, owner).await?;
        // The logs go with the unplace that follows an exit, so this is the last chance to read them.
        let fetch_tails = async {
            for container in &mut containers {
                if let Some(exit) = container.exit.as_mut().filter(|exit| exit.log_tail.is_empty()) {
                    let tail = self.runtime.logs(instance, &container.id, LogStart::TailBytes(TAIL_BYTES)).await;
                    exit.log_tail = last_lines(&tail.unwrap_or_default().text);
                }
            }
        };
        let _ = tokio::time::timeout(LOG_TIMEOUT, fetch_tails).await;
        Ok(containers)
    }
}

/// Of each resource, the smallest amount that anybody has reported.
fn least_of(amounts: impl IntoIterator<Item = Amount>) -> Vec<Amount> {
    let mut least = BTreeMap::<String, u64>::new();
    for Amount { name, value } in amounts {
        least.entry(name).and_modify(|known| *known = value.min(*known)).or_insert(value);
    }
    Resources(least).to_amounts()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_smaller_of_two_reports_counts() {
        let amounts = |list: &[(&str, u64)]| -> Vec<_> {
            list.iter().map(|(name, value)| Amount { name: name.to_string(), value: *value }).collect()
        };
        let reported = amounts(&[("memory", 7), ("cpus", 4), ("gpus", 1), ("memory", 8), ("cpus", 2)]);
        assert_eq!(least_of(reported), amounts(&[("cpus", 2), ("gpus", 1), ("memory", 7)]));
    }
}
