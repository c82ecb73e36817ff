//! The stamps that tie the checked-in components to the sources that they were built from.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

/// The compiler that builds the components. Another one would give other bytes.
pub const RUST_VERSION: &str = "1.96.0";

pub const COMPONENT: &str = "host/component/manager.wasm";
pub const STAMP: &str = "host/component/manager.stamp";

/// A component that is checked in, so that building and testing Berth needs no wasm target. Paths start at the root.
pub struct Artifact {
    pub package: &'static str,
    /// Holds its lock file and its profile.
    pub workspace: &'static str,
    /// Holds its manifest and `src`.
    pub folder: &'static str,
    pub wit: &'static str,
    pub component: &'static str,
    pub stamp: &'static str,
}

pub const MANAGER: Artifact =
    Artifact { package: "berth-guest", workspace: "", folder: "guest", wit: "wit", component: COMPONENT, stamp: STAMP };

pub const PLUGINS: [Artifact; 2] = [
    Artifact {
        package: "example-plugin",
        workspace: "examples/wasm-plugin",
        folder: "examples/wasm-plugin",
        wit: "wit/plugin",
        component: "examples/wasm-plugin/plugin.wasm",
        stamp: "examples/wasm-plugin/plugin.stamp",
    },
    Artifact {
        package: "unruly-plugin",
        workspace: "tests/fixtures/unruly-plugin",
        folder: "tests/fixtures/unruly-plugin",
        wit: "wit/plugin",
        component: "tests/fixtures/unruly-plugin/plugin.wasm",
        stamp: "tests/fixtures/unruly-plugin/plugin.stamp",
    },
];

pub fn workspace_root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// The manager's stamp.
pub fn stamp(root: &Path, component: &[u8]) -> Result<String> {
    MANAGER.stamp_for(root, component)
}

impl Artifact {
    /// A hash of everything that goes into the component, and one of the component itself.
    pub fn stamp_for(&self, root: &Path, component: &[u8]) -> Result<String> {
        let mut inputs = Sha256::new();
        let mut add = |text: &str| {
            inputs.update(text.replace("\r\n", "\n"));
            inputs.update([0]);
        };
        let (workspace, folder) = (root.join(self.workspace), root.join(self.folder));
        add(RUST_VERSION);
        add(&read_toml(&workspace.join("Cargo.toml"))?["profile"]["component"].to_string());
        locked_dependencies(&workspace, self.package)?.iter().for_each(|package| add(package));

        let mut files = BTreeSet::from([folder.join("Cargo.toml")]);
        collect_sources(&folder.join("src"), &mut files)?;
        // A folder within is another package.
        files.extend(entries(&root.join(self.wit))?.into_iter().filter(|path| has_extension(path, "wit")));
        for file in files {
            add(&file.strip_prefix(root)?.to_string_lossy());
            add(&read(&file)?);
        }
        Ok(format!("inputs {:x}\ncomponent {:x}\n", inputs.finalize(), Sha256::digest(component)))
    }
}

fn collect_sources(folder: &Path, files: &mut BTreeSet<PathBuf>) -> Result<()> {
    for path in entries(folder)? {
        if path.is_dir() {
            collect_sources(&path, files)?;
        } else if has_extension(&path, "rs") {
            files.insert(path);
        }
    }
    Ok(())
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()))?;
    entries.map(|entry| Ok(entry?.path())).collect()
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found == extension)
}

/// One package's part of the lock file, so that a new dependency of the host does not make the component stale.
fn locked_dependencies(workspace: &Path, package: &str) -> Result<BTreeSet<String>> {
    let lock = read_toml(&workspace.join("Cargo.lock"))?;
    let packages = lock["package"].as_array().context("Cargo.lock lists no packages")?;
    let text = |package: &toml::Value, key: &str| package[key].as_str().unwrap_or_default().to_owned();
    let mut found = BTreeSet::new();
    let mut wanted = vec![package.to_owned()];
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
