//! Counts that are kept up to date, so that no report has to look at every instance or container.

use std::collections::BTreeMap;

use crate::model::{Config, OfferingKey};
use crate::state::records::{ContainerState, Instance};

#[derive(Default)]
pub struct Counts {
    /// By [`ContainerState`].
    containers: [u32; ContainerState::ALL.len()],
    /// A number for each offering and state that instances have had. The ledger sums them up by that.
    pub categories: BTreeMap<(OfferingKey, &'static str), usize>,
    pub unpriced_instances: u32,
}

impl Counts {
    pub fn containers(&self) -> impl Iterator<Item = (ContainerState, u32)> {
        ContainerState::ALL.into_iter().map(|state| (state, self.containers[state as usize]))
    }

    pub fn refile_container(&mut self, before: Option<ContainerState>, after: Option<ContainerState>) {
        before.into_iter().for_each(|state| self.containers[state as usize] -= 1);
        after.into_iter().for_each(|state| self.containers[state as usize] += 1);
    }

    pub fn category_of(&mut self, instance: &Instance, config: &Config) -> usize {
        let next = self.categories.len();
        *self.categories.entry((instance.key.clone(), instance.state_name(config))).or_insert(next)
    }
}
