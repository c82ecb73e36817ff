//! Nothing is left behind by work that has come and gone. `cargo bench --bench churn` does the same for a busy day.

use berth_host::internals::engine::Store;
use berth_tests::churn::{Churn, DAY, Pace};
use berth_tests::world::Disk;

const PACE: Pace = Pace { clusters: 10, runs: 20, jobs: 4, tasks_of_a_job: 10 };

/// Longer than anything is kept.
const AGE: u64 = 100 * DAY;

/// But for the history of workloads, which is meant to outlast them, and has bounds of its own that this does not reach.
fn stored_keys(churn: &mut Churn) -> Vec<String> {
    let mut keys = Vec::new();
    let loaded = churn.world.disk.load(&mut |records| {
        keys.extend(records.iter().map(|record| record.key.clone()).filter(|key| !key.starts_with("history/")));
        Ok(())
    });
    loaded.map(|()| keys).unwrap()
}

#[test]
fn memory_and_records_level_off() {
    let mut churn = Churn::new(PACE, Disk::default());
    let mut after_waves = |waves| {
        for _ in 0..waves {
            (0..10).for_each(|_| churn.run_a_minute());
            churn.come_to_rest();
            churn.world.now += AGE;
            churn.come_to_rest();
        }
        (churn.guest_bytes(), stored_keys(&mut churn))
    };
    // The memory never shrinks, so it first rises to fit the largest waves.
    let (early_bytes, early_keys) = after_waves(15);
    let (late_bytes, late_keys) = after_waves(15);
    assert!(churn.containers > 24_000, "only {} containers came and went", churn.containers);
    assert_eq!(late_keys.len(), early_keys.len(), "{early_keys:?} became {late_keys:?}");
    // At most 16 bytes for each container.
    assert!(late_bytes <= early_bytes + (192 << 10), "the guest grew from {early_bytes} to {late_bytes} bytes");
}
