//! `cargo xtask component` rebuilds the checked-in components; with `--check` it only compares.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use xtask::{Artifact, MANAGER, PLUGINS, RUST_VERSION};

const TARGET: &str = "wasm32-unknown-unknown";

fn main() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let check_only = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["component"] => false,
        ["component", "--check"] => true,
        _ => bail!("usage: cargo xtask component [--check]"),
    };
    let root = xtask::workspace_root().canonicalize()?;
    for artifact in [MANAGER].iter().chain(&PLUGINS) {
        let component = build(&root, artifact)?;
        let stamp = artifact.stamp_for(&root, &component)?;
        let (name, stamp_file) = (artifact.component, root.join(artifact.stamp));
        if check_only {
            let same = fs::read(root.join(name))? == component && fs::read_to_string(stamp_file)? == stamp;
            ensure!(same, "{name} is not what its sources build; run `cargo xtask component` and commit the result");
            println!("{name} matches its sources");
        } else {
            fs::write(root.join(name), &component)?;
            fs::write(stamp_file, stamp)?;
            println!("wrote {name} ({} KiB)", component.len() / 1024);
        }
    }
    Ok(())
}

fn build(root: &Path, artifact: &Artifact) -> Result<Vec<u8>> {
    let sysroot = pinned_toolchain()?;
    let target_dir = root.join(env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into())).join("guest");
    let cargo = |subcommand: &str| {
        let mut cargo = Command::new(sysroot.join("bin/cargo"));
        cargo.args([subcommand, "--locked", "--target", TARGET]).current_dir(root.join(artifact.workspace));
        cargo.env("RUSTC", sysroot.join("bin/rustc")).env_remove("RUSTC_WRAPPER").env_remove("CARGO_INCREMENTAL");
        cargo
    };
    // First, so that the folders to remap exist.
    run(&mut cargo("fetch"))?;
    run(cargo("build")
        .args(["--package", artifact.package, "--profile", "component", "--target-dir"])
        .arg(&target_dir)
        .env("CARGO_ENCODED_RUSTFLAGS", remapped_paths(root, &sysroot)?.join("\x1f")))?;
    let module =
        fs::read(target_dir.join(TARGET).join(format!("component/{}.wasm", artifact.package.replace('-', "_"))))?;
    wit_component::ComponentEncoder::default().validate(true).module(&module)?.encode()
}

/// Panic messages hold source paths, which must not depend on the machine.
fn remapped_paths(root: &Path, sysroot: &Path) -> Result<Vec<String>> {
    let cargo_home = env::var_os("CARGO_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cargo")));
    let registries = fs::read_dir(cargo_home.context("cannot find CARGO_HOME")?.join("registry/src"))?;
    let version = output(Command::new(sysroot.join("bin/rustc")).arg("-vV"))?;
    let commit = version.lines().find_map(|line| line.strip_prefix("commit-hash: ")).unwrap_or_default();

    let mut paths = vec![(root.to_owned(), String::new())];
    paths.extend(registries.flatten().map(|registry| (registry.path(), "/crates".to_owned())));
    paths.push((sysroot.join("lib/rustlib/src/rust"), format!("/rustc/{commit}")));
    Ok(paths.iter().map(|(from, to)| format!("--remap-path-prefix={}={to}", from.display())).collect())
}

/// The folder of the pinned compiler: `BERTH_GUEST_TOOLCHAIN`, or rustup's copy.
fn pinned_toolchain() -> Result<PathBuf> {
    let advice = format!(
        "the component is built with Rust {RUST_VERSION} for {TARGET}: run \
         `rustup toolchain install {RUST_VERSION} --profile minimal --target {TARGET}`, \
         or set BERTH_GUEST_TOOLCHAIN to a folder that has that compiler as bin/rustc"
    );
    let sysroot = match env::var_os("BERTH_GUEST_TOOLCHAIN") {
        Some(folder) => PathBuf::from(folder),
        None => {
            let asked = output(Command::new("rustup").args(["run", RUST_VERSION, "rustc", "--print", "sysroot"]));
            asked.context(advice.clone())?.trim().into()
        }
    };
    let version = output(Command::new(sysroot.join("bin/rustc")).arg("--version")).context(advice.clone())?;
    ensure!(version.starts_with(&format!("rustc {RUST_VERSION} ")), "found {}, but {advice}", version.trim());
    ensure!(sysroot.join("lib/rustlib").join(TARGET).is_dir(), advice);
    Ok(sysroot)
}

fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot run {:?}", command.get_program()))?;
    ensure!(status.success(), "{:?} failed ({status})", command.get_program());
    Ok(())
}

fn output(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {:?}", command.get_program()))?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8(output.stdout)?)
}
