//! The `static` provider: machines that the user already has.
//!
//! Each machine is an instance type of which one can exist. Launching it only lends it out, so the component
//! chooses between machines as it does between types, and a machine that is changed or removed has drifted.

mod inventory;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, Weak};
use std::time::Duration;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use futures_util::future::{TryFutureExt, join_all, try_join_all};
pub use inventory::Machine;
pub(crate) use inventory::check_inventory;
use inventory::{Inventory, Lease, Site};
use serde::Deserialize;

use crate::backends::provider::Provider;
use crate::backends::runtime::Runtime;
use crate::model::calls::within;
use crate::model::clock::Clock;
use crate::model::contract::{CallError, CallResult, ErrorKind, InstanceRef, LaunchRequest, ListedInstance};
use crate::model::fleet::{Fleet, InstanceType, Objective};
use crate::model::units::Size;
use crate::util::sync::lock;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub machines: Vec<Machine>,
}

impl Config {
    /// With the additions and removals that a server has recorded in `file`.
    pub fn as_changed_in(&self, file: &Path) -> Result<Self> {
        Ok(Self { machines: Inventory::open(file, &self.machines)?.machines().cloned().collect() })
    }
}

impl From<Machine> for InstanceType {
    fn from(machine: Machine) -> Self {
        Self {
            name: machine.name,
            resources: machine.resources,
            zone: machine.zone,
            arch: machine.arch,
            labels: machine.labels,
            taints: machine.taints,
            price: machine.price,
            parameters: BTreeMap::from([
                ("address".to_owned(), machine.address),
                ("endpoint".to_owned(), machine.endpoint.unwrap_or_default()),
            ]),
            max_instances: Some(1),
            ..Self::default()
        }
    }
}

pub struct Machines {
    inventory: Mutex<Inventory>,
    clock: Clock,
    /// How long one ping may take. All of a listing's run at once.
    time_limit: Duration,
    needs_price: bool,
    reserve: Option<Size>,
    /// For a machine that names no endpoint: the runtime's own.
    default_endpoint: Option<String>,
    /// Only the runtime can tell whether a machine is there. Weak, since it holds us.
    runtime: OnceLock<Weak<dyn Runtime>>,
    may_lack_leases: AtomicBool,
    /// By lease: the unknown occupant that its machine had when it last said. One that had none cannot gain one.
    rivals: Mutex<HashMap<String, Option<String>>>,
}

impl Machines {
    pub fn open(
        config: &Config,
        file: &Path,
        default_endpoint: Option<String>,
        fleet: &Fleet,
        clock: Clock,
    ) -> Result<Self> {
        let inventory = Mutex::new(Inventory::open(file, &config.machines)?);
        let time_limit = (fleet.call_timeout.0 / 3).min(Duration::from_secs(15));
        let (needs_price, reserve) = (fleet.objective == Objective::Cost, fleet.reserve.memory());
        Ok(Self {
            inventory,
            clock,
            time_limit,
            needs_price,
            reserve,
            default_endpoint,
            runtime: OnceLock::new(),
            may_lack_leases: false.into(),
            rivals: Mutex::default(),
        })
    }

    /// After a restore, a machine that seems free may have been lent out since the backup.
    pub fn doubt_inventory(&self) {
        self.may_lack_leases.store(true, Ordering::Relaxed);
    }

    pub fn reach_through(&self, runtime: &Arc<dyn Runtime>) {
        self.runtime.get_or_init(|| Arc::downgrade(runtime));
    }

    pub fn list(&self) -> Vec<Machine> {
        let mut machines: Vec<_> = self.inventory().machines().cloned().collect();
        machines.sort_by(|one, other| one.name.cmp(&other.name));
        machines
    }

    /// An addition is stored before the component sees it, so one that it refuses would keep it from starting.
    pub fn check_addition(&self, machine: &Machine) -> Result<()> {
        self.inventory().check_addition(machine)?;
        let Machine { name, price, resources, .. } = machine;
        ensure!(price.is_some() || !self.needs_price, "machine {name} needs a price, since the objective is \"cost\"");
        ensure!(resources.memory() > self.reserve, "fleet.reserve takes all the memory of machine {name}");
        Ok(())
    }

    /// Replaces a machine of the same name.
    pub fn add(&self, machine: Machine) -> Result<()> {
        self.inventory().add(self.clock.now(), machine)
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        self.inventory().remove(self.clock.now(), name)
    }

    pub fn instance_types(&self) -> Vec<InstanceType> {
        self.list().into_iter().map(InstanceType::from).collect()
    }

    /// Removes our containers from every machine, whatever the inventory knows of them. A machine that is no
    /// longer on the list may be gone for good, so failing there only gives a warning.
    pub async fn clear_all(&self) -> Result<Vec<String>> {
        let machines = self.list();
        let sweep = async |machine: &Machine| {
            // Under a machine's name, which no instance has, this clears away every instance's containers.
            let instance = InstanceRef { id: machine.name.clone(), address: machine.address.clone() };
            let swept = within(self.time_limit, async {
                self.runtime()?.capabilities().instances.await_usable(&instance).await
            })
            .await;
            Some((true, format!("{}: {}", machine.name, swept.err()?.message)))
        };
        let clear = async |(instance, lease): (InstanceRef, Lease)| {
            let is_listed = machines.iter().any(|machine| machine.site().engine() == lease.site.engine());
            Some((is_listed, format!("{}: {}", instance.id, self.clear(&instance, &lease.owner).await.err()?.message)))
        };
        let mut failures = join_all(machines.iter().map(sweep)).await;
        failures.extend(join_all(self.leases(|lease| !lease.is_cleared).into_iter().map(clear)).await);

        let (errors, warnings): (Vec<_>, Vec<_>) =
            failures.into_iter().flatten().partition(|(is_listed, _)| *is_listed);
        let errors: Vec<_> = errors.into_iter().map(|(_, cause)| cause).collect();
        ensure!(
            errors.is_empty(),
            "containers may still run on machines that cannot be reached:\n  {}\n\
             If one is gone for good, take it off the list, and run destroy again.",
            errors.join("\n  ")
        );
        Ok(warnings
            .into_iter()
            .map(|(_, cause)| format!("Containers may still run on a removed machine, as {cause}"))
            .collect())
    }

    fn inventory(&self) -> MutexGuard<'_, Inventory> {
        lock(&self.inventory)
    }

    fn runtime(&self) -> CallResult<Arc<dyn Runtime>> {
        self.runtime.get().and_then(Weak::upgrade).ok_or_else(|| CallError::unknown("there is no runtime"))
    }

    fn leases(&self, wanted: impl Fn(&Lease) -> bool) -> Vec<(InstanceRef, Lease)> {
        let describe = |(id, lease): (&String, &Lease)| {
            (InstanceRef { id: id.clone(), address: lease.site.address.clone() }, lease.clone())
        };
        self.inventory().stored().leases.iter().filter(|(_, lease)| wanted(lease)).map(describe).collect()
    }

    fn change(&self, change: impl FnOnce(&mut inventory::Stored)) -> CallResult<()> {
        self.inventory().change(self.clock.now(), change).map_err(|error| CallError::unknown(format!("{error:#}")))
    }

    async fn ping(&self, instance: &InstanceRef) -> CallResult<()> {
        within(self.time_limit, self.runtime()?.capabilities().instances.ping(instance)).await
    }

    /// The instance of containers on the machine that the inventory has lost track of, if there are any.
    async fn unknown_occupant(&self, machine: &InstanceRef) -> CallResult<Option<String>> {
        if !self.may_lack_leases.load(Ordering::Relaxed) {
            return Ok(None);
        }
        let occupants =
            within(self.time_limit, async { self.runtime()?.capabilities().instances.occupants(machine).await })
                .await?;
        Ok(occupants.into_iter().find(|id| !self.inventory().stored().leases.contains_key(id)))
    }

    /// A restored lease may have ended since, and its machine be a later one's.
    async fn rival_of(&self, lease: &InstanceRef) -> CallResult<Option<String>> {
        if lock(&self.rivals).get(&lease.id) == Some(&None) {
            return Ok(None);
        }
        let rival = self.unknown_occupant(lease).await?;
        if self.may_lack_leases.load(Ordering::Relaxed) {
            lock(&self.rivals).insert(lease.id.clone(), rival.clone());
        }
        Ok(rival)
    }

    /// Failing to list its occupants says nothing new: a failed listing must not end an instance.
    async fn why_unreachable(&self, lease: &InstanceRef) -> Option<String> {
        if let Err(error) = self.ping(lease).await {
            return Some(error.message);
        }
        let rival = self.rival_of(lease).await.unwrap_or_else(|_| lock(&self.rivals).get(&lease.id).cloned().flatten());
        rival.map(|id| format!("its machine {}", occupied_by(&id)))
    }

    /// Whether the machine can be lent out. That clears it, so it must have no unknown occupant.
    async fn vet(&self, machine: &InstanceRef) -> Result<(), String> {
        let name = &machine.id;
        match self.ping(machine).and_then(|()| self.unknown_occupant(machine)).await {
            Ok(None) => Ok(()),
            Ok(Some(id)) => Err(format!("machine {name} {}", occupied_by(&id))),
            Err(error) => Err(format!("machine {name} cannot be reached: {}", error.message)),
        }
    }

    /// Removes the containers of an instance that has ended, if its machine can be reached by now.
    async fn clear(&self, instance: &InstanceRef, owner: &str) -> CallResult<()> {
        self.ping(instance).await?;
        let runtime = self.runtime()?;
        // The machine runs on, so nothing ends with the instance unless it is told to.
        let remove_all = async {
            let containers = runtime.list_containers(instance, owner).await?;
            try_join_all(containers.iter().map(|container| runtime.unplace(instance, &container.id))).await?;
            runtime.capabilities().instances.instance_terminated(&instance.id).await
        };
        within(self.time_limit, remove_all).await?;
        self.change(|stored| stored.leases.get_mut(&instance.id).into_iter().for_each(|lease| lease.is_cleared = true))
    }
}

fn occupied_by(id: &str) -> String {
    format!("runs containers of {id}, which the restored backup does not know; stop them on the machine")
}

/// The answer that the token has already had.
fn earlier_answer(inventory: &Inventory, token: &str) -> Option<CallResult<Vec<String>>> {
    let stored = inventory.stored();
    let refusal = stored.refused.get(token).map(|(_, cause)| Err(CallError::new(ErrorKind::NoCapacity, cause)));
    refusal.or_else(|| stored.leases.iter().find(|(_, lease)| lease.token == token).map(|(id, _)| Ok(vec![id.clone()])))
}

/// The machine's site, unless it has changed since the launch was decided, or is lent out.
fn free_site(inventory: &Inventory, request: &LaunchRequest) -> Result<Site, String> {
    let name = &request.instance_type;
    let site = inventory.machine(name).ok_or_else(|| format!("machine {name} has been removed"))?.site();
    let decided = |key: &str| {
        request.parameters.iter().find(|parameter| parameter.name == key).map(|parameter| &*parameter.value)
    };
    if decided("address") != Some(&site.address)
        || decided("endpoint") != Some(site.endpoint.as_deref().unwrap_or_default())
    {
        return Err(format!("machine {name} has changed"));
    }
    match inventory
        .stored()
        .leases
        .iter()
        .find(|(_, lease)| lease.ended_at.is_none() && lease.site.engine() == site.engine())
    {
        Some((id, _)) => Err(format!("machine {name} is still in use as {id}")),
        None => Ok(site),
    }
}

#[async_trait]
impl Provider for Machines {
    async fn launch(&self, request: LaunchRequest) -> CallResult<Vec<String>> {
        let name = &request.instance_type;
        let address = self.inventory().machine(name).map(|machine| machine.address.clone());
        let vetted = match address {
            Some(address) => self.vet(&InstanceRef { id: name.clone(), address }).await,
            None => Ok(()),
        };

        let (now, mut inventory) = (self.clock.now(), self.inventory());
        if earlier_answer(&inventory, &request.token).is_none() {
            let outcome = vetted.and_then(|()| free_site(&inventory, &request));
            let (token, owner) = (request.token.clone(), request.owner.clone());
            let record = |stored: &mut inventory::Stored| match outcome {
                Ok(site) => {
                    stored.serial += 1;
                    // No machine's name has a `+`, so the two cannot be confused.
                    let lease = Lease { token, owner, site, ended_at: None, is_cleared: false };
                    stored.leases.insert(format!("{name}+{}", stored.serial), lease);
                }
                Err(cause) => drop(stored.refused.insert(token, (now, cause))),
            };
            inventory.change(now, record).map_err(|error| CallError::unknown(format!("{error:#}")))?;
        }
        earlier_answer(&inventory, &request.token)
            .unwrap_or_else(|| Err(CallError::unknown("the launch was not recorded")))
    }

    async fn await_instance(&self, id: &str) -> CallResult<String> {
        let lease = self.inventory().stored().leases.get(id).filter(|lease| lease.ended_at.is_none()).cloned();
        let lease = lease.ok_or_else(|| CallError::new(ErrorKind::NotFound, format!("there is no instance {id}")))?;
        let instance = InstanceRef { id: id.to_owned(), address: lease.site.address };
        // The boot goes on to clear the machine.
        match self.rival_of(&instance).await? {
            Some(rival) => Err(CallError::unknown(format!("its machine {}", occupied_by(&rival)))),
            None => Ok(instance.address),
        }
    }

    async fn terminate(&self, id: &str) -> CallResult<()> {
        let now = self.clock.now();
        lock(&self.rivals).remove(id);
        self.change(|stored| {
            stored.leases.get_mut(id).into_iter().for_each(|lease| lease.ended_at = lease.ended_at.or(Some(now)))
        })
    }

    async fn list_instances(&self, owner: &str) -> CallResult<Vec<ListedInstance>> {
        let visit = async |(instance, lease): (InstanceRef, Lease)| {
            if lease.ended_at.is_some() {
                // If it fails, the next listing tries again.
                let _ = self.clear(&instance, owner).await;
                return None;
            }
            let unreachable = self.why_unreachable(&instance).await;
            Some(ListedInstance::new(instance.id, lease.token, unreachable))
        };
        let leases = self.leases(|lease| lease.owner == owner && !lease.is_cleared);
        Ok(join_all(leases.into_iter().map(visit)).await.into_iter().flatten().collect())
    }

    /// Answers for a machine's name too, which is how one is pinged before it is launched.
    fn engine_endpoint(&self, id: &str) -> Option<String> {
        let inventory = self.inventory();
        let site = inventory.stored().leases.get(id).map(|lease| lease.site.clone());
        site.or_else(|| inventory.machine(id).map(Machine::site))?.endpoint.or_else(|| self.default_endpoint.clone())
    }
}
