//! A cloud as a plain value. Time is an argument, so that it also runs on a virtual clock.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use super::behaviour::{Behaviour, stock_names};
use crate::model::contract::{
    Amount, CallError, CallResult, ErrorKind, Exit, LaunchRequest, ListedContainer, ListedInstance, Millis,
};

/// How long tokens and unplaced ids are remembered after their last use.
const MEMORY: Millis = 24 * 3_600_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Instance {
    pub token: String,
    pub owner: String,
    pub instance_type: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zone: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub market: Option<String>,
    pub launched_at: Millis,
    pub ready_at: Millis,
    pub terminated_at: Option<Millis>,
}

impl Instance {
    fn stock_names(&self) -> impl Iterator<Item = String> {
        stock_names(&self.instance_type, self.zone.as_deref(), self.market.as_deref())
    }
}

/// The only way that the records change, so that a log of these can rebuild them.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Serial(u64),
    Token { token: String, at: Millis, ids: Vec<String> },
    Instance { id: String, instance: Instance },
    Container { instance: String, id: String, exit_code: Option<i32> },
    Unplaced { instance: String, id: String, at: Millis },
}

#[derive(Default)]
pub struct Cloud {
    pub behaviour: Behaviour,
    /// What instance ids start with.
    prefix: String,
    serial: u64,
    tokens: BTreeMap<String, (Millis, Vec<String>)>,
    alive: BTreeMap<String, Instance>,
    /// By the time of its end, so that a listing finds the few that it still shows.
    ended: BTreeMap<(Millis, String), Instance>,
    /// How many are alive, by stock name.
    in_use: BTreeMap<String, u32>,
    /// By instance and id, with the exit code once there is one.
    containers: HashMap<String, BTreeMap<String, Option<i32>>>,
    unplaced: BTreeMap<String, Millis>,
    /// By method: the current second, and the calls in it.
    rates: BTreeMap<&'static str, (Millis, u32)>,
    /// The changes that are not in the log yet, as JSON, each behind a comma. `None` if there is no log.
    pub(super) unsaved: Option<Vec<u8>>,
    /// How many changes the log has, with those.
    pub(super) logged: usize,
}

impl Cloud {
    pub fn new(prefix: &str, behaviour: Behaviour) -> Self {
        Self { behaviour, prefix: prefix.to_owned(), ..Self::default() }
    }

    pub fn launch(&mut self, now: Millis, request: &LaunchRequest) -> CallResult<Vec<String>> {
        self.limit_rate("launch", now)?;
        if !self.tokens.contains_key(&request.token) {
            let ids = (0..request.count.min(self.available(request))).map(|_| self.create(now, request)).collect();
            self.apply(Change::Serial(self.serial));
            self.apply(Change::Token { token: request.token.clone(), at: now, ids });
        }
        match &self.tokens[&request.token] {
            (_, ids) if ids.is_empty() => {
                let zone = request.zone.as_ref().map(|zone| format!(" in zone {zone}")).unwrap_or_default();
                let market = request.market.as_ref().map(|market| format!(" as {market}")).unwrap_or_default();
                let message = format!("type {} is sold out{zone}{market}", request.instance_type);
                Err(CallError::new(ErrorKind::NoCapacity, message))
            }
            (_, ids) => Ok(ids.clone()),
        }
    }

    /// The instance, unless it has been terminated.
    pub fn find(&self, id: &str) -> CallResult<&Instance> {
        self.alive.get(id).ok_or_else(|| CallError::new(ErrorKind::NotFound, format!("there is no instance {id}")))
    }

    /// What the instance reports of itself once it has booted.
    pub fn measure(&self, id: &str) -> CallResult<Vec<Amount>> {
        let measured = self.behaviour.measured.get(&self.find(id)?.instance_type);
        Ok(measured.map(|resources| resources.to_amounts()).unwrap_or_default())
    }

    pub fn terminate(&mut self, now: Millis, id: &str) -> CallResult<()> {
        self.limit_rate("terminate", now)?;
        self.lose(now, id);
        Ok(())
    }

    /// Ends an instance without anyone having asked.
    pub fn lose(&mut self, now: Millis, id: &str) {
        if let Ok(instance) = self.find(id) {
            let instance = Instance { terminated_at: Some(now), ..instance.clone() };
            self.apply(Change::Instance { id: id.to_owned(), instance });
        }
    }

    pub fn list_instances(&mut self, now: Millis, owner: &str) -> CallResult<Vec<ListedInstance>> {
        self.limit_rate("list_instances", now)?;
        let shows = |at: Millis| at.saturating_add(self.behaviour.list_lag) <= now;
        let lingering = self.ended.iter().rev().take_while(|((at, _), _)| !shows(*at));
        let all = self.alive.iter().chain(lingering.map(|((_, id), instance)| (id, instance)));
        let visible = all.filter(|(_, instance)| instance.owner == owner && shows(instance.launched_at));
        let listed = |(id, instance): (&String, &Instance)| ListedInstance {
            id: id.clone(),
            token: instance.token.clone(),
            extensions: Vec::new(),
            unreachable: None,
        };
        Ok(visible.map(listed).collect())
    }

    /// Takes the instance on trust, since it may be another provider's.
    pub fn place(&mut self, instance: &str, id: &str) -> CallResult<()> {
        if self.unplaced.contains_key(id) {
            return Err(CallError::fatal(format!("container {id} has been unplaced")));
        }
        if !self.containers.get(instance).is_some_and(|containers| containers.contains_key(id)) {
            self.apply(Change::Container { instance: instance.to_owned(), id: id.to_owned(), exit_code: None });
        }
        Ok(())
    }

    pub fn unplace(&mut self, now: Millis, instance: &str, id: &str) {
        self.apply(Change::Unplaced { instance: instance.to_owned(), id: id.to_owned(), at: now });
    }

    /// Ends a container without anyone having asked.
    pub fn exit(&mut self, instance: &str, id: &str, code: i32) {
        if self.containers.get(instance).is_some_and(|containers| containers.contains_key(id)) {
            self.apply(Change::Container { instance: instance.to_owned(), id: id.to_owned(), exit_code: Some(code) });
        }
    }

    pub fn list_containers(&self, instance: &str) -> Vec<ListedContainer> {
        let listed = |(id, exit_code): (&String, &Option<i32>)| ListedContainer {
            id: id.clone(),
            exit: exit_code.map(|code| Exit { code: Some(code), log_tail: String::new(), extensions: Vec::new() }),
            extensions: Vec::new(),
        };
        self.containers.get(instance).into_iter().flatten().map(listed).collect()
    }

    /// The instances that have not been terminated, whatever listings show.
    pub fn alive(&self) -> impl Iterator<Item = (&String, &Instance)> {
        self.alive.iter()
    }

    /// How many instances have ever been launched.
    pub fn launched(&self) -> u64 {
        self.serial
    }

    pub(super) fn apply(&mut self, change: Change) {
        if let Some(unsaved) = &mut self.unsaved {
            unsaved.push(b',');
            serde_json::to_writer(unsaved, &change).expect("plain data can be written to memory");
        }
        self.logged += 1;
        match change {
            Change::Serial(serial) => self.serial = serial,
            Change::Token { token, at, ids } => drop(self.tokens.insert(token, (at, ids))),
            Change::Instance { id, instance } => self.record(id, instance),
            Change::Container { instance, id, exit_code } => {
                self.containers.entry(instance).or_default().insert(id, exit_code);
            }
            Change::Unplaced { instance, id, at } => {
                self.containers.entry(instance).and_modify(|containers| _ = containers.remove(&id));
                self.unplaced.insert(id, at);
            }
        }
    }

    /// Returns how many changes it takes to make what is left.
    pub fn forget_expired(&mut self, now: Millis) -> usize {
        let is_recent = |at: Millis| now < at.saturating_add(MEMORY);
        self.ended.retain(|(at, _), _| is_recent(*at));
        let mut expired: BTreeSet<_> =
            self.tokens.iter().filter(|(_, (at, _))| !is_recent(*at)).map(|(token, _)| token.clone()).collect();
        self.alive.values().chain(self.ended.values()).for_each(|instance| _ = expired.remove(&instance.token));
        self.tokens.retain(|token, _| !expired.contains(token));
        self.unplaced.retain(|_, at| is_recent(*at));
        self.containers.retain(|_, containers| !containers.is_empty());
        let containers: usize = self.containers.values().map(BTreeMap::len).sum();
        1 + self.tokens.len() + self.alive.len() + self.ended.len() + self.unplaced.len() + containers
    }

    /// The shortest log that gives this cloud.
    pub(super) fn changes(&self) -> impl Iterator<Item = Change> {
        let tokens = self.tokens.iter().map(|(token, (at, ids))| Change::Token {
            token: token.clone(),
            at: *at,
            ids: ids.clone(),
        });
        let instances = self.alive.iter().chain(self.ended.iter().map(|((_, id), instance)| (id, instance)));
        let instances = instances.map(|(id, instance)| Change::Instance { id: id.clone(), instance: instance.clone() });
        let unplaced =
            self.unplaced.iter().map(|(id, at)| Change::Unplaced { instance: String::new(), id: id.clone(), at: *at });
        let containers = self.containers.iter().flat_map(|(instance, containers)| {
            containers.iter().map(|(id, &exit_code)| Change::Container {
                instance: instance.clone(),
                id: id.clone(),
                exit_code,
            })
        });
        [Change::Serial(self.serial)].into_iter().chain(tokens).chain(instances).chain(unplaced).chain(containers)
    }

    fn available(&self, request: &LaunchRequest) -> u32 {
        let left = |name| Some(self.behaviour.stock.get(&name)?.saturating_sub(*self.in_use.get(&name).unwrap_or(&0)));
        let names = stock_names(&request.instance_type, request.zone.as_deref(), request.market.as_deref());
        names.filter_map(left).min().unwrap_or(u32::MAX)
    }

    fn record(&mut self, id: String, instance: Instance) {
        for name in self.alive.remove(&id).iter().flat_map(Instance::stock_names) {
            self.in_use.entry(name).and_modify(|count| *count -= 1);
        }
        if let Some(at) = instance.terminated_at {
            self.containers.remove(&id);
            self.ended.insert((at, id), instance);
        } else {
            instance.stock_names().for_each(|name| *self.in_use.entry(name).or_default() += 1);
            self.alive.insert(id, instance);
        }
    }

    fn create(&mut self, now: Millis, request: &LaunchRequest) -> String {
        self.serial += 1;
        let id = format!("{}-{}", self.prefix, self.serial);
        let jitter =
            (self.serial.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 24) % self.behaviour.boot_jitter.saturating_add(1);
        let instance = Instance {
            token: request.token.clone(),
            owner: request.owner.clone(),
            instance_type: request.instance_type.clone(),
            zone: request.zone.clone(),
            market: request.market.clone(),
            launched_at: now,
            ready_at: now.saturating_add(self.behaviour.boot_time).saturating_add(jitter),
            terminated_at: None,
        };
        self.apply(Change::Instance { id: id.clone(), instance });
        id
    }

    fn limit_rate(&mut self, method: &'static str, now: Millis) -> CallResult<()> {
        let Some(limit) = self.behaviour.calls_per_second else { return Ok(()) };
        let (second, calls) = self.rates.entry(method).or_default();
        if *second != now / 1000 {
            (*second, *calls) = (now / 1000, 0);
        }
        if *calls >= limit {
            return Err(CallError::throttled(format!("more than {limit} {method} calls a second"), 1000 - now % 1000));
        }
        *calls += 1;
        Ok(())
    }
}
