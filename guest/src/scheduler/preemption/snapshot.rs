//! What one preemptor could take, and where it could go: a copy, so that attempts change nothing.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use super::guarantees;
use super::guarantees::Guaranteed;
use super::preemptor::Preemptor;
use crate::base::{ContainerId, InstanceId, Name};
use crate::model::{Ask, DeviceGrant, DeviceLoads, Policy, Resources, has_followers};
use crate::scheduler::filter::Candidate;
use crate::scheduler::{catalog, filter};
use crate::state::{ClaimState, State};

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
    /// Whether its tenant is the preemptor's.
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
    pub node: Option<usize>,
    /// Only if the preemptor needs devices.
    pub devices: Vec<DeviceGrant>,
}

#[derive(Clone, Copy)]
pub enum NodeId {
    Existing(InstanceId),
    /// To launch from this offering.
    New(usize),
}

/// An instance that the preemptor could use.
#[derive(Clone)]
pub struct Node {
    pub site: NodeId,
    pub free: Resources,
    pub devices: DeviceLoads,
    /// By kind of pod in the preemptor: how many it may get, whatever their size.
    pub allowances: Vec<u32>,
}

pub struct Snapshot {
    pub preemptor: Preemptor,
    /// Lowest priority first, and then the newest.
    pub victims: Vec<Victim>,
    pub pods: Vec<Pod>,
    /// By group: how many pods it is above its minimum, and above what is covered.
    pub surpluses: Vec<u32>,
    /// Of the preemptor's tenant.
    pub policy: Rc<Policy>,
    pub used: Resources,
    pub nodes: Vec<Node>,
    /// By node.
    pub residents: Vec<Vec<usize>>,
    /// What can be launched: how many instances, and of each kind.
    pub headroom: usize,
    pub stock: Vec<(Node, u32)>,
}

impl Snapshot {
    pub fn new(state: &State, cluster: &Name, preemptor: Preemptor) -> Self {
        let catalog = catalog::catalog(state);
        let is_free = |offering| {
            state.has_reservation(cluster) || !state.is_reserved(offering, preemptor.priority) || preemptor.is_promised
        };
        let node = |site, offering: usize, candidate: Candidate| {
            let allowance = |(ask, _): &(Ask, u32)| match filter::count_on_new(ask, candidate.offering) {
                0 => 0,
                _ => filter::allowance(&ask.constraints, candidate.tallies),
            };
            let allowances: Vec<_> = preemptor.pods.iter().map(allowance).collect();
            let devices = || match site {
                _ if !preemptor.needs_devices() => DeviceLoads::default(),
                NodeId::Existing(id) => state.device_loads(id, |_, claim| claim != ClaimState::Freeing),
                NodeId::New(_) => DeviceLoads::new(catalog.offerings[offering].allocatable.clone()),
            };
            (allowances.iter().any(|allowance| *allowance > 0) && is_free(offering)).then(|| Node {
                site,
                free: candidate.free,
                devices: devices(),
                allowances,
            })
        };
        let existing = state.instances().iter().filter_map(|(id, _)| {
            let (offering, candidate) = (filter::open_offering(state, id)?, Candidate::instance(state, id).ok()?);
            Some((id, node(NodeId::Existing(id), offering, candidate)?))
        });
        let (ids, nodes): (Vec<_>, Vec<_>) = existing.unzip();

        let stock =
            catalog.offerings.iter().enumerate().filter(|_| catalog.headroom > 0).filter_map(|(index, offering)| {
                Some((node(NodeId::New(index), index, Candidate::launch(offering))?, catalog.stock.available(index)))
            });
        let mut snapshot = Self {
            stock: stock.collect(),
            victims: Vec::new(),
            pods: Vec::new(),
            surpluses: Vec::new(),
            policy: state.config().tenants.of(&preemptor.tenant).clone(),
            used: state.tenants().used(&preemptor.tenant),
            residents: vec![Vec::new(); nodes.len()],
            nodes,
            headroom: catalog.headroom.min(state.launch_allowance(cluster).unwrap_or(usize::MAX)),
            preemptor,
        };
        snapshot.add_victims(state, cluster, &ids);
        snapshot
    }

    fn add_victims(&mut self, state: &State, claimant: &Name, nodes: &[InstanceId]) {
        let Preemptor { tenant: own, priority, is_promised, .. } = self.preemptor.clone();
        let in_reach = state.tenants().by_priority.iter().take_while(|(theirs, _)| is_promised || *theirs < priority);
        let mut names: Vec<_> = in_reach
            .filter(|(theirs, name)| name != claimant && (*theirs < priority || *state.tenant_of(name) != own))
            .collect();
        names.sort_by_key(|(priority, name)| (*priority, std::cmp::Reverse(state.clusters()[name].arrival)));

        let mut guarantees = BTreeMap::from([(&own, Guaranteed::default())]);
        for (priority, name) in names {
            let tenant = state.tenant_of(name);
            let guaranteed = guarantees.entry(tenant).or_insert_with(|| guarantees::guaranteed_to(state, tenant, None));
            let (first, is_covered) = (self.pods.len(), self.add_pods(state, name, guaranteed, nodes));
            let (name, priority, pods) = (name.clone(), *priority, first..self.pods.len());
            let containers = self.pods[pods.clone()].iter().map(|pod| pod.containers).sum();
            self.victims.push(Victim { name, priority, is_own: *tenant == own, pods, containers, is_covered });
        }
    }

    /// Returns whether any of them is covered.
    fn add_pods(&mut self, state: &State, name: &Name, guaranteed: &Guaranteed, nodes: &[InstanceId]) -> bool {
        let (groups, mut is_covered) = (&state.clusters()[name].groups, false);
        for (group_name, group) in groups.iter().filter(|(_, group)| group.is_planned()) {
            let (members, size) = (state.index(name).members(group_name), group.size());
            let least = if group.role.is_run() { 1 } else { group.min_count() };
            let covered = guaranteed.of(name, group_name).min(members.count());
            is_covered |= covered > 0;
            self.surpluses.push(members.count().saturating_sub(least.max(covered)));
            // Followers were told about this one, and would all have to start again.
            let leads = || has_followers(groups, group_name);
            let leader = members.running.first().filter(|_| members.count() > least && least > 0 && leads());
            for id in members.by_dispensability() {
                let node = nodes.binary_search(&state.containers()[&id].instance).ok();
                node.into_iter().for_each(|node| self.residents[node].push(self.pods.len()));
                self.pods.push(Pod {
                    id,
                    victim: self.victims.len(),
                    group: (leader != Some(id)).then_some(self.surpluses.len() - 1),
                    size: size.clone(),
                    containers: 1 + group.sidecars.len() as u32,
                    devices: (self.preemptor.needs_devices().then(|| state.pod_of(id)).into_iter().flatten())
                        .flat_map(|member| state.containers()[&member].device_grants())
                        .collect(),
                    node,
                });
            }
        }
        is_covered
    }

    /// In steps.
    pub fn size(&self) -> usize {
        (self.nodes.len() + self.pods.len()) / 4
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
