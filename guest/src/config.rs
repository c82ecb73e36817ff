//! The settings, checked.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use crate::contract::{self, Millis, Properties, Refusal, from_properties};
use crate::ids::Name;
use crate::refusal;
use crate::resources::Resources;

/// About 35 years, which keeps deadlines from overflowing.
const LONGEST_DURATION: Millis = 1 << 40;

pub struct Config {
    pub owner: String,
    pub offerings: Vec<Offering>,
    pub max_instances: Option<u32>,
    pub reconcile_every: Millis,
    pub missing_grace: Millis,
    pub boot_timeout: Millis,
    pub call_timeout: Millis,
    pub ports: RangeInclusive<u16>,
    /// The most of each resource that any offering has.
    pub largest: Resources,
}

pub struct Offering {
    pub instance_type: Name,
    pub capacity: Resources,
    pub price: Option<u64>,
    pub parameters: Properties,
}

impl Config {
    pub fn offering_of(&self, instance_type: &str) -> Option<usize> {
        self.offerings.iter().position(|offering| *offering.instance_type == *instance_type)
    }

    /// How many instances may be added to this many.
    pub fn headroom(&self, instances: usize) -> usize {
        self.max_instances.map_or(usize::MAX, |limit| (limit as usize).saturating_sub(instances))
    }
}

impl TryFrom<contract::Config> for Config {
    type Error = Refusal;

    fn try_from(config: contract::Config) -> Result<Self, Refusal> {
        refusal::no_extensions(&config.extensions)?;
        if config.owner.is_empty() {
            return Err(refusal::invalid("owner must not be empty"));
        }
        if config.first_port == 0 || config.first_port > config.last_port {
            return Err(refusal::invalid("the port range must start above 0, and end no lower than it starts"));
        }
        let offerings = offerings(config.offerings)?;
        let mut largest = Resources::default();
        offerings.iter().for_each(|offering| largest.cover(&offering.capacity));
        Ok(Self {
            owner: config.owner,
            offerings,
            max_instances: config.max_instances,
            reconcile_every: duration("reconcile_every", config.reconcile_every)?,
            missing_grace: duration("missing_grace", config.missing_grace)?,
            boot_timeout: duration("boot_timeout", config.boot_timeout)?,
            call_timeout: duration("call_timeout", config.call_timeout)?,
            ports: config.first_port..=config.last_port,
            largest,
        })
    }
}

fn offerings(given: Vec<contract::Offering>) -> Result<Vec<Offering>, Refusal> {
    if given.is_empty() {
        return Err(refusal::invalid("at least one instance type is needed"));
    }
    let mut names = BTreeSet::new();
    let check = |offering: contract::Offering| {
        let place = format!("instance type {:?}", offering.instance_type);
        if offering.instance_type.is_empty() || !names.insert(offering.instance_type.clone()) {
            return Err(refusal::invalid("each type needs a name of its own").within(place));
        }
        refusal::no_extensions(&offering.extensions)?;
        Ok(Offering {
            instance_type: offering.instance_type.into(),
            capacity: Resources::capacity(&offering.resources).map_err(|refusal| refusal.within(place))?,
            price: offering.price,
            parameters: from_properties(offering.parameters),
        })
    };
    given.into_iter().map(check).collect()
}

fn duration(name: &str, value: Millis) -> Result<Millis, Refusal> {
    if value == 0 {
        return Err(refusal::invalid(format!("{name} must be at least 1ms")));
    }
    Ok(value.min(LONGEST_DURATION))
}

/// A length of time as a person would write it in the configuration.
pub fn describe_duration(length: Millis) -> String {
    let units = [(3_600_000, "h"), (60_000, "m"), (1000, "s")];
    let (size, unit) = units.into_iter().find(|(size, _)| length.is_multiple_of(*size)).unwrap_or((1, "ms"));
    format!("{}{unit}", length / size)
}
