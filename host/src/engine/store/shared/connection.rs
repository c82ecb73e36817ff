//! One session with PostgreSQL. Its calls block, have time limits, and connect again after any failure.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::runtime::{Builder, Runtime};
use tokio::task::{JoinSet, block_in_place};
use tokio_postgres::types::ToSql;
use tokio_postgres::{Client, Row, Statement};

use super::access::Access;

/// Of its own, so that a busy server does not lose its lease.
static RUNTIME: LazyLock<std::io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).thread_name("postgres").enable_all().build());

/// What is acknowledged must be on disk, whatever the database's default. And no frozen server may hold a lock for long.
const SETTINGS: &str = "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
    SET default_transaction_isolation = 'read committed'; SET idle_in_transaction_session_timeout = '1min'; SET jit = off";

pub type Parameters<'a> = &'a [&'a (dyn ToSql + Sync)];

pub struct Connection {
    pub access: Arc<Access>,
    session: Option<Session>,
    /// Whether a session that has closed since the last call is replaced without a word.
    reconnects: bool,
}

pub struct Session {
    pub client: Client,
    statements: HashMap<&'static str, Statement>,
    _socket: JoinSet<Result<(), tokio_postgres::Error>>,
}

impl Connection {
    pub fn new(access: Arc<Access>) -> Self {
        Self { access, session: None, reconnects: true }
    }

    /// For a transaction that spans calls. Dropping it takes that back.
    pub fn for_transaction(access: Arc<Access>) -> Self {
        Self { reconnects: false, ..Self::new(access) }
    }

    /// `work` must see to its own time limits. If it fails, the session ends, and with it any transaction.
    pub fn run<T>(&mut self, work: impl AsyncFnOnce(&mut Session) -> Result<T>) -> Result<T> {
        let work = async {
            let mut session =
                match self.session.take().filter(|session| !self.reconnects || !session.client.is_closed()) {
                    Some(session) => session,
                    None => within(2 * self.access.lease, Session::open(&self.access)).await?,
                };
            let value = work(&mut session).await?;
            self.session = Some(session);
            Ok(value)
        };
        let runtime = RUNTIME.as_ref().map_err(|error| anyhow::anyhow!("cannot start a thread: {error}"))?;
        block_in_place(|| runtime.block_on(work))
    }

    /// For at most `limit`.
    pub fn wait(&self, limit: Duration, until: impl Future<Output = ()>) {
        if let Ok(runtime) = &*RUNTIME {
            let _ = runtime.block_on(async { tokio::time::timeout(limit, until).await });
        }
    }

    pub fn query(&mut self, text: &'static str, parameters: Parameters) -> Result<Vec<Row>> {
        let limit = self.access.lease;
        self.run(async |session| within(limit, session.query(text, parameters)).await)
    }
}

impl Session {
    async fn open(access: &Access) -> Result<Self> {
        let (client, socket) = access.config.connect(access.tls.clone()).await?;
        let mut task = JoinSet::new();
        task.spawn(socket);
        client.batch_execute(SETTINGS).await?;
        Ok(Self { client, statements: HashMap::new(), _socket: task })
    }

    pub async fn query(&mut self, text: &'static str, parameters: Parameters<'_>) -> Result<Vec<Row>> {
        if !self.statements.contains_key(text) {
            self.statements.insert(text, self.client.prepare(text).await?);
        }
        Ok(self.client.query(&self.statements[text], parameters).await?)
    }
}

pub async fn within<T, E: Into<anyhow::Error>>(limit: Duration, work: impl Future<Output = Result<T, E>>) -> Result<T> {
    tokio::time::timeout(limit, work).await.ok().context("it does not answer")?.map_err(Into::into)
}
