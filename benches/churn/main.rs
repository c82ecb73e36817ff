//! A day of churn on a virtual clock, fast enough to fill every history by noon. It fails unless the sizes level off.

use std::fs;
use std::path::Path;

use berth_host::internals::engine::SqliteStore;
use berth_tests::churn::{Churn, Pace};
use berth_tests::world::Disk;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const PACE: Pace = Pace { clusters: 16, runs: 150, jobs: 10, tasks_of_a_job: 75 };
const LEVEL_FROM_HOUR: usize = 16;
const MOST_GROWTH: f64 = 0.03;
const MEASURES: [&str; 3] = ["Component", "Process", "Database"];

fn resident_bytes() -> u64 {
    let pages = fs::read_to_string("/proc/self/statm").unwrap().split(' ').nth(1).unwrap().parse::<u64>().unwrap();
    pages * rustix::param::page_size() as u64
}

fn folder_bytes(folder: &Path) -> u64 {
    fs::read_dir(folder).unwrap().map(|file| file.unwrap().metadata().unwrap().len()).sum()
}

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let mut churn = Churn::new(PACE, Disk::of(SqliteStore::open(&folder.path().join("berth.db")).unwrap()));
    println!("| Hour | Containers so far | {} |", MEASURES.join(" | "));
    let mut after_hour = |hour| {
        (0..60).for_each(|_| churn.run_a_minute());
        let bytes = [churn.guest_bytes() as u64, resident_bytes(), folder_bytes(folder.path())];
        let sizes = bytes.map(|bytes| bytes as f64 / f64::from(1 << 20));
        println!("| {hour} | {} | {} |", churn.containers, sizes.map(|size| format!("{size:.1} MiB")).join(" | "));
        sizes
    };
    let hours: Vec<_> = (1..=24).map(&mut after_hour).collect();
    for ((name, level), last) in MEASURES.into_iter().zip(hours[LEVEL_FROM_HOUR - 1]).zip(hours[23]) {
        assert!(last <= level * (1.0 + MOST_GROWTH), "{name} went on growing, from {level:.1} to {last:.1} MiB");
    }
}
