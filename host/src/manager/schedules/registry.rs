//! Holds the schedules, and keeps the store in step with them.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::Mutex;

use super::record::{self, PREFIX, Record};
use super::spec::Schedule;
use crate::config::Tenant;
use crate::config::data_dir::RESTORE;
use crate::engine::store::SqliteStore;
use crate::manager::access::{Caller, Role};
use crate::manager::runs::Runs;
use crate::model::contract::{DEFAULT_TENANT, Event};
use crate::model::error::{Error, Unanswered, invalid};

pub type Records = BTreeMap<String, Record>;

pub struct Schedules {
    /// Held from reading a record until its change is durable.
    pub(super) records: Mutex<Records>,
    pub(super) runs: Runs,
    pub(super) restore: Option<String>,
    tenants: BTreeMap<String, Tenant>,
}

impl Schedules {
    /// Before any upload is swept.
    pub fn load(runs: Runs, tenants: BTreeMap<String, Tenant>, store: &SqliteStore) -> anyhow::Result<Arc<Self>> {
        let records = record::load_all(store)?;
        records.iter().for_each(|(name, record)| runs.uploads.pin(name, record.uploads.clone()));
        Ok(Self { records: records.into(), runs, restore: store.fact(RESTORE)?, tenants }.into())
    }

    pub(super) async fn store(
        &self,
        records: &mut Records,
        name: &str,
        record: Option<Record>,
        events: Vec<Event>,
    ) -> Result<(), Unanswered> {
        let ends_things = record.as_ref().is_none_or(|record| record.is_paused);
        let manager = if ends_things { self.runs.manager.ending() } else { self.runs.manager.clone() };
        let text = record.as_ref().map(|record| serde_json::json!(record).to_string());
        manager.store_facts(vec![(format!("{PREFIX}{name}"), text)], events).await?;
        self.runs.uploads.pin(name, record.as_ref().map(|record| record.uploads.clone()).unwrap_or_default());
        records.remove(name);
        records.extend(record.map(|record| (name.to_owned(), record)));
        Ok(())
    }

    /// With the rights that its tenant has now, if a tenant has stored it.
    pub(super) fn on_behalf_of(&self, name: &str, record: &Record) -> Result<Runs, Error> {
        let tenant = &record.tenant;
        let grants = self.tenants.get(tenant).cloned();
        let grants = grants.or_else(|| (self.tenants.is_empty() || tenant == DEFAULT_TENANT).then(Tenant::default));
        let grants = grants.ok_or_else(|| invalid(format!("the configuration has no tenant {tenant}")))?;
        let role = if record.is_restricted { Role::Tenant } else { Role::Admin };
        let grants = record.is_restricted.then(|| (tenant.clone(), grants.into()));
        Ok(self.runs.on_behalf_of(Caller::new(format!("schedule {name}"), role, grants, None)))
    }

    /// The kind and the state of the work that it submitted last, if that is still kept.
    pub(super) async fn last_work(&self, record: &Record) -> Result<Option<(&'static str, String)>, Unanswered> {
        let Some(name) = &record.last else { return Ok(None) };
        // Its kind may have been changed since.
        let handle = &self.runs.manager.handle;
        let run = handle.run(name).await?.map(|run| ("run", run.tenant, run.state));
        let job = handle.job(name).await?.map(|job| ("job", job.tenant, job.state));
        Ok(run.into_iter().chain(job).find(|work| work.1 == record.tenant).map(|(kind, _, state)| (kind, state)))
    }

    pub(super) async fn view(&self, name: &str, record: &Record) -> Result<Schedule, Error> {
        let spec = &record.spec;
        let timetable = spec.timetable().ok().filter(|_| !record.is_paused);
        let program = spec.job.as_ref().map(|job| job.program());
        Ok(Schedule {
            name: name.to_owned(),
            tenant: record.tenant.clone(),
            cron: spec.cron.clone(),
            time_zone: spec.time_zone.as_deref().unwrap_or("UTC").to_owned(),
            kind: spec.kind().to_owned(),
            application: spec
                .run
                .as_ref()
                .and_then(|run| run.application().ok())
                .or(program)
                .unwrap_or_default()
                .to_owned(),
            paused: record.is_paused,
            next_at: timetable
                .and_then(|timetable| Some(timetable.describe(timetable.next_after(record.settled_until)?))),
            last: record.last.clone(),
            last_state: self.last_work(record).await?.map(|(_, state)| state),
            error: record.error.clone(),
        })
    }
}
