//! The exports that change something.

use super::manager::Manager;
use super::views::{consolidation, outside, plans};
use crate::base::Millis;
use crate::controllers::consolidation::pins;
use crate::controllers::containers::metering;
use crate::controllers::history::entries;
use crate::controllers::instances::disruptions;
use crate::controllers::outside::{frameworks, transactions};
use crate::controllers::workloads::{autoscaler, clusters, jobs, runs, validation};
use crate::controllers::{availability, restore};
use crate::model::wit::{
    Changes, ClusterSpec, DueInstance, FrameworkSpec, JobSpec, Measurement, Offer, Plan, Refusal, RunSpec, Sample,
    Transaction,
};
use crate::model::{CheckedSpec, refusal, wit};
use crate::scheduler::Preview;

const MOST_PREVIEWS: usize = 64;

impl Manager {
    pub fn apply(&mut self, now: Millis, spec: ClusterSpec, replace: bool) -> Result<(), Refusal> {
        let state = self.at(now);
        validation::check_cluster(state, spec, replace).map(|spec| clusters::update(state, spec))
    }

    pub fn resize(&mut self, now: Millis, cluster: &str, group: &str, count: u32) -> Result<(), Refusal> {
        let state = self.at(now);
        validation::check_resize(state, cluster, group, count).map(|spec| clusters::update(state, spec))
    }

    pub fn stop(&mut self, now: Millis, cluster: &str) -> Result<(), Refusal> {
        clusters::stop(self.at(now), cluster)
    }

    pub fn drain(&mut self, now: Millis, instance: &str) -> Result<(), Refusal> {
        disruptions::drain(self.at(now), instance)
    }

    pub fn undrain(&mut self, now: Millis, instance: &str) -> Result<(), Refusal> {
        disruptions::undrain(self.at(now), instance)
    }

    pub fn release(&mut self, now: Millis, instance: &str, drain: bool) -> Result<(), Refusal> {
        disruptions::release(self.at(now), instance, drain)
    }

    pub fn interrupt(&mut self, now: Millis, instance: &str, notice: Millis) -> Result<(), Refusal> {
        disruptions::interrupt(self.at(now), instance, notice)
    }

    pub fn resume_launches(&mut self, now: Millis) -> Vec<String> {
        availability::resume_launches(self.at(now))
    }

    pub fn resume_paused(&mut self, now: Millis, name: Option<&str>) -> Result<Vec<String>, Refusal> {
        restore::resume(self.at(now), name)
    }

    pub fn consolidate(&mut self, now: Millis) -> Result<(), Refusal> {
        self.at(now);
        self.controllers.reviews.hurry(&mut self.state)
    }

    pub fn report_pinned(&mut self, now: Millis, cluster: &str, containers: &[String]) -> Result<(), Refusal> {
        pins::report(self.at(now), cluster, containers)
    }

    /// It changes only the clock.
    pub fn get_survey(&mut self, now: Millis) -> wit::Survey {
        consolidation::survey(self.at(now))
    }

    pub fn begin_plan(&mut self, now: Millis, spec: ClusterSpec, replace: bool) -> Result<u64, Refusal> {
        validation::check_cluster(self.at(now), spec, replace).map(|spec| self.begin_preview(spec))
    }

    pub fn begin_resize_plan(&mut self, now: Millis, cluster: &str, group: &str, count: u32) -> Result<u64, Refusal> {
        validation::check_resize(self.at(now), cluster, group, count).map(|spec| self.begin_preview(spec))
    }

    fn begin_preview(&mut self, spec: CheckedSpec) -> u64 {
        self.last_preview += 1;
        // A ticket from before a restart must match nothing.
        let ticket = self.last_preview.wrapping_add(self.state.nonce().value & !u64::from(u32::MAX));
        self.previews.insert(ticket, Preview::new(&self.state, spec, self.controllers.provisioner.in_flight()));
        if self.previews.len() > MOST_PREVIEWS {
            self.previews.pop_first();
        }
        ticket
    }

    pub fn continue_plan(&mut self, ticket: u64) -> Result<Option<Plan>, Refusal> {
        let gone = || refusal::not_found("that plan was dropped, for newer ones or by a restart; ask again".to_owned());
        let preview = self.previews.get_mut(&ticket).ok_or_else(gone)?;
        let Some(forecast) = preview.advance(&self.state) else { return Ok(None) };
        let plan = plans::describe(&self.state, preview.groups(), forecast);
        self.previews.remove(&ticket);
        Ok(Some(plan))
    }

    pub fn submit_run(&mut self, now: Millis, spec: RunSpec) -> Result<(), Refusal> {
        runs::submit(self.at(now), spec)
    }

    pub fn cancel_run(&mut self, now: Millis, name: &str) -> Result<(), Refusal> {
        runs::cancel(self.at(now), name)
    }

    pub fn submit_job(&mut self, now: Millis, spec: JobSpec) -> Result<(), Refusal> {
        jobs::submit(self.at(now), spec)
    }

    pub fn cancel_job(&mut self, now: Millis, name: &str) -> Result<(), Refusal> {
        jobs::cancel(self.at(now), name)
    }

    pub fn report_sample(&mut self, now: Millis, cluster: &str, group: &str, sample: Sample) -> Result<(), Refusal> {
        autoscaler::report(self.at(now), cluster, group, sample)
    }

    pub fn take_due(&mut self, now: Millis) -> Vec<DueInstance> {
        self.at(now);
        self.controllers.metering.take_due(&mut self.state)
    }

    pub fn report_usage(&mut self, now: Millis, measurements: Vec<Measurement>) {
        metering::report_usage(self.at(now), measurements);
    }

    pub fn import_trials(
        &mut self,
        now: Millis,
        tenant: Option<&str>,
        trials: Vec<wit::Trial>,
    ) -> Result<u32, Refusal> {
        entries::import_trials(self.at(now), tenant, trials)
    }

    pub fn forget_workload(&mut self, now: Millis, tenant: Option<&str>, workload: &str) -> Result<u32, Refusal> {
        entries::forget_workload(self.at(now), tenant, workload)
    }

    pub fn read_changes(&mut self, tenant: Option<&str>, since: Option<&str>, limit: u32) -> Result<Changes, Refusal> {
        outside::read_changes(&mut self.state, tenant, since, limit as usize)
    }

    pub fn commit(&mut self, now: Millis, transaction: Transaction) -> Result<Vec<wit::Verdict>, Refusal> {
        self.at(now);
        transactions::commit(&mut self.state, &mut self.controllers.offers, transaction)
    }

    pub fn register(&mut self, now: Millis, spec: FrameworkSpec) -> Result<(), Refusal> {
        frameworks::register(self.at(now), spec).map(|()| self.controllers.offers.look_at_all())
    }

    pub fn unregister(&mut self, now: Millis, name: &str) -> Result<(), Refusal> {
        let name = frameworks::find_framework(self.at(now), name)?;
        self.controllers.offers.unsubscribe(&mut self.state, &name);
        self.state.remove_framework(&name);
        Ok(())
    }

    pub fn take_offers(
        &mut self,
        now: Millis,
        framework: &str,
        after: Option<&str>,
        limit: u32,
    ) -> Result<Vec<Offer>, Refusal> {
        let name = frameworks::find_framework(self.at(now), framework)?;
        frameworks::tenant_of_scheduler(&self.state, &name, None)?;
        self.controllers.offers.subscribe(&mut self.state, &name);
        let page = self.controllers.offers.page(&self.state, &name, after).take(limit as usize);
        Ok(page.map(|(instance, offer)| outside::offer(&self.state, instance, offer)).collect())
    }

    pub fn decline(&mut self, now: Millis, framework: &str, offers: &[String], filter: Millis) -> Result<(), Refusal> {
        let name = frameworks::find_framework(self.at(now), framework)?;
        self.controllers.offers.decline(&mut self.state, &name, offers, filter);
        Ok(())
    }
}
