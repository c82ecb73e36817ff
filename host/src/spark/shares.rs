//! Divides a cluster's Workers among its applications. Spark's Master gives all to the first, and takes nothing back.

use super::backlog::{self, Executors};
use super::rest::{Application, Driver, Survey};
use super::spec::WORKER;
use super::state::SparkState;
use crate::model::contract::{ContainerStatus, Endpoint, running};

/// The unit of room.
const ONE_WORKER: u64 = 1_000_000;

/// What a driver that Berth has started is to be told.
pub struct Share<'a> {
    pub driver: &'a ContainerStatus,
    /// On its executors. `None` while there is room for all.
    pub limit: Option<u64>,
    /// Why it has work and no executor.
    pub waits: Option<String>,
}

#[derive(Clone, Copy)]
struct Claim {
    /// Of one executor.
    size: u64,
    held: u64,
    needed: u64,
    /// How many it cannot be made to give up.
    kept: u64,
}

impl Claim {
    fn wanted(&self) -> u64 {
        self.held.max(self.needed)
    }
}

pub fn divide<'a>(survey: &Survey, state: &SparkState, containers: &'a [ContainerStatus]) -> Vec<Share<'a>> {
    // Another Master has Workers that Berth knows nothing of.
    let Some(offer) = state.offers.get(WORKER).filter(|_| state.master.is_none()) else { return Vec::new() };
    let workers: Vec<&Endpoint> = running(containers, WORKER).iter().flat_map(|worker| &worker.endpoint).collect();
    let claim = |application: &Application| {
        let Executors { per_worker, held, needed } = backlog::executors(application, offer, &workers);
        let own = application.driver.as_ref().and_then(|driver| Some((driver, container_of(driver, containers)?)));
        let sharing = own.filter(|(driver, _)| driver.can_share(application));
        let kept = match sharing {
            None => held,
            Some((driver, _)) if driver.can_do_without() => 0,
            // Its shuffle output and cached blocks would have nowhere to go.
            Some(_) => held.min(1),
        };
        (
            Claim { size: (ONE_WORKER / per_worker).max(1), held, needed, kept },
            (own.map(|own| own.1), sharing.is_some()),
        )
    };
    let (claims, drivers): (Vec<_>, Vec<_>) = survey.applications.iter().map(claim).unzip();
    let shares = max_min(&claims, workers.len() as u64 * ONE_WORKER);
    let cause = match claims.iter().filter(|claim| claim.held > 0).count() {
        0 if workers.is_empty() => "the cluster has no Worker yet".to_owned(),
        0 => "the cluster's Workers are busy".to_owned(),
        1 => "another application has all of the cluster's".to_owned(),
        others => format!("{others} other applications have all of the cluster's"),
    };
    let share = |(at, (driver, is_sharing)): (usize, (Option<_>, bool))| {
        let share = shares.as_ref().map(|shares| shares[at]);
        let waits = share.is_some() && claims[at].held == 0 && claims[at].needed > 0;
        let waits = waits.then(|| format!("waits for an executor, since {cause}"));
        Some(Share { driver: driver?, limit: share.filter(|_| is_sharing && !workers.is_empty()), waits })
    };
    drivers.into_iter().enumerate().filter_map(share).collect()
}

/// Each one's executors, or `None` if all can have what they want.
fn max_min(claims: &[Claim], room: u64) -> Option<Vec<u64>> {
    let size_of = |count: fn(&Claim) -> u64| {
        claims.iter().fold(0, |sum: u64, claim| sum.saturating_add(claim.size.saturating_mul(count(claim))))
    };
    if size_of(Claim::wanted) <= room {
        return None;
    }
    let mut shares: Vec<u64> = claims.iter().map(|claim| claim.kept).collect();
    let mut free = room.saturating_sub(size_of(|claim| claim.kept));
    loop {
        let open =
            claims.iter().zip(&mut shares).filter(|(claim, share)| **share < claim.wanted() && claim.size <= free);
        // Among equals, work goes before idleness. Then what is held stays, since taking it away costs work.
        let next =
            open.min_by_key(|(claim, share)| (**share * claim.size, **share >= claim.needed, **share >= claim.held));
        let Some((claim, share)) = next else { return Some(shares) };
        *share += 1;
        free -= claim.size;
    }
}

fn container_of<'a>(driver: &Driver, containers: &'a [ContainerStatus]) -> Option<&'a ContainerStatus> {
    let socket = (driver.setting("spark.driver.host")?, driver.setting("spark.driver.port")?.parse().ok()?);
    containers.iter().find(|container| container.endpoint.as_ref().and_then(|at| at.socket("driver")) == Some(socket))
}

impl Driver {
    /// Training on devices usually needs all of its executors at once.
    fn can_share(&self, application: &Application) -> bool {
        let declines = self.setting("spark.berth.share").is_some_and(|value| value.eq_ignore_ascii_case("false"));
        !declines
            && self.is_on("spark.decommission.enabled")
            && self.environment.resource_profiles.len() == 1
            && application.resourcesperexecutor.iter().all(|device| device.name == super::daemons::ORDINARY)
    }

    /// With dynamic allocation it expects to lose idle executors.
    fn can_do_without(&self) -> bool {
        self.is_on("spark.dynamicAllocation.enabled")
            && self.stages.is_empty()
            && self.executors.iter().all(|executor| executor.id == "driver" || executor.rdd_blocks == 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each is held, needed, kept, and how many of its executors fit a Worker.
    fn shares(workers: u64, claims: &[[u64; 4]]) -> Option<Vec<u64>> {
        let claim = |&[held, needed, kept, each]: &[u64; 4]| Claim { size: ONE_WORKER / each, held, needed, kept };
        max_min(&claims.iter().map(claim).collect::<Vec<_>>(), workers * ONE_WORKER)
    }

    #[test]
    fn nobody_is_limited_while_there_is_room() {
        assert_eq!(shares(4, &[[3, 0, 1, 1], [0, 3, 0, 3]]), None);
    }

    #[test]
    fn each_gets_an_equal_part_and_what_one_does_not_need_goes_to_the_others() {
        assert_eq!(shares(8, &[[8, 99, 1, 1], [0, 99, 0, 1]]).unwrap(), [4, 4]);
        assert_eq!(shares(8, &[[8, 99, 1, 1], [0, 1, 0, 1], [0, 99, 0, 1]]).unwrap(), [4, 1, 3]);
        assert_eq!(shares(4, &[[4, 99, 1, 1], [0, 99, 0, 4]]).unwrap(), [2, 8], "by room, and not by count");
    }

    #[test]
    fn an_odd_executor_stays_where_it_is() {
        assert_eq!(shares(3, &[[1, 9, 1, 1], [2, 9, 1, 1]]).unwrap(), [1, 2]);
    }

    #[test]
    fn the_only_executor_is_taken_from_an_idle_notebook_and_never_from_a_run() {
        assert_eq!(shares(1, &[[1, 0, 0, 1], [0, 1, 0, 1]]).unwrap(), [0, 1]);
        assert_eq!(shares(1, &[[0, 1, 0, 1], [1, 0, 1, 1]]).unwrap(), [0, 1]);
    }

    #[test]
    fn what_cannot_be_taken_back_is_not_promised_to_another() {
        assert_eq!(shares(4, &[[3, 9, 3, 1], [1, 9, 1, 1], [0, 9, 0, 1]]).unwrap(), [3, 1, 0]);
    }
}
