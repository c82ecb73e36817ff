//! One launch per need: the token and its parameters stay recorded until the outcome is known.

use std::collections::{BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};

use super::{Instance, InstanceState};
use crate::config::describe_duration;
use crate::contract::{ErrorKind, LaunchRequest, Millis, Properties, to_properties};
use crate::ids::{InstanceId, LaunchId, Name};
use crate::manager::{Manager, counted};
use crate::offering::OfferingKey;
use crate::operations::Task;

#[derive(Serialize, Deserialize)]
pub struct Launch {
    pub token: Name,
    owner: String,
    pub key: OfferingKey,
    count: u32,
    parameters: Properties,
    /// Provider ids that a listing showed under the token, which the reply must not bind a second time.
    #[serde(default)]
    adopted: BTreeSet<String>,
    /// Why it is no longer repeated. It stays until listings show what it launched, or have missed it.
    #[serde(default)]
    pub given_up: Option<String>,
    /// Its instances that have no provider id yet.
    #[serde(skip)]
    pub slots: VecDeque<InstanceId>,
    /// An earlier attempt may have launched something.
    #[serde(skip)]
    pub in_doubt: bool,
    #[serde(skip)]
    trying_since: Option<Millis>,
    #[serde(skip)]
    pub missing_since: Option<Millis>,
}

impl Launch {
    pub(super) fn restart_clocks(&mut self) {
        (self.trying_since, self.missing_since) = (None, None);
    }
}

impl Manager {
    /// Adds an instance to the launch that this `advance` makes from the offering.
    pub fn request_instance(&mut self, offering_index: usize) -> InstanceId {
        let offering = &self.config.offerings[offering_index];
        let launch_id = *self.fleet.unordered.entry(offering_index).or_insert_with(|| {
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
                in_doubt: false,
                trying_since: None,
                missing_since: None,
            };
            self.records.launches.insert(id, launch);
            id
        });
        let id = InstanceId(self.records.next_serial(|serials| &mut serials.instance));
        let launch = self.records.launches.edit(&launch_id);
        launch.count += 1;
        let state = InstanceState::Requested(launch_id);
        let mut instance = Instance::new(offering.key.clone(), launch.token.clone(), state, self.now);
        (instance.capacity, instance.settings, instance.launch_price) =
            (offering.capacity.clone(), offering.fingerprint, offering.price);
        self.records.instances.insert(id, instance);
        self.track_instance(id);
        id
    }

    /// Fixes the counts of the launches that this `advance` made.
    pub fn order_launches(&mut self) {
        for id in std::mem::take(&mut self.fleet.unordered).into_values() {
            self.operations.ensure(Task::Launch(id), self.now);
            let launch = &self.records.launches[&id];
            let instances = counted(launch.slots.len(), "instance");
            let message = format!("launching {instances} of type {} under token {}", launch.key, launch.token);
            self.log_event("launch", None, message);
        }
    }

    /// The next attempt, if the launch is still worth one.
    pub fn launch_request(&mut self, id: LaunchId) -> Option<LaunchRequest> {
        let slots = &self.records.launches[&id].slots;
        let claimed = slots.iter().filter(|slot| self.ledger.claims_on(**slot).next().is_some()).count();
        let warm = slots.iter().filter(|slot| self.ledger.is_warm(**slot)).count();
        let wanted = claimed + warm.saturating_sub(self.warm_surplus());
        let launch = self.records.launches.edit_unstored(&id);
        if !launch.in_doubt && wanted < launch.slots.len() {
            // Nothing has been bought, so what is still needed can be planned afresh.
            let message = format!("the launch under token {} is no longer needed in full", launch.token);
            self.log_event("launch-cancelled", None, message);
            self.close_launch(id);
            return None;
        }
        if wanted * 2 < launch.slots.len() {
            // A repeat cannot ask for less, and may be the attempt that buys them all.
            self.give_up_launch(id, "most of it is no longer needed".to_owned());
            return None;
        }
        let trying_since = *launch.trying_since.get_or_insert(self.now);
        if launch.in_doubt && self.now >= trying_since + self.config.boot_timeout {
            let limit = describe_duration(self.config.boot_timeout);
            let last_error = self.operations.trouble(&Task::Launch(id), self.now).unwrap_or("no reply");
            self.give_up_launch(id, format!("no attempt succeeded within boot_timeout = {limit} ({last_error})"));
            return None;
        }
        Some(LaunchRequest {
            zone: launch.key.zone.as_deref().map(str::to_owned),
            market: launch.key.market.as_deref().map(str::to_owned),
            token: launch.token.to_string(),
            owner: launch.owner.clone(),
            instance_type: launch.key.instance_type.to_string(),
            count: launch.count,
            parameters: to_properties(launch.parameters.clone()),
            extensions: Vec::new(),
        })
    }

    pub fn launched(&mut self, id: LaunchId, provider_ids: Vec<String>) {
        for provider_id in provider_ids {
            self.bind(id, provider_id);
        }
        let launch = &self.records.launches[&id];
        if launch.slots.is_empty() {
            return self.close_launch(id);
        }
        let granted = launch.count as usize - launch.slots.len();
        self.launch_fell_short(id, format!("the provider had only {granted} of the {} asked for", launch.count));
    }

    /// Takes in an instance that a listing shows under the launch's token.
    pub(super) fn adopt(&mut self, id: LaunchId, provider_id: String) {
        if self.bind(id, provider_id.clone()) {
            let launch = self.records.launches.edit(&id);
            launch.adopted.insert(provider_id);
            launch.in_doubt = true;
            launch.missing_since = None;
        }
    }

    fn bind(&mut self, id: LaunchId, provider_id: String) -> bool {
        let launch = self.records.launches.edit_unstored(&id);
        if self.fleet.by_provider_id.contains_key(&provider_id) || launch.adopted.contains(&provider_id) {
            return false;
        }
        let Some(slot) = launch.slots.pop_front() else { return false };
        self.fleet.by_provider_id.insert(provider_id.clone(), slot);
        let confirmed = self.operations.last_serial();
        self.edit_instance(slot, |instance| {
            instance.state = InstanceState::Booting;
            instance.provider_id = Some(provider_id);
            instance.confirmed = confirmed;
            instance.is_doubtful = false;
        });
        true
    }

    pub fn launch_failed(&mut self, id: LaunchId, kind: ErrorKind, message: String) {
        let launch = self.records.launches.edit_unstored(&id);
        match kind {
            ErrorKind::Throttled => {}
            ErrorKind::Unknown | ErrorKind::NotFound => launch.in_doubt = true,
            ErrorKind::NoCapacity => self.launch_fell_short(id, message),
            ErrorKind::Fatal => {
                let (slots, in_doubt) = (Vec::from(launch.slots.clone()), launch.in_doubt);
                let failure = format!("cannot launch instances of type {}: {message}", launch.key);
                self.fail_new_clusters_on(&slots, false, &failure);
                if in_doubt { self.give_up_launch(id, message) } else { self.launch_fell_short(id, message) }
            }
        }
    }

    pub fn give_up_launch(&mut self, id: LaunchId, cause: String) {
        self.operations.finish(&Task::Launch(id));
        let launch = self.records.launches.edit(&id);
        let message = format!("the outcome of the launch under token {} is unknown: {cause}", launch.token);
        launch.given_up = Some(cause);
        for slot in launch.slots.clone() {
            self.edit_instance(slot, |instance| instance.is_doubtful = true);
        }
        self.log_event("launch-unknown", None, message);
    }

    /// The instances that the launch has not delivered will never come.
    pub(super) fn launch_fell_short(&mut self, id: LaunchId, cause: String) {
        let launch = &self.records.launches[&id];
        let key = launch.key.clone();
        let message = format!("did not get {} of type {key}: {cause}", counted(launch.slots.len(), "instance"));
        self.log_event("launch-failed", None, message);
        self.cool_off(&key, cause);
        self.close_launch(id);
    }

    pub(super) fn close_launch(&mut self, id: LaunchId) {
        self.operations.finish(&Task::Launch(id));
        for slot in self.records.launches.remove(&id).slots {
            self.remove_instance(slot);
        }
    }
}
