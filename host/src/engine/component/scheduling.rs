//! The component's exports for jobs and outside schedulers. The WIT documents each.

use super::guest::{Refusable, Trap};
use super::session::Session;
use crate::model::contract::{
    Changes, FrameworkSpec, FrameworkStatus, JobSpec, JobStatus, Millis, Offer, TaskStatus, Transaction, Verdict,
};

impl Session<'_> {
    pub fn submit_job(&mut self, spec: &JobSpec) -> Refusable<()> {
        self.guest.call(|exports, store| exports.berth_manager_jobs().call_submit_job(store, self.now, spec))
    }

    pub fn cancel_job(&mut self, name: &str) -> Refusable<()> {
        self.guest.call(|exports, store| exports.berth_manager_jobs().call_cancel_job(store, self.now, name))
    }

    pub fn get_job(&mut self, name: &str) -> Result<Option<JobStatus>, Trap> {
        self.guest.call(|exports, store| exports.berth_manager_jobs().call_get_job(store, name))
    }

    pub fn list_jobs(
        &mut self,
        tenant: Option<&str>,
        ended: Option<bool>,
        after: Option<&str>,
        limit: u32,
    ) -> Result<Vec<JobStatus>, Trap> {
        self.guest
            .call(|exports, store| exports.berth_manager_jobs().call_list_jobs(store, tenant, ended, after, limit))
    }

    pub fn list_tasks(&mut self, job: &str, first: u32, limit: u32) -> Refusable<Vec<TaskStatus>> {
        self.guest.call(|exports, store| exports.berth_manager_jobs().call_list_tasks(store, job, first, limit))
    }

    pub fn read_changes(&mut self, tenant: Option<&str>, since: Option<&str>, limit: u32) -> Refusable<Changes> {
        self.guest
            .call(|exports, store| exports.berth_manager_shared_state().call_read_changes(store, tenant, since, limit))
    }

    pub fn commit(&mut self, transaction: &Transaction) -> Refusable<Vec<Verdict>> {
        self.guest.call(|exports, store| exports.berth_manager_shared_state().call_commit(store, self.now, transaction))
    }

    pub fn register(&mut self, spec: &FrameworkSpec) -> Refusable<()> {
        self.guest.call(|exports, store| exports.berth_manager_offers().call_register(store, self.now, spec))
    }

    pub fn unregister(&mut self, name: &str) -> Refusable<()> {
        self.guest.call(|exports, store| exports.berth_manager_offers().call_unregister(store, self.now, name))
    }

    pub fn list_frameworks(&mut self, tenant: Option<&str>) -> Result<Vec<FrameworkStatus>, Trap> {
        self.guest.call(|exports, store| exports.berth_manager_offers().call_list_frameworks(store, tenant))
    }

    pub fn take_offers(&mut self, framework: &str, after: Option<&str>, limit: u32) -> Refusable<Vec<Offer>> {
        self.guest.call(|exports, store| {
            exports.berth_manager_offers().call_take_offers(store, self.now, framework, after, limit)
        })
    }

    pub fn decline(&mut self, framework: &str, offers: &[String], filter: Millis) -> Refusable<()> {
        self.guest.call(|exports, store| {
            exports.berth_manager_offers().call_decline(store, self.now, framework, offers, filter)
        })
    }
}
