//! `berth component export`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::json;

use super::global::{Format, Global};
use super::print;
use crate::engine::component::EMBEDDED_COMPONENT;

macro_rules! wit_files {
    ($($name:literal),*) => {
        [$((concat!("wit/", $name), include_bytes!(concat!("../../wit/", $name)).as_slice())),*]
    };
}

pub fn export(folder: &Path, global: &Global) -> Result<()> {
    let wit = wit_files!(
        "world.wit",
        "types.wit",
        "imports.wit",
        "control.wit",
        "clusters.wit",
        "fleet.wit",
        "results.wit",
        "planning.wit",
        "runs.wit",
        "elasticity.wit",
        "costs.wit",
        "sizing.wit",
        "sharing.wit",
        "jobs.wit",
        "schedulers.wit",
        "consolidation.wit",
        "inspection.wit",
        "plugin/world.wit",
        "plugin/types.wit",
        "plugin/provider.wit",
        "plugin/runtime.wit"
    );
    let mut written = Vec::new();
    for (name, bytes) in [("manager.wasm", EMBEDDED_COMPONENT)].into_iter().chain(wit) {
        let path = folder.join(name);
        let write = || fs::create_dir_all(path.parent().unwrap_or(folder)).and_then(|()| fs::write(&path, bytes));
        write().with_context(|| format!("cannot write {}", path.display()))?;
        written.push(path.display().to_string());
    }
    match global.output {
        Format::Json => print::json(&json!({"files": written})),
        Format::Text => print::line(&written.join("\n")),
    }
}
