//! Keeps what was spent in each hour and each day, as facts of the host's.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::sync::Mutex;

use super::amounts::{Amounts, Reading, RunCost};
use super::report::{Breakdown, CostHistory};
use crate::engine::store::EventReader;
use crate::manager::annotations::{APPLICATION, WORKLOAD, annotation};
use crate::manager::gather::gather;
use crate::manager::runs::Runs;
use crate::model::clock::Clock;
use crate::model::contract::{Millis, RunStatus, integer_of};
use crate::model::error::{Error, Unanswered, invalid};
use crate::model::units::Span;

const HOUR: Millis = 3_600_000;
const DAY: Millis = 24 * HOUR;

/// The length of a period, and for how long such periods are kept.
const SERIES: [(Millis, Millis); 2] = [(HOUR, 2 * DAY), (DAY, 92 * DAY)];

const READING: &str = "spending/reading";
const CLOSING_TIME: Duration = Duration::from_secs(2);
const RETRY_AFTER: Duration = Duration::from_secs(60);

pub(crate) struct Ledger {
    runs: Runs,
    store: EventReader,
    clock: Clock,
    /// So that a report sees the periods and the reading of one commit.
    turn: Mutex<()>,
}

fn prefix(length: Millis) -> String {
    format!("spending/{length}/")
}

fn parse<T: DeserializeOwned>(text: &str) -> Result<T, Unanswered> {
    serde_json::from_str(text)
        .map_err(|error| Unanswered::Unavailable(format!("the record of spending is damaged: {error}")))
}

impl Ledger {
    pub fn new(runs: Runs, store: EventReader, clock: Clock) -> Self {
        Self { runs, store, clock, turn: Mutex::default() }
    }

    /// Until it is dropped.
    pub async fn keep(self: Arc<Self>) {
        loop {
            let closed =
                self.record(HOUR).await.inspect_err(|error| tracing::debug!("cannot record the spending: {error}"));
            tokio::time::sleep(closed.map_or(RETRY_AFTER, |at| self.clock.until(at - at % HOUR + HOUR))).await;
        }
    }

    /// Before a stop, so that what has been spent is not spread over the time that the server is down.
    pub async fn close(&self) {
        let _ = tokio::time::timeout(CLOSING_TIME, self.record(1)).await;
    }

    /// Takes a reading, unless the present period of this length has one. Returns the time of the latest.
    async fn record(&self, every: Millis) -> Result<Millis, Error> {
        let _permit = self.turn.lock().await;
        let before = self.last_reading().await?;
        if let Some(before) = before.as_ref().filter(|before| before.at / every >= self.clock.now() / every) {
            return Ok(before.at);
        }
        let now = self.read(Some(before.as_ref().map_or(Millis::MAX, |before| before.at))).await?;
        let mut facts = vec![(READING.to_owned(), Some(json!(now).to_string()))];
        // Nothing tells when a fleet's spending from before the first reading came about.
        if let Some(before) = before {
            let spent = now.since(&before);
            for (length, kept) in SERIES {
                let (name, oldest) =
                    (|start| format!("{}{start}", prefix(length)), now.at.saturating_sub(kept + length));
                let (mut periods, older) = self.periods(length, before.at - before.at % length).await?;
                spent.spread((before.at, now.at), length, &mut periods);
                facts.extend(older.into_iter().filter(|start| *start < oldest).map(|start| (name(start), None)));
                let text = |start, period: Amounts| {
                    (start >= oldest && period != Amounts::default()).then(|| json!(period).to_string())
                };
                facts.extend(periods.into_iter().map(|(start, period)| (name(start), text(start, period))));
            }
        }
        self.runs.manager.store_facts(facts, Vec::new()).await?;
        Ok(now.at)
    }

    /// Of one tenant, or of all.
    pub async fn report(
        &self,
        tenant: Option<&str>,
        since: Span,
        by: Breakdown,
        limit: usize,
    ) -> Result<CostHistory, Error> {
        let is_enough =
            |&(length, kept): &(Millis, Millis)| since.millis() <= kept && (by != Breakdown::Day || length == DAY);
        let (length, _) = SERIES
            .into_iter()
            .find(is_enough)
            .ok_or_else(|| invalid("since: spending is kept for 92 days".to_owned()))?;
        let _permit = self.turn.lock().await;
        let before = self.last_reading().await?;
        let now = self.read(before.as_ref().filter(|_| by == Breakdown::Workload).map(|before| before.at)).await?;
        let first = now.at.saturating_sub(since.millis()) / length * length;
        let (mut periods, _) = self.periods(length, first).await?;
        before.iter().for_each(|before| now.since(before).spread((before.at, now.at), length, &mut periods));
        let starts = (first..=now.at).step_by(length as usize);
        let periods: Vec<_> = starts.map(|start| (start, periods.remove(&start).unwrap_or_default())).collect();
        Ok(CostHistory::of(&periods, tenant, by, limit))
    }

    async fn facts(&self, prefix: String) -> Result<Vec<(String, String)>, Unanswered> {
        self.store.facts_under(prefix).await.map_err(|error| Unanswered::Unavailable(format!("{error:#}")))
    }

    async fn last_reading(&self) -> Result<Option<Reading>, Unanswered> {
        self.facts(READING.to_owned()).await?.first().map(|(_, text)| parse(text)).transpose()
    }

    /// Those from `first` on, and the starts of the others.
    async fn periods(
        &self,
        length: Millis,
        first: Millis,
    ) -> Result<(BTreeMap<Millis, Amounts>, Vec<Millis>), Unanswered> {
        let stored =
            self.facts(prefix(length)).await?.into_iter().filter_map(|(start, text)| Some((start.parse().ok()?, text)));
        let (wanted, older): (Vec<(Millis, _)>, _) = stored.partition(|(start, _)| *start >= first);
        let wanted =
            wanted.iter().map(|(start, text)| Ok((*start, parse(text)?))).collect::<Result<_, Unanswered>>()?;
        Ok((wanted, older.into_iter().map(|(start, _)| start).collect()))
    }

    /// With the runs that had not ended by `runs_since`, if that is given.
    async fn read(&self, runs_since: Option<Millis>) -> Result<Reading, Error> {
        // Before the runs are read, so that one that ends meanwhile is in the next reading too.
        let mut reading = Reading { at: self.clock.now(), ..Reading::default() };
        if let Some(since) = runs_since {
            let page_after =
                |last: Option<&RunStatus>, size| self.runs.list(None, None, last.map(|run| run.name.clone()), size);
            for run in
                gather(u32::MAX, page_after, |run| run.ended_at.is_none_or(|at| at >= since.min(reading.at))).await?
            {
                let workload =
                    annotation(&run, WORKLOAD).or(annotation(&run, APPLICATION)).cloned().unwrap_or_default();
                let amount = integer_of(&run.extensions, "cost").unwrap_or(0);
                let RunStatus { name, created_at, tenant, cluster, .. } = run;
                reading.runs.insert(name, RunCost { created_at, tenant, cluster, workload, amount });
            }
        }
        let bill = self.runs.manager.handle.bill(None).await?;
        for entry in bill.clusters {
            reading.clusters.entry(entry.tenant).or_default().insert(entry.cluster, entry.spend.amount);
        }
        Ok(Reading {
            earlier: bill.earlier,
            idle: bill.idle.amount,
            saved: integer_of(&bill.extensions, "saved").unwrap_or(0),
            ..reading
        })
    }
}
