//! How long a client may stall.

use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

#[derive(Clone, Copy)]
pub struct Limits {
    pub(super) connections: usize,
    /// For the TLS handshake too.
    pub(super) first_head: Duration,
    /// Longer than clients and proxies commonly keep a connection, so that they close it first.
    pub(super) idle: Duration,
    pub(super) write: Duration,
}

impl Limits {
    /// Raises the limit on open files if it can. Half of it is left for the server's own work.
    pub fn of_this_process() -> Self {
        let (limit, wanted) = (getrlimit(Resource::Nofile), 2 * MOST_CONNECTIONS);
        if limit.current.is_some_and(|current| current < wanted) {
            let current = Some(limit.maximum.map_or(wanted, |maximum| maximum.min(wanted)));
            let _ = setrlimit(Resource::Nofile, Rlimit { current, ..limit });
        }
        let files = getrlimit(Resource::Nofile).current.map_or(wanted, |files| files.min(wanted));
        let [first_head, idle, write] = [10, 120, 30].map(Duration::from_secs);
        Self { connections: files as usize / 2, first_head, idle, write }
    }

    /// A few of the files that are left for the server's own work.
    pub fn for_pages(self) -> Self {
        Self { connections: self.connections / 8, ..self }
    }

    /// Fewer than the connections, so that there is always one to say no on.
    pub(super) fn requests(&self) -> usize {
        self.connections - self.connections / 10
    }
}

const MOST_CONNECTIONS: u64 = 10_000;
