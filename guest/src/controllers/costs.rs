//! Divides the instances' prices among clusters, and adds that up over time.

use std::collections::{BTreeMap, BTreeSet};

use super::run_costs;
use crate::base::{InstanceId, Millis, Name};
use crate::model::wit::{Bill, ClusterSpend};
use crate::model::{Resources, Tenant, UnitPrices, cluster_of_placement, extensions, wit};
use crate::state::{CostAccount, State, Work};

/// No cluster can have these names.
const IDLE: &str = "-idle";

const EARLIER: &str = "-earlier";

const KEEP_CLOSED: Millis = 90 * 24 * 3_600_000;

const MOST_CLOSED: usize = 10_000;

/// Who pays how much of an instance's price.
type Division = Vec<(Name, u64)>;

#[derive(Default)]
pub struct Billing {
    accounts: Shares,
    /// Of runs' own containers, by run.
    runs: Shares,
    /// Clusters' accounts that have no rate, oldest first.
    closed: BTreeSet<(Millis, Name)>,
}

#[derive(Default)]
struct Shares {
    /// How each instance's price was last divided.
    of_instances: BTreeMap<InstanceId, Division>,
    /// Their sums. Holds no zeros.
    rates: BTreeMap<Name, u64>,
    /// Those whose stored rate may differ from that.
    changed: BTreeSet<Name>,
}

impl Shares {
    fn rate(&self, name: &Name) -> u64 {
        self.rates.get(name).copied().unwrap_or(0)
    }

    fn set(&mut self, instance: InstanceId, shares: Division) {
        let before = self.of_instances.remove(&instance).unwrap_or_default();
        let changes = before.iter().map(|share| (share, false)).chain(shares.iter().map(|share| (share, true)));
        for ((name, share), is_added) in changes.filter(|_| before != shares) {
            let rate = self.rates.remove(name).unwrap_or(0);
            let rate = if is_added { rate + share } else { rate - share };
            self.rates.extend((rate > 0).then(|| (name.clone(), rate)));
            self.changed.insert(name.clone());
        }
        self.of_instances.extend((!shares.is_empty()).then_some((instance, shares)));
    }
}

impl Billing {
    pub fn start(state: &mut State) -> Self {
        let mut billing = Self::default();
        for (name, account) in state.accounts().iter() {
            if account.rate > 0 {
                billing.accounts.changed.insert(name.clone());
            } else if is_cluster(name) {
                billing.closed.insert((account.since, name.clone()));
            }
        }
        state.wake(Work::OldAccounts);
        billing.settle(state);
        billing
    }

    /// Per hour, in millionths.
    pub fn rate_of(&self, state: &State, cluster: &Name) -> u64 {
        self.accounts.rate(&account_of_cluster(state, cluster))
    }

    pub fn total_rate(&self) -> u64 {
        self.accounts.rates.values().sum()
    }

    /// Stores the accounts whose rate has changed.
    pub fn settle(&mut self, state: &mut State) {
        let keeps_bill = state.config().keeps_bill;
        for instance in state.take_repriced().iter().take_while(|_| keeps_bill) {
            let (accounts, runs) = divide_price(state, instance);
            self.accounts.set(instance, accounts);
            self.runs.set(instance, runs);
        }
        self.settle_runs(state);
        let now = state.now();
        for name in std::mem::take(&mut self.accounts.changed) {
            let (rate, before) = (self.accounts.rate(&name), state.accounts().get(&name));
            if rate == before.map_or(0, |account| account.rate) {
                continue;
            }
            let (accrued, since) = before.map_or((0, 0), |account| (account.accrued_by(now), account.since));
            self.closed.remove(&(since, name.clone()));
            if rate == 0 && is_cluster(&name) {
                self.closed.insert((now, name.clone()));
                state.wake(Work::OldAccounts);
            }
            state.put_account(name, CostAccount { accrued, rate, since: now });
        }
    }

    pub fn merge_old_accounts(&mut self, state: &mut State) {
        while let Some((since, name)) = self.closed.first().cloned() {
            if state.now() < since + KEEP_CLOSED && self.closed.len() <= MOST_CLOSED {
                return state.wake_at(Work::OldAccounts, since + KEEP_CLOSED);
            }
            self.closed.pop_first();
            let merged = account_of(&split(&name).0, EARLIER.into());
            let earlier = state.accounts().get(&merged).map_or(0, |account| account.accrued);
            let accrued = earlier + state.remove_account(&name).accrued;
            state.put_account(merged, CostAccount { accrued, ..CostAccount::default() });
        }
    }

    fn settle_runs(&mut self, state: &mut State) {
        let runs = std::mem::take(&mut self.runs.changed);
        if state.retention().runs_under_way.is_empty() {
            return;
        }
        let of_runs = runs.iter().filter_map(|run| Some(state.runs().get(run)?.cluster.clone()));
        let clusters: BTreeSet<Name> =
            of_runs.chain(self.accounts.changed.iter().map(|name| split(name).1.into())).collect();
        for cluster in clusters {
            if state.clusters().contains(&cluster) {
                run_costs::divide(state, &cluster, self.rate_of(state, &cluster), |run| self.runs.rate(run));
            }
        }
    }
}

/// A scheduler's placements are many and small, so they are charged for together.
fn account_of_cluster(state: &State, name: &Name) -> Name {
    let cluster = &state.clusters()[name];
    let payer = cluster.kind.scheduler().map_or_else(|| name.clone(), |scheduler| cluster_of_placement(scheduler));
    account_of(&cluster.settings.tenant, payer)
}

/// Another tenant may use a cluster's name later, and must not inherit its bill.
fn account_of(tenant: &Tenant, payer: Name) -> Name {
    if tenant.is_default() { payer } else { format!("{tenant}/{payer}").into() }
}

fn split(account: &str) -> (Tenant, &str) {
    account.split_once('/').map_or_else(|| (Tenant::default(), account), |(tenant, rest)| (tenant.into(), rest))
}

fn is_cluster(account: &str) -> bool {
    !matches!(account.rsplit('/').next(), Some(IDLE | EARLIER))
}

/// An instance is as much in use as its fullest resource. Containers share that by their own fullest.
///
/// Returns the shares by account, and those that are runs' by run.
fn divide_price(state: &State, instance: InstanceId) -> (Division, Division) {
    let Some(info) = state.ledger().info(instance).filter(|info| info.price > 0) else {
        return Default::default();
    };
    let mut weights = BTreeMap::<(&Name, Option<&Name>), u128>::new();
    for (id, claim) in state.ledger().claims_on(instance) {
        let weight = claim.size.dominant_share(&info.capacity).max(1);
        let container = &state.containers()[&id];
        *weights.entry((&container.cluster, container.role.run())).or_default() += u128::from(weight);
    }
    let in_use = state.ledger().used(instance).dominant_share(&info.capacity).min(1_000_000);
    let (mut rest, mut total) = (info.price * in_use / 1_000_000, weights.values().sum::<u128>());
    let (mut accounts, mut runs) = (vec![(IDLE.into(), info.price - rest)], Vec::new());
    for ((cluster, run), weight) in weights {
        // Each takes its part of what is left, so that rounding loses nothing.
        let share = (u128::from(rest) * weight / total) as u64;
        (rest, total) = (rest - share, total - weight);
        accounts.push((account_of_cluster(state, cluster), share));
        runs.extend(run.map(|run| (run.clone(), share)));
    }
    (accounts, runs)
}

pub fn spend_by_tenant(state: &State, now: Millis) -> BTreeMap<String, wit::Spend> {
    let mut sums = BTreeMap::new();
    for (name, account) in state.accounts().iter().filter(|(name, _)| ***name != *IDLE) {
        let sum = sums.entry(split(name).0.to_string()).or_insert(wit::Spend { amount: 0, per_hour: 0 });
        sum.amount = sum.amount.saturating_add(account.spend(now).amount);
        sum.per_hour += account.rate;
    }
    sums
}

pub fn bill(state: &State, now: Millis) -> Bill {
    let entry = |(name, account): (&Name, &CostAccount)| {
        let (tenant, cluster) = split(name);
        ClusterSpend { tenant: tenant.to_string(), cluster: cluster.to_owned(), spend: account.spend(now) }
    };
    let earlier = state.accounts().iter().filter(|(name, _)| !is_cluster(name) && ***name != *IDLE);
    let clusters = state.accounts().iter().filter(|(name, _)| is_cluster(name));

    let saved = state.saved().unwrap_or(&CostAccount::default()).spend(now);
    let figures = [("bound-per-hour", lower_bound(state)), ("saved", saved.amount), ("saved-per-hour", saved.per_hour)];
    Bill {
        clusters: clusters.map(entry).collect(),
        earlier: earlier.fold(0, |sum, (_, account)| account.spend(now).amount.saturating_add(sum)),
        idle: state.accounts().get(IDLE).unwrap_or(&CostAccount::default()).spend(now),
        unpriced_instances: state.counts().unpriced_instances,
        extensions: figures.map(|(name, value)| extensions::of_integer(name, value)).into(),
    }
}

/// Per hour: no fleet of the priced offerings holds what the priced instances do for less.
fn lower_bound(state: &State) -> u64 {
    let config = state.config();
    let priced = || config.offerings.iter().filter_map(|offering| Some((offering, offering.price?)));
    let is_paid_for = |key, name| {
        name != "requested"
            && config.offering_of(key).is_some_and(|offering| config.offerings[offering].price.is_some())
    };
    let sums = state.counts().categories.iter().filter(|((key, name), _)| is_paid_for(key, *name));
    let load = sums.fold(Resources::default(), |load, (_, category)| load.plus(&state.ledger().sum(*category).used, 1));
    let cheapest = priced().map(|(_, price)| price).min().filter(|_| load.memory > 0);
    UnitPrices::new(priced()).bound(&load).max(cheapest.unwrap_or(0))
}
