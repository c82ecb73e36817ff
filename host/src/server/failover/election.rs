//! The thread that follows the database, takes the lease when it is free, and holds it.

use std::io::ErrorKind;
use std::net::{TcpStream, ToSocketAddrs};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use tokio::sync::{mpsc, watch};

use super::front::{Front, Lead};
use super::replicas;
use crate::config::data_dir::{DataDir, OWNER, RESTORE};
use crate::engine::store::shared::{Access, CannotLead, Card, Lease, Member, Progress, Replica, Term};
use crate::engine::store::{NewerFormat, SqliteStore};
use crate::server::doors::Address;
use crate::util::files::private_folder;
use crate::util::random;

const LOOK_EVERY: Duration = Duration::from_millis(100);

/// Dropping it ends the term.
pub struct Elected {
    pub term: Arc<Term>,
    /// Of its replica.
    pub folder: PathBuf,
    pub others: watch::Receiver<Vec<Card>>,
}

impl Drop for Elected {
    fn drop(&mut self) {
        self.term.end();
    }
}

/// No waiting mends it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Hopeless(String);

pub struct Election {
    member: Member,
    card: Card,
    data_dir: DataDir,
    address: Address,
    front: Arc<Front>,
    replica: Option<Replica>,
    /// Whether that has taken the place of older ones.
    is_promoted: bool,
    /// Whether this machine's clients have been told of this server.
    is_published: bool,
    /// Since when another server with this one's address has led.
    twin_since: Option<Instant>,
    /// When the database last failed to answer.
    away_at: Option<Instant>,
}

impl Election {
    pub fn join(
        access: Arc<Access>,
        card: Card,
        data_dir: DataDir,
        address: Address,
        front: Arc<Front>,
    ) -> Result<Self> {
        private_folder(&data_dir.shared()).with_context(|| format!("cannot create {}", data_dir.shared().display()))?;
        let member = Member::join(access, Some(&card), Some(&data_dir.shared().join("seen")))?;
        Ok(Self {
            member,
            card,
            data_dir,
            address,
            front,
            replica: None,
            is_promoted: false,
            is_published: false,
            twin_since: None,
            away_at: None,
        })
    }

    /// Until nobody takes its terms any more.
    pub fn run(mut self, terms: &mpsc::Sender<Elected>) -> Result<()> {
        let mut is_away = false;
        while !terms.is_closed() {
            match self.look() {
                Ok(Some((term, folder))) => self.lead(term, folder, terms),
                Ok(None) => is_away = false,
                Err(error) if error.is::<Hopeless>() || error.is::<NewerFormat>() || error.is::<CannotLead>() => {
                    return Err(error.context(format!("cannot use {}", self.member.access().describe())));
                }
                Err(error) => {
                    self.away_at = Some(Instant::now());
                    if !std::mem::replace(&mut is_away, true) {
                        tracing::error!("cannot follow {}: {error:#}", self.member.access().describe());
                    }
                }
            }
            std::thread::sleep(LOOK_EVERY);
        }
        self.member.leave();
        Ok(())
    }

    fn lead(&mut self, term: Arc<Term>, folder: PathBuf, terms: &mpsc::Sender<Elected>) {
        let (cards, others) = watch::channel(Vec::new());
        drop(terms.blocking_send(Elected { term: term.clone(), folder, others }));
        self.member.hold(&term, |others| drop(cards.send_replace(others.to_vec())));
        self.member.release(term.epoch);
        // Its manager must have stopped before its folder is removed, or another begins.
        tokio::runtime::Handle::current().block_on(cards.closed());
    }

    fn look(&mut self) -> Result<Option<(Arc<Term>, PathBuf)>> {
        let replica = match &mut self.replica {
            Some(replica) => replica,
            empty => {
                self.is_promoted = false;
                empty.insert(replicas::begin(&self.data_dir)?)
            }
        };
        let Progress::Followed(lease) = self.member.follow(replica)? else {
            self.replica = None;
            return Ok(None);
        };
        let (owner, seen) = (replica.fact(OWNER), self.data_dir.shared());
        if lease.has_moved {
            bail!(Hopeless("its fleet has been moved to a data directory, whose server needs no [store]".to_owned()));
        }
        if let Some(known) = self.member.noticed_loss().flatten().filter(|known| owner.as_ref() != Some(known)) {
            let _ = std::fs::remove_dir_all(replica.folder());
            bail!(Hopeless(format!(
                "it does not hold the fleet {known}, which this server has served. Correct store.url, or restore a backup; \
                 the folder in {0} is this server's last copy. To forget that fleet, delete {0}",
                seen.display()
            )));
        }
        let differed = self.member.noticed_loss().is_some();
        self.member.note_fleet(&lease, owner.clone());
        let loss = self.member.noticed_loss();
        if !self.is_promoted {
            replicas::promote(replica.folder(), &self.data_dir, differed)?;
            self.is_promoted = true;
        }
        // For a lease, it can be this server's last process.
        let is_twin = !lease.is_ours
            && !lease.has_expired
            && lease.card.as_ref().is_some_and(|card| card.url() == self.card.url());
        self.twin_since = is_twin.then(|| self.twin_since.unwrap_or_else(Instant::now));
        if self.twin_since.is_some_and(|since| since.elapsed() > 2 * self.member.access().lease) {
            bail!(Hopeless(format!(
                "its leader is at {} too; set `listen` or store.advertise to an address by which the servers reach each other",
                self.card.url()
            )));
        }

        let is_sure = loss.is_some() || lease.is_ours || has_crashed(&lease, &self.card);
        // After an outage the leader goes first, since it knows best whether the database has lost anything.
        self.away_at.take_if(|_| lease.has_session && !lease.has_expired);
        let has_waited = self.away_at.is_none_or(|at| at.elapsed() > self.member.access().lease);
        if is_sure || lease.has_expired && has_waited {
            self.front.set(Lead::Nobody);
            let Some(term) = self.member.take(&lease, is_sure, replica)? else { return Ok(None) };
            let folder = replica.folder().to_owned();
            self.replica = None;
            if loss.is_some() {
                tracing::error!("the database has come back older than it was, which is taken for a restore");
                SqliteStore::shared(&DataDir(folder.clone()).database(), term.clone())?
                    .set_fact(RESTORE, &random::hex::<8>()?)?;
            }

            return Ok(Some((term, folder)));
        }
        self.member.announce(replica)?;
        if self.front.follow(lease.card.as_ref())? {
            tracing::info!("this server is a standby of {}", lease.card.as_ref().map(Card::url).unwrap_or_default());
        }
        if !self.is_published && owner.is_some() {
            replicas::publish(replica.folder(), &self.data_dir, &self.address)?;
            self.is_published = true;
        }
        Ok(None)
    }
}

/// Then its lease need not be waited for. Either sign alone can be the network's doing.
fn has_crashed(lease: &Lease, own: &Card) -> bool {
    let is_refused = |address| {
        TcpStream::connect_timeout(&address, LOOK_EVERY)
            .is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused)
    };
    let is_gone = |card: &Card| {
        let addresses = (card.host.as_str(), card.port).to_socket_addrs();
        card.url() == own.url() || addresses.is_ok_and(|mut addresses| addresses.all(is_refused))
    };
    !lease.has_session && lease.card.as_ref().is_some_and(is_gone)
}
