//! One server's time as the leader.
//!
//! A commit counts only if the term is not over, which it checks within itself. The lease just tells the others when they
//! may end it. After any failed commit the replica may be ahead of the database, so the term stores nothing more.

use std::path::Path;
use std::pin::pin;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures_util::future::Either;
use tokio::sync::watch;

use super::access::Access;
use super::connection::{Connection, within};
use super::files::{self, Files};
use super::item::{Columns, Item};
use super::rows::Tables;
use super::seen::Seen;
use crate::model::views::Server;
use crate::util::sync::lock;

/// One statement, so that a server that freezes holds no lock. With the version in its condition, it can be repeated.
const COMMIT: &str = "
    WITH fence AS (
        UPDATE berth_terms SET version = $3::bigint + 1 WHERE epoch = $1 AND holder = $2 AND version = $3 AND NOT is_over RETURNING version
    ), replaced AS (
        DELETE FROM berth_items WHERE key = ANY($7) AND part > 0 AND EXISTS (SELECT FROM fence)
    ), finished AS (
        UPDATE berth_items SET version = fence.version FROM fence WHERE key = $9
    ), put AS (
        INSERT INTO berth_items SELECT key, part, value, CASE WHEN $8 THEN 0 ELSE version END
        FROM unnest($4::bytea[], $5::bigint[], $6::bytea[]) AS given (key, part, value), fence
        ON CONFLICT (key, part) DO UPDATE SET value = excluded.value, version = excluded.version
    ) SELECT FROM fence";
const HAS_COMMITTED: &str = "SELECT FROM berth_terms WHERE epoch = $1 AND holder = $2 AND version = $3::bigint + 1";

const BETWEEN_TRIES: Duration = Duration::from_millis(50);
const SLOWEST_BYTES_PER_SECOND: usize = 1 << 20;

tokio::task_local! {
    static CURRENT: Arc<Term>;
}

pub struct Term {
    pub epoch: i64,
    /// Of its last commit.
    pub(super) version: AtomicI64,
    pub(super) standing: watch::Sender<Standing>,
    pub(super) servers: Mutex<Vec<Server>>,
    access: Arc<Access>,
    seen: Arc<Seen>,
    writer: Mutex<Writer>,
    /// Held while a large file is sent.
    sending: Mutex<()>,
}

#[derive(Default)]
pub(super) struct Standing {
    /// No other server leads before then. `None` while the database does not answer.
    pub leads_until: Option<Instant>,
    /// Why it stores nothing more.
    pub failure: Option<String>,
    pub is_over: bool,
}

impl Standing {
    fn is_sure(&self) -> bool {
        self.failure.is_none() && !self.is_over && self.leads_until.is_some_and(|until| Instant::now() < until)
    }
}

struct Writer {
    connection: Connection,
    files: Files,
}

enum Kind<'a> {
    Plain,
    /// A part of a large file, which no follower sees yet.
    Draft,
    /// Shows them the file with this key.
    Finish(&'a str),
}

impl Term {
    pub(super) fn begin(access: Arc<Access>, seen: Arc<Seen>, epoch: i64, version: i64, folder: &Path) -> Result<Self> {
        let writer = Writer { connection: Connection::new(access.clone()), files: Files::watch(folder)? }.into();
        let (standing, servers, sending) = Default::default();
        Ok(Self { epoch, version: version.into(), standing, servers, access, seen, writer, sending })
    }

    /// That of the [`as_leader`] which the caller runs within. A task that it spawns needs it too.
    pub fn current() -> Option<Arc<Self>> {
        CURRENT.try_with(Arc::clone).ok()
    }

    /// Whether no other server can be leading.
    pub fn is_sure(&self) -> bool {
        self.standing.borrow().is_sure()
    }

    /// The same, but after a suspension it first waits for the database's word.
    pub async fn becomes_sure(&self) -> bool {
        let is_settled =
            |own: &Standing| own.is_sure() || own.is_over || own.failure.is_some() || own.leads_until.is_none();
        self.is_sure() || self.standing.subscribe().wait_for(is_settled).await.is_ok_and(|own| own.is_sure())
    }

    /// Lets `work` take a step only while that holds, so that a leader that wakes up deposed sends nothing more.
    async fn while_sure<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        loop {
            let step = |context: &mut std::task::Context| {
                if self.is_sure() { work.as_mut().poll(context).map(Some) } else { Poll::Ready(None) }
            };
            if let Some(value) = std::future::poll_fn(step).await {
                return value;
            }
            let _ = self.standing.subscribe().wait_for(Standing::is_sure).await;
        }
    }

    pub fn end(&self) {
        self.standing.send_modify(|standing| standing.is_over = true);
    }

    pub fn is_over(&self) -> bool {
        self.standing.borrow().is_over
    }

    pub async fn over(&self) {
        let _ = self.standing.subscribe().wait_for(|standing| standing.is_over).await;
    }

    pub fn servers(&self) -> Vec<Server> {
        lock(&self.servers).clone()
    }

    pub fn note_owner(&self, owner: &str) {
        self.seen.change(|mark| mark.owner = Some(owner.to_owned()));
    }

    /// For a change to a file that is acknowledged without any other commit.
    pub fn share_files(&self) -> Result<()> {
        self.store(Vec::new(), Kind::Plain)
    }

    /// Shares a file that is about to be renamed to `path`. It goes in parts, so that other commits need not wait.
    pub fn share_large_file(&self, draft: &Path, path: &Path) -> Result<()> {
        let _permit = lock(&self.sending);
        let key = match &lock(&self.writer).files {
            files if files.is_known(path) => return Ok(()),
            files => files.key_of(path),
        };
        files::read_in_parts(&key, draft, |part| self.store(vec![part], Kind::Draft))?;
        self.store(Vec::new(), Kind::Finish(&key))?;
        lock(&self.writer).files.add_known(path);
        Ok(())
    }

    fn store(&self, mut items: Vec<Item>, kind: Kind) -> Result<()> {
        let Writer { connection, files } = &mut *lock(&self.writer);
        if let Some(cause) = &self.standing.borrow().failure {
            bail!("{cause}");
        }
        ensure!(!self.is_over(), "this server no longer leads");
        let store = || {
            if matches!(kind, Kind::Plain) {
                items.extend(files.take_changes()?);
                if items.is_empty() {
                    return Ok(());
                }
            }
            let mut columns = Columns::default();
            items.into_iter().try_for_each(|item| columns.push(&self.access.cipher, item))?;
            self.send(connection, &columns, &kind)
        };
        store().inspect_err(|error| self.fail(error))
    }

    fn send(&self, connection: &mut Connection, columns: &Columns, kind: &Kind) -> Result<()> {
        let (Columns { keys, parts, values, replaced, bytes }, Access { holder, lease, .. }) = (columns, &*self.access);
        let (epoch, version, began) = (self.epoch, self.version.load(Ordering::Relaxed), Instant::now());
        let (is_draft, finished) =
            (matches!(kind, Kind::Draft), if let Kind::Finish(key) = kind { Some(key.as_bytes()) } else { None });
        let limit = *lease + Duration::from_secs((bytes / SLOWEST_BYTES_PER_SECOND) as u64);
        let mut tries = 0;
        loop {
            let attempt = connection.run(async |session| {
                let attempt = async {
                    let done = session
                        .query(COMMIT, &[&epoch, holder, &version, keys, parts, values, replaced, &is_draft, &finished])
                        .await?;
                    // An earlier try, whose answer was lost, may have got through.
                    anyhow::Ok(
                        !done.is_empty()
                            || !session.query(HAS_COMMITTED, &[&epoch, holder, &version]).await?.is_empty(),
                    )
                };
                within(limit, attempt).await
            });
            tries += 1;
            match attempt {
                Ok(true) => break,
                Ok(false) => bail!("this server no longer leads"),
                Err(_) if tries < 2 || began.elapsed() < *lease => std::thread::sleep(BETWEEN_TRIES),
                Err(error) => return Err(error).context("PostgreSQL has not confirmed a commit, which may yet count"),
            }
        }
        self.version.store(version + 1, Ordering::Relaxed);
        self.seen.raise(epoch, holder, version + 1);
        Ok(())
    }

    fn fail(&self, error: &anyhow::Error) {
        self.standing.send_modify(|standing| _ = standing.failure.get_or_insert(format!("{error:#}")));
    }
}

/// For what acts on the world outside. The database checks all else.
pub fn as_leader<F: Future>(term: Option<Arc<Term>>, work: F) -> impl Future<Output = F::Output> {
    match term {
        Some(term) => Either::Left(Box::pin(CURRENT.scope(term.clone(), async move { term.while_sure(work).await }))),
        None => Either::Right(work),
    }
}

/// Has the changes of one SQLite connection go to the database, as they are committed through [`commit`].
pub struct Capture {
    term: Arc<Term>,
    tables: Tables,
}

impl Capture {
    pub fn begin(connection: &rusqlite::Connection, database: &str, term: Arc<Term>) -> Result<Self> {
        let tables = Tables::of(connection, database)?;
        connection.execute_batch("PRAGMA synchronous = OFF")?;
        tables.watch(connection)?;
        Ok(Self { term, tables })
    }
}

pub fn commit(change: rusqlite::Transaction, capture: Option<&Capture>) -> Result<()> {
    let Some(Capture { term, tables }) = capture else { return Ok(change.commit()?) };
    term.store(tables.take_changes(&change)?, Kind::Plain)?;
    change
        .commit()
        .map_err(|error| anyhow!("a commit counts, but this server cannot keep its own copy of it: {error}"))
        .inspect_err(|error| term.fail(error))
}
