//! A provider and a runtime as one plain value. It panics at what no correct manager asks of it.

use std::collections::{BTreeMap, HashMap, HashSet};

use berth_guest::wit::{
    Amount, CallError, ContainerRequest, ErrorKind, Exit, LaunchRequest, ListedContainer, ListedInstance, Offering,
};
use berth_guest::wit::{Extension, ExtensionValue, Property};

use super::{Millis, amount_of, error, fatal};

/// By default the cloud is instant, unlimited and true to its word.
#[derive(Default)]
pub struct Behaviour {
    pub boot_time: Millis,
    /// How late listings show launches and terminations.
    pub list_lag: Millis,
    /// The most instances that can exist at once, by `TYPE`, `TYPE/ZONE` or `TYPE/ZONE/MARKET`.
    pub stock: BTreeMap<String, usize>,
    /// By type: what its instances report once they have booted.
    pub measured: BTreeMap<String, Vec<Amount>>,
}

pub struct Instance {
    pub launch: LaunchRequest,
    pub ready_at: Millis,
    launched_at: Millis,
    capacity: Vec<Amount>,
    /// By resource. A container counts until it is unplaced, even if it has exited.
    pub used: BTreeMap<String, u64>,
    containers: BTreeMap<String, Container>,
}

struct Container {
    label: Vec<Property>,
    resources: Vec<Amount>,
    exit_code: Option<i32>,
}

#[derive(Default)]
pub struct Cloud {
    pub behaviour: Behaviour,
    pub keeps_labels: bool,
    /// By the longest stock name.
    capacities: HashMap<String, Vec<Amount>>,
    launched: u64,
    tokens: HashMap<String, Vec<String>>,
    alive: BTreeMap<String, Instance>,
    /// In the order of their ends.
    ended: Vec<(Millis, String, Instance)>,
    unplaced: HashSet<String>,
}

/// Every stock that such an instance is taken from, the narrowest last.
fn stock_names(instance_type: &str, zone: &Option<String>, market: &Option<String>) -> [String; 3] {
    let [zone, market] = [zone, market].map(|part| part.as_deref().unwrap_or_default());
    [instance_type.to_owned(), format!("{instance_type}/{zone}"), format!("{instance_type}/{zone}/{market}")]
}

fn stocks_of(launch: &LaunchRequest) -> [String; 3] {
    stock_names(&launch.instance_type, &launch.zone, &launch.market)
}

impl Cloud {
    /// Earlier offerings stay, since a launch may be repeated after the settings have changed.
    pub fn offer(&mut self, offerings: &[Offering]) {
        for offering in offerings {
            let [.., name] = stock_names(&offering.instance_type, &offering.zone, &offering.market);
            self.capacities.insert(name, offering.resources.clone());
        }
    }

    pub fn launch(&mut self, now: Millis, request: &LaunchRequest) -> Result<Vec<String>, CallError> {
        if !self.tokens.contains_key(&request.token) {
            let count = self.available(request).min(request.count as usize);
            let ids = (0..count).map(|_| self.create(now, request)).collect();
            self.tokens.insert(request.token.clone(), ids);
        }
        let ids = Some(self.tokens[&request.token].clone()).filter(|ids| !ids.is_empty());
        ids.ok_or_else(|| error(ErrorKind::NoCapacity, &format!("type {} is sold out", request.instance_type)))
    }

    /// Launches a `standard` instance behind the manager's back.
    pub fn launch_for(&mut self, now: Millis, owner: &str) {
        let request = LaunchRequest {
            token: owner.to_owned(),
            owner: owner.to_owned(),
            instance_type: "standard".to_owned(),
            zone: None,
            market: None,
            count: 1,
            parameters: Vec::new(),
            extensions: Vec::new(),
        };
        self.create(now, &request);
    }

    /// The instance, unless it has been terminated.
    pub fn find(&self, id: &str) -> Result<&Instance, CallError> {
        self.alive.get(id).ok_or_else(|| not_found(id))
    }

    /// What the instance reports of itself once it has booted.
    pub fn measure(&self, id: &str) -> Result<Vec<Amount>, CallError> {
        Ok(self.behaviour.measured.get(&self.find(id)?.launch.instance_type).cloned().unwrap_or_default())
    }

    /// Ends an instance, whether or not the manager has asked for that.
    pub fn lose(&mut self, now: Millis, id: &str) {
        self.ended.extend(self.alive.remove_entry(id).map(|(id, instance)| (now, id, instance)));
    }

    pub fn list_instances(&self, now: Millis, owner: &str) -> Vec<ListedInstance> {
        let shows = |at: Millis| at + self.behaviour.list_lag <= now;
        let lingering = self.ended.iter().rev().take_while(|(at, ..)| !shows(*at));
        let all = self.alive.iter().chain(lingering.map(|(_, id, instance)| (id, instance)));
        let listed = |(id, instance): (&String, &Instance)| ListedInstance {
            id: id.clone(),
            token: instance.launch.token.clone(),
            unreachable: None,
            extensions: Vec::new(),
        };
        all.filter(|(_, instance)| instance.launch.owner == owner && shows(instance.launched_at)).map(listed).collect()
    }

    pub fn place(&mut self, now: Millis, id: &str, container: &ContainerRequest) -> Result<(), CallError> {
        let instance = self.alive.get_mut(id).ok_or_else(|| not_found(id))?;
        assert!(instance.ready_at <= now, "{id} got a container while booting");
        if self.unplaced.contains(&container.id) {
            return Err(fatal(&format!("container {} has been unplaced", container.id)));
        }
        if instance.containers.contains_key(&container.id) {
            return Ok(());
        }
        for Amount { name, value } in &container.resources {
            let used = instance.used.entry(name.clone()).or_default();
            *used += value;
            // A type that names no CPUs does not limit them.
            let capacity = amount_of(&instance.capacity, name).unwrap_or(if name == "cpus" { u64::MAX } else { 0 });
            assert!(*used <= capacity, "{} overcommits the {name} of {id}", container.id);
        }
        let names = [("cluster", &container.cluster), ("group", &container.group), ("tenant", &container.tenant)];
        let held =
            container.resources.iter().map(|amount| (format!("resource.{}", amount.name), amount.value.to_string()));
        let ports = container.ports.iter().map(|port| (format!("port.{}", port.name), port.number.to_string()));
        let label = names.map(|(name, value)| (name.to_owned(), value.clone())).into_iter().chain(held).chain(ports);
        let label = label.map(|(name, value)| Property { name, value }).collect();
        let placed = Container { label, resources: container.resources.clone(), exit_code: None };
        instance.containers.insert(container.id.clone(), placed);
        Ok(())
    }

    pub fn unplace(&mut self, id: &str, container: &str) -> Result<(), CallError> {
        let instance = self.alive.get_mut(id).ok_or_else(|| not_found(id))?;
        for Amount { name, value } in instance.containers.remove(container).into_iter().flat_map(|it| it.resources) {
            instance.used.entry(name).and_modify(|used| *used -= value);
        }
        self.unplaced.insert(container.to_owned());
        Ok(())
    }

    /// Ends a container without anyone having asked.
    pub fn exit(&mut self, id: &str, container: &str, code: i32) {
        if let Some(container) = self.alive.get_mut(id).and_then(|instance| instance.containers.get_mut(container)) {
            container.exit_code = Some(code);
        }
    }

    pub fn list_containers(&self, id: &str) -> Vec<ListedContainer> {
        let exit = |code| Exit { code: Some(code), log_tail: String::new(), extensions: Vec::new() };
        let listed = |(id, container): (&String, &Container)| ListedContainer {
            id: id.clone(),
            exit: container.exit_code.map(exit),
            extensions: Vec::from_iter(self.keeps_labels.then(|| Extension {
                name: "label".to_owned(),
                value: ExtensionValue::Properties(container.label.clone()),
            })),
        };
        self.alive.get(id).into_iter().flat_map(|instance| &instance.containers).map(listed).collect()
    }

    /// The instances that have not been terminated, whatever listings show.
    pub fn alive(&self) -> impl Iterator<Item = (&String, &Instance)> {
        self.alive.iter()
    }

    /// How many instances have ever been launched.
    pub fn launched(&self) -> u64 {
        self.launched
    }

    fn available(&self, request: &LaunchRequest) -> usize {
        let in_use = |name| self.alive.values().filter(|instance| stocks_of(&instance.launch).contains(name)).count();
        let names = stocks_of(request);
        let left = names.iter().filter_map(|name| Some(self.behaviour.stock.get(name)?.saturating_sub(in_use(name))));
        left.min().unwrap_or(usize::MAX)
    }

    fn create(&mut self, now: Millis, request: &LaunchRequest) -> String {
        self.launched += 1;
        let (id, [.., name]) = (format!("vm-{}", self.launched), stocks_of(request));
        let instance = Instance {
            launch: request.clone(),
            ready_at: now + self.behaviour.boot_time,
            launched_at: now,
            capacity: self.capacities[&name].clone(),
            used: BTreeMap::new(),
            containers: BTreeMap::new(),
        };
        self.alive.insert(id.clone(), instance);
        id
    }
}

fn not_found(id: &str) -> CallError {
    error(ErrorKind::NotFound, &format!("there is no instance {id}"))
}
