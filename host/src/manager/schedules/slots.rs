//! Submits the slots that are due.
//!
//! A slot waits for the server to be up, and for the schedule's last work to end. If later slots come meanwhile, only
//! the latest runs.

use std::sync::Arc;
use std::time::Duration;

use super::record::{Record, Slot};
use super::registry::{Records, Schedules};
use crate::manager::jobs::JobSpec;
use crate::manager::runs::RunSpec;
use crate::model::clock::wall_time;
use crate::model::contract::Millis;
use crate::model::error::{Error, Unanswered, invalid};
use crate::model::timetable::instant;
use crate::model::views::is_final;
use crate::util::random;

const VARIABLE: &str = "BERTH_SCHEDULED_AT";
const MINUTE: Millis = 60_000;
/// While a slot waits.
const PAUSE: Millis = 1000;

impl Schedules {
    /// Until it is dropped. Slots go by the system's clock, which unlike Berth's counts the time of a suspension.
    pub async fn run(self: Arc<Self>) {
        loop {
            let names: Vec<String> = self.records.lock().await.keys().cloned().collect();
            let began = wall_time();
            for name in names {
                // If the manager cannot answer now, the next round will do.
                let _ = self.advance(&mut *self.records.lock().await, &name, began).await;
            }
            let waits = |record: &Record| record.pending.is_some() || record.is_overdue;
            let is_waiting = self.records.lock().await.values().any(waits);
            let next = if is_waiting { began + PAUSE } else { (began / MINUTE + 1) * MINUTE };
            tokio::time::sleep(Duration::from_millis(next.saturating_sub(wall_time()).min(MINUTE))).await;
        }
    }

    async fn advance(&self, records: &mut Records, name: &str, now: Millis) -> Result<(), Unanswered> {
        let Some(record) = records.get(name) else { return Ok(()) };
        if record.restore != self.restore {
            // The slots since the backup may well have run.
            let record = Record { restore: self.restore.clone(), settled_until: now, pending: None, ..record.clone() };
            return self.store(records, name, Some(record), Vec::new()).await;
        }
        if record.pending.is_none() && !record.is_paused {
            self.take_due_slot(records, name, now).await?;
        }
        self.submit_pending(records, name).await
    }

    async fn take_due_slot(&self, records: &mut Records, name: &str, now: Millis) -> Result<(), Unanswered> {
        let record = &records[name];
        let timetable = match record.spec.timetable() {
            Ok(timetable) => timetable,
            Err(cause) if record.error.as_ref() == Some(&cause) => return Ok(()),
            Err(cause) => return self.fail(records, name, cause).await,
        };
        let Some(at) = timetable.latest(record.settled_until, now) else { return Ok(()) };
        if let Some((kind, _)) = self.last_work(record).await?.filter(|(_, state)| !is_final(state)) {
            if record.is_overdue {
                return Ok(());
            }
            let (last, slot) = (record.last.as_deref().unwrap_or_default(), timetable.describe(at));
            let message = format!("{kind} {last} is overdue: the slot of schedule {name} at {slot} is waiting for it");
            let events = vec![record.event(&format!("{kind}-overdue"), message)];
            return self.store(records, name, Some(Record { is_overdue: true, ..record.clone() }), events).await;
        }
        let skipped = timetable.next_after(record.settled_until).filter(|first| *first < at).map(|first| {
            let (first, latest) = (timetable.describe(first), timetable.describe(at));
            record.event(
                "schedule-skipped",
                format!("schedule {name} skips its slots from {first} on, and runs that of {latest}"),
            )
        });
        let pending = Some(self.slot(name, "%Y%m%d-%H%M", at).await?);
        let record = Record { pending, settled_until: at, is_overdue: false, ..record.clone() };
        self.store(records, name, Some(record), Vec::from_iter(skipped)).await
    }

    /// Names are shared by all tenants, so another's work must not keep a slot from its own.
    pub(super) async fn slot(&self, schedule: &str, format: &str, at: Millis) -> Result<Slot, Unanswered> {
        let (handle, mut name) = (&self.runs.manager.handle, format!("{schedule}-{}", instant(at).strftime(format)));
        if handle.run(&name).await?.is_some() || handle.job(&name).await?.is_some() {
            name =
                format!("{name}-{}", random::hex::<2>().map_err(|error| Unanswered::Unavailable(error.to_string()))?);
        }
        Ok(Slot { name, at })
    }

    /// Safe to repeat, since the slot's name is the key of its work.
    pub(super) async fn submit_pending(&self, records: &mut Records, name: &str) -> Result<(), Unanswered> {
        let record = &records[name];
        let Some(slot) = &record.pending else { return Ok(()) };
        match self.submit(name, record, slot).await {
            Ok(()) => {
                let record = Record { pending: None, last: Some(slot.name.clone()), error: None, ..record.clone() };
                self.store(records, name, Some(record), Vec::new()).await
            }
            Err(Error::Refused(refusal)) => {
                let cause = format!("{} {} was refused: {}", record.spec.kind(), slot.name, refusal.message);
                self.fail(records, name, cause).await
            }
            Err(Error::Unanswered(Unanswered::Trapped(cause))) => self.fail(records, name, cause).await,
            Err(Error::Unanswered(unavailable)) => Err(unavailable),
        }
    }

    async fn submit(&self, name: &str, record: &Record, slot: &Slot) -> Result<(), Error> {
        let runs = self.on_behalf_of(name, record)?;
        let time = (VARIABLE.to_owned(), record.spec.timetable().map_err(invalid)?.describe(slot.at));
        if let Some(mut job) = record.spec.job.clone() {
            job.env.extend([time]);
            return runs.manager.submit_job(JobSpec { name: Some(slot.name.clone()), ..job }).await.map(drop);
        }
        let mut run = record.spec.run.clone().unwrap_or_default();
        run.env.extend([time]);
        let under_way = runs.list(Some(run.cluster.clone()), Some(false), None, u32::MAX).await?;
        let is_held = under_way.iter().any(|other| other.is_ephemeral && other.name != slot.name);
        match (runs.manager.handle.cluster(&run.cluster).await?, &run.ephemeral) {
            (Some(cluster), Some(_)) if is_held || cluster.state == "stopping" => {
                let news =
                    format!("run {} is submitted once the earlier cluster {} has stopped", slot.name, cluster.name);
                Err(Unanswered::Unavailable(news).into())
            }
            (Some(cluster), None) if cluster.tenant != record.tenant => {
                Err(invalid(format!("cluster {} is now another tenant's", cluster.name)))
            }
            _ => runs.submit(RunSpec { name: Some(slot.name.clone()), ..run }).await.map(drop),
        }
    }

    async fn fail(&self, records: &mut Records, name: &str, cause: String) -> Result<(), Unanswered> {
        let event = records[name].event("schedule-failed", format!("schedule {name} has failed: {cause}"));
        let record = Record { pending: None, error: Some(cause), ..records[name].clone() };
        self.store(records, name, Some(record), vec![event]).await
    }
}
