//! How long a run or job is expected to last.

use crate::base::{LONGEST_DURATION, Millis, Name};
use crate::model::wit::Property;
use crate::model::{Tenant, WORKLOAD};
use crate::state::State;

/// The shorter of its timeout and the longest that its workload has lately taken to finish.
pub fn expected(state: &State, tenant: &Tenant, annotations: &[Property], timeout: Option<Millis>) -> Option<Millis> {
    let workload = annotations.iter().find(|annotation| annotation.name == WORKLOAD);
    let longest = workload.zip(state.history_index().by_tenant.get(tenant)).and_then(|(workload, own)| {
        let first = (Name::from(workload.value.as_str()), Name::default(), 0);
        let cells = own.by_cell.range(&first..).take_while(|(cell, _)| cell.0 == first.0);
        let entries = cells.flat_map(|(_, ids)| ids).map(|id| &state.history()[id]);
        entries.filter(|entry| entry.is_complete).map(|entry| entry.runtime).max()
    });
    longest.into_iter().chain(timeout).min().map(|lifetime| lifetime.min(LONGEST_DURATION))
}
