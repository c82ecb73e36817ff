//! Frameworks and their offers. Whose a framework is gets checked in the same kernel request as what is done to it.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout_at};

use super::snapshot::InstanceCapacity;
use crate::engine::component::{Session, Trap};
use crate::manager::Manager;
use crate::manager::access::{AuditEntry, Caller, Owned};
use crate::model::contract::{self, FrameworkStatus, Refusal};
use crate::model::error::{Error, invalid};
use crate::model::spec::PlacementSpec;
use crate::model::units::{Resources, Span, timestamp};

const DEFAULT_OFFER_TIMEOUT: Span = Span::seconds(30);
const LONGEST_FILTER: Span = Span::seconds(3600);

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FrameworkSpec {
    tenant: Option<String>,
    placement: PlacementSpec,
    /// The least that is worth offering.
    minimum: Resources,
    /// By default, 30s.
    offer_timeout: Option<Span>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Framework {
    pub name: String,
    pub tenant: String,
    pub active: bool,
    pub used: Resources,
    pub offered: Resources,
    pub offers: u32,
}

#[derive(Serialize, JsonSchema)]
pub struct Offer {
    pub id: String,
    instance: InstanceCapacity,
    resources: Resources,
    expires_at: String,
}

impl Owned for FrameworkStatus {
    const KIND: &'static str = "framework";

    fn tenant(&self) -> &str {
        &self.tenant
    }
}

impl From<FrameworkStatus> for Framework {
    fn from(FrameworkStatus { name, tenant, is_active, used, offered, offers, .. }: FrameworkStatus) -> Self {
        Self { name, tenant, active: is_active, used: used.into(), offered: offered.into(), offers }
    }
}

impl From<contract::Offer> for Offer {
    fn from(contract::Offer { id, instance, resources, expires_at, .. }: contract::Offer) -> Self {
        Self { id, instance: instance.into(), resources: resources.into(), expires_at: timestamp(expires_at) }
    }
}

impl Manager {
    pub(crate) async fn frameworks(&self) -> Result<Vec<Framework>, Error> {
        let caller = self.caller.clone();
        let found = self.handle.read(move |session| session.list_frameworks(caller.tenant())).await?;
        Ok(found.into_iter().map(Framework::from).collect())
    }

    pub(crate) async fn framework(&self, name: String) -> Result<Framework, Error> {
        let caller = self.caller.clone();
        Ok(self.handle.read(move |session| find(&caller, session, &name)).await??.into())
    }

    pub(crate) async fn register(&self, name: String, spec: FrameworkSpec) -> Result<Framework, Error> {
        // It could accept nothing, and would keep offers from those that can.
        self.caller.check_runtime(&self.runtime)?;
        let spec = contract::FrameworkSpec {
            name,
            tenant: self.caller.claim(spec.tenant)?,
            placement: spec.placement.into(),
            minimum: spec.minimum.to_amounts(),
            offer_timeout: spec.offer_timeout.unwrap_or(DEFAULT_OFFER_TIMEOUT).millis(),
            extensions: Vec::new(),
        };
        let caller = self.caller.clone();
        let registered = self.handle.write(move |session| {
            if let Err(refusal) = session.register(&spec)? {
                return Ok(Err(refusal));
            }
            let found = find(&caller, session, &spec.name)?;
            Ok(found.inspect(|framework| caller.audit(session, entry("register", "registered", framework))))
        });
        Ok(registered.await??.into())
    }

    /// Answers with the framework as it was.
    pub(crate) async fn unregister(&self, name: String) -> Result<Framework, Error> {
        let caller = self.caller.clone();
        let removed = self.handle.write(move |session| match find(&caller, session, &name)? {
            Ok(framework) => Ok(session.unregister(&name)?.map(|()| {
                caller.audit(session, entry("unregister", "removed", &framework));
                framework
            })),
            refused => Ok(refused),
        });
        Ok(removed.await??.into())
    }

    /// Up to `limit` open offers that follow `after`. While there are none, it waits for as long as `time_limit`.
    pub(crate) async fn offers(
        &self,
        name: String,
        after: Option<String>,
        limit: u32,
        time_limit: Duration,
    ) -> Result<Vec<contract::Offer>, Error> {
        let deadline = Instant::now() + time_limit;
        let take = |limit| {
            let after = after.clone();
            self.on_framework(&name, move |session, name| session.take_offers(name, after.as_deref(), limit))
        };
        loop {
            // The command makes the framework active, so that the query finds its first offers.
            let offers = self.handle.write_then_read(take(0), take(limit)).await?.1?;
            if !offers.is_empty() || Instant::now() >= deadline {
                return Ok(offers);
            }
            let (name, after) = (name.clone(), after.clone());
            let news = self.handle.until(move |session| {
                Ok(!session.take_offers(&name, after.as_deref(), 1)?.is_ok_and(|offers| offers.is_empty()))
            });
            match timeout_at(deadline, news).await {
                Ok(woken) => woken?,
                Err(_) => return Ok(offers),
            }
        }
    }

    pub(crate) async fn decline(&self, name: String, offers: Vec<String>, filter: Span) -> Result<(), Error> {
        if filter.0 > LONGEST_FILTER.0 {
            return Err(invalid(format!("filter can be up to {LONGEST_FILTER}")));
        }
        let command = self.on_framework(&name, move |session, name| session.decline(name, &offers, filter.millis()));
        Ok(self.handle.write(command).await??)
    }

    /// `action`, if the framework is the caller's.
    fn on_framework<T, F: Fn(&mut Session, &str) -> Result<Result<T, Refusal>, Trap>>(
        &self,
        name: &str,
        action: F,
    ) -> impl Fn(&mut Session) -> Result<Result<T, Refusal>, Trap> + use<T, F> {
        let (caller, name) = (self.caller.clone(), name.to_owned());
        move |session| {
            if caller.tenant().is_some()
                && let Err(refusal) = find(&caller, session, &name)?
            {
                return Ok(Err(refusal));
            }
            action(session, &name)
        }
    }
}

fn find(caller: &Caller, session: &mut Session, name: &str) -> Result<Result<FrameworkStatus, Refusal>, Trap> {
    let seen = session.list_frameworks(caller.tenant())?;
    Ok(caller.own(name, seen.into_iter().find(|framework| framework.name == name)))
}

fn entry(command: &'static str, verb: &str, FrameworkStatus { name, tenant, .. }: &FrameworkStatus) -> AuditEntry {
    AuditEntry { command, what: format!("{verb} framework {name}"), cluster: None, tenant: Some(tenant.clone()) }
}
