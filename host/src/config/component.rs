//! The settings in the form that the component takes.

use super::pools::Pool;
use super::settings::Settings;
use crate::backends::providers::machines::Machines;
use crate::engine::component::Limits;
use crate::engine::kernel::MORE;
use crate::model::attachments::{OUTPUT, SECRET_ENV, UPLOADS};
use crate::model::contract::{self, Extension, MOVABLE, MOVABLE_UNLESS_PINNED, Millis, Offering, to_properties};
use crate::model::disruption::{DisruptionBudget, Zone};
use crate::model::fleet::{Fleet, InstanceType, Objective};
use crate::model::pools::{DEFAULT_POOL, POOL};
use crate::model::spec::Arch;
use crate::model::units::{Resources, Span, SpanOrNever};

/// For instances that cost money. The others are kept.
const DEFAULT_RELEASE_IDLE_AFTER: Span = Span::seconds(30 * 60);
/// What the component may be sent. One that lacks any refuses to start, rather than fail later.
const REQUIRED: [&str; 9] =
    ["pools", "needs-group", "retries", SECRET_ENV, UPLOADS, OUTPUT, MORE, MOVABLE, MOVABLE_UNLESS_PINNED];
const STEPS_PER_MILLISECOND: u64 = 1000;

impl Settings {
    /// The part that the component needs.
    pub fn for_component(&self, owner: String) -> contract::Config {
        let (offerings, release_idle_after) = self.type_defaults().offerings(&self.instance_types);
        let memory = Some(self.limits.memory_bytes).filter(|bytes| *bytes != Limits::default().memory_bytes);
        let memory = memory.map(|bytes| Extension::integer("memory", bytes as u64));
        let ports = self.pools.iter().any(Pool::is_this_machine).then(|| Extension::flag("shared-ports"));
        contract::Config {
            owner,
            offerings,
            max_instances: self.fleet.max_instances,
            objective: match self.fleet.objective {
                Objective::Count => contract::Objective::Count,
                Objective::Cost => contract::Objective::Cost,
            },
            search_steps: self.fleet.search_budget.millis() * STEPS_PER_MILLISECOND,
            release_idle_after,
            warm_instances: self.fleet.warm_instances,
            warm_type: self.fleet.warm_type.clone(),
            tenants: self.tenants.iter().map(|(name, tenant)| tenant.to_contract(name)).collect(),
            hold_after: self.fleet.hold_after.0.map(Span::millis),
            reconcile_every: self.fleet.reconcile_every.millis(),
            missing_grace: self.fleet.missing_grace.millis(),
            boot_timeout: self.fleet.boot_timeout.millis(),
            call_timeout: self.fleet.call_timeout.millis(),
            first_port: *self.fleet.ports.start(),
            last_port: *self.fleet.ports.end(),
            restore_id: None,
            extensions: memory
                .into_iter()
                .chain(ports)
                .chain(self.consolidation())
                .chain(self.pool_extensions().into_iter().filter(|_| self.names_pools))
                .chain([Extension::texts("required", &REQUIRED)])
                .collect(),
        }
    }

    fn pool_extensions(&self) -> [Extension; 2] {
        let limits = self.pools.iter().filter_map(|pool| Some((&pool.name, pool.max_instances?)));
        [
            Extension::numbers("pools", self.pools.iter().map(|pool| (&pool.name, pool.priority))),
            Extension::numbers("pool-limits", limits),
        ]
    }

    fn consolidation(&self) -> Vec<Extension> {
        let Fleet { consolidate_after, disruption_budget, quiet_hours, time_zone, .. } = &self.fleet;
        let mut ranges: Vec<_> =
            quiet_hours.iter().flat_map(|hours| &hours.0).map(|one| (one.start, one.end)).collect();
        // Of those that begin together, the component takes the last.
        ranges.sort_unstable();
        vec![
            Extension::integer("consolidate-after", consolidate_after.millis()),
            match *disruption_budget {
                DisruptionBudget::Instances(count) => Extension::integer("disruption-budget", count.into()),
                DisruptionBudget::Percent(percent) => Extension::integer("disruption-percent", percent.into()),
            },
            Extension::numbers("quiet-hours", ranges),
            Extension::numbers("utc-offsets", time_zone.iter().flat_map(Zone::utc_offsets)),
        ]
    }

    pub(crate) fn machine_types(&self) -> MachineTypes {
        let pool = self.pools.iter().find(|pool| pool.is_static()).map(|pool| pool.name.clone());
        let others =
            self.instance_types.iter().filter(|given| Some(given.pool()) != pool.as_deref()).cloned().collect();
        MachineTypes { pool, others }
    }

    pub(crate) fn type_defaults(&self) -> TypeDefaults {
        let (reserve, release_idle_after) = (self.fleet.reserve.clone(), self.fleet.release_idle_after);
        let billed_pools = self.pools.iter().filter(|pool| pool.is_billed).map(|pool| pool.name.clone()).collect();
        TypeDefaults { reserve, release_idle_after, billed_pools }
    }
}

/// The `static` provider's machines are instance types, which can change while the server runs.
#[derive(Default)]
pub(crate) struct MachineTypes {
    pub pool: Option<String>,
    others: Vec<InstanceType>,
}

impl MachineTypes {
    /// Those of all pools.
    pub fn with(&self, machines: &Machines) -> Vec<InstanceType> {
        let own = machines.instance_types().into_iter().map(|given| InstanceType { pool: self.pool.clone(), ..given });
        own.chain(self.others.iter().cloned()).collect()
    }
}

/// What the fleet's settings mean for each instance type.
#[derive(Default)]
pub(crate) struct TypeDefaults {
    reserve: Resources,
    release_idle_after: Option<SpanOrNever>,
    billed_pools: Vec<String>,
}

impl TypeDefaults {
    /// For the instances that are released when idle, if any are.
    pub fn release_idle_after(&self, types: &[InstanceType]) -> Option<Span> {
        let by_default = || types.iter().any(|given| self.costs_money(given)).then_some(DEFAULT_RELEASE_IDLE_AFTER);
        self.release_idle_after.map_or_else(by_default, |given| given.0)
    }

    fn costs_money(&self, given: &InstanceType) -> bool {
        self.billed_pools.iter().any(|pool| pool == given.pool()) || given.price.is_some_and(|price| price > 0.0)
    }

    /// With the component's `release_idle_after`.
    pub fn offerings(&self, types: &[InstanceType]) -> (Vec<Offering>, Option<Millis>) {
        let idle_limit = self.release_idle_after(types);
        let to_offering = |given: &InstanceType| {
            let mut labels = given.labels.clone();
            labels.extend(given.arch.iter().map(|arch| (Arch::LABEL.to_owned(), arch.to_string())));
            let pool = (given.pool() != DEFAULT_POOL).then(|| Extension::text(POOL, given.pool()));
            let is_exempt = idle_limit.is_some() && self.release_idle_after.is_none() && !self.costs_money(given);
            Offering {
                instance_type: given.name.clone(),
                zone: given.zone.clone(),
                market: given.market.clone(),
                resources: given.resources.to_amounts(),
                reserve: given.reserve.as_ref().unwrap_or(&self.reserve).to_amounts(),
                price: given.price.map(|price| (price * 1e6).round() as u64),
                labels: to_properties(&labels),
                taints: given.taints.clone(),
                max_instances: given.max_instances,
                tenant: given.tenant.clone(),
                parameters: to_properties(&given.parameters),
                extensions: is_exempt.then(|| Extension::flag("keep-idle")).into_iter().chain(pool).collect(),
            }
        };
        (types.iter().map(to_offering).collect(), idle_limit.map(Span::millis))
    }
}
