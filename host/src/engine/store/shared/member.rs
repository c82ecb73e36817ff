//! What one server asks of the database besides commits: who leads, what has changed, and the lease.

use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures_util::TryStreamExt;
use tokio_postgres::IsolationLevel;

use super::access::Access;
use super::card::{Card, open_card};
use super::connection::{Connection, within};
use super::item::Item;
use super::replica::Replica;
use super::schema::{self, PATIENCE};
use super::seen::{Mark, Seen};
use super::term::Term;

const LEASE: &str = "
    SELECT epoch, holder, card, version, expires_at < clock_timestamp() AS has_expired, format, pruned, has_moved,
        EXISTS (SELECT FROM pg_stat_activity WHERE application_name = holder) AS has_session,
        (SELECT holder FROM berth_terms WHERE epoch = 0) AS origin,
        $3::bigint = 0 OR EXISTS (SELECT FROM berth_terms WHERE epoch = $1 AND holder = $2 AND version >= $3) AS is_whole
    FROM berth_fleet, (SELECT * FROM berth_terms ORDER BY epoch DESC LIMIT 1) AS latest";
const CHANGES: &str = "SELECT key, part, value FROM berth_items WHERE version > $1 ORDER BY version, key, part";
const END_SESSIONS: &str = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = $1";
const TAKE: &str = "
    WITH last AS (
        UPDATE berth_terms SET is_over = true WHERE epoch = $1 AND NOT is_over AND ($2 OR expires_at < clock_timestamp())
        RETURNING version
    ), unfinished AS (
        DELETE FROM berth_items WHERE version = 0 AND EXISTS (SELECT FROM last)
    ) INSERT INTO berth_terms SELECT $1 + 1, $3, $4, version, clock_timestamp() + make_interval(secs => $5) FROM last
    RETURNING version";

/// It does not wait for the disk.
const RENEW: &str = "
    UPDATE berth_terms SET expires_at = clock_timestamp() + make_interval(secs => $4)
    WHERE epoch = $1 AND holder = $2 AND version >= $3 AND NOT is_over RETURNING set_config('synchronous_commit', 'off', true)";
const TIDY: &str = "
    WITH fence AS (
        SELECT FROM berth_terms WHERE epoch = $1 AND holder = $2 AND NOT is_over
    ), fleet AS (
        UPDATE berth_fleet SET pruned = greatest(pruned, $3) WHERE EXISTS (SELECT FROM fence)
    ), servers AS (
        DELETE FROM berth_servers WHERE seen_at < clock_timestamp() - interval '1 hour'
    ) DELETE FROM berth_items WHERE value IS NULL AND version <= $3 AND EXISTS (SELECT FROM fence)";

pub(super) const RENEW_EVERY: Duration = Duration::from_millis(200);

/// A standby that is further behind than this copies everything again.
const DELETIONS_KEPT_FOR: Duration = Duration::from_secs(600);

/// The latest term.
pub struct Lease {
    pub epoch: i64,
    /// `None` if no server holds it, but a command.
    pub card: Option<Card>,
    pub is_ours: bool,
    pub has_expired: bool,
    pub has_session: bool,
    /// The fleet has been moved to a data directory.
    pub has_moved: bool,
    /// Tells these tables from any that were created anew.
    origin: String,
    holder: String,
    pub(super) version: i64,
    pruned: i64,
    is_whole: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("this server cannot watch its files, and so cannot lead")]
pub struct CannotLead;

pub enum Progress {
    Followed(Lease),
    /// The replica is of no more use, and a new one must follow.
    StartAgain,
}

pub struct Member {
    pub(super) connection: Connection,
    pub(super) card: Option<Vec<u8>>,
    seen: Arc<Seen>,
    /// The database lacks commits that this server has seen.
    has_noticed_loss: bool,
    /// The servers as the leader last read them.
    pub(super) cards: Vec<Card>,
}

impl Member {
    /// `seen` is the file in which a server remembers how far it has got.
    pub fn join(access: Arc<Access>, card: Option<&Card>, seen: Option<&Path>) -> Result<Self> {
        let card = card.map(|card| card.seal(&access)).transpose()?;
        let seen = seen.map(Seen::in_file).transpose()?.unwrap_or_default().into();
        let mut connection = Connection::new(access.clone());
        schema::prepare(&mut connection, true).with_context(|| format!("cannot use {}", access.describe()))?;
        Ok(Self { connection, card, seen, has_noticed_loss: false, cards: Vec::new() })
    }

    /// Whether a server could join. It creates nothing.
    pub fn check(access: &Arc<Access>) -> Result<()> {
        schema::prepare(&mut Connection::new(access.clone()), false)
            .with_context(|| format!("cannot use {}", access.describe()))
    }

    pub fn access(&self) -> &Access {
        &self.connection.access
    }

    /// With the owner of the fleet that it has seen, if it had one yet.
    pub fn noticed_loss(&self) -> Option<Option<String>> {
        self.has_noticed_loss.then(|| self.seen.get().owner)
    }

    /// New tables have been filled by a move or by a restore, so what they lack of the old ones' history is no loss.
    pub fn note_fleet(&mut self, lease: &Lease, owner: Option<String>) {
        let seen = self.seen.get();
        if self.has_noticed_loss && seen.origin != lease.origin {
            self.has_noticed_loss = false;
            self.seen.raise(lease.epoch, &lease.holder, lease.version);
        }
        if !self.has_noticed_loss && (&seen.owner, &seen.origin) != (&owner, &lease.origin) {
            self.seen.change(|mark| (mark.owner, mark.origin) = (owner, lease.origin.clone()));
        }
    }

    pub fn lease(&mut self) -> Result<Lease> {
        let Mark { epoch, holder, version, .. } = self.seen.get();
        let rows = self.connection.query(LEASE, &[&epoch, &holder, &version])?;
        read_lease(rows.first().context("its tables are empty")?, &self.connection.access)
    }

    /// Brings the replica up to one moment of the database's.
    pub fn follow(&mut self, replica: &mut Replica) -> Result<Progress> {
        if replica.is_torn {
            return Ok(Progress::StartAgain);
        }
        let (lease, from) = (self.lease()?, replica.version);
        if lease.version == from && lease.is_whole != self.has_noticed_loss {
            return Ok(Progress::Followed(lease));
        }
        let (Mark { epoch, holder, version, .. }, access) = (self.seen.get(), self.connection.access.clone());
        let has_noticed_loss = self.has_noticed_loss;
        let (lease, is_copied) = self.connection.run(async |session| {
            let start = session
                .client
                .build_transaction()
                .isolation_level(IsolationLevel::RepeatableRead)
                .read_only(true)
                .start();
            let snapshot = within(access.lease, start).await?;
            let lease = read_lease(
                &within(access.lease, snapshot.query_one(LEASE, &[&epoch, &holder, &version])).await?,
                &access,
            )?;
            let can_follow =
                from == 0 || (lease.pruned..=lease.version).contains(&from) && lease.is_whole != has_noticed_loss;
            if can_follow {
                replica.is_torn = true;
                // A first pass may have much to sort.
                let limit = if from == 0 { PATIENCE } else { 2 * access.lease };
                let mut rows = pin!(within(limit, snapshot.query_raw(CHANGES, [from])).await?);
                while let Some(row) = within(limit, rows.try_next()).await? {
                    replica.apply(&Item::open(&access.cipher, row.try_get(0)?, row.try_get(1)?, row.try_get(2)?)?)?;
                }
            }
            within(access.lease, snapshot.commit()).await?;
            Ok((lease, can_follow))
        })?;
        self.has_noticed_loss = !lease.is_whole;
        if !is_copied {
            return Ok(Progress::StartAgain);
        }
        replica.reach(lease.version)?;
        if lease.is_whole {
            self.seen.raise(lease.epoch, &lease.holder, lease.version);
        }
        Ok(Progress::Followed(lease))
    }

    /// Ends that term and begins the next, unless another server has been quicker. Only an expired one, unless `by_force`.
    pub fn take(&mut self, lease: &Lease, by_force: bool, replica: &mut Replica) -> Result<Option<Arc<Term>>> {
        if lease.has_expired && lease.has_session && !lease.is_ours {
            // It may have frozen within a statement. Another role's sessions cannot be ended, and time out.
            let _ = self.connection.query(END_SESSIONS, &[&lease.holder]);
        }
        let (access, asked_at) = (self.connection.access.clone(), Instant::now());
        let taken = self
            .connection
            .query(TAKE, &[&lease.epoch, &by_force, &access.holder, &self.card, &access.lease.as_secs_f64()])?;
        let Some(version) = taken.first().map(|row| row.try_get(0)).transpose()? else { return Ok(None) };
        if !matches!(self.follow(replica)?, Progress::Followed(now) if now.is_ours && now.version == version) {
            return Ok(None);
        }
        let begun = Term::begin(access, self.seen.clone(), lease.epoch + 1, version, &replica.folder);
        let term = begun.context(CannotLead).inspect_err(|_| self.release(lease.epoch + 1))?;
        self.extend(&term, asked_at);
        Ok(Some(term.into()))
    }

    /// Renews the lease until the term is over, and shows `on_renewal` the other servers.
    pub fn hold(&mut self, term: &Arc<Term>, mut on_renewal: impl FnMut(&[Card])) {
        let (access, mut tidied) =
            (self.connection.access.clone(), (Instant::now(), term.version.load(Ordering::Relaxed)));
        let mut is_away = false;
        while !term.is_over() {
            let (asked_at, version) = (Instant::now(), term.version.load(Ordering::Relaxed));
            let mut renew =
                || self.connection.query(RENEW, &[&term.epoch, &access.holder, &version, &access.lease.as_secs_f64()]);
            // A successor ends our sessions, so a broken one must not pass for a database that is away.
            match renew().or_else(|_| renew()) {
                // After a failed commit, a new term takes stock.
                Ok(rows) if rows.is_empty() || term.standing.borrow().failure.is_some() => return term.end(),
                Ok(_) => {
                    self.extend(term, asked_at);
                    is_away = false;
                    if self.read_servers(term, version).is_ok() {
                        on_renewal(&self.cards);
                    }
                }
                Err(error) => {
                    term.standing.send_modify(|standing| standing.leads_until = None);
                    if !std::mem::replace(&mut is_away, true) {
                        tracing::error!("refusing changes, since {} is away: {error:#}", access.describe());
                    }
                }
            }
            if tidied.0.elapsed() > DELETIONS_KEPT_FOR {
                tidy(access.clone(), term.epoch, std::mem::replace(&mut tidied, (asked_at, version)).1);
            }
            self.connection.wait(RENEW_EVERY.min(access.lease / 10), term.over());
        }
    }

    /// So that the next server need not wait. If it fails, the lease expires.
    pub fn release(&mut self, epoch: i64) {
        let holder = self.access().holder.clone();
        let _ = self.connection.query(RENEW, &[&epoch, &holder, &0_i64, &-1.0_f64]);
    }

    /// A part of the lease is left over, for clocks that run at different speeds and for calls on their way out.
    fn extend(&self, term: &Term, asked_at: Instant) {
        term.standing.send_modify(|standing| standing.leads_until = Some(asked_at + self.access().lease * 3 / 4));
    }
}

/// Forgets the deletions up to a commit. It may take long.
fn tidy(access: Arc<Access>, epoch: i64, version: i64) {
    let _ = std::thread::Builder::new().name("tidy".into()).spawn(move || {
        let holder = access.holder.clone();
        let tidied = Connection::new(access)
            .run(async |session| within(PATIENCE, session.query(TIDY, &[&epoch, &holder, &version])).await);
        tidied.map(drop).unwrap_or_else(|error| tracing::debug!("cannot forget old deletions: {error:#}"));
    });
}

fn read_lease(row: &tokio_postgres::Row, access: &Access) -> Result<Lease> {
    schema::check_format(row.try_get("format")?)?;
    let holder: String = row.try_get("holder")?;
    Ok(Lease {
        epoch: row.try_get("epoch")?,
        card: row.try_get::<_, Option<_>>("card")?.map(|card| open_card(access, card)).transpose()?,
        is_ours: holder == access.holder,
        has_expired: row.try_get("has_expired")?,
        has_session: row.try_get("has_session")?,
        has_moved: row.try_get("has_moved")?,
        holder,
        version: row.try_get("version")?,
        origin: row.try_get("origin")?,
        pruned: row.try_get("pruned")?,
        is_whole: row.try_get("is_whole")?,
    })
}
