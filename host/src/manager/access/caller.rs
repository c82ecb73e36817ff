//! Whom a request comes from.

use std::sync::Arc;
use std::time::Instant;

use tokio::sync::{MutexGuard, OwnedSemaphorePermit, SetOnce};

use super::limits::{Limits, RateLimited};
use super::role::{Role, forbidden};
use crate::config::Tenant;
use crate::engine::component::Session;
use crate::model::contract::{ClusterStatus, ContainerStatus, Event, JobStatus, Refusal, RunStatus, done_by};

/// The name of `BERTH_TOKEN`, or of the generated token.
pub const ADMIN: &str = "admin";

/// Cheap to clone, so that a check can go into the same kernel request as the command that it guards.
#[derive(Clone)]
pub struct Caller(Arc<Identity>);

struct Identity {
    name: String,
    role: Role,
    tenant: Option<(String, Arc<Tenant>)>,
    limits: Option<Arc<Limits>>,
    is_audited: bool,
    revoked: SetOnce<()>,
}

/// What belongs to a tenant.
pub trait Owned {
    /// What users call such a thing.
    const KIND: &'static str;

    fn tenant(&self) -> &str;
}

impl<T: Owned> Owned for &T {
    const KIND: &'static str = T::KIND;

    fn tenant(&self) -> &str {
        T::tenant(self)
    }
}

macro_rules! owned {
    ($($status:ty: $kind:literal),*) => {$(
        impl Owned for $status {
            const KIND: &'static str = $kind;

            fn tenant(&self) -> &str {
                &self.tenant
            }
        }
    )*};
}

owned!(ClusterStatus: "cluster", ContainerStatus: "container", RunStatus: "run", JobStatus: "job");

/// What a caller did, for the history.
#[derive(Clone)]
pub struct AuditEntry {
    /// The event's code is `command-` and this.
    pub command: &'static str,
    /// Follows the caller's name in a sentence.
    pub what: String,
    pub cluster: Option<String>,
    /// Who sees it, besides those who see everything.
    pub tenant: Option<String>,
}

impl AuditEntry {
    pub fn on_server(command: &'static str, what: String) -> Self {
        Self { command, what, cluster: None, tenant: None }
    }

    pub fn in_cluster(command: &'static str, what: String, cluster: String, tenant: String) -> Self {
        Self { command, what, cluster: Some(cluster), tenant: Some(tenant) }
    }
}

impl Caller {
    pub fn new(name: String, role: Role, tenant: Option<(String, Arc<Tenant>)>, limits: Option<Arc<Limits>>) -> Self {
        Self(Arc::new(Identity { name, role, tenant, limits, is_audited: true, revoked: SetOnce::new() }))
    }

    /// The server itself, a program that embeds it, or its only user: free to do anything, and not worth naming.
    pub fn sole_user() -> Self {
        let (name, revoked) = (ADMIN.to_owned(), SetOnce::new());
        Self(Arc::new(Identity { name, role: Role::Admin, tenant: None, limits: None, is_audited: false, revoked }))
    }

    /// On a route that takes no token. No tenant has the empty name, so it sees nothing.
    pub fn nobody() -> Self {
        Self::new(String::new(), Role::ReadOnly, Some(Default::default()), None)
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub fn role(&self) -> Role {
        self.0.role
    }

    /// The only tenant that it sees, if it does not see all. Filter lists by it.
    pub fn tenant(&self) -> Option<&str> {
        self.grants().map(|(name, _)| name)
    }

    pub(super) fn grants(&self) -> Option<(&str, &Tenant)> {
        self.0.tenant.as_ref().map(|(name, settings)| (name.as_str(), &**settings))
    }

    pub fn sees(&self, tenant: &str) -> bool {
        self.tenant().is_none_or(|own| own == tenant)
    }

    /// Another tenant's is refused in the same words as one that does not exist.
    pub fn own<T: Owned>(&self, name: &str, found: Option<T>) -> Result<T, Refusal> {
        let missing = || Refusal::new("not-found", format!("there is no {} named {name:?}", T::KIND));
        found.filter(|found| self.sees(found.tenant())).ok_or_else(missing)
    }

    /// The tenant that a request is for, given the one that it names.
    pub fn claim(&self, named: Option<String>) -> Result<Option<String>, Refusal> {
        match (self.tenant(), named) {
            (Some(own), Some(other)) if own != other => {
                Err(forbidden(format!("token {} is for tenant {own}, and not for {other:?}", self.name())))
            }
            (own, named) => Ok(named.or(own.map(str::to_owned))),
        }
    }

    /// Refuses the name of another tenant's cluster, until that has ended.
    pub fn check_name_is_free(&self, holder: Option<&ClusterStatus>) -> Result<(), Refusal> {
        match holder.filter(|holder| !self.sees(&holder.tenant) && !holder.has_ended()) {
            Some(holder) => Err(Self::taken::<ClusterStatus>(&holder.name)),
            None => Ok(()),
        }
    }

    pub fn taken<T: Owned>(name: &str) -> Refusal {
        Refusal::new("in-use", format!("another tenant has a {} named {name}; choose another name", T::KIND))
    }

    /// If not, it is the sole user, and there is no need to find out whose a thing is or whether it has changed.
    pub fn is_audited(&self) -> bool {
        self.0.is_audited
    }

    /// Call it within a write. The event is committed with that, or not at all.
    pub fn audit(&self, session: &mut Session, AuditEntry { command, what, cluster, tenant }: AuditEntry) {
        if self.is_audited() {
            let (code, message) = (format!("command-{command}"), format!("{} {what}", self.name()));
            let extensions = vec![done_by(self.name().to_owned())];
            let event = Event { at: session.now(), code, cluster, tenant, message, extensions };
            session.record(event);
        }
    }

    /// The same caller, even on a server that has one user.
    pub fn audited(&self) -> Self {
        if self.is_audited() { self.clone() } else { Self::new(ADMIN.to_owned(), Role::Admin, None, None) }
    }

    /// Counts a request against its limits, until what is returned is dropped.
    pub fn admit(&self) -> Result<Option<OwnedSemaphorePermit>, RateLimited> {
        self.0.limits.as_ref().map(|limits| limits.admit(Instant::now())).transpose()
    }

    pub fn admit_tunnel(&self) -> Result<Option<OwnedSemaphorePermit>, RateLimited> {
        self.0.limits.as_ref().map(|limits| limits.admit_tunnel()).transpose()
    }

    pub fn admit_stream(&self) -> Result<Option<OwnedSemaphorePermit>, RateLimited> {
        self.0.limits.as_ref().map(|limits| limits.admit_stream()).transpose()
    }

    pub async fn lock_planning(&self) -> Option<MutexGuard<'_, ()>> {
        Some(self.0.limits.as_ref()?.planning.lock().await)
    }

    pub async fn lock_prediction(&self) -> Option<MutexGuard<'_, ()>> {
        Some(self.0.limits.as_ref()?.predicting.lock().await)
    }

    pub fn revoke(&self) {
        // It may be revoked already.
        let _ = self.0.revoked.set(());
    }

    pub fn is_revoked(&self) -> bool {
        self.0.revoked.initialized()
    }

    /// Resolves when its token is revoked. Whatever goes on for long must end then.
    pub async fn revoked(&self) {
        self.0.revoked.wait().await;
    }
}
