//! The steps that a cycle goes through, and what it decides for each cluster.

use std::cmp::Reverse;
use std::ops::Range;

use super::queues::Item;
use super::reserving::Restriction;
use crate::base::Name;
use crate::model::Obstacle;
use crate::model::Zone;
use crate::scheduler::needs::PackingRank;
use crate::scheduler::zones::Merit;

pub struct Decision {
    pub name: Name,
    pub revision: u64,
    pub obstacle: Option<Obstacle>,
    pub is_turned_away: bool,
    pub(super) minimums: Range<usize>,
    pub(super) demands: Range<usize>,
    pub(super) best_zone: Option<(Merit, Zone)>,
    /// Its groups that have been given none of their minimum.
    pub(super) left_out: Vec<Name>,
}

impl Decision {
    /// It chose its zone for capacity that an earlier cluster then took a part of, so another may do better.
    pub fn was_misled(&self) -> bool {
        matches!(self.obstacle, Some(Obstacle::Unavailable | Obstacle::MaxInstances))
            && self.best_zone.as_ref().is_some_and(|(merit, _)| merit.fits_all())
    }
}

pub enum Stage {
    /// What plans under way have still to place.
    Earlier,
    /// How a cluster would fare in this zone. It is taken back.
    Trial(Zone, Merit),
    /// A cluster in the zone where it fared best, so that the next one chooses by the capacity that is left.
    Chosen,
    /// Every demand of every cluster, or none.
    Everything,
    /// One item of a tenant's queue.
    Item(Box<Serving>),
}

/// An item that is being served.
pub struct Serving {
    pub item: Item,
    /// How many it may place. A probe has one, and gives it back.
    pub count: u32,
    pub is_probe: bool,
    pub restriction: Restriction,
    pub placed: u32,
    pub obstacle: Option<Obstacle>,
}

pub struct Step {
    pub stage: Stage,
    /// Its cluster's place among the decisions.
    pub cluster: usize,
    /// Indexes of the demands that are still to try, the next one last.
    pub demands: Vec<usize>,
    /// Where the simulation stood when the step began.
    pub mark: Option<usize>,
}

impl Step {
    pub fn new(stage: Stage, cluster: usize, demands: Range<usize>, ranks: &[Option<PackingRank>]) -> Self {
        let mut demands: Vec<usize> = demands.collect();
        demands.sort_by_key(|index| (&ranks[*index], Reverse(*index)));
        Self { stage, cluster, demands, mark: None }
    }
}
