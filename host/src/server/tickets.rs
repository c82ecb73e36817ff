//! Tickets, which carry a credential into a browser: a link holds one in its place. They live only in memory.

use std::collections::{HashMap, VecDeque};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::util::digest::Digest;
use crate::util::random;
use crate::util::sync::lock;

pub const TICKET_LIFE: Duration = Duration::from_secs(120);

/// A further one replaces that holder's oldest, so that nobody can crowd out another's.
const MOST_PER_HOLDER: usize = 16;

/// By holder, oldest first.
#[derive(Default)]
pub struct Tickets(Mutex<HashMap<String, VecDeque<Issued>>>);

struct Issued {
    /// How long a comparison of these takes tells nothing about the ticket.
    sha256: Digest,
    expires_at: Instant,
    credential: String,
}

impl Tickets {
    pub fn issue(&self, holder: &str, credential: &str, now: Instant) -> anyhow::Result<String> {
        let ticket = random::hex::<32>()?;
        let mut by_holder = lock(&self.0);
        by_holder.retain(|_, issued| issued.back().is_some_and(|newest| now < newest.expires_at));
        let issued = by_holder.entry(holder.to_owned()).or_default();
        if issued.len() == MOST_PER_HOLDER {
            issued.pop_front();
        }
        issued.push_back(Issued {
            sha256: Digest::of(ticket.as_bytes()),
            expires_at: now + TICKET_LIFE,
            credential: credential.to_owned(),
        });
        Ok(ticket)
    }

    /// The credential that it stands for, this once.
    pub fn redeem(&self, ticket: &str, now: Instant) -> Option<String> {
        let sha256 = Digest::of(ticket.as_bytes());
        lock(&self.0).values_mut().find_map(|issued| {
            let found = issued.remove(issued.iter().position(|one| one.sha256 == sha256)?)?;
            (now < found.expires_at).then_some(found.credential)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ticket_works_once_and_not_for_long() {
        let (tickets, start) = (Tickets::default(), Instant::now());
        let [first, second] = [(); 2].map(|()| tickets.issue("secret", "secret", start).unwrap());
        let in_time = start + TICKET_LIFE - Duration::from_millis(1);
        assert_eq!(tickets.redeem("secret", start), None);
        assert_eq!(tickets.redeem(&first, in_time).as_deref(), Some("secret"));
        assert_eq!(tickets.redeem(&first, in_time), None);
        assert_eq!(tickets.redeem(&second, start + TICKET_LIFE), None);
    }

    #[test]
    fn a_flood_replaces_only_its_own_tickets() {
        let (tickets, now) = (Tickets::default(), Instant::now());
        let quiet = tickets.issue("quiet", "quiet", now).unwrap();
        let flood: Vec<_> = (0..100).map(|_| tickets.issue("loud", "loud", now).unwrap()).collect();
        let works: Vec<_> = flood.iter().map(|ticket| tickets.redeem(ticket, now).is_some()).collect();
        assert_eq!(works, [vec![false; 100 - MOST_PER_HOLDER], vec![true; MOST_PER_HOLDER]].concat());
        assert_eq!(tickets.redeem(&quiet, now).as_deref(), Some("quiet"));
    }
}
