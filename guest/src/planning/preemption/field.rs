//! What one claim could take, and where it could go: a copy, so that attempts change nothing.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use super::Claim;
use crate::devices::{DeviceGrant, DeviceLoads};
use crate::ids::{ContainerId, InstanceId, Name};
use crate::ledger::{Hold, Intake};
use crate::manager::Manager;
use crate::resources::Resources;
use crate::runs::run_of;
use crate::sharing::{Cover, Policy};

/// What is evicted as one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unit {
    /// Of a group that is above its minimum.
    Pod(usize),
    Cluster(usize),
}

pub struct Victim {
    pub name: Name,
    pub priority: i32,
    /// Whether its tenant is the claim's.
    pub is_own: bool,
    pub pods: Range<usize>,
    pub containers: u32,
    /// Some of it is covered by its tenant's guarantee, so it cannot go whole.
    pub is_covered: bool,
}

pub struct Pod {
    pub id: ContainerId,
    pub victim: usize,
    /// Its place in `surpluses`, unless it can only go with its whole cluster.
    pub group: Option<usize>,
    pub size: Resources,
    pub containers: u32,
    pub spot: Option<usize>,
    /// Only if the claim needs devices.
    pub devices: Vec<DeviceGrant>,
}

#[derive(Clone, Copy)]
pub enum Site {
    Existing(InstanceId),
    /// To launch from this offering.
    New(usize),
}

/// An instance that the claim could use.
#[derive(Clone)]
pub struct Spot {
    pub site: Site,
    pub free: Resources,
    pub devices: DeviceLoads,
    /// By kind of pod in the claim: how many it may get, whatever their size.
    pub allowances: Vec<u32>,
}

pub struct Field {
    pub claim: Claim,
    /// Lowest priority first, and then the newest.
    pub victims: Vec<Victim>,
    pub pods: Vec<Pod>,
    /// By group: how many pods it is above its minimum, and above what is covered.
    pub surpluses: Vec<u32>,
    /// Of the claim's tenant.
    pub policy: Rc<Policy>,
    pub used: Resources,
    pub spots: Vec<Spot>,
    /// By spot.
    pub residents: Vec<Vec<usize>>,
    /// What can be launched: how many instances, and of each kind.
    pub headroom: usize,
    pub stock: Vec<(Spot, u32)>,
}

impl Field {
    pub fn new(manager: &Manager, cluster: &Name, claim: Claim) -> Self {
        let market = manager.market();
        let is_free =
            |offering| manager.holds_room(cluster) || !manager.is_held(offering, claim.priority) || claim.is_promised;
        let spot = |site, offering: usize, free, tallies| {
            let allowance = |(want, _): &(crate::constraints::Want, u32)| {
                if want.count_on(&market.offerings[offering]) > 0 { want.rule.allowance(tallies) } else { 0 }
            };
            let allowances: Vec<_> = claim.pods.iter().map(allowance).collect();
            let devices = || match site {
                _ if !claim.needs_devices() => DeviceLoads::default(),
                Site::Existing(id) => manager.device_loads(id, |_, hold| hold != Hold::Freeing),
                Site::New(_) => DeviceLoads::new(market.offerings[offering].room.clone()),
            };
            (allowances.iter().any(|allowance| *allowance > 0) && is_free(offering)).then(|| Spot {
                site,
                free,
                devices: devices(),
                allowances,
            })
        };
        let existing = manager.records.instances.iter().filter_map(|(id, _)| {
            let Intake::Any(offering) = manager.ledger.standing(*id)?.intake else { return None };
            let (free, tallies) = manager.ledger.left_on(*id);
            Some((*id, spot(Site::Existing(*id), offering, free, tallies)?))
        });
        let (ids, spots): (Vec<_>, Vec<_>) = existing.unzip();
        let none = BTreeMap::new();
        let stock =
            market.offerings.iter().enumerate().filter(|_| market.headroom > 0).filter_map(|(index, offering)| {
                Some((spot(Site::New(index), index, offering.room.clone(), &none)?, market.stock.available(index)))
            });
        let mut field = Self {
            stock: stock.collect(),
            victims: Vec::new(),
            pods: Vec::new(),
            surpluses: Vec::new(),
            policy: manager.config.tenants.of(&claim.tenant).clone(),
            used: manager.tenancy.used(&claim.tenant),
            residents: vec![Vec::new(); spots.len()],
            spots,
            headroom: market.headroom.min(manager.launch_allowance(cluster).unwrap_or(usize::MAX)),
            claim,
        };
        field.add_victims(manager, cluster, &ids);
        field
    }

    fn add_victims(&mut self, manager: &Manager, claimant: &Name, spots: &[InstanceId]) {
        let Claim { tenant: own, priority, is_promised, .. } = self.claim.clone();
        let in_reach = manager.tenancy.by_priority.iter().take_while(|(theirs, _)| is_promised || *theirs < priority);
        let mut names: Vec<_> = in_reach
            .filter(|(theirs, name)| name != claimant && (*theirs < priority || *manager.tenant_of(name) != own))
            .collect();
        names.sort_by_key(|(priority, name)| (*priority, std::cmp::Reverse(manager.records.clusters[name].arrival)));

        let mut covers = BTreeMap::from([(&own, Cover::default())]);
        for (priority, name) in names {
            let tenant = manager.tenant_of(name);
            let cover = covers.entry(tenant).or_insert_with(|| manager.cover_of(tenant, None));
            let (first, is_covered) = (self.pods.len(), self.add_pods(manager, name, cover, spots));
            let (name, priority, pods) = (name.clone(), *priority, first..self.pods.len());
            let containers = self.pods[pods.clone()].iter().map(|pod| pod.containers).sum();
            self.victims.push(Victim { name, priority, is_own: *tenant == own, pods, containers, is_covered });
        }
    }

    /// Returns whether any of them is covered.
    fn add_pods(&mut self, manager: &Manager, name: &Name, cover: &Cover, spots: &[InstanceId]) -> bool {
        let (groups, mut is_covered) = (&manager.records.clusters[name].groups, false);
        for (group_name, group) in groups.iter().filter(|(_, group)| group.is_planned()) {
            let (members, size) = (manager.rosters[name].members(group_name), group.size());
            let least = if run_of(group_name).is_some() { 1 } else { group.min_count() };
            let covered = cover.of(name, group_name).min(members.count());
            is_covered |= covered > 0;
            self.surpluses.push(members.count().saturating_sub(least.max(covered)));
            // Followers were told about this one, and would all have to start again.
            let leads = || groups.values().any(|other| other.template.after.as_ref() == Some(group_name));
            let leader = members.running.first().filter(|_| members.count() > least && least > 0 && leads());
            for id in members.by_dispensability() {
                let spot = spots.binary_search(&manager.records.containers[&id].instance).ok();
                spot.into_iter().for_each(|spot| self.residents[spot].push(self.pods.len()));
                self.pods.push(Pod {
                    id,
                    victim: self.victims.len(),
                    group: (leader != Some(&id)).then_some(self.surpluses.len() - 1),
                    size: size.clone(),
                    containers: 1 + group.sidecars.len() as u32,
                    devices: (self.claim.needs_devices().then(|| manager.pod_of(id)).into_iter().flatten())
                        .flat_map(|member| manager.records.containers[&member].device_grants())
                        .collect(),
                    spot,
                });
            }
        }
        is_covered
    }

    /// In steps.
    pub fn size(&self) -> usize {
        (self.spots.len() + self.pods.len()) / 4
    }

    pub fn victim_of(&self, unit: Unit) -> usize {
        match unit {
            Unit::Pod(pod) => self.pods[pod].victim,
            Unit::Cluster(victim) => victim,
        }
    }

    pub fn pods_of(&self, unit: Unit) -> Range<usize> {
        match unit {
            Unit::Pod(pod) => pod..pod + 1,
            Unit::Cluster(victim) => self.victims[victim].pods.clone(),
        }
    }
}
