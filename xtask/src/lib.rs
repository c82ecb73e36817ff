//! The stamp that ties the checked-in component to the sources that it was built from.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

/// The compiler that builds the component. Another one would give other bytes.
pub const RUST_VERSION: &str = "1.96.0";

pub const COMPONENT: &str = "host/component/manager.wasm";
pub const STAMP: &str = "host/component/manager.stamp";

pub fn workspace_root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// A hash of everything that goes into the component, and one of the component itself.
pub fn stamp(root: &Path, component: &[u8]) -> Result<String> {
    let mut inputs = Sha256::new();
    let mut add = |text: &str| {
        inputs.update(text.replace("\r\n", "\n"));
        inputs.update([0]);
    };
    add(RUST_VERSION);
    add(&read_toml(&root.join("Cargo.toml"))?["profile"]["component"].to_string());
    locked_dependencies(root)?.iter().for_each(|package| add(package));

    let mut files = BTreeSet::from([root.join("guest/Cargo.toml")]);
    collect_files(&root.join("guest/src"), "rs", &mut files)?;
    collect_files(&root.join("wit"), "wit", &mut files)?;
    for file in files {
        add(&file.strip_prefix(root)?.to_string_lossy());
        add(&read(&file)?);
    }
    Ok(format!("inputs {:x}\ncomponent {:x}\n", inputs.finalize(), Sha256::digest(component)))
}

fn collect_files(folder: &Path, extension: &str, files: &mut BTreeSet<PathBuf>) -> Result<()> {
    for entry in fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()))? {
        let path = entry?.path();
        if path.is_dir() {
            collect_files(&path, extension, files)?;
        } else if path.extension().is_some_and(|found| found == extension) {
            files.insert(path);
        }
    }
    Ok(())
}

/// The guest's part of the lock file, so that a new dependency of the host does not make the component stale.
fn locked_dependencies(root: &Path) -> Result<BTreeSet<String>> {
    let lock = read_toml(&root.join("Cargo.lock"))?;
    let packages = lock["package"].as_array().context("Cargo.lock lists no packages")?;
    let text = |package: &toml::Value, key: &str| package[key].as_str().unwrap_or_default().to_owned();
    let mut found = BTreeSet::new();
    let mut wanted = vec!["berth-guest".to_owned()];
    while let Some(reference) = wanted.pop() {
        // A reference has a version only where the name alone would be ambiguous.
        for package in packages {
            let full_name = format!("{} {}", text(package, "name"), text(package, "version"));
            if (reference == text(package, "name") || reference == full_name) && found.insert(full_name) {
                let dependencies = package.get("dependencies").and_then(toml::Value::as_array);
                wanted.extend(dependencies.into_iter().flatten().filter_map(|name| name.as_str().map(str::to_owned)));
            }
        }
    }
    Ok(found)
}

fn read(path: &Path) -> Result<String> {
    fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
}

fn read_toml(path: &Path) -> Result<toml::Table> {
    Ok(read(path)?.parse()?)
}
