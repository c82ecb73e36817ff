//! Says which limit keeps a cluster waiting.

use crate::base::{Name, describe_duration};
use crate::model::wit::Reason;
use crate::model::{Groups, Obstacle, Settings, describe_amount};
use crate::scheduler::needs::{Need, minimum_size, total_size};
use crate::scheduler::{catalog, feasibility, needs};
use crate::state::State;

/// Why a cluster that lacks capacity has not been given it.
pub fn planning_reason(state: &State, name: &Name) -> Reason {
    if state.clusters()[name].is_paused {
        return pause_reason(state, name);
    }
    let (cluster, needs) = (&state.clusters()[name], needs::needs_in(state, name, state.zone_of(name)));
    let obstacle = state.queue().obstacle(name);
    let mut reason = match obstacle.and_then(|obstacle| obstacle_reason(state, obstacle, &cluster.settings, &needs)) {
        Some(reason) => reason,
        None if needs.is_empty() && cluster.is_active() => {
            best_effort_reason(state, &cluster.settings, &cluster.groups)
        }
        None => Reason::new("planning", "looking for capacity"),
    };
    if cluster.preempted_at.is_some() {
        reason.message.insert_str(0, "it was preempted, and waits to come back: ");
    }
    reason
}

pub fn obstacle_reason(state: &State, obstacle: Obstacle, settings: &Settings, needs: &[Need]) -> Option<Reason> {
    match obstacle {
        Obstacle::MaxInstances => {
            let limit = state.config().max_instances.unwrap_or_default();
            let message = format!(
                "there is not enough capacity within max_instances = {limit}; stop another cluster, \
                     release empty instances that are too small, or raise the limit"
            );
            Some(Reason::new("max-instances", message))
        }
        Obstacle::Unavailable => {
            let catalog = catalog::catalog(state);
            let would_do = needs.iter().flat_map(|need| catalog.holding(&need.ask)).map(|(offering, _)| offering);
            let most_telling =
                would_do.min_by_key(|offering| (!state.is_troubled(*offering), catalog.stock.available(*offering)));
            most_telling.map(|offering| shortage_reason(state, offering))
        }
        Obstacle::JobLimit => Some(Reason::new(
            "job-max-instances",
            "tasks wait for capacity, since the job's max_instances allows no more launches, or one of its instances is suspect",
        )),
        Obstacle::Reserved => Some(reserved_reason(state)),
        Obstacle::Memory => Some(memory_reason(state)),
        Obstacle::Quota => {
            let (quota, used) =
                (&state.config().tenants.of(&settings.tenant).quota, state.tenants().used(&settings.tenant));
            let all = total_size(&needs.iter().map(|need| (need, need.total)).collect::<Vec<_>>());
            let name = quota.lack(&used, &minimum_size(needs)).or_else(|| quota.lack(&used, &all))?;
            let message = format!(
                "tenant {} has {} in use of its quota of {}; stop some of its work, or have the quota raised",
                settings.tenant,
                describe_amount(name, used.get(name)),
                quota.describe(name),
            );
            Some(Reason::new("quota", message))
        }
        Obstacle::Unsuitable => needs.iter().find_map(|need| feasibility::unsuitable(state, &need.group, &need.ask)),
    }
}

/// Why none of the offering can be launched.
fn shortage_reason(state: &State, offering: usize) -> Reason {
    let (instance_type, availability) = (&state.config().offerings[offering].key, state.availability(offering));
    let pool = state.config().offerings[offering].pool;
    let outage = state.listings().pools[pool].error.as_ref().filter(|_| state.is_avoided(offering));
    let failure = availability.last_failure.as_ref().filter(|_| availability.is_backing_off).or(outage);
    state.halt_reason(offering).unwrap_or_else(|| match failure {
        Some(cause) => {
            Reason::new("unavailable", format!("waiting to try instances of type {instance_type} again: {cause}"))
        }
        None if state.left_in_pool(pool) == 0 => {
            let (name, count) = (instance_type.pool_name(), state.instances_in(pool));
            let advice = "stop another cluster, release empty instances that are too small, or raise the limit";
            Reason::new(
                "max-instances",
                format!("pool {name} has {count} instances, and its max_instances allows no more; {advice}"),
            )
        }
        None if state.is_avoided(offering) => Reason::new(
            "unavailable",
            format!("type {instance_type} has just lost an instance, so it is launched only if no other will do"),
        ),
        None => Reason::new(
            "no-machines",
            "the machines or types that suit it are all in use, with too little capacity left; \
             stop another cluster, add a machine, or raise a type's limit",
        ),
    })
}

/// It does not name the cluster, which may be another tenant's.
pub fn reserved_reason(state: &State) -> Reason {
    let limit = describe_duration(state.config().hold_after.unwrap_or_default());
    Reason::new("held", format!("capacity is reserved for a cluster that has waited for over hold_after = {limit}"))
}

fn memory_reason(state: &State) -> Reason {
    let message = format!(
        "Berth cannot keep track of more containers within component.memory = {}MiB; stop other work, or raise that setting",
        state.config().memory >> 20
    );
    Reason::new("component-memory", message)
}

pub fn best_effort_reason(state: &State, settings: &Settings, groups: &Groups) -> Reason {
    let mut lent = groups.values().filter(|group| group.template.is_best_effort);
    if let Some(name) = lent.find_map(|group| state.lack_of_best_effort_quota(&settings.tenant, group.size())) {
        let message = format!(
            "the requests and the best_effort limits of tenant {} fill its quota of {}",
            settings.tenant,
            state.config().tenants.of(&settings.tenant).quota.describe(name),
        );
        return Reason::new("quota", message);
    }
    let message = "best_effort work waits for capacity that other containers leave unused; it never causes a launch";
    Reason::new("no-spare-room", message)
}

pub fn pause_reason(state: &State, cluster: &Name) -> Reason {
    let name = state.clusters()[cluster].kind.job().unwrap_or(cluster);
    let message = format!(
        "paused by a restore: it may have been stopped, resized, refilled or finished since the backup was made; \
         end it, or let it go on with `berth resume {name}`"
    );
    Reason::new("restored", message)
}
