//! The order in which demands are served when capacity is scarce: by fair share among the tenants, and by priority,
//! precedence and arrival within each.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use crate::algorithms::{FairQueue, Member, Next, Standing};
use crate::model::{Resources, Tenant};
use crate::scheduler::catalog;
use crate::state::{QueuePosition, State};

/// Pods are given out one at a time until there have been this many, then two at a time, and so on.
const EXACT_PODS: u64 = 16_384;

/// The order within a tenant and a priority. Were a follower to come before its leader, it could take the leader's
/// capacity and then wait for it for ever.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precedence {
    Leader,
    Minimum,
    Run,
    /// A cluster that has been queued for `hold_after`.
    Overdue,
    Growth,
    Queued,
}

/// One demand, of which any number of pods will do; or a queued cluster's minimums, as one.
pub struct Item {
    /// Its cluster's place in the cycle.
    pub cluster: usize,
    pub position: QueuePosition,
    pub precedence: Precedence,
    pub demands: Range<usize>,
    pub is_admission: bool,
    /// The size of one, and how many are left.
    pub size: Resources,
    pub left: u32,
    pub is_known_to_fit: bool,
}

pub enum Grant {
    /// Up to this many may be placed.
    Place(u32),
    /// Find out whether one would fit. If not, it must not keep its tenant's smaller requests waiting.
    Probe,
    OverQuota,
}

pub struct TenantQueues {
    /// The tenants that want more, but for the one that is being served. One without a standing is to be probed.
    shares: FairQueue<Tenant>,
    items: BTreeMap<Tenant, VecDeque<Item>>,
    granted: u64,
}

impl TenantQueues {
    pub fn new() -> Self {
        Self { shares: FairQueue::new(Resources::default()), items: BTreeMap::new(), granted: 0 }
    }

    /// What the tenant is taken to have.
    pub fn used(&mut self, state: &State, tenant: &Tenant) -> &mut Resources {
        let new = || Member { policy: state.config().tenants.of(tenant).clone(), used: state.tenants().used(tenant) };
        &mut self.shares.member_or_insert(tenant, new).used
    }

    pub fn add(&mut self, state: &State, item: Item) {
        self.used(state, &item.position.tenant);
        self.items.entry(item.position.tenant.clone()).or_default().push_back(item);
    }

    pub fn quotas_allow_everything(&self) -> bool {
        self.items.iter().all(|(tenant, items)| {
            let Member { policy, used } = self.shares.member(tenant);
            let all = || items.iter().fold(Resources::default(), |sum, item| sum.plus(&item.size, item.left));
            policy.quota.is_empty() || policy.quota.lack(used, &all()).is_none()
        })
    }

    pub fn begin(&mut self, state: &State) {
        if self.shares.members().len() > 1 {
            self.shares.pool = catalog::pool(state);
        }
        let place = |item: &Item| (Reverse(item.position.priority), item.precedence, item.position.arrival);
        self.items.values_mut().for_each(|items| items.make_contiguous().sort_by_key(place));
        self.items.keys().cloned().collect::<Vec<_>>().into_iter().for_each(|tenant| self.line_up(tenant));
    }

    /// Each must be handed back to [`Self::settle`] before the next.
    pub fn next(&mut self) -> Option<(Item, Grant)> {
        let (standing, tenant) = self.shares.pop()?;
        let (item, Member { policy, used }) = (self.items.get_mut(&tenant)?.pop_front()?, self.shares.member(&tenant));
        let grant = match policy.quota.count_within(used, &item.size).min(item.left) {
            0 => Grant::OverQuota,
            _ if standing.is_none() && self.shares.first().is_some() => Grant::Probe,
            most => Grant::Place(self.until_a_rival_is_due(&item, most)),
        };
        Some((item, grant))
    }

    /// With `goes_on`, whatever is left of the item keeps its place.
    pub fn settle(&mut self, mut item: Item, placed: u32, goes_on: bool) {
        let tenant = item.position.tenant.clone();
        self.shares.charge(&tenant, &item.size, placed);
        (item.left, item.is_known_to_fit) = (item.left - placed, true);
        if goes_on && item.left > 0 {
            self.items.entry(tenant.clone()).or_default().push_front(item);
        }
        self.granted += u64::from(placed);
        self.line_up(tenant);
    }

    fn line_up(&mut self, tenant: Tenant) {
        if let Some(item) = self.items[&tenant].front() {
            let needs_probe = !item.is_known_to_fit && item.precedence != Precedence::Overdue;
            self.shares.enqueue(tenant, (!needs_probe).then(|| self.standing_of(item, 1)));
        }
    }

    /// The size of a cluster that has waited long is no longer counted against it.
    pub fn standing_of(&self, item: &Item, count: u32) -> Standing {
        let size = Resources::default().plus(&item.size, count);
        self.standing(&item.position, &size, item.precedence != Precedence::Overdue)
    }

    pub fn standing(&self, position: &QueuePosition, size: &Resources, counts_size: bool) -> Standing {
        let QueuePosition { tenant, priority, arrival, .. } = position;
        self.shares.standing(tenant, &Next { size, priority: *priority, arrival: *arrival, counts_size })
    }

    fn until_a_rival_is_due(&self, item: &Item, most: u32) -> u32 {
        let Some((Some(rival), _)) = self.shares.first() else { return most };
        let (mut low, mut high) = (most.min((1 + self.granted / EXACT_PODS) as u32), most);
        let mut step = 1;
        while low < high {
            // Rivals are usually close, so the search starts small.
            let count = high.min(low.saturating_add(step));
            if self.standing_of(item, count) < *rival {
                (low, step) = (count, step.saturating_mul(2));
            } else {
                (high, step) = (count - 1, 1);
            }
        }
        low
    }
}
