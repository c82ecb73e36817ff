//! The settings of all tenants, checked.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::names::check_name;
use super::offering::Offering;
use super::refusal::invalid;
use super::tenant::{Policy, Tenant};
use super::wit;
use super::wit::Refusal;

pub struct Policies {
    by_tenant: BTreeMap<Tenant, Rc<Policy>>,
    /// For any other, such as one that has been taken out of the configuration.
    usual: Rc<Policy>,
    pub has_quotas: bool,
}

impl Policies {
    pub fn new(given: Vec<wit::Tenant>, offerings: &[Offering]) -> Result<Self, Refusal> {
        let mut by_tenant = BTreeMap::new();
        for tenant in &given {
            check_name("tenant", &tenant.name)?;
            let name = Tenant::from(tenant.name.as_str());
            let policy = Policy::new(tenant, offerings.iter().any(|offering| offering.tenant.as_ref() == Some(&name)));
            let policy = policy.map_err(|refusal| refusal.within(format_args!("tenant {name}")))?;
            if by_tenant.insert(name, Rc::new(policy)).is_some() {
                return Err(invalid(format!("two tenants are named {}", tenant.name)));
            }
        }
        for Offering { key, tenant, .. } in offerings {
            if let Some(tenant) = tenant.as_ref().filter(|tenant| !by_tenant.contains_key(tenant)) {
                return Err(invalid(format!(
                    "instance type \"{key}\" is set aside for tenant \"{tenant}\", but there is no [tenants.{tenant}]"
                )));
            }
        }
        let has_quotas = by_tenant.values().any(|policy| !policy.quota.is_empty());
        Ok(Self { by_tenant, usual: Rc::default(), has_quotas })
    }

    pub fn of(&self, tenant: &Tenant) -> &Rc<Policy> {
        self.by_tenant.get(tenant).unwrap_or(&self.usual)
    }

    pub fn names(&self) -> impl Iterator<Item = &Tenant> {
        self.by_tenant.keys()
    }

    /// A mistyped name must not be a way round a quota.
    pub fn find(&self, name: Option<&str>) -> Result<Tenant, Refusal> {
        let tenant = name.map(Tenant::from).unwrap_or_default();
        check_name("tenant", &tenant)?;
        if self.by_tenant.is_empty() || tenant.is_default() || self.by_tenant.contains_key(&tenant) {
            return Ok(tenant);
        }
        Err(invalid(format!("there is no tenant named \"{tenant}\"; add [tenants.{tenant}] to the configuration")))
    }
}
