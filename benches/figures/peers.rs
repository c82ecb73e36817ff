//! What Nomad and Kubernetes took, from the reports that `docs/performance.md` describes.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::scale::CONTAINERS;

pub struct Peer {
    name: &'static str,
    pub place_s: f64,
    pub restart_s: f64,
    pub peak_mib: f64,
    pub one_more_ms: Option<f64>,
}

pub struct Peers(Vec<Peer>);

impl Peers {
    pub fn read(paths: &[PathBuf]) -> Result<Self> {
        let read = |path: &PathBuf| {
            read(&berth_tests::workspace_root().join(path)).with_context(|| format!("cannot use {}", path.display()))
        };
        paths.iter().map(read).collect::<Result<_>>().map(Self)
    }

    /// The lowest figure, with its peer's name.
    pub fn best(&self, figure: impl Fn(&Peer) -> Option<f64>) -> Option<(&str, f64)> {
        let figures = self.0.iter().filter_map(|peer| Some((peer.name, figure(peer)?)));
        figures.min_by(|one, other| one.1.total_cmp(&other.1))
    }

    /// The shortest time to decide 10,000 containers.
    pub fn placing(&self) -> Option<(&str, f64)> {
        self.best(|peer| Some(peer.place_s))
    }

    /// Such as `; Nomad: 518 MiB`, or nothing.
    pub fn aside(&self, unit: &str, figure: impl Fn(&Peer) -> Option<f64>) -> String {
        self.best(figure).map(|(name, figure)| format!("; {name}: {figure:.0} {unit}")).unwrap_or_default()
    }
}

fn read(path: &Path) -> Result<Peer> {
    let report: Value = serde_json::from_slice(&std::fs::read(path)?)?;
    let number = |key: &str| report.pointer(key).and_then(Value::as_f64).with_context(|| format!("it lacks {key}"));
    let (name, containers, place, restart) = match report.get("allocs") {
        Some(_) => ("Nomad", "/allocs", "/schedule/wall_s", "kill_to_placed_s"),
        // Without the scheduler's start, which `wall_s` includes.
        None => ("Kubernetes", "/pods", "/schedule/first_to_last_s", "kill_to_bound_s"),
    };
    let size = [number(containers)?, number("/nodes")?];
    ensure!(
        size == [CONTAINERS, CONTAINERS / 2].map(f64::from),
        "it is of {} containers on {} nodes",
        size[0],
        size[1]
    );
    let later_restarts = (2..).map_while(|attempt| number(&format!("/restart_{attempt}/{restart}")).ok());
    Ok(Peer {
        name,
        place_s: number(place)?,
        restart_s: later_restarts.fold(number(&format!("/restart_1/{restart}"))?, f64::min),
        peak_mib: number("/schedule/peak_rss_mib/total")?,
        one_more_ms: number("/latency/p50_ms").ok(),
    })
}
