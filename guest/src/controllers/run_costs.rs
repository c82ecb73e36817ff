//! What each run costs: its container's share of an instance, and its share of the cluster that works for it.

use crate::base::{ContainerId, Name};
use crate::model::group_of_run;
use crate::state::{RunChange, State};

/// Sets the rates of the cluster's runs. `total` is the whole cluster's, and `own` gives that of a run's container.
///
/// What is not a run's own is divided evenly among the runs that the cluster works for.
pub fn divide(state: &mut State, cluster: &Name, total: u64, own: impl Fn(&Name) -> u64) {
    let runs = state.clusters().get(cluster).map(|cluster| cluster.runs()).unwrap_or_default();
    let is_served = |run: &Name| uses_cluster(state, run) && (own(run) > 0 || state.runs()[run].is_ephemeral);
    let served = runs.iter().filter(|run| is_served(run)).count() as u64;
    let share = total.saturating_sub(runs.iter().map(&own).sum()).checked_div(served).unwrap_or(0);
    let rates: Vec<_> = runs.iter().map(|run| (run, own(run) + if is_served(run) { share } else { 0 })).collect();
    for (run, rate) in rates {
        if state.runs()[run].cost.as_ref().is_some_and(|cost| cost.rate != rate) {
            state.change_run(run, RunChange::Priced(Some(rate)));
        }
    }
}

/// A cost that left out an instance would mislead, so the run then has none.
pub fn check_prices(state: &mut State, name: &Name) {
    let run = &state.runs()[name];
    if run.cost.is_none() || state.counts().unpriced_instances == 0 {
        return;
    }
    let index = state.index(&run.cluster);
    let is_unpriced =
        |id: ContainerId| state.instances()[&state.containers()[&id].instance].price(state.config()).is_none();
    let lacks_a_price = match uses_cluster(state, name) {
        true => index.all.iter().any(is_unpriced),
        false => index.members(&group_of_run(name)).all().any(is_unpriced),
    };
    if lacks_a_price {
        state.change_run(name, RunChange::Priced(None));
    }
}

fn uses_cluster(state: &State, name: &Name) -> bool {
    let run = &state.runs()[name];
    let group = state.clusters()[&run.cluster].groups.get(&group_of_run(name));
    !run.is_placement && (run.is_ephemeral || group.is_some_and(|group| group.needs.is_some()))
}
