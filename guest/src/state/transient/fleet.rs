//! What is observed of instances, launches and offerings.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::{IdSet, InstanceId, Millis, Name, Timers};

#[derive(Clone, Default)]
pub struct InstanceTransient {
    /// The last call made before the provider confirmed it.
    pub confirmed: u64,
    /// The last call made before a container was last confirmed gone from it.
    pub last_unplace: u64,
    /// When it was last found unhealthy, and left open since other work ran well there.
    pub spared_at: Option<Millis>,
    /// When its containers were last handed out to be measured.
    pub measured_at: Millis,
    /// When it last evicted something for lack of memory.
    pub pressed_at: Option<Millis>,
    pub review: Review,
}

/// What consolidation has seen of an instance. Times before the start count as the start.
#[derive(Clone, Default)]
pub struct Review {
    /// When it last gained or lost a container, and when it last gained one.
    pub changed_at: Millis,
    pub grown_at: Millis,
    /// When the other instances last had too little to spare for its containers.
    pub needed_at: Millis,
    /// How many looks in a row have found nothing to do, and when the next is due.
    pub misses: u8,
    pub next_look: Millis,
    /// How many tries at emptying it have been given up, and when the next may begin.
    pub setbacks: u8,
    pub next_try: Millis,
}

#[derive(Default)]
pub struct LaunchTransient {
    /// An earlier attempt may have launched something.
    pub in_doubt: bool,
    pub trying_since: Option<Millis>,
    pub missing_since: Option<Millis>,
}

/// How launches of one offering have gone lately.
#[derive(Default)]
pub struct Availability {
    pub is_backing_off: bool,
    /// Its instances are closed until that is over.
    pub is_refusing: bool,
    pub last_refusal: Millis,
    pub failures: u32,
    pub early_losses: u32,
    pub last_early_loss: Millis,
    /// When the latest cause to avoid it arose.
    pub avoided_for: Millis,
    pub avoided_until: Millis,
    /// What went wrong with it, unless an instance of it has booted since.
    pub last_failure: Option<String>,
}

/// What the listings of instances and of containers have shown.
#[derive(Default)]
pub struct Listings {
    pub pools: Vec<PoolListings>,
    /// Provider ids that a lagging listing may still show, until when.
    pub terminated: Timers<Name>,
    /// The last instance whose containers were listed.
    pub inspected_last: Option<InstanceId>,
    /// Why the latest listing of an instance's containers failed.
    pub inspect_errors: BTreeMap<InstanceId, String>,
    /// From the first listing of an instance's containers that got no answer.
    pub silent_since: BTreeMap<InstanceId, Millis>,

    /// When any instance last answered.
    pub answer_at: Millis,
    /// The latest call of a liveness check that has passed, on any instance.
    pub last_passed_check: u64,
}

#[derive(Default)]
pub struct PoolListings {
    pub has_listed: bool,
    pub error: Option<String>,
    /// The pages so far of a listing of instances.
    pub under_way: PartialListing,
    /// Provider ids that carry our owner and are not in the journal.
    pub orphans: BTreeSet<String>,
    /// When most of it was last found silent.
    pub outage_at: Millis,
}

#[derive(Default)]
pub struct PartialListing {
    /// Of its call.
    pub serial: u64,
    pub reachable: IdSet<InstanceId>,
    pub unreachable: IdSet<InstanceId>,
    /// Provider ids that the journal lacked, and whether each can be reached.
    pub unknown: BTreeMap<String, bool>,
}

/// Empty instances that are due for termination.
#[derive(Default)]
pub struct Releases {
    /// They go unless a plan finds a use for them first.
    pub due: BTreeSet<InstanceId>,
    /// The warm pool keeps these.
    pub kept_warm: BTreeSet<InstanceId>,
}
