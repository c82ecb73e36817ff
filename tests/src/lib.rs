//! What the test suites share.

mod background;
pub mod churn;
pub mod cloud;
pub mod exec;
pub mod manual;
pub mod ports;
pub mod postgres;
pub mod releases;
pub mod sandbox;
pub mod tunnel;
pub mod visit;
pub mod webhook;
pub mod world;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// Generous, because it only matters when a test is about to fail.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub fn workspace_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the tests are within the workspace")
}

/// Shared by all tests, so that the component is compiled once. Not in the checkout, which may be another user's.
pub fn cache_dir() -> PathBuf {
    std::env::temp_dir().join(format!("berth-test-cache-{}", rustix::process::geteuid().as_raw()))
}

/// Polls until `probe` gives a value.
#[track_caller]
pub fn eventually<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    within(PATIENCE, what, probe)
}

#[track_caller]
pub fn within<T>(patience: Duration, what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let give_up_at = Instant::now() + patience;
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(Instant::now() < give_up_at, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}
