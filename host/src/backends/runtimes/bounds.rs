//! What a container's request and limits mean to a kernel.

use crate::model::contract::{Amount, amount_of};

/// In the units of cgroups v1, which the Engine API has too.
const SHARES_PER_CPU: u64 = 1024;
const LEAST_SHARES: u64 = 2;

/// Ten times as many as best-effort work gets.
const LEAST_REQUESTED_SHARES: u64 = 20;
const MOST_SHARES: u64 = 262_144;

/// Memory is in MiB, and CPUs are in thousandths.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    pub memory_limit: u64,
    pub memory_request: u64,
    pub cpu_limit: Option<u64>,
    cpu_request: u64,
}

impl Bounds {
    pub fn new(request: &[Amount], limits: &[Amount]) -> Self {
        let [(memory_request, memory_limit), (cpu_request, cpu_limit)] = ["memory", "cpus"].map(|name| {
            let [request, limit] = [request, limits].map(|amounts| amount_of(amounts, name).unwrap_or(0));
            (request, limit.max(request))
        });
        // To an engine, a limit of 0 is no limit.
        Self {
            memory_limit: memory_limit.max(1),
            memory_request,
            cpu_limit: (cpu_limit > 0).then_some(cpu_limit),
            cpu_request,
        }
    }

    pub fn is_best_effort(&self) -> bool {
        self.memory_request == 0
    }

    /// Its weight when CPUs are contended. A container that says nothing of CPUs counts as one.
    pub fn cpu_shares(&self) -> u64 {
        match self.cpu_limit {
            _ if self.is_best_effort() => LEAST_SHARES,
            None => SHARES_PER_CPU,
            Some(_) => {
                (self.cpu_request.saturating_mul(SHARES_PER_CPU) / 1000).clamp(LEAST_REQUESTED_SHARES, MOST_SHARES)
            }
        }
    }

    /// Has the kernel kill in the manager's order, should memory run out between two measurements. It is never
    /// negative, which would take privileges.
    pub fn oom_score_adjustment(&self) -> Option<u16> {
        if self.is_best_effort() { Some(1000) } else { (self.memory_limit > self.memory_request).then_some(500) }
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    /// Each is memory and CPUs.
    pub fn bounds(request: [u64; 2], limits: [u64; 2]) -> Bounds {
        let amounts = |[memory, cpus]: [u64; 2]| {
            [("memory", memory), ("cpus", cpus)].map(|(name, value)| Amount { name: name.to_owned(), value })
        };
        Bounds::new(&amounts(request), &amounts(limits))
    }

    #[test]
    fn limits_cap_a_container_and_its_request_ranks_it() {
        for (request, limits, expected) in [
            ([64, 0], [64, 0], (64, None, 1024, None)),
            ([64, 500], [0, 0], (64, Some(500), 512, None)),
            ([64, 0], [64, 2000], (64, Some(2000), 20, None)),
            ([64, 500], [256, 2000], (256, Some(2000), 512, Some(500))),
            ([64, u64::MAX], [0, 0], (64, Some(u64::MAX), MOST_SHARES, None)),
            ([0, 0], [256, 2000], (256, Some(2000), 2, Some(1000))),
            ([0, 0], [0, 0], (1, None, 2, Some(1000))),
        ] {
            let found = bounds(request, limits);
            assert_eq!(
                (found.memory_limit, found.cpu_limit, found.cpu_shares(), found.oom_score_adjustment()),
                expected
            );
        }
    }
}
