//! The settings, checked.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use super::cluster_spec::Settings;
use super::consolidation::ConsolidationSettings;
use super::offering::{Offering, OfferingKey};
use super::policies::Policies;
use super::pool::{DEFAULT_POOL, Pool};
use super::resources::Resources;
use super::wit::Refusal;
use super::zone::Zone;
use super::{extensions, refusal, wit};
use crate::base::{LONGEST_DURATION, Millis, Name};

const DEFAULT_MEMORY: u64 = 3 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Objective {
    /// The fewest new instances, and then the lowest price.
    Count,
    /// The lowest price, and then the fewest new instances.
    Cost,
}

impl Objective {
    /// A count and a price, in the order in which they matter.
    pub fn order(self, count: u64, price: u64) -> (u64, u64) {
        if self == Self::Count { (count, price) } else { (price, count) }
    }
}

pub struct Config {
    pub owner: String,
    pub offerings: Vec<Offering>,
    by_key: BTreeMap<OfferingKey, usize>,
    /// At least one.
    pub pools: Vec<Pool>,
    /// In the order of the offerings. With several pools, one that has no zones counts as one.
    pub zones: Vec<Zone>,
    /// Each pool as a whole, if there are several.
    whole_pools: Vec<Zone>,
    pub max_instances: Option<u32>,
    pub objective: Objective,
    pub search_steps: u64,
    pub release_idle_after: Option<Millis>,
    pub warm_instances: usize,
    pub consolidation: ConsolidationSettings,
    /// Whether the host ever reads what clusters have cost.
    pub keeps_bill: bool,
    pub tenants: Policies,
    pub hold_after: Option<Millis>,
    pub reconcile_every: Millis,
    pub missing_grace: Millis,
    pub boot_timeout: Millis,
    pub call_timeout: Millis,
    pub ports: RangeInclusive<u16>,
    /// Instances that have one address are slices of one machine.
    pub are_ports_shared: bool,
    /// The most memory that the host lets the manager have, in bytes.
    pub memory: u64,
    /// The most capacity for each resource that any offering promises.
    pub largest: Resources,
    /// Names the latest time that the journal was restored from a backup.
    pub restore_id: Option<String>,
}

impl Config {
    pub fn offering_of(&self, key: &OfferingKey) -> Option<usize> {
        self.by_key.get(key).copied()
    }

    pub fn has_pools(&self) -> bool {
        self.pools.len() > 1
    }

    /// A start makes sure that the pool of every record is there.
    pub fn pool_of(&self, key: &OfferingKey) -> usize {
        self.pools.iter().position(|pool| *pool.name == *key.pool_name()).unwrap_or(0)
    }

    /// What a cluster is held to one of. Empty if it is free.
    pub fn zones_for(&self, settings: &Settings) -> &[Zone] {
        match settings {
            Settings { multi_pool: true, .. } => &[],
            Settings { multi_zone: true, .. } => &self.whole_pools,
            _ => &self.zones,
        }
    }

    /// `None` if instances of that kind hold no cluster to anything.
    pub fn zone_of(&self, key: &OfferingKey) -> Option<Zone> {
        let pool = self.has_pools().then(|| self.pools[self.pool_of(key)].name.clone());
        (pool.is_some() || key.zone.is_some()).then(|| Zone { pool, name: key.zone.clone() })
    }

    pub fn has_type(&self, name: &Name) -> bool {
        let first = OfferingKey { instance_type: name.clone(), ..OfferingKey::default() };
        self.by_key.range(first..).next().is_some_and(|(key, _)| key.instance_type == *name)
    }

    /// How many instances may be added to this many.
    pub fn headroom(&self, instances: usize) -> usize {
        self.max_instances.map_or(usize::MAX, |limit| (limit as usize).saturating_sub(instances))
    }
}

impl TryFrom<wit::Config> for Config {
    type Error = Refusal;

    fn try_from(mut config: wit::Config) -> Result<Self, Refusal> {
        let are_ports_shared = extensions::take_flag(&mut config.extensions, "shared-ports");
        let keeps_bill = !extensions::take_flag(&mut config.extensions, "no-bill");
        let memory = extensions::take_count(&mut config.extensions, "memory").unwrap_or(DEFAULT_MEMORY);
        let consolidation = ConsolidationSettings::take(&mut config.extensions)?;
        let pools = Pool::take_all(&mut config.extensions)?;
        extensions::check_required(&mut config.extensions)?;
        extensions::refuse_any(&config.extensions)?;
        if config.owner.is_empty() {
            return Err(refusal::invalid("owner must not be empty"));
        }
        if config.first_port == 0 || config.first_port > config.last_port {
            return Err(refusal::invalid("the port range must start above 0, and end no lower than it starts"));
        }
        let objective = match config.objective {
            wit::Objective::Count => Objective::Count,
            wit::Objective::Cost => Objective::Cost,
        };
        let mut offerings = config.offerings.into_iter().map(Offering::try_from).collect::<Result<Vec<_>, _>>()?;
        let pools = assign_to_pools(&mut offerings, pools)?;
        set_weights(&mut offerings, objective)?;
        check_warm_pool(config.warm_instances, config.warm_type.as_deref(), config.max_instances, &offerings)?;

        mark_warm_types(&mut offerings, config.warm_type.as_deref());
        offerings.iter_mut().for_each(|offering| offering.ports = u32::from(config.last_port - config.first_port) + 1);
        let (mut by_key, mut largest) = (BTreeMap::new(), Resources::default());
        for (index, Offering { key, allocatable, .. }) in offerings.iter().enumerate() {
            if key.instance_type.is_empty() || by_key.insert(key.clone(), index).is_some() {
                return Err(refusal::invalid(format!(
                    "instance type \"{key}\": each type needs a name, zone or market of its own"
                )));
            }
            largest.cover(allocatable);
        }
        Ok(Self {
            owner: config.owner,
            pools,
            zones: Vec::new(),
            whole_pools: Vec::new(),
            tenants: Policies::new(config.tenants, &offerings)?,
            hold_after: config.hold_after.map(|limit| duration("hold_after", limit)).transpose()?,
            offerings,
            by_key,
            max_instances: config.max_instances,
            objective,
            search_steps: config.search_steps,
            release_idle_after: config.release_idle_after.map(|limit| limit.min(LONGEST_DURATION)),
            warm_instances: config.warm_instances as usize,
            reconcile_every: duration("reconcile_every", config.reconcile_every)?,
            missing_grace: duration("missing_grace", config.missing_grace)?,
            boot_timeout: duration("boot_timeout", config.boot_timeout)?,
            call_timeout: duration("call_timeout", config.call_timeout)?,
            ports: config.first_port..=config.last_port,
            consolidation,
            keeps_bill,
            are_ports_shared,
            memory,
            largest,
            restore_id: config.restore_id,
        }
        .with_zones())
    }
}

impl Config {
    fn with_zones(mut self) -> Self {
        let mut seen = BTreeSet::new();
        let all = self.offerings.iter().filter_map(|offering| self.zone_of(&offering.key));
        let mut zones: Vec<_> = all.filter(|zone| seen.insert(zone.clone())).collect();
        zones.retain(|zone| zone.name.is_some() || seen.iter().all(|other| other == zone || !zone.includes(other)));
        let pools = self.pools.iter().filter(|_| self.has_pools());
        self.whole_pools = pools.map(|pool| Zone { pool: Some(pool.name.clone()), name: None }).collect();
        Self { zones, ..self }
    }
}

/// Without pools, `pool` is a label like any other.
fn assign_to_pools(offerings: &mut [Offering], pools: Vec<Pool>) -> Result<Vec<Pool>, Refusal> {
    let is_label = !pools.is_empty();
    let pools = if is_label { pools } else { vec![Pool { name: DEFAULT_POOL.into(), rank: 0, limit: None }] };
    for Offering { key, pool, pool_rank, labels, .. } in offerings {
        let name = key.pool_name();
        let missing = || refusal::invalid(format!("instance type \"{key}\": there is no pool named {name}"));
        *pool = pools.iter().position(|pool| *pool.name == *name).ok_or_else(missing)?;
        *pool_rank = pools[*pool].rank;
        if is_label && labels.insert(extensions::POOL.to_owned(), name.to_owned()).is_some() {
            let advice = "the label pool comes from a setting of its own; take it out of `labels`";
            return Err(refusal::invalid(format!("instance type \"{key}\": {advice}")));
        }
    }
    Ok(pools)
}

/// Prices can be compared only if every offering has one. Otherwise smaller stands for cheaper.
fn set_weights(offerings: &mut [Offering], objective: Objective) -> Result<(), Refusal> {
    let unpriced = offerings.iter().find(|offering| offering.price.is_none()).map(|offering| offering.key.clone());
    if let Some(key) = unpriced.as_ref().filter(|_| objective == Objective::Cost) {
        return Err(refusal::invalid(format!("objective = \"cost\" needs prices, but instance type {key} has none")));
    }
    for offering in offerings {
        offering.weight = offering.price.filter(|_| unpriced.is_none()).unwrap_or(offering.capacity.memory);
    }
    Ok(())
}

/// Unless it has a type, the pool is of what ordinary work can use, at no more than twice the price of the first such.
fn mark_warm_types(offerings: &mut [Offering], name: Option<&str>) {
    let is_ordinary = |offering: &Offering| offering.taints.is_empty() && offering.tenant.is_none();
    let usual_price = offerings.iter().find(|offering| is_ordinary(offering)).and_then(|offering| offering.price);
    for offering in offerings {
        let is_dear = offering.price.zip(usual_price).is_some_and(|(price, usual)| price > 2 * usual);
        offering.can_be_warm =
            name.map_or(is_ordinary(offering) && !is_dear, |name| *name == *offering.key.instance_type);
    }
}

fn check_warm_pool(count: u32, name: Option<&str>, limit: Option<u32>, offerings: &[Offering]) -> Result<(), Refusal> {
    const MOST_WARM: u32 = 100_000;
    if count > MOST_WARM || limit.is_some_and(|limit| count > limit) {
        return Err(refusal::invalid(format!("warm_instances = {count} is above max_instances, or above {MOST_WARM}")));
    }
    let is_offered = |name: &str| offerings.iter().any(|offering| *offering.key.instance_type == *name);
    match name {
        Some(name) if !offerings.is_empty() && !is_offered(name) => {
            Err(refusal::invalid(format!("warm_type names {name:?}, which is not one of the instance types")))
        }
        _ => Ok(()),
    }
}

fn duration(name: &str, value: Millis) -> Result<Millis, Refusal> {
    if value == 0 {
        return Err(refusal::invalid(format!("{name} must be at least 1ms")));
    }
    Ok(value.min(LONGEST_DURATION))
}
