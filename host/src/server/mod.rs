//! `berth serve`: puts the parts together, and runs them until it is told to stop.

mod backends;
mod data_dir;

use std::borrow::Cow;
use std::io;
use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use axum::serve::ListenerExt;
pub use data_dir::{DataDir, url_of};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Notify, oneshot};

use crate::api::{self, Api};
use crate::config::Settings;
use crate::engine::{EMBEDDED_COMPONENT, Guest, Program};
use crate::kernel::Kernel;
use crate::service::{Clock, Inbox, Service};
use crate::store::SqliteStore;

pub const TOKEN_VARIABLE: &str = "BERTH_TOKEN";

/// How long requests under way get at a stop. Long polls are cut off.
const DRAIN_TIME: Duration = Duration::from_millis(500);

pub fn serve(mut settings: Settings) -> Result<()> {
    let given_token = token_from_environment()?;
    let data_dir = DataDir(settings.data_dir.clone());
    // A second server on the same configuration should hear about the first, not just about its port.
    let early_lock = data_dir.is_in_use().then(|| data_dir.lock()).transpose()?;
    let listener = bind(&settings)?;
    let _lock = early_lock.map_or_else(|| data_dir.lock(), Ok)?;

    let mut facts = SqliteStore::open(&data_dir.database())?;
    let clock = Clock::start(facts.last_commit()?);
    let owner = match settings.owner.clone().or(facts.fact("owner")?) {
        Some(owner) => owner,
        None => format!("berth-{}", random_hex::<6>()?),
    };
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
    let served = runtime.block_on(async {
        let inbox = Inbox::default();
        let backends = backends::build(&settings, &owner, clock, &inbox.reporter()).await?;
        backends.provider.complete_types(&mut settings.instance_types).await?;
        let container_memory = settings.container_memory()?;
        let kernel = tokio::task::block_in_place(|| restore(&settings, &data_dir, &mut facts, &owner, clock))?;
        let token = match given_token {
            Some(token) => token,
            None => stored_token(&data_dir)?,
        };
        backends.runtime.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
        let service = Service::start(kernel, clock, backends.clone(), inbox)?;
        let (provider_kind, runtime_kind) = backends::kinds(&settings);
        let api = Api {
            manager: service.handle(),
            runtime: backends.runtime,
            token,
            owner,
            provider_kind,
            runtime_kind,
            container_memory,
            stop: Notify::new(),
        };
        let served = answer_requests(listener, Arc::new(api), &service, &data_dir).await;
        service.stop().await;
        served
    });
    runtime.shutdown_timeout(DRAIN_TIME);
    served
}

fn bind(settings: &Settings) -> Result<TcpListener> {
    let address = settings.listen;
    let listener = TcpListener::bind(address).map_err(|error| match error.kind() {
        io::ErrorKind::AddrInUse => {
            anyhow!("cannot listen on {address}: the port is in use; stop what uses it, or choose another with `listen` or --listen")
        }
        _ => anyhow!("cannot listen on {address}: {error}; choose another address with `listen` or --listen"),
    })?;
    if !address.ip().is_loopback() {
        tracing::warn!("listening beyond loopback: the token and all else travel unencrypted");
    }
    listener.set_nonblocking(true)?;
    Ok(listener)
}

fn restore(
    settings: &Settings,
    data_dir: &DataDir,
    facts: &mut SqliteStore,
    owner: &str,
    clock: Clock,
) -> Result<Kernel> {
    let mut nonce = u64::from_le_bytes(random()?);
    let next_nonce = Box::new(move || {
        nonce = nonce.wrapping_add(1);
        nonce
    });
    let store = Box::new(SqliteStore::open(&data_dir.database())?);
    let mut kernel =
        Kernel::start(compile(settings)?, settings.for_component(owner.to_owned()), store, next_nonce, clock.now())
            .context("cannot start the manager")?;

    // Under another of any of these, what we have would seem lost, and be replaced while it runs on.
    let fleet = kernel.inspect(clock.now(), Guest::get_fleet)?;
    let (provider, runtime) = backends::kinds(settings);
    let identity = [
        ("owner", owner, fleet.instances),
        ("provider", provider, fleet.instances),
        ("runtime", runtime, fleet.containers),
    ];
    let mut changed = Vec::new();
    for (name, value, dependents) in identity {
        match facts.fact(name)? {
            Some(before) if before == value => {}
            Some(before) if dependents > 0 => bail!(
                "the fleet in {} belongs to the {name} {before:?}, but the {name} is now {value:?}; \
                 go back to the earlier configuration, or choose another data directory",
                data_dir.0.display()
            ),
            _ => changed.push((name, value)),
        }
    }
    changed.into_iter().try_for_each(|(name, value)| facts.set_fact(name, value))?;
    Ok(kernel)
}

fn compile(settings: &Settings) -> Result<Program> {
    let source = settings.component.as_ref().map_or("embedded in this program".into(), |path| path.to_string_lossy());
    let bytes = settings
        .component
        .as_ref()
        .map_or(Ok(Cow::from(EMBEDDED_COMPONENT)), |path| std::fs::read(path).map(Cow::from));
    let program = bytes
        .map_err(Into::into)
        .and_then(|bytes| Program::compile(&bytes, settings.limits, Some(&settings.cache_dir)));
    program.with_context(|| format!("cannot load the component {source}"))
}

async fn answer_requests(listener: TcpListener, api: Arc<Api>, service: &Service, data_dir: &DataDir) -> Result<()> {
    let address = listener.local_addr()?;
    let listener = tokio::net::TcpListener::from_std(listener)?.tap_io(|stream| drop(stream.set_nodelay(true)));
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let (drain, draining) = oneshot::channel::<()>();
    let http = axum::serve(listener, api::router(api.clone())).with_graceful_shutdown(async { drop(draining.await) });
    let http = tokio::spawn(http.into_future());

    data_dir.publish_url(address)?;
    let (provider, runtime) = (api.provider_kind, api.runtime_kind);
    tracing::info!(
        "serving on http://{address} with provider {provider} and runtime {runtime}; state is in {}",
        data_dir.0.display()
    );
    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
        () = api.stop.notified() => {}
        () = service.crashed() => bail!("the manager has crashed; what it had acknowledged is safe, so start it again"),
    }
    tracing::info!("stopping; instances and containers are left as they are");
    drop(drain);
    let _ = tokio::time::timeout(DRAIN_TIME, http).await;
    Ok(())
}

/// An empty variable counts as unset.
pub fn token_from_environment() -> Result<Option<String>> {
    let token = std::env::var_os(TOKEN_VARIABLE).map(|token| token.to_string_lossy().trim().to_owned());
    let token = token.filter(|token| !token.is_empty());
    let is_sendable = token.iter().flat_map(|token| token.bytes()).all(|byte| byte.is_ascii_graphic());
    ensure!(is_sendable, "{TOKEN_VARIABLE} may hold only ASCII letters, digits and punctuation, with no spaces");
    Ok(token)
}

fn stored_token(data_dir: &DataDir) -> Result<String> {
    if let Some(token) = data_dir.token() {
        return Ok(token);
    }
    let token = random_hex::<32>()?;
    data_dir.store_token(&token)?;
    Ok(token)
}

fn random<const BYTES: usize>() -> Result<[u8; BYTES]> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).map_err(|error| anyhow!("cannot get random numbers: {error}"))?;
    Ok(bytes)
}

fn random_hex<const BYTES: usize>() -> Result<String> {
    Ok(random::<BYTES>()?.iter().map(|byte| format!("{byte:02x}")).collect())
}
