//! The host's own records, which stop a faulty component from launching past `max_instances` or overfilling
//! an instance.
//!
//! They start from what the component reports after its restore, a page at a time, and otherwise follow only the calls
//! and their answers. Where they cannot know, they count less than a correct component does, so they never get in its way.

mod capacity;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};

use anyhow::{Result, anyhow};
use capacity::{Instance, Size, Sizes};

use crate::engine::component::Session;
use crate::model::contract::{
    Amount, CallError, CallResult, Config, ContainerRequest, ErrorKind, InstanceStatus, LaunchRequest, Millis, Offering,
};
use crate::model::effect::{Action, Answer, Effect};
use crate::model::pools::{DEFAULT_POOL, pool_of};

const PAGE: u32 = 1000;

struct Launch {
    /// Two pools in one account list each other's instances.
    pool: String,
    capacity: Size,
    /// Instances that may exist and have no id yet.
    unseen: u32,
    seen: HashSet<String>,
    counted_until: Millis,
    /// Decided before this start, perhaps under a higher limit, so it must be allowed to finish.
    inherited: bool,
}

/// The calls whose answers change the records.
enum Awaited {
    Launch { token: String, deadline: Millis },
    Listing { owner: String },
    Terminate { instance: String },
    Unplace { instance: String, container: String },
}

pub struct Guard {
    config: Config,
    launches: HashMap<String, Launch>,
    instances: HashMap<String, Instance>,
    /// By id, with the token: seen under an inherited launch, and not yet awaited. Such an instance may be one that was
    /// terminated before this start, which the component will never mention again.
    unclaimed: HashMap<String, (String, Instance)>,
    sizes: Sizes,
    awaited: HashMap<u64, Awaited>,
    /// The last container that has been read from the component, while more follow it.
    read_up_to: Option<String>,
}

impl Guard {
    pub fn new(config: &Config, session: &mut Session) -> Result<Self> {
        let mut guard = Self::empty(config.clone());
        let mut ids_by_token: HashMap<String, HashSet<String>> = HashMap::new();
        each_instance(session, |instance| {
            let capacity = guard.sizes.share(&largest_capacity(config, &instance));
            match instance.provider_id {
                Some(id) => {
                    ids_by_token.entry(instance.token).or_default().insert(id.clone());
                    guard.instances.insert(id, Instance::new(capacity));
                }
                None => {
                    guard
                        .launches
                        .entry(instance.token)
                        .or_insert_with(|| Launch::new(pool_of(&instance.extensions), capacity, 0, true))
                        .unseen += 1
                }
            }
        })?;
        for (token, launch) in &mut guard.launches {
            launch.seen = ids_by_token.remove(token).unwrap_or_default();
        }
        guard.read_containers(session, None)?;
        Ok(guard)
    }

    pub fn is_catching_up(&self) -> bool {
        self.read_up_to.is_some()
    }

    /// Reads another page of the containers, so that a start does not wait for a million of them. It must come between
    /// batches, when the component has taken in every answer that this has.
    pub fn catch_up(&mut self, session: &mut Session) -> Result<()> {
        self.read_up_to.take().map_or(Ok(()), |after| self.read_containers(session, Some(after)))
    }

    fn read_containers(&mut self, session: &mut Session, after: Option<String>) -> Result<()> {
        let page =
            session.list_containers(None, None, after.as_deref(), PAGE)?.map_err(|refusal| anyhow!(refusal.message))?;
        let last = page.last().filter(|_| page.len() >= PAGE as usize).map(|last| last.id.clone());
        self.read_up_to = last.filter(|last| Some(last) != after.as_ref());
        for container in page {
            let id = container.provider_id.filter(|_| container.state != "waiting");
            // One that does not fit may be one whose place this has refused meanwhile.
            if let Some(instance) = id.and_then(|id| self.instances.get_mut(&id))
                && instance.lacks(&container.id, &container.resources).is_none()
            {
                instance.book(&container.id, self.sizes.share(&container.resources));
            }
        }
        Ok(())
    }

    fn empty(config: Config) -> Self {
        Self {
            config,
            launches: HashMap::new(),
            instances: HashMap::new(),
            unclaimed: HashMap::new(),
            sizes: Sizes::default(),
            awaited: HashMap::new(),
            read_up_to: None,
        }
    }

    /// A refusal has no kind, because an earlier attempt at the same call may have had its effect.
    pub fn admit(&mut self, now: Millis, effect: &Effect) -> CallResult<()> {
        let refuse = |cause: String| CallError::unknown(format!("the host refused a call of the component: {cause}"));
        let awaited = match &effect.action {
            Action::Launch(request) => {
                self.admit_launch(now, request).map_err(refuse)?;
                Awaited::Launch { token: request.token.clone(), deadline: now.saturating_add(effect.call.timeout) }
            }
            Action::Place { instance, container } => return self.admit_place(&instance.id, container).map_err(refuse),
            Action::ListInstances { owner } => Awaited::Listing { owner: owner.clone() },
            Action::Terminate { id } => Awaited::Terminate { instance: id.clone() },
            Action::Unplace { instance, container_id } => {
                Awaited::Unplace { instance: instance.id.clone(), container: container_id.clone() }
            }
            Action::AwaitInstance { id } => {
                self.claim(id);
                return Ok(());
            }
            Action::AwaitReady { .. }
            | Action::CheckLiveness { .. }
            | Action::Signal { .. }
            | Action::Inspect { .. } => return Ok(()),
        };
        self.awaited.insert(effect.call.id, awaited);
        Ok(())
    }

    fn admit_launch(&mut self, now: Millis, request: &LaunchRequest) -> Result<(), String> {
        const TOKEN_LIFE: Millis = 24 * 3_600_000;
        self.launches.retain(|_, launch| launch.inherited || now < launch.counted_until.saturating_add(TOKEN_LIFE));

        let known = self.launches.get(&request.token);
        if let Some(limit) = self.config.max_instances.filter(|_| !known.is_some_and(|launch| launch.inherited)) {
            let others =
                self.launches.iter().filter(|(token, launch)| **token != request.token && now < launch.counted_until);
            let existing =
                self.instances.len() as u64 + others.map(|(_, launch)| u64::from(launch.unseen)).sum::<u64>();
            let wanted = known.map_or(request.count, |launch| launch.unseen);
            if existing + u64::from(wanted) > u64::from(limit) {
                return Err(format!("{wanted} more instances beside {existing} would pass max_instances = {limit}"));
            }
        }
        if known.is_none() {
            let offering = find_offering(
                &self.config,
                &request.instance_type,
                &request.zone,
                &request.market,
                pool_of(&request.extensions),
            );
            let offering = offering.ok_or_else(|| format!("no instance type is named {:?}", request.instance_type))?;
            let capacity = self.sizes.share(&offering.resources);
            self.launches.insert(
                request.token.clone(),
                Launch::new(pool_of(&request.extensions), capacity, request.count, false),
            );
        }
        if let Some(launch) = self.launches.get_mut(&request.token) {
            launch.counted_until = now.saturating_add(self.config.missing_grace);
        }
        Ok(())
    }

    fn admit_place(&mut self, instance_id: &str, container: &ContainerRequest) -> Result<(), String> {
        let instance =
            self.instances.get_mut(instance_id).ok_or_else(|| format!("it did not launch instance {instance_id}"))?;
        if let Some(resource) = instance.lacks(&container.id, &container.resources) {
            return Err(format!(
                "container {} would overcommit the {resource} of instance {instance_id}",
                container.id
            ));
        }
        instance.book(&container.id, self.sizes.share(&container.resources));
        Ok(())
    }

    pub fn observe(&mut self, now: Millis, call: u64, result: &CallResult<Answer>) {
        let Some(awaited) = self.awaited.remove(&call) else { return };
        match (awaited, result.as_ref().map_err(|error| error.kind)) {
            // The component may ignore a late answer, and repeat the token.
            (Awaited::Launch { deadline, .. }, _) if now >= deadline => {}
            (Awaited::Launch { token, .. }, Ok(Answer::Launched(ids))) => {
                ids.iter().for_each(|id| self.see(&token, id));
                self.launches.remove(&token);
            }
            (Awaited::Launch { token, .. }, Err(ErrorKind::NoCapacity)) => drop(self.launches.remove(&token)),
            (Awaited::Launch { token, .. }, Err(ErrorKind::Fatal | ErrorKind::Throttled)) => {
                self.launches.entry(token).and_modify(|launch| launch.counted_until = now);
            }
            (Awaited::Listing { owner }, Ok(Answer::Listed(instances))) if !self.launches.is_empty() => {
                let pool = owner.split_once(':').map_or(DEFAULT_POOL, |(pool, _)| pool);
                for instance in instances.iter().filter(|instance| !instance.has_ended()) {
                    if self.launches.get(&instance.token).is_some_and(|launch| launch.pool == pool) {
                        self.see(&instance.token, &instance.id);
                    }
                }
            }
            (Awaited::Terminate { instance }, Ok(_) | Err(ErrorKind::NotFound)) => {
                self.claim(&instance);
                self.instances.remove(&instance);
            }
            (Awaited::Unplace { instance, container }, Ok(_)) => {
                self.instances.entry(instance).and_modify(|instance| instance.release(&container));
            }
            _ => {}
        }
    }

    fn see(&mut self, token: &str, id: &str) {
        if let Some(launch) = self.launches.get_mut(token)
            && (launch.inherited || launch.unseen > 0)
            && !self.instances.contains_key(id)
            && launch.seen.insert(id.to_owned())
        {
            let instance = Instance::new(launch.capacity.clone());
            if launch.inherited {
                self.unclaimed.insert(id.to_owned(), (token.to_owned(), instance));
            } else {
                launch.unseen -= 1;
                self.instances.insert(id.to_owned(), instance);
            }
        }
    }

    fn claim(&mut self, id: &str) {
        if let Some((token, instance)) = self.unclaimed.remove(id) {
            self.launches.entry(token).and_modify(|launch| launch.unseen = launch.unseen.saturating_sub(1));
            self.instances.insert(id.to_owned(), instance);
        }
    }
}

impl Launch {
    fn new(pool: &str, capacity: Size, unseen: u32, inherited: bool) -> Self {
        Self { pool: pool.to_owned(), capacity, unseen, seen: HashSet::new(), counted_until: 0, inherited }
    }
}

fn find_offering<'a>(
    config: &'a Config,
    name: &str,
    zone: &Option<String>,
    market: &Option<String>,
    pool: &str,
) -> Option<&'a Offering> {
    let mut offerings = config.offerings.iter().filter(|offering| pool_of(&offering.extensions) == pool);
    offerings.find(|offering| offering.instance_type == name && offering.zone == *zone && offering.market == *market)
}

/// One that has not booted may turn out larger than the component expects, though never larger than its offering.
fn largest_capacity(config: &Config, instance: &InstanceStatus) -> Vec<Amount> {
    let offering =
        find_offering(config, &instance.instance_type, &instance.zone, &instance.market, pool_of(&instance.extensions));
    let mut capacity = instance.capacity.clone();
    for promised in offering.filter(|_| instance.address.is_none()).into_iter().flat_map(|offering| &offering.resources)
    {
        match capacity.iter_mut().find(|amount| amount.name == promised.name) {
            Some(amount) => amount.value = amount.value.max(promised.value),
            None if promised.name == "cpus" => {}
            None => capacity.push(promised.clone()),
        }
    }
    capacity
}

fn each_instance(session: &mut Session, mut visit: impl FnMut(InstanceStatus)) -> Result<()> {
    let mut after = None;
    loop {
        let page = session.list_instances(after.as_deref(), PAGE)?.map_err(|refusal| anyhow!(refusal.message))?;
        let last = page.last().map(|instance| instance.id.clone());
        if last.is_none() || last == after {
            return Ok(());
        }
        page.into_iter().for_each(&mut visit);
        after = last;
    }
}
