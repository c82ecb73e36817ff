//! What the scheduler would have done. It changes nothing until the applier takes it, and can be thrown away.

use std::collections::VecDeque;

use crate::base::{ContainerId, InstanceId, Name};
use crate::model::{Ask, Resources};
use crate::state::{Choice, Free, State};

#[derive(Default)]
pub struct Proposal {
    /// These come first, since the binds count on the capacity that they free.
    pub evictions: Vec<Eviction>,
    pub moves: Vec<Move>,
    /// With the counts that are still to bind.
    pub demands: Vec<Demand>,
    pub binds: VecDeque<Bind>,
    /// How the binds were chosen, which `berth explain` tells. Those of a plan are [`Choice::Existing`].
    pub choice: Choice,
}

/// Some pods of one group that need capacity.
#[derive(Clone)]
pub struct Demand {
    pub cluster: Name,
    /// Of the cluster, when the scheduler read it.
    pub revision: u64,
    pub group: Name,
    pub ask: Ask,
    pub count: u32,
}

/// Pods for each of a number of interchangeable instances.
pub struct Bind {
    pub target: Target,
    pub copies: u32,
    /// How many of each demand go on one instance.
    pub pods: Vec<(usize, u32)>,
}

pub enum Target {
    Instance(InstanceId),
    /// Whichever instances have this much free.
    Class(Free),
    /// New instances of this offering.
    Launch(usize),
}

/// Another instance for a pod that has not started.
pub struct Move {
    pub pod: ContainerId,
    pub to: InstanceId,
    pub choice: Choice,
}

/// What one cluster loses to preemption.
pub struct Eviction {
    pub cluster: Name,
    pub pods: Vec<ContainerId>,
    /// With their sidecars.
    pub containers: u32,
    /// It loses everything, and joins the queue again.
    pub is_whole: bool,
    /// Completes "it was".
    pub cause: String,
}

impl Proposal {
    /// So that a request does not wait for a huge one that came with it. Launches stay last.
    pub fn put_small_demands_first(&mut self) {
        let smallest = |bind: &Bind| bind.pods.iter().map(|(index, _)| self.demands[*index].count).min();
        self.binds.make_contiguous().sort_by_cached_key(|bind| (bind.offering().is_some(), smallest(bind)));
    }

    /// One pod of the group, on this instance.
    pub fn bind_one(state: &State, cluster: &Name, group: &Name, instance: InstanceId, choice: Choice) -> Self {
        let (revision, ask) = (state.index(cluster).revision, state.ask_of_group(cluster, group));
        let demand = Demand { cluster: cluster.clone(), revision, group: group.clone(), ask, count: 1 };
        let bind = Bind { target: Target::Instance(instance), copies: 1, pods: vec![(0, 1)] };
        Self { demands: vec![demand], binds: [bind].into(), choice, ..Self::default() }
    }

    /// One instance, with nothing on it.
    pub fn launch_one(offering: usize) -> Self {
        Self {
            binds: [Bind { target: Target::Launch(offering), copies: 1, pods: Vec::new() }].into(),
            ..Self::default()
        }
    }

    pub fn move_one(pod: ContainerId, to: InstanceId, choice: Choice) -> Self {
        Self { moves: vec![Move { pod, to, choice }], ..Self::default() }
    }

    /// How many instances it would add.
    pub fn launches(&self) -> usize {
        self.binds.iter().filter(|bind| bind.offering().is_some()).map(|bind| bind.copies as usize).sum()
    }

    pub fn unbound_pods(&self) -> usize {
        self.demands.iter().map(|demand| demand.count as usize).sum()
    }
}

impl Bind {
    /// `None` unless it launches.
    pub fn offering(&self) -> Option<usize> {
        if let Target::Launch(offering) = self.target { Some(offering) } else { None }
    }

    /// The size of the pods on one instance.
    pub fn load(&self, demands: &[Demand]) -> Resources {
        self.pods.iter().fold(Resources::default(), |sum, (demand, each)| sum.plus(&demands[*demand].ask.size, *each))
    }
}
