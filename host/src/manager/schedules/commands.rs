//! What users do with schedules. Each change must run in a task of its own, which a client cannot cut short.

use super::record::Record;
use super::registry::{Records, Schedules};
use super::spec::{Schedule, ScheduleSpec};
use crate::manager::access::{Caller, Owned};
use crate::manager::runs::Runs;
use crate::model::clock::wall_time;
use crate::model::contract::{Event, done_by};
use crate::model::error::{Error, invalid, refused};
use crate::model::names::check_name;
use crate::model::views::{Plan, is_final};

/// A slot's time is added to it, to name the run.
const LONGEST_NAME: usize = 42;
const MOST_OF_A_TENANT: usize = 1000;
const LARGEST_BYTES: usize = 256 << 10;

impl Owned for Record {
    const KIND: &'static str = "schedule";

    fn tenant(&self) -> &str {
        &self.tenant
    }
}

impl Schedules {
    /// Up to `limit` of those whose names sort after `after`.
    pub async fn list(&self, caller: &Caller, after: Option<String>, limit: usize) -> Result<Vec<Schedule>, Error> {
        let (records, mut page) = (self.records.lock().await, Vec::new());
        let wanted =
            records.iter().filter(|(name, record)| Some(*name) > after.as_ref() && caller.sees(&record.tenant));
        for (name, record) in wanted.take(limit).collect::<Vec<_>>() {
            page.push(self.view(name, record).await?);
        }
        Ok(page)
    }

    pub async fn get(&self, caller: &Caller, name: &str) -> Result<Schedule, Error> {
        self.view(name, caller.own(name, self.records.lock().await.get(name))?).await
    }

    /// Creates or replaces one. `runs` acts for the caller.
    pub async fn put(&self, runs: &Runs, name: &str, spec: ScheduleSpec) -> Result<Schedule, Error> {
        let (caller, now) = (&runs.manager.caller, wall_time());
        check(name, &spec)?;
        let (tenant, uploads) = match (&spec.run, &spec.job) {
            (Some(run), None) => runs.check(name, run.clone()).await?,
            (None, Some(job)) => (runs.manager.check_job(name, job)?, Vec::new()),
            _ => return Err(invalid("give either `run` or `job`".to_owned())),
        };
        let records = &mut *self.records.lock().await;
        let known = records.get(name);
        if known.is_some_and(|known| known.tenant != tenant) {
            return Err(Caller::taken::<Record>(name).into());
        }
        if known.is_none() && records.values().filter(|other| other.tenant == tenant).count() >= MOST_OF_A_TENANT {
            return Err(refused("limit", format!("tenant {tenant} has {MOST_OF_A_TENANT} schedules already")));
        }
        // A slot that is due stays so, unless the times have changed.
        let same_times =
            known.filter(|known| (&known.spec.cron, &known.spec.time_zone) == (&spec.cron, &spec.time_zone));
        let record = Record {
            tenant,
            is_restricted: caller.tenant().is_some(),
            uploads,
            is_paused: known.is_some_and(|known| known.is_paused),
            settled_until: same_times.map_or(now, |known| known.settled_until),
            pending: known.and_then(|known| known.pending.clone()),
            last: known.and_then(|known| known.last.clone()),
            is_overdue: false,
            error: None,
            restore: self.restore.clone(),
            spec,
        };
        self.on_behalf_of(name, &record)?;
        self.change(records, caller, "stored", name, record).await
    }

    /// The slots that pass while it is paused never run.
    pub async fn set_paused(&self, caller: &Caller, name: &str, is_paused: bool) -> Result<Schedule, Error> {
        let records = &mut *self.records.lock().await;
        let record = caller.own(name, records.get(name))?.clone();
        if record.is_paused == is_paused {
            return self.view(name, &record).await;
        }
        let record = Record {
            is_paused,
            is_overdue: false,
            pending: None,
            settled_until: record.settled_until.max(wall_time()),
            ..record
        };
        self.change(records, caller, if is_paused { "paused" } else { "resumed" }, name, record).await
    }

    /// What [`Self::trigger`] would reuse and launch.
    pub async fn plan(&self, caller: &Caller, name: &str) -> Result<Plan, Error> {
        let record = caller.own(name, self.records.lock().await.get(name))?.clone();
        let runs = self.on_behalf_of(name, &record)?;
        let mut plan = match record.spec.job {
            Some(job) => runs.manager.plan_job(job).await?,
            None => runs.plan(record.spec.run.unwrap_or_default()).await?,
        };
        plan.hide_victims(|tenant| caller.sees(tenant));
        Ok(plan)
    }

    /// Submits its work now, even if it is paused.
    pub async fn trigger(&self, caller: &Caller, name: &str) -> Result<Schedule, Error> {
        let (records, at) = (&mut *self.records.lock().await, wall_time());
        let record = caller.own(name, records.get(name))?.clone();
        let slot = self.slot(name, "%Y%m%d-%H%M%S", at).await?;
        let is_busy = self.last_work(&record).await?.is_some_and(|(_, state)| !is_final(&state));
        let last = record.last.as_ref().filter(|_| is_busy);
        if let Some(work) = record.pending.as_ref().map(|slot| &slot.name).or(last) {
            return Err(refused(
                "in-use",
                format!("schedule {name} is at work on {work}; wait for that, or cancel it"),
            ));
        }
        self.change(records, caller, "triggered", name, Record { pending: Some(slot), ..record }).await?;
        self.submit_pending(records, name).await?;
        self.view(name, &records[name]).await
    }

    /// What it has submitted goes on.
    pub async fn remove(&self, caller: &Caller, name: &str) -> Result<(), Error> {
        let records = &mut *self.records.lock().await;
        let event = audit(caller, "removed", name, caller.own(name, records.get(name))?);
        Ok(self.store(records, name, None, vec![event]).await?)
    }

    async fn change(
        &self,
        records: &mut Records,
        caller: &Caller,
        did: &str,
        name: &str,
        record: Record,
    ) -> Result<Schedule, Error> {
        let event = audit(caller, did, name, &record);
        self.store(records, name, Some(record), vec![event]).await?;
        self.view(name, &records[name]).await
    }
}

fn check(name: &str, spec: &ScheduleSpec) -> Result<(), Error> {
    check_name("schedule", name).map_err(|error| invalid(error.to_string()))?;
    let mistake = if name.len() > LONGEST_NAME {
        format!("a schedule's name can have {LONGEST_NAME} characters, and {name} has {}", name.len())
    } else if serde_json::json!(spec).to_string().len() > LARGEST_BYTES {
        format!("a schedule can have {} KiB; put what is large in files", LARGEST_BYTES >> 10)
    } else if spec.timetable().map_err(invalid)?.next_after(wall_time()).is_none() {
        format!("{:?} names a day that never comes", spec.cron)
    } else {
        return Ok(());
    };
    Err(invalid(mistake))
}

fn audit(caller: &Caller, did: &str, name: &str, record: &Record) -> Event {
    let event = record.event("command-schedule", format!("{} {did} schedule {name}", caller.name()));
    Event { extensions: vec![done_by(caller.name().to_owned())], ..event }
}
