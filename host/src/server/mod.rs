//! `berth serve`: puts the parts together, and runs them until it is told to stop.

pub mod api;
mod assembly;
mod connections;
mod doors;
pub mod embedded;
mod failover;
pub mod https;
mod identity;
mod leader;
mod metrics;
pub mod own_log;
mod pinned;
mod startup;
pub mod tickets;
pub mod tokens;

use anyhow::{Result, ensure};
pub use assembly::Assembly;
pub use doors::check_exposure;
use doors::{Doors, stop_signal};
pub use failover::new_replica;
pub use identity::Purpose;
use leader::{Leader, stored_token};

use crate::config::Settings;
use crate::config::data_dir::DataDir;
use crate::model::names::TOKEN_VARIABLE;

pub async fn serve(settings: Settings) -> Result<()> {
    let given_token = token_from_environment()?;
    let data_dir = DataDir(settings.data_dir.clone());
    // A second server on the same configuration should hear about the first, not just about its port.
    let early_lock = data_dir.is_in_use().then(|| data_dir.lock()).transpose()?;
    let doors = Doors::bind(&settings)?;
    let lock = early_lock.map_or_else(|| data_dir.lock(), Ok)?;
    if let Some(store) = &settings.store {
        return failover::serve(&settings, store, doors, given_token).await;
    }
    let (token, address) = (given_token.map_or_else(|| stored_token(&data_dir), Ok)?, doors.address.clone());
    let leader = Leader::start(Assembly::open(settings, lock).await?, &token, &address).await?;

    let (signal, doors) = (stop_signal()?, doors.open(leader.routers()));
    address.publish(&data_dir)?;
    let (provider, runtime) = (&leader.api.provider_kind, &leader.api.runtime_kind);
    tracing::info!(
        "serving on {}://{} with provider {provider} and runtime {runtime}; state is in {}",
        address.scheme(),
        address.api,
        data_dir.0.display()
    );
    let outcome = tokio::select! {
        () = signal => Ok(()),
        outcome = leader.asked_to_stop() => outcome,
    };
    tracing::info!("stopping; instances and containers are left as they are");
    leader.stop(doors.close()).await;
    outcome
}

/// An empty variable counts as unset.
pub fn token_from_environment() -> Result<Option<String>> {
    let token = std::env::var_os(TOKEN_VARIABLE).map(|token| token.to_string_lossy().trim().to_owned());
    let token = token.filter(|token| !token.is_empty());
    let is_sendable = token.iter().flat_map(|token| token.bytes()).all(|byte| byte.is_ascii_graphic());
    ensure!(is_sendable, "{TOKEN_VARIABLE} may hold only ASCII letters, digits and punctuation, with no spaces");
    Ok(token)
}
