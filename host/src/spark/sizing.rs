//! How a Worker's memory is divided. Standalone Spark counts only the executors' heap, so everything else
//! has to be taken off before it is offered.

use crate::units::Size;

/// The room of a Master or Worker daemon: a small heap, and what the JVM needs around it.
pub const DAEMON: Size = Size(320);
const DAEMON_BEYOND_HEAP: u64 = 192;

/// Spark's own defaults for an executor's overhead: a tenth of the heap, and no less than this.
const LEAST_OVERHEAD: u64 = 384;

/// Spark refuses an executor with much less.
const LEAST_HEAP: u64 = 512;

/// As on general-purpose cloud instances.
const MEMORY_PER_CORE: u64 = 4096;

#[derive(Debug, PartialEq)]
pub struct WorkerSize {
    pub container: Size,
    /// What the Worker offers to Spark, which one executor can take whole.
    pub executor_heap: Size,
    pub cores: u64,
}

/// With `hosts_master`, each Worker leaves a daemon's room unclaimed. The Master then fits beside any of them,
/// and never costs an instance.
pub fn worker(memory: Size, milli_cpus: Option<u64>, hosts_master: bool) -> Result<WorkerSize, String> {
    let for_master = if hosts_master { DAEMON.0 } else { 0 };
    let least = Size(for_master + DAEMON.0 + LEAST_OVERHEAD + LEAST_HEAP);
    if memory < least {
        return Err(format!(
            "a Spark Worker needs at least {least} of memory, for Spark's daemons and one small executor, but has {memory}"
        ));
    }
    let container = memory.0 - for_master;
    let executor = container - DAEMON.0;
    Ok(WorkerSize {
        container: Size(container),
        executor_heap: Size((executor - LEAST_OVERHEAD).min(executor * 10 / 11)),
        cores: milli_cpus.map_or(memory.0 / MEMORY_PER_CORE, |milli_cpus| milli_cpus / 1000).max(1),
    })
}

/// The heap of a daemon that has this much room.
pub fn daemon_heap(room: Size) -> Result<Size, String> {
    if room < DAEMON {
        return Err(format!("a Spark Master needs at least {DAEMON} of memory, but has {room}"));
    }
    Ok(Size((room.0 - DAEMON_BEYOND_HEAP).min(room.0 * 3 / 4)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_worker_pays_the_least_overhead_and_a_large_one_a_tenth() {
        let size =
            |container, heap, cores| Ok(WorkerSize { container: Size(container), executor_heap: Size(heap), cores });
        assert_eq!(worker(Size(2048), None, true), size(1728, 1024, 1));
        assert_eq!(worker(Size(30_720), None, true), size(30_400, 27_345, 7));
        assert_eq!(worker(Size(30_720), Some(4500), false), size(30_720, 27_636, 4));
        assert_eq!(worker(Size(2048), Some(500), false), size(2048, 1344, 1));
    }

    #[test]
    fn everything_that_a_worker_runs_fits_its_container() {
        for memory in (1536..200_000).step_by(97) {
            let WorkerSize { container, executor_heap, .. } = worker(Size(memory), None, true).unwrap();
            let overhead = (executor_heap.0 / 10).max(384);
            assert!(executor_heap.0 >= 512 && DAEMON.0 + executor_heap.0 + overhead <= container.0, "{memory}");
        }
    }

    #[test]
    fn too_little_memory_is_refused_with_the_least_that_works() {
        assert!(worker(Size(1024), None, true).unwrap_err().contains("1536MiB"));
        assert!(daemon_heap(Size(100)).unwrap_err().contains("320MiB"));
    }
}
