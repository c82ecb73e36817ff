//! Checks that a provider and its runtime keep the promises that the manager relies on.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::Serialize;
use tokio::time::{Instant, sleep};

use crate::backends::files::PlaceOptions;
use crate::backends::pair::Backends;
use crate::model::calls::persist;
use crate::model::contract::{
    CallError, CallResult, Config, ContainerRequest, ErrorKind, InstanceRef, LaunchRequest, ListedContainer,
};

const POLL: Duration = Duration::from_millis(250);

/// One promise, and how it was broken if it was.
#[derive(Debug, Serialize)]
pub struct Finding {
    pub promise: &'static str,
    pub failure: Option<String>,
}

type Verdict<T = ()> = Result<T, String>;

/// One run, on one instance. The owner in `launch` must be used for nothing else.
pub struct Conformance<'a> {
    pub backends: &'a Backends,
    pub config: &'a Config,
    pub launch: LaunchRequest,
    /// Its command must keep running.
    pub container: ContainerRequest,
    /// Every id that a launch has returned, for the clean-up.
    pub launched: BTreeSet<String>,
}

impl Conformance<'_> {
    /// Stops at a broken promise that the later ones depend on. Call [`Self::clean_up`] afterwards, whatever happens.
    pub async fn run(&mut self, report: &mut dyn FnMut(Finding)) -> Option<()> {
        let mut record = |promise, failure: Option<String>| {
            let is_kept = failure.is_none();
            report(Finding { promise, failure });
            is_kept.then_some(())
        };
        macro_rules! check {
            ($promise:literal, $verdict:expr) => {{
                let verdict = $verdict.await;
                record($promise, verdict.as_ref().err().cloned()).and(verdict.ok())
            }};
        }

        let id = check!("a launch gives one instance", self.first_launch())?;
        check!("the same token gives the same instance", self.repeat_launch(&id));
        let instance = check!("the instance becomes ready, and stays so", self.boot(&id))?;
        check!("it is listed under its token, and nothing else is", self.is_listed(&id));
        check!("another owner's listing does not show it", self.is_hidden_from_others(&id));

        if check!("a placed container is listed as running", self.place(&instance)).is_some() {
            check!("placing it again starts nothing more", self.place(&instance));
            check!("an unplaced container is gone", self.unplace(&instance, &self.container.id));
            check!("unplacing it again succeeds", self.unplace(&instance, &self.container.id));
            check!("an unplace is final, even before the place", self.late_place(&instance));
        }

        check!("a terminate succeeds", self.terminate(&id))?;
        check!("terminating it again succeeds", self.terminate(&id));
        check!("the instance leaves the listing", self.await_listing(|listing| self.ours(listing).is_empty()));
        check!("waiting for it answers not_found", self.is_not_found(&id));
        check!("its token launches nothing afterwards", self.token_is_spent(&id))
    }

    /// Terminates whatever the run has launched, and waits until the provider confirms it. It goes by the token,
    /// not by the owner, since a listing that ignores the owner is one of the flaws to be found.
    pub async fn clean_up(&mut self) -> Verdict {
        let was_refused =
            |error: CallError| matches!(error.kind, ErrorKind::Fatal | ErrorKind::NoCapacity | ErrorKind::Throttled);
        // A launch that was cut short may have had its effect, and its token says which.
        if self.launched.is_empty() && self.launch().await.is_err_and(|error| !was_refused(error)) {
            let shown = self.await_listing(|listing| !self.ours(listing).is_empty()).await;
            shown.map_err(|_| "the launch's outcome is unknown, and no listing has shown it".to_owned())?;
        }
        let listed = self.list(&self.launch.owner).await.unwrap_or_default();
        self.launched.extend(self.ours(&listed));
        let mut outcome = Ok(());
        for id in &self.launched {
            outcome = outcome.and(self.terminate(id).await.map_err(|cause| format!("cannot terminate {id}: {cause}")));
        }
        outcome?;
        self.await_listing(|listing| self.ours(listing).is_empty()).await
    }

    fn ours(&self, listing: &[(String, String)]) -> Vec<String> {
        let is_ours = |(id, token): &&(String, String)| *token == self.launch.token || self.launched.contains(id);
        listing.iter().filter(is_ours).map(|(id, _)| id.clone()).collect()
    }

    /// With the retries that the manager would make, for up to `limit`.
    async fn call<T, F: Future<Output = CallResult<T>>>(&self, limit: u64, call: impl FnMut() -> F) -> CallResult<T> {
        let limit = Duration::from_millis(limit);
        persist(limit, Instant::now() + limit, call).await
    }

    async fn quick<T, F: Future<Output = CallResult<T>>>(&self, call: impl FnMut() -> F) -> Verdict<T> {
        self.call(self.config.call_timeout, call).await.map_err(describe)
    }

    async fn launch(&mut self) -> CallResult<Vec<String>> {
        let ids = self.call(self.config.call_timeout, || self.backends.launch(self.launch.clone())).await?;
        self.launched.extend(ids.clone());
        Ok(ids)
    }

    async fn first_launch(&mut self) -> Verdict<String> {
        let ids = self.launch().await.map_err(describe)?;
        <[String; 1]>::try_from(ids).map(|[id]| id).map_err(|ids| format!("it gave {ids:?}"))
    }

    async fn repeat_launch(&mut self, id: &str) -> Verdict {
        let ids = self.launch().await.map_err(describe)?;
        if ids == [id] { Ok(()) } else { Err(format!("first it gave {id}, and then {ids:?}")) }
    }

    async fn token_is_spent(&mut self, id: &str) -> Verdict {
        match self.launch().await {
            Ok(ids) if ids.iter().any(|other| other != id) => Err(format!("it launched {ids:?}")),
            _ => Ok(()),
        }
    }

    async fn boot(&self, id: &str) -> Verdict<InstanceRef> {
        let boot = async || self.call(self.config.boot_timeout, || self.backends.boot(id)).await.map_err(describe);
        let (first, second) = (boot().await?.address, boot().await?.address);
        if first != second {
            return Err(format!("its address was {first}, and then {second}"));
        }
        Ok(InstanceRef { id: id.to_owned(), address: first })
    }

    /// Ids and tokens.
    async fn list(&self, owner: &str) -> Verdict<Vec<(String, String)>> {
        let listing = self.quick(|| self.backends.list(owner)).await?;
        Ok(listing.into_iter().map(|instance| (instance.id, instance.token)).collect())
    }

    async fn await_listing(&self, is_right: impl Fn(&[(String, String)]) -> bool) -> Verdict {
        let give_up_at = Instant::now() + Duration::from_millis(self.config.missing_grace);
        loop {
            let listing = self.list(&self.launch.owner).await?;
            if is_right(&listing) {
                return Ok(());
            }
            if Instant::now() >= give_up_at {
                return Err(format!("after missing_grace the listing's ids and tokens are {listing:?}"));
            }
            sleep(POLL).await;
        }
    }

    async fn is_listed(&self, id: &str) -> Verdict {
        self.await_listing(|listing| listing == [(id.to_owned(), self.launch.token.clone())]).await
    }

    async fn is_hidden_from_others(&self, id: &str) -> Verdict {
        let listing = self.list(&format!("{}-other", self.launch.owner)).await?;
        if listing.iter().any(|(listed, _)| listed == id) { Err("it does".to_owned()) } else { Ok(()) }
    }

    async fn terminate(&self, id: &str) -> Verdict {
        self.quick(|| self.backends.terminate(id)).await
    }

    async fn is_not_found(&self, id: &str) -> Verdict {
        match self
            .call(self.config.missing_grace, || async { self.backends.providers.route(id)?.0.await_instance(id).await })
            .await
        {
            Err(error) if error.kind == ErrorKind::NotFound => Ok(()),
            Err(error) => Err(describe(error)),
            Ok(address) => Err(format!("it answered with the address {address}")),
        }
    }

    async fn containers(&self, instance: &InstanceRef) -> Verdict<Vec<ListedContainer>> {
        self.quick(|| self.backends.runtime.list_containers(instance, &self.launch.owner)).await
    }

    async fn place(&self, instance: &InstanceRef) -> Verdict {
        self.call(self.config.boot_timeout, || {
            self.backends.runtime.place(instance, self.container.clone(), Vec::new(), PlaceOptions::default())
        })
        .await
        .map_err(describe)?;
        match &self.containers(instance).await?[..] {
            [ListedContainer { id, exit: None, .. }] if *id == self.container.id => Ok(()),
            listed => Err(format!("the instance has {listed:?}")),
        }
    }

    async fn unplace(&self, instance: &InstanceRef, id: &str) -> Verdict {
        self.quick(|| self.backends.runtime.unplace(instance, id)).await?;
        self.is_absent(instance, id).await
    }

    async fn is_absent(&self, instance: &InstanceRef, id: &str) -> Verdict {
        let is_listed = self.containers(instance).await?.iter().any(|container| container.id == id);
        if is_listed { Err(format!("{id} is listed")) } else { Ok(()) }
    }

    async fn late_place(&self, instance: &InstanceRef) -> Verdict {
        let container = ContainerRequest { id: format!("{}-late", self.container.id), ..self.container.clone() };
        self.unplace(instance, &container.id).await?;
        // It may be refused or ignored.
        let _ = self
            .quick(|| self.backends.runtime.place(instance, container.clone(), Vec::new(), PlaceOptions::default()))
            .await;
        self.is_absent(instance, &container.id).await
    }
}

fn describe(error: CallError) -> String {
    let kind = match error.kind {
        ErrorKind::Throttled => "throttled",
        ErrorKind::NoCapacity => "no_capacity",
        ErrorKind::NotFound => "not_found",
        ErrorKind::Fatal => "fatal",
        ErrorKind::Unknown => "no kind",
    };
    format!("{} ({kind})", error.message)
}
