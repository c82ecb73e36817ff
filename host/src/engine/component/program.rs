//! Compiles the component.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use wasmtime::Engine;
use wasmtime::component::{Component, HasSelf, Linker};

use super::cache;
use super::imports::HostState;
use crate::model::contract::generated::{Manager, ManagerPre};

/// The component that `cargo xtask component` builds.
pub const EMBEDDED_COMPONENT: &[u8] = include_bytes!("../../../component/manager.wasm");

/// How often a running guest's deadline is looked at.
pub const TICK: Duration = Duration::from_millis(100);

/// What keeps a faulty component from taking the host down with it.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub memory_bytes: usize,
    /// For one call into the guest.
    pub deadline: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self { memory_bytes: 3 << 30, deadline: Duration::from_secs(30) }
    }
}

/// A compiled component of the `manager` world. Cheap to clone.
#[derive(Clone)]
pub struct Program {
    pub(super) linked: ManagerPre<HostState>,
    pub(super) limits: Limits,
}

impl Program {
    /// Compiles the component in `file`, or else the embedded one.
    pub fn load(file: Option<&Path>, limits: Limits, cache_dir: Option<&Path>) -> Result<Self> {
        let load = || match file {
            Some(file) => Self::compile(&std::fs::read(file)?, limits, cache_dir),
            None => Self::compile(EMBEDDED_COMPONENT, limits, cache_dir),
        };
        let source = file.map_or("embedded in this program".into(), Path::to_string_lossy);
        load().with_context(|| format!("cannot load the component {source}"))
    }

    /// Compiles a component, or loads the result of an earlier compilation from `cache_dir`.
    pub fn compile(component: &[u8], limits: Limits, cache_dir: Option<&Path>) -> Result<Self> {
        let component = compile_component(component, cache_dir)?;
        let mut linker = Linker::new(component.engine());
        Manager::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
        // Ours imports no WASI, but most toolchains add it to a replacement. It is granted nothing.
        wasmtime_wasi::p2::add_to_linker_sync(&mut linker)?;
        let linked = (linker.instantiate_pre(&component).and_then(ManagerPre::new))
            .map_err(anyhow::Error::from)
            .context("it does not match the world berth:manager/manager")?;
        Ok(Self { linked, limits })
    }
}

/// Compiles a component on an engine of its own, whose epoch advances every [`TICK`].
pub(crate) fn compile_component(component: &[u8], cache_dir: Option<&Path>) -> Result<Component> {
    let cache = cache_dir.and_then(cache::open);
    let mut config = wasmtime::Config::new();
    // A trap's backtrace still names its functions, and the compiled code is half the size.
    config.epoch_interruption(true).generate_address_map(false).native_unwind_info(false).cache(cache.clone());
    if std::env::var_os("BERTH_PERF_MAP").is_some() {
        // Lets `perf report` name the guest's functions.
        config.profiler(wasmtime::ProfilingStrategy::PerfMap);
    }
    let compile = || {
        let compiled = Component::from_binary(&Engine::new(&config)?, component).map_err(anyhow::Error::from);
        compiled.context("it is not a valid WebAssembly component")
    };
    // Compiling takes more memory than a large fleet does, and the engine and the threads that did it would keep it.
    let threads = rayon::ThreadPoolBuilder::new().num_threads(compiler_threads());
    let mut compiled = threads.build_scoped(|thread| thread.run(), |pool| pool.install(compile))??;
    if cache.is_some_and(|cache| cache.cache_misses() > 0) {
        drop(compiled);
        mimalloc::collect(true);
        compiled = compile()?;
    }
    mimalloc::collect(true);
    keep_time(compiled.engine())?;
    Ok(compiled)
}

/// Each needs tens of MiB.
fn compiler_threads() -> usize {
    std::thread::available_parallelism().map_or(1, |cores| cores.get().min(4))
}

/// Counts ticks for as long as the engine lives. Ticks, unlike a clock, do not pass while the machine sleeps.
fn keep_time(engine: &Engine) -> Result<()> {
    let engine = engine.weak();
    std::thread::Builder::new().name("guest-deadline".into()).spawn(move || {
        while engine.upgrade().map(|engine| engine.increment_epoch()).is_some() {
            std::thread::sleep(TICK);
        }
    })?;
    Ok(())
}
