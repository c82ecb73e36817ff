//! Proposes another instance for a single pod that has not started.

use super::proposal::Proposal;
use super::rank::Rank;
use super::scan::Pass;
use super::{catalog, filter};
use crate::base::{ContainerId, InstanceId, Millis, Name, scramble};
use crate::model::{Ask, Ranking};
use crate::state::{Choice, Eligibility, Free, State, first_of};

/// As in Sparrow's batch sampling.
const PROBES_PER_TASK: usize = 2;
/// Each task of a batch looks at all of its probes.
const LARGEST_BATCH: usize = 256;

/// The first of the pods that wait for a boot or an unplace, largest first, for which there is ready capacity. It comes
/// with what the queue has it filed under.
pub fn to_ready_capacity(state: &State) -> Option<(&Ask, ContainerId, InstanceId)> {
    let catalog = catalog::catalog(state);
    state.queue().movable().iter().rev().find_map(|(ask, waiting)| {
        let instance = Pass::READY.best_fit(state.ledger(), &state.outside_reservations(Ask::clone(ask)), &catalog)?;
        Some((&**ask, waiting.first()?, instance))
    })
}

/// The random instances that a job's tasks are choosing from.
#[derive(Default)]
pub struct Sampler {
    drawn_for: Option<(Name, Millis)>,
    tasks_left: usize,
    /// The ready instances, of which the first `drawn` are the sample.
    fleet: Vec<InstanceId>,
    drawn: usize,
}

/// For a task that is about to start. The plan has given it the best fit, and its job may rank instances otherwise.
pub fn by_job_ranking(state: &State, id: ContainerId, sampler: &mut Sampler) -> Option<Proposal> {
    let container = &state.containers()[&id];
    let ranking = state.jobs().get(container.role.job()?)?.ranking;
    if ranking == Ranking::BestFit || matches!(container.choice, Choice::Ranked | Choice::Spare) {
        return None;
    }
    let (present, ask) = (container.instance, state.outside_reservations(state.ask_of(container)));
    let (ledger, offerings) = (state.ledger(), &state.config().offerings);
    let candidates: Vec<_> = if ranking == Ranking::Sampling {
        let takes = |free: &Free| {
            filter::accepts(&ask.constraints, &offerings[free.offering]) && Pass::READY.count_in(free, &ask) > 0
        };
        let sample = sampler.next(state, id).iter().copied();
        sample.filter(|other| *other == present || ledger.free_on(*other).is_some_and(takes)).collect()
    } else {
        let classes = Pass::READY.scan(ledger.classes(), offerings, &ask).flatten();
        classes.map(|(_, class)| first_of(class).0).chain([present]).collect()
    };
    let best = candidates.into_iter().min_by_key(|instance| Rank::least_loaded(state, *instance, &ask, present))?;
    Some(Proposal::move_one(id, best, Choice::Ranked))
}

impl Sampler {
    fn next(&mut self, state: &State, id: ContainerId) -> &[InstanceId] {
        let container = &state.containers()[&id];
        let batch = Some((container.cluster.clone(), state.now()));
        if self.drawn_for != batch || self.tasks_left == 0 {
            let tasks = state.index(&container.cluster).members(&container.group).waiting.len().min(LARGEST_BATCH);
            if self.drawn_for.as_ref().is_none_or(|(_, at)| *at != state.now()) {
                self.fleet = state.ready_instances().iter().collect();
            }
            let (size, mut random) = (self.fleet.len(), state.nonce().value ^ id.0);
            self.drawn = (tasks * PROBES_PER_TASK).min(size);
            for place in 0..self.drawn {
                random = scramble(random);
                self.fleet.swap(place, place + (random % (size - place) as u64) as usize);
            }
            (self.drawn_for, self.tasks_left) = (batch, tasks);
        }
        self.tasks_left -= 1;
        &self.fleet[..self.drawn]
    }
}

/// Keeps a dead pod's capacity for its successor, so that a queued cluster cannot take it during the back-off. An
/// instance that is only suspect still takes successors.
pub fn in_place(state: &State, cluster: &Name, group: &Name, instance: InstanceId, ask: &Ask) -> Option<Proposal> {
    let offering = match state.ledger().info(instance)?.eligibility {
        Eligibility::Eligible(offering) => offering,
        Eligibility::BoundOnly => state.offering_behind(instance)?,
        Eligibility::Ineligible => return None,
    };
    let may_stay = filter::accepts(&ask.constraints, &state.config().offerings[offering]);
    may_stay.then(|| Proposal::bind_one(state, cluster, group, instance, Choice::Inherited))
}
