//! Which servers there are, and how far each has followed.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::card::open_card;
use super::member::{Member, RENEW_EVERY};
use super::replica::Replica;
use super::term::Term;
use crate::model::views::Server;
use crate::util::sync::lock;

/// It does not wait for the disk.
const ANNOUNCE: &str = "
    INSERT INTO berth_servers VALUES ($1, $2, $3, clock_timestamp())
    ON CONFLICT (holder) DO UPDATE SET version = excluded.version, seen_at = excluded.seen_at
    RETURNING set_config('synchronous_commit', 'off', true)";
const SERVERS: &str = "
    SELECT holder, card, version, extract(epoch FROM clock_timestamp() - seen_at)::float8 AS age FROM berth_servers
    WHERE seen_at > clock_timestamp() - make_interval(secs => $1) ORDER BY holder";
const LEAVE: &str = "DELETE FROM berth_servers WHERE holder = $1";

/// A server that has been silent for this long is no longer listed.
const LISTED_FOR: Duration = Duration::from_secs(4);

impl Member {
    /// Tells how far it has followed.
    pub fn announce(&mut self, replica: &Replica) -> Result<()> {
        self.announce_version(replica.version)
    }

    pub fn leave(&mut self) {
        let holder = self.access().holder.clone();
        let _ = self.connection.query(LEAVE, &[&holder]);
    }

    /// For a command that must be alone. It waits out servers that have just been killed.
    pub fn await_solitude(&mut self) -> Result<()> {
        let (access, began) = (self.connection.access.clone(), Instant::now());

        loop {
            let rows = self.connection.query(SERVERS, &[&LISTED_FOR.as_secs_f64()])?;
            let urls = rows
                .iter()
                .map(|row| Ok(open_card(&access, row.try_get("card")?)?.url()))
                .collect::<Result<Vec<_>>>()?;
            if urls.is_empty() && self.lease()?.has_expired {
                return Ok(());
            }
            let users = if urls.is_empty() {
                "a server that has not yet lost its lease, or another command".to_owned()
            } else {
                urls.join(" and ")
            };
            ensure!(
                began.elapsed() < LISTED_FOR + 2 * RENEW_EVERY,
                "{} is in use by {users}; stop every server first",
                access.describe()
            );
            std::thread::sleep(RENEW_EVERY);
        }
    }

    fn announce_version(&mut self, version: i64) -> Result<()> {
        let (Some(card), holder) = (&self.card, self.connection.access.holder.clone()) else { return Ok(()) };
        self.connection.query(ANNOUNCE, &[&holder, card, &version]).map(drop)
    }

    pub(super) fn read_servers(&mut self, term: &Term, version: i64) -> Result<()> {
        self.announce_version(version)?;
        let (access, mut servers) = (self.connection.access.clone(), Vec::new());
        let rows = self.connection.query(SERVERS, &[&LISTED_FOR.as_secs_f64()])?;
        self.cards.clear();
        for row in rows {
            let (card, leads) =
                (open_card(&access, row.try_get("card")?)?, row.try_get::<_, &str>("holder")? == access.holder);
            let lag_commits = version.saturating_sub(row.try_get("version")?).max(0) as u64;
            let lag_s = if lag_commits == 0 { 0.0 } else { (row.try_get::<_, f64>("age")? * 1000.0).round() / 1000.0 };
            servers.push(Server { url: card.url(), version: card.version.clone(), leads, lag_commits, lag_s });
            self.cards.extend((!leads).then_some(card));
        }
        // One that has been started again is listed twice for a moment.
        servers.sort_by(|one, other| {
            (&one.url, !one.leads, one.lag_commits).cmp(&(&other.url, !other.leads, other.lag_commits))
        });
        servers.dedup_by(|later, earlier| later.url == earlier.url);
        *lock(&term.servers) = servers;
        Ok(())
    }
}
