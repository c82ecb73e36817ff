//! The tokens that open the API. Only their hashes are stored.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::Context;
use ring::hmac;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use crate::config::Tenant;
use crate::engine::store::SqliteStore;
use crate::manager::Manager;
use crate::manager::access::caller::ADMIN;
use crate::manager::access::limits::Limits;
use crate::manager::access::{AuditEntry, Caller, Role};
use crate::model::contract::DEFAULT_TENANT;
use crate::model::error::{Error, Unanswered, invalid, refused};
use crate::model::names::check_name;
use crate::model::units::timestamp;
use crate::util::digest::Digest;
use crate::util::random;
use crate::util::sync::lock;

/// A token is this, an id, `_` and 256 random bits, which need no slow hash.
const PREFIX: &str = "berth_";

/// Its fact in the database is named by this and its id.
pub const FACT: &str = "token/";
const MOST_TOKENS: usize = 10_000;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("examples" = [{"name": "prometheus", "role": "read-only"}]))]
pub struct TokenSpec {
    pub name: String,
    /// By default `tenant`, if one is named.
    pub role: Option<Role>,
    pub tenant: Option<String>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Token {
    pub name: String,
    pub role: Role,
    pub tenant: Option<String>,
    pub created_at: String,
    pub created_by: String,
}

/// The only answer that holds the token itself.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct NewToken {
    #[serde(flatten)]
    pub about: Token,
    pub token: String,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    about: Token,
    sha256: Digest,
}

/// Why a token opens nothing.
pub enum TokenError {
    Unknown,
    /// Its tenant has left the configuration.
    WithoutTenant(String),
}

pub struct Tokens {
    admin_sha256: Digest,
    /// For `BERTH_TOKEN`: while it has the server to itself, and once it has not.
    admin: [Caller; 2],
    tenants: BTreeMap<String, Arc<Tenant>>,
    records: Mutex<Records>,
    /// Held until a change is durable.
    turn: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Records {
    by_id: HashMap<String, (Stored, Caller)>,
    /// A tenant's tokens share theirs.
    limits: HashMap<String, Arc<Limits>>,
}

impl Tokens {
    pub fn load(admin_token: &str, tenants: BTreeMap<String, Tenant>, store: &SqliteStore) -> anyhow::Result<Self> {
        let tokens = Self {
            admin_sha256: Digest::of(admin_token.as_bytes()),
            admin: [Caller::sole_user(), Caller::sole_user().audited()],
            tenants: tenants.into_iter().map(|(name, settings)| (name, settings.into())).collect(),
            records: Mutex::default(),
            turn: Default::default(),
        };
        for (id, text) in store.facts_under(FACT)? {
            let stored = serde_json::from_str(&text).with_context(|| format!("the stored token {id} is damaged"))?;
            tokens.enter(id, stored);
        }
        Ok(tokens)
    }

    /// The id that finds a token is no secret. Its hash is compared in constant time.
    pub fn identify(&self, token: &str) -> Result<Caller, TokenError> {
        let sha256 = Digest::of(token.as_bytes());
        self.holder(id_of(token), |known| known.as_bytes().ct_eq(sha256.as_bytes()).into())
    }

    /// What stands for a token within `scope` alone, until the token is revoked. Nothing of it is stored.
    pub fn pass(&self, token: &str, scope: &str) -> String {
        format!("{}.{}", id_of(token), self.signature(&Digest::of(token.as_bytes()), scope))
    }

    pub fn identify_pass(&self, pass: &str, scope: &str) -> Result<Caller, TokenError> {
        let (id, given) = pass.rsplit_once('.').ok_or(TokenError::Unknown)?;
        self.holder(id, |known| self.signature(known, scope).as_bytes().ct_eq(given.as_bytes()).into())
    }

    /// The admin's token is not in `berth.db`, so the hashes there are not enough to make one.
    fn signature(&self, token_sha256: &Digest, scope: &str) -> String {
        let key = [self.admin_sha256.as_bytes(), token_sha256.as_bytes()].concat();
        hex::encode(&hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), scope.as_bytes()).as_ref()[..16])
    }

    fn holder(&self, id: &str, matches: impl Fn(&Digest) -> bool) -> Result<Caller, TokenError> {
        let records = lock(&self.records);
        if matches(&self.admin_sha256) {
            let is_shared = !self.tenants.is_empty() || !records.by_id.is_empty();
            return Ok(self.admin[usize::from(is_shared)].clone());
        }
        let (_, caller) = records
            .by_id
            .get(id)
            .filter(|(stored, caller)| matches(&stored.sha256) && !caller.is_revoked())
            .ok_or(TokenError::Unknown)?;
        match caller.tenant().filter(|tenant| !self.knows(tenant)) {
            Some(tenant) => Err(TokenError::WithoutTenant(tenant.to_owned())),
            None => Ok(caller.clone()),
        }
    }

    /// By name.
    pub fn list(&self) -> Vec<Token> {
        let mut tokens: Vec<_> = lock(&self.records).by_id.values().map(|(stored, _)| stored.about.clone()).collect();
        tokens.sort_by(|one, other| one.name.cmp(&other.name));
        tokens
    }

    /// It must not be dropped half-way, or the database could hold a token that is not listed.
    pub async fn create(&self, manager: &Manager, spec: TokenSpec) -> Result<NewToken, Error> {
        let role = self.check(&spec).map_err(invalid)?;
        let (TokenSpec { name, tenant, .. }, _permit) = (spec, self.turn.lock().await);
        if name == ADMIN || self.find(&name).is_some() {
            return Err(refused("in-use", format!("there is already a token named {name}; choose another name")));
        }
        if lock(&self.records).by_id.len() >= MOST_TOKENS {
            return Err(refused("limit", format!("there are already {MOST_TOKENS} tokens; revoke some")));
        }
        let unavailable = |error: anyhow::Error| Unanswered::Unavailable(error.to_string());
        let id = random::hex::<8>().map_err(unavailable)?;
        let token = format!("{PREFIX}{id}_{}", random::hex::<32>().map_err(unavailable)?);

        let created_at = timestamp(manager.handle.now().await?);
        let of_tenant = tenant.as_ref().map(|tenant| format!(" for tenant {tenant}")).unwrap_or_default();
        let what = format!("created the {} token {name}{of_tenant}", role.name());
        let about = Token { name, role, tenant, created_at, created_by: manager.caller.name().to_owned() };
        let stored = Stored { about: about.clone(), sha256: Digest::of(token.as_bytes()) };
        let text = serde_json::to_string(&stored).map_err(|error| unavailable(error.into()))?;
        commit(manager, &id, Some(text), "create-token", what).await?;
        self.enter(id, stored);
        Ok(NewToken { about, token })
    }

    /// It stops working even if that cannot be stored. It then stays listed, so that this can be repeated.
    pub async fn revoke(&self, manager: &Manager, name: &str) -> Result<(), Error> {
        if name == ADMIN {
            let advice = "start the server with another BERTH_TOKEN, or without the file `token` in its data directory";
            return Err(invalid(format!("the token {ADMIN} cannot be revoked; to replace it, {advice}")));
        }
        let _permit = self.turn.lock().await;
        let (id, holder) =
            self.find(name).ok_or_else(|| refused("not-found", format!("there is no token named {name:?}")))?;
        holder.revoke();
        commit(manager, &id, None, "revoke-token", format!("revoked the token {name}")).await?;
        drop(holder);
        let mut records = lock(&self.records);
        records.by_id.remove(&id);
        records.limits.retain(|_, limits| Arc::strong_count(limits) > 1);
        Ok(())
    }

    fn check(&self, TokenSpec { name, role, tenant }: &TokenSpec) -> Result<Role, String> {
        check_name("token", name).map_err(|cause| cause.to_string())?;
        if let Some(tenant) = tenant {
            check_name("tenant", tenant).map_err(|cause| cause.to_string())?;
            if !self.knows(tenant) {
                return Err(format!("there is no tenant named {tenant}; add [tenants.{tenant}] to the configuration"));
            }
        }
        match (role, tenant.as_deref()) {
            (None | Some(Role::Tenant), None) => {
                Err("name the token's tenant, or give it the role admin or read-only".into())
            }
            (None | Some(Role::Tenant), Some(DEFAULT_TENANT)) => {
                Err(format!("the tenant {DEFAULT_TENANT} holds the admins' own clusters; give the team another name"))
            }
            (Some(Role::Admin), Some(_)) => Err("an admin token is for all tenants; leave the tenant out".into()),
            (role, _) => Ok(role.unwrap_or(Role::Tenant)),
        }
    }

    fn knows(&self, tenant: &str) -> bool {
        self.tenants.is_empty() || tenant == DEFAULT_TENANT || self.tenants.contains_key(tenant)
    }

    /// With its id.
    fn find(&self, name: &str) -> Option<(String, Caller)> {
        let records = lock(&self.records);
        let (id, (_, caller)) = records.by_id.iter().find(|(_, (stored, _))| stored.about.name == name)?;
        Some((id.clone(), caller.clone()))
    }

    fn enter(&self, id: String, stored: Stored) {
        let (Token { name, role, tenant, .. }, mut records) = (stored.about.clone(), lock(&self.records));
        let settings = tenant.as_ref().and_then(|tenant| self.tenants.get(tenant)).cloned().unwrap_or_default();
        let limits = (role != Role::Admin).then(|| {
            let whose = tenant.as_ref().map_or_else(|| format!("token {name}"), |tenant| format!("tenant {tenant}"));
            let new = |whose: &String| Limits::new(whose.clone(), settings.clone(), Instant::now()).into();
            records.limits.entry(whose).or_insert_with_key(new).clone()
        });
        records.by_id.insert(id, (stored, Caller::new(name, role, tenant.map(|tenant| (tenant, settings)), limits)));
    }
}

/// The admin's token is whatever the operator chose, so nothing of it is taken for an id but what looks like one.
fn id_of(token: &str) -> &str {
    let id = token.strip_prefix(PREFIX).and_then(|rest| rest.split_once('_')).map(|(id, _)| id);
    id.filter(|id| id.len() == 16 && id.bytes().all(|byte| byte.is_ascii_hexdigit())).unwrap_or(ADMIN)
}

/// Stores or deletes a token's fact, together with the event that says who did.
async fn commit(
    manager: &Manager,
    id: &str,
    text: Option<String>,
    command: &'static str,
    what: String,
) -> Result<(), Unanswered> {
    let manager = if text.is_none() { &manager.ending() } else { manager };
    manager.record_always(AuditEntry::on_server(command, what), Some((format!("{FACT}{id}"), text))).await
}
