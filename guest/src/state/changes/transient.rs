//! Write access to what is transient.

use crate::base::{ContainerId, InstanceId, LaunchId, Name};
use crate::state::store::State;
use crate::state::transient::{
    Availability, ClusterTransient, ContainerTransient, InstanceTransient, LaunchTransient, Listings, Releases,
};

impl State {
    pub fn cluster_transient(&mut self, name: &Name) -> &mut ClusterTransient {
        &mut self.index_mut(name).transient
    }

    pub fn container_transient(&mut self, id: ContainerId) -> &mut ContainerTransient {
        &mut self.records.containers.edit_unstored(&id).transient
    }

    pub fn instance_transient(&mut self, id: InstanceId) -> &mut InstanceTransient {
        &mut self.records.instances.edit_unstored(&id).transient
    }

    pub fn launch_transient(&mut self, id: LaunchId) -> &mut LaunchTransient {
        &mut self.records.launches.edit_unstored(&id).transient
    }

    pub fn availability_mut(&mut self, offering: usize) -> &mut Availability {
        &mut self.availability[offering]
    }

    pub fn listings_mut(&mut self) -> &mut Listings {
        &mut self.listings
    }

    /// The instance has answered a call, so it is not silent, and the way to the fleet is open.
    pub fn note_answer(&mut self, id: InstanceId) {
        self.listings.silent_since.remove(&id);
        self.listings.answer_at = self.now;
    }

    pub fn releases_mut(&mut self) -> &mut Releases {
        &mut self.releases
    }
}
