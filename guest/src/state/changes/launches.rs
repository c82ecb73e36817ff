//! Changes to launches, and to what is known of offerings.

use std::collections::{BTreeSet, VecDeque};

use crate::base::{InstanceId, LaunchId, Name};
use crate::state::queues::Operation;
use crate::state::records::{BootFailures, Instance, InstanceState, Launch, Undersize};
use crate::state::store::State;
use crate::state::transient::LaunchTransient;

pub enum LaunchChange {
    /// The provider's answer has named one of its instances.
    Delivered(String),
    /// A listing has shown one under its token.
    Listed(String),
    /// It is no longer repeated, for this reason, and its outcome is unknown.
    GivenUp(String),
}

impl State {
    /// Adds an instance to the launch that this `advance` makes from the offering. It counts against the launch
    /// allowance of the cluster that it is `charged_to`.
    pub fn request_instance(&mut self, offering_index: usize, charged_to: Option<&Name>) -> InstanceId {
        let offering = &self.config.offerings[offering_index];
        let launch_id = *self.fleet.open_launches.entry(offering_index).or_insert_with(|| {
            let id = LaunchId(self.records.next_serial(|serials| &mut serials.launch));
            let launch = Launch {
                token: self.nonce.token(id),
                owner: self.config.owner.clone(),
                key: offering.key.clone(),
                count: 0,
                parameters: offering.parameters.clone(),
                adopted: BTreeSet::new(),
                given_up: None,
                slots: VecDeque::new(),
                transient: LaunchTransient::default(),
            };
            self.records.launches.insert(id, launch);
            id
        });
        let launch = self.records.launches.edit(&launch_id);
        launch.count += 1;
        let instance = Instance {
            capacity: offering.capacity.clone(),
            settings: offering.fingerprint,
            launch_price: offering.price,
            launched_for: charged_to.and_then(|cluster| self.records.clusters[cluster].kind.job().cloned()),
            ..Instance::new(offering.key.clone(), launch.token.clone(), InstanceState::Requested(launch_id), self.now)
        };
        if let Some((cluster, job)) = charged_to.zip(instance.launched_for.as_ref()) {
            self.cluster_transient(cluster).failures.trial.iter_mut().for_each(|trial| trial.has_launched = true);
            self.count_launched(job, 1);
        }
        self.add_instance(instance)
    }

    /// Fixes the counts of the launches that this `advance` has made, and returns them.
    pub fn seal_launches(&mut self) -> Vec<LaunchId> {
        std::mem::take(&mut self.fleet.open_launches).into_values().collect()
    }

    pub fn change_launch(&mut self, id: LaunchId, change: LaunchChange) {
        match change {
            LaunchChange::Delivered(provider_id) => drop(self.fill_slot(id, provider_id)),
            LaunchChange::Listed(provider_id) => {
                if self.fill_slot(id, provider_id.clone()) {
                    let launch = self.records.launches.edit(&id);
                    launch.adopted.insert(provider_id);
                    (launch.transient.in_doubt, launch.transient.missing_since) = (true, None);
                }
            }
            LaunchChange::GivenUp(cause) => {
                self.end_call(&Operation::Launch(id));
                let launch = self.records.launches.edit(&id);
                launch.given_up = Some(cause);
                for slot in launch.slots.clone() {
                    self.reindex_instance(slot, |instance| instance.is_unconfirmed = true);
                }
            }
        }
    }

    /// The instances that it has not delivered go with it, and what was bound to them is scheduled again.
    pub fn remove_launch(&mut self, id: LaunchId) {
        self.end_call(&Operation::Launch(id));
        for slot in self.records.launches.remove(&id).slots {
            self.ledger.containers_on(slot).into_iter().for_each(|container| self.unbind(container));
            self.remove_instance(slot);
        }
    }

    pub fn set_boot_failures(&mut self, offering: usize, failures: Option<BootFailures>) {
        let name = &self.config.offerings[offering].name;
        match failures {
            Some(failures) => self.records.boot_failures.insert(name.clone(), failures),
            None if self.records.boot_failures.contains(name) => {
                self.records.boot_failures.remove(name);
                self.ledger.gains.any = true;
            }
            None => {}
        }
    }

    /// Instances that have yet to boot will be no different, so what will not fit them is scheduled again at once.
    pub fn set_undersize(&mut self, offering: usize, undersize: Option<Undersize>) {
        let name = &self.config.offerings[offering].name;
        match undersize {
            Some(undersize) => self.records.undersizes.insert(name.clone(), undersize),
            None if self.records.undersizes.contains(name) => drop(self.records.undersizes.remove(name)),
            None => return,
        }
        self.update_allocatable(offering);
        let instances = self.records.instances.iter();
        let coming =
            instances.filter(|(_, instance)| instance.offering == Some(offering) && instance.address.is_none());
        for id in coming.map(|(id, _)| id).collect::<Vec<_>>() {
            self.reindex_instance(id, |_| ());
        }
    }

    pub(in crate::state) fn update_allocatable(&mut self, index: usize) {
        let offering = &self.config.offerings[index];
        let size = self.undersize_of(offering).map_or(&offering.capacity, |undersize| &undersize.actual);
        self.config.offerings[index].allocatable = size.clone().minus(&offering.reserve);
    }

    /// Gives the provider's id to the launch's next instance. Returns false if the id is known, or none is left.
    fn fill_slot(&mut self, id: LaunchId, provider_id: String) -> bool {
        let launch = self.records.launches.edit_unstored(&id);
        if self.fleet.by_provider_id.contains_key(&*provider_id) || launch.adopted.contains(&provider_id) {
            return false;
        }
        let Some(slot) = launch.slots.pop_front() else { return false };
        let provider_id = Name::from(provider_id);
        self.fleet.by_provider_id.insert(provider_id.clone(), slot);
        let confirmed = self.operations.last_serial();
        self.reindex_instance(slot, |instance| {
            (instance.state, instance.provider_id) = (InstanceState::Booting, Some(provider_id));
            (instance.transient.confirmed, instance.is_unconfirmed) = (confirmed, false);
        });
        true
    }
}
