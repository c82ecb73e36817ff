//! `berth serve`: puts the parts together, and runs them until it is told to stop.

pub mod api;
mod assembly;
mod connections;
pub mod embedded;
pub mod https;
mod identity;
mod metrics;
pub mod own_log;
mod pinned;
mod startup;
pub mod tickets;
pub mod tokens;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use api::Api;
pub use assembly::Assembly;
use connections::{Limits, Site};
use https::Identity;
pub use identity::Purpose;
use startup::Running;
use tokens::Tokens;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Mutex, Notify, SetOnce, watch};

use crate::config::Settings;
use crate::config::data_dir::{DataDir, url_of};
use crate::config::pools::Pool;
use crate::model::names::TOKEN_VARIABLE;
use crate::model::views::PoolStatus;
use crate::util::random;

/// How long requests under way get at a stop. Long polls are cut off.
const DRAIN_TIME: Duration = Duration::from_millis(500);

pub async fn serve(settings: Settings) -> Result<()> {
    let given_token = token_from_environment()?;
    let data_dir = DataDir(settings.data_dir.clone());
    // A second server on the same configuration should hear about the first, not just about its port.
    let early_lock = data_dir.is_in_use().then(|| data_dir.lock()).transpose()?;
    let tls = settings.tls.as_ref().map(Identity::load).transpose()?;
    check_exposure(&settings)?;
    let listeners = [bind(settings.listen, "`listen` or --listen")?, bind(settings.ui_listen, "`ui_listen`")?];
    let ui_url = settings.ui_url.clone();
    let lock = early_lock.map_or_else(|| data_dir.lock(), Ok)?;
    let token = match given_token {
        Some(token) => token,
        None => stored_token(&data_dir)?,
    };

    let (provider_kind, runtime_kind) = settings.kinds();
    let describe = |pool: &Pool| PoolStatus {
        name: pool.name.clone(),
        priority: pool.priority,
        provider: pool.provider_kind().to_owned(),
        runtime: pool.runtime_kind().to_owned(),
        max_instances: pool.max_instances,
        ..PoolStatus::default()
    };
    let pools = settings.pools.iter().map(describe).collect();
    let type_defaults = settings.type_defaults();
    let assembly = Assembly::open(settings, lock).await?;
    let tokens = Tokens::load(&token, assembly.settings.tenants.clone(), &assembly.facts)?.into();
    let clock = assembly.clock;
    let running = assembly.start().await?;
    running
        .manager
        .runtime
        .warnings()
        .into_iter()
        .chain(clock.warning())
        .for_each(|warning| tracing::warn!("{warning}"));
    let api = Api {
        machines: running.machines.clone(),
        config: Mutex::new(running.config.clone()),
        type_defaults,
        machine_types: running.machine_types.clone(),
        pools,
        tokens,
        tickets: Default::default(),
        ui_tickets: Default::default(),
        ui_port: listeners[1].local_addr()?.port(),
        ui_url,
        scheme: if tls.is_some() { "https" } else { "http" },
        histories: running.histories.clone(),
        ledger: running.ledger.clone(),
        events: running.events.clone(),
        schedules: running.schedules.clone(),
        owner: running.config.owner.clone(),
        clock,
        provider_kind,
        runtime_kind,
        stop: Notify::new(),
        stopping: SetOnce::new(),
    };
    let served = answer_requests(listeners, tls, Arc::new(api), &running, &data_dir).await;
    running.ledger.close().await;
    running.stop().await;
    served
}

pub fn check_exposure(settings: &Settings) -> Result<()> {
    let exposed = [settings.listen, settings.ui_listen].into_iter().find(|at| !at.ip().to_canonical().is_loopback());
    if let Some(address) = exposed.filter(|_| settings.tls.is_none()) {
        ensure!(
            settings.allow_plain_http,
            "{address} is beyond loopback, where tokens would travel unencrypted; give a certificate with [tls] \
             or --tls-cert-file and --tls-key-file, or accept that with `allow_plain_http = true` or --allow-plain-http"
        );
        tracing::warn!("listening beyond loopback without TLS: tokens and all else travel unencrypted");
    }
    Ok(())
}

/// `setting` chooses the address.
fn bind(address: SocketAddr, setting: &str) -> Result<TcpListener> {
    let listener = std::net::TcpListener::bind(address).map_err(|error| match error.kind() {
        io::ErrorKind::AddrInUse => anyhow!(
            "cannot listen on {address}: the port is in use; stop what uses it, or choose another with {setting}"
        ),
        _ => anyhow!("cannot listen on {address}: {error}; choose another address with {setting}"),
    })?;
    listener.set_nonblocking(true)?;
    Ok(TcpListener::from_std(listener)?)
}

async fn answer_requests(
    [listener, for_pages]: [TcpListener; 2],
    tls: Option<Identity>,
    api: Arc<Api>,
    running: &Running,
    data_dir: &DataDir,
) -> Result<()> {
    let address = listener.local_addr()?;

    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let (drain, is_open) = watch::channel(());
    let router = api::router(api.clone(), running.runs.clone());
    tls.iter().try_for_each(|tls| data_dir.publish_certificate(&tls.certificate_pem))?;
    let scheme = api.scheme;
    let site = Site { router, tls: tls.map(|tls| tls.acceptor), limits: Limits::of_this_process(), is_open };
    let router = api::pages_router(api.clone(), running.runs.clone());
    let pages = Site { router, limits: site.limits.for_pages(), ..site.clone() };
    let http = tokio::spawn(futures_util::future::join(site.serve(listener), pages.serve(for_pages)));

    data_dir.publish_url(&url_of(scheme, address))?;
    let (provider, runtime) = (&api.provider_kind, &api.runtime_kind);
    tracing::info!(
        "serving on {scheme}://{address} with provider {provider} and runtime {runtime}; state is in {}",
        data_dir.0.display()
    );
    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
        () = api.stop.notified() => {}
        () = running.service.crashed() => bail!("the manager has crashed; what it had acknowledged is safe, so start it again"),
    }
    tracing::info!("stopping; instances and containers are left as they are");
    let _ = api.stopping.set(());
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
    let token = random::hex::<32>()?;
    data_dir.store_token(&token)?;
    Ok(token)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::file::ConfigFile;
    use crate::model::units::Size;

    #[test]
    fn beyond_loopback_it_takes_tls_or_the_operators_word() {
        let check = |address: &str, rest: &str| {
            let file: ConfigFile =
                toml::from_str(&format!("data_dir = 'state'\nlisten = '{address}:1'\n{rest}")).unwrap();
            check_exposure(&file.resolve(Size(8192)).unwrap())
        };
        assert!(["127.0.0.2", "[::1]"].iter().all(|address| check(address, "").is_ok()));
        for address in ["0.0.0.0", "[::]", "192.0.2.1"] {
            assert!(check(address, "").unwrap_err().to_string().contains("--allow-plain-http"));
            assert!(check(address, "allow_plain_http = true").is_ok());
            assert!(check(address, "tls = { cert_file = 'a', key_file = 'b' }").is_ok());
        }
    }
}
