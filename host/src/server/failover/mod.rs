//! `berth serve` with a shared store: it follows the leader and passes requests on, until it leads itself.

mod election;
mod front;
mod peer;
mod replicas;

use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use election::{Elected, Election};
use front::{Front, Lead};
use peer::Peer;
pub use replicas::new_replica;
use tokio::sync::mpsc;
use tokio::task::block_in_place;

use super::assembly::Assembly;
use super::doors::{Address, Doors, stop_signal};
use super::leader::{Leader, stored_token};
use crate::config::Settings;
use crate::config::data_dir::DataDir;
use crate::config::store::StoreConfig;
use crate::engine::component::Program;
use crate::engine::store::shared::{Access, Card};

struct Server<'a> {
    settings: &'a Settings,
    address: Address,
    given_token: Option<String>,
    program: Program,
    front: Arc<Front>,
    lease: Duration,
}

pub async fn serve(settings: &Settings, store: &StoreConfig, doors: Doors, given_token: Option<String>) -> Result<()> {
    let (access, data_dir, address) = (store.access()?, DataDir(settings.data_dir.clone()), doors.address.clone());
    ensure!(
        !data_dir.database().exists(),
        "{} holds a fleet of its own; carry it over with `berth store move --to postgres`, or choose another data_dir",
        data_dir.0.display()
    );
    let card = card_of(&address, store, &access)?;
    let program =
        block_in_place(|| Program::load(settings.component.as_deref(), settings.limits, Some(&settings.cache_dir())))?;
    let front = Arc::new(Front::new(address.ui_port, access.lease));
    let (elected, mut terms) = mpsc::channel(1);
    let election = Election::join(access.clone(), card.clone(), data_dir, address.clone(), front.clone())?;
    let (signal, doors) = (stop_signal()?, doors.open(front.routers()));
    tracing::info!("serving on {}; state is in {}", card.url(), access.describe());
    let election = tokio::task::spawn_blocking(move || election.run(&elected));

    let server = Server { settings, address, given_token, program, front, lease: access.lease };
    let mut stop = pin!(async {
        tokio::select! {
            () = signal => {}
            () = server.front.stop.notified() => {}
        }
    });
    let outcome = loop {
        let elected = tokio::select! {
            () = &mut stop => break Ok(()),
            elected = terms.recv() => elected,
        };
        let Some(elected) = elected else { break Ok(()) };
        match server.lead(elected, &mut stop).await {
            Ok(true) => tracing::warn!("this server no longer leads"),
            outcome => break outcome.map(drop),
        }
    };
    tracing::info!("stopping; instances and containers are left as they are");
    drop(terms);
    let (left, ()) = tokio::join!(election, doors.close());
    outcome.and(left?)
}

fn card_of(address: &Address, store: &StoreConfig, access: &Access) -> Result<Card> {
    let find = |ip: IpAddr| if ip.is_unspecified() { access.own_address(ip) } else { Ok(ip) };
    let host = store.advertise.clone().map_or_else(|| find(address.api.ip()).map(|ip| ip.to_string()), Ok);
    Ok(Card {
        host: host.with_context(|| format!("cannot find a route to {}", access.describe()))?,
        port: address.api.port(),
        ui_port: address.ui_port,
        certificate: address.certificate.clone(),
        version: env!("CARGO_PKG_VERSION").to_owned(),
    })
}

impl Server<'_> {
    /// Says whether the server is to go on, as a standby.
    async fn lead(&self, elected: Elected, stop: impl Future<Output = ()>) -> Result<bool> {
        let leader = match self.start(&elected).await {
            Ok(leader) => leader,
            // The database has gone away, or another server has taken over.
            Err(error) if !elected.term.is_sure() => {
                tracing::warn!("cannot take over: {error:#}");
                return Ok(true);
            }
            Err(error) => return Err(error),
        };
        self.front.set(Lead::Here { routers: leader.routers().into(), term: elected.term.clone() });
        replicas::publish(&elected.folder, &DataDir(self.settings.data_dir.clone()), &self.address)?;
        tracing::info!(
            "this server leads, with provider {} and runtime {}",
            leader.api.provider_kind,
            leader.api.runtime_kind
        );
        let (next, outcome) = tokio::select! {
            () = stop => (Lead::Nobody, Ok(false)),
            outcome = leader.asked_to_stop() => (Lead::Nobody, outcome.map(|()| false)),
            () = elected.term.over() => (Lead::Nobody, Ok(true)),
            peer = self.find_successor(&elected) => (Lead::There(peer), Ok(true)),
        };
        self.front.set(next);
        leader.stop(async {}).await;
        outcome
    }

    async fn start(&self, Elected { term, folder, .. }: &Elected) -> Result<Leader> {
        let token = self.given_token.clone().map_or_else(|| stored_token(&DataDir(folder.clone())), Ok)?;
        let mut assembly = Assembly::open_replica(self.settings.in_replica(folder), term.clone()).await?;
        assembly.program = Some(self.program.clone());
        let leader = Leader::start(assembly, &token, &self.address).await?;
        term.share_files()?;
        term.note_owner(&leader.api.owner);
        Ok(leader)
    }

    /// A leader that is cut off from the database would otherwise answer reads for ever, with what is no longer true.
    async fn find_successor(&self, Elected { term, others, .. }: &Elected) -> Arc<Peer> {
        loop {
            tokio::time::sleep(self.lease / 4).await;
            let cards = if term.is_sure() { Vec::new() } else { others.borrow().clone() };
            for peer in cards.into_iter().filter_map(|card| Peer::new(card).ok()) {
                if tokio::time::timeout(self.lease / 4, peer.leads()).await == Ok(true) {
                    return peer;
                }
            }
        }
    }
}
