//! Submitting and cancelling a job. Whose it is gets checked in the same kernel request, so nothing can come between.

use super::spec::JobSpec;
use super::view::Job;
use crate::engine::component::{Session, Trap};
use crate::engine::store::EventReader;
use crate::manager::access::{AuditEntry, Caller};
use crate::manager::annotations::REQUEST;
use crate::manager::clusters::spec::ClusterSpec;
use crate::manager::{Manager, output, requests};
use crate::model::contract::{self, DEFAULT_TENANT, JobStatus, Refusal, property};
use crate::model::error::{Error, invalid};
use crate::model::file_name::Files;
use crate::model::names::CLUSTER_PREFIX;
use crate::model::output::{Leftovers, Output};
use crate::model::views::Plan;

impl Manager {
    /// Queues a job, or finds the one that the same request has queued before.
    pub async fn submit_job(&self, mut spec: JobSpec) -> Result<Job, Error> {
        let name =
            spec.name.take().map_or_else(|| spec.fresh_name(), Ok).map_err(|error| invalid(error.to_string()))?;
        let tenant = self.caller.claim(spec.tenant.take())?.unwrap_or_else(|| DEFAULT_TENANT.to_owned());
        let request = spec.fingerprint();
        let kept = requests::fact("job", &name, &spec);
        // It counts only for a new job: a repeated request finds its own even if the grants have changed since.
        let prepared = self.prepare_job(&name, &tenant, spec);

        let (caller, wanted) = (self.caller.clone(), name.clone());
        let submit = move |session: &mut Session| match (session.get_job(&wanted)?, &prepared) {
            (Some(known), _) if known.tenant != tenant => Ok(Err(Caller::taken::<JobStatus>(&wanted))),
            (Some(known), _) if !request.matches(property(&known.annotations, REQUEST)) => {
                let advice = "repeat that request exactly, or choose another name or key";
                let message = format!("the job {wanted} was submitted with a different request; {advice}");
                Ok(Err(Refusal::new("in-use", message)))
            }
            (Some(_), _) => Ok(Ok(())),
            (None, Err(refusal)) => Ok(Err(refusal.clone())),
            (None, Ok(job)) => Ok(session.submit_job(job)?.inspect(|()| {
                session.set_fact(kept.0.clone(), kept.1.clone());
                caller.audit(session, entry("submit", "submitted", &wanted, &tenant));
            })),
        };
        self.change_job(&name, submit).await
    }

    /// Refuses what the host can tell is wrong with a job. Returns its tenant.
    pub(crate) fn check_job(&self, name: &str, spec: &JobSpec) -> Result<String, Refusal> {
        let tenant = self.caller.claim(spec.tenant.clone())?.unwrap_or_else(|| DEFAULT_TENANT.to_owned());
        self.prepare_job(name, &tenant, spec.clone()).map(|_| tenant)
    }

    /// What submitting it would reuse and launch, if as many of its tasks as it allows were to run at once.
    pub(crate) async fn plan_job(&self, spec: JobSpec) -> Result<Plan, Error> {
        let tenant = self.caller.claim(spec.tenant.clone())?.unwrap_or_else(|| DEFAULT_TENANT.to_owned());
        let job = self.prepare_job("planned", &tenant, spec)?;
        let home = ClusterSpec::empty(tenant, job.priority).map_err(invalid)?;
        let mut plan = self.plan_work(home, job.tasks, job.template, job.placement).await?;
        job.max_instances.into_iter().for_each(|most| plan.limit_launches(most));
        Ok(plan)
    }

    /// Ends a job, unless its outcome is already known.
    pub async fn cancel_job(&self, name: &str) -> Result<Job, Error> {
        let (caller, wanted) = (self.caller.clone(), name.to_owned());
        let cancel = move |session: &mut Session| match caller.own(&wanted, session.get_job(&wanted)?) {
            Ok(job) if job.ended_at.is_none() => Ok(session.cancel_job(&wanted)?.inspect(|()| {
                caller.audit(session, entry("cancel", "cancelled", &wanted, &job.tenant));
            })),
            ended_or_missing => Ok(ended_or_missing.map(drop)),
        };
        self.ending().change_job(name, cancel).await
    }

    /// Runs a command, and answers with the job as that leaves it.
    async fn change_job(
        &self,
        name: &str,
        command: impl Fn(&mut Session) -> Result<Result<(), Refusal>, Trap> + Send + 'static,
    ) -> Result<Job, Error> {
        let job = name.to_owned();
        let (outcome, status) = self.handle.write_then_read(command, move |session| session.get_job(&job)).await?;
        outcome?;
        Ok(self.caller.own(name, status)?.into())
    }

    /// Also refuses what the caller is not granted, and what the runtime could never start.
    fn prepare_job(&self, name: &str, tenant: &str, spec: JobSpec) -> Result<contract::JobSpec, Refusal> {
        let invalid = |cause| Refusal::new("invalid", cause);
        self.caller.check_priority(spec.priority)?;
        let folder = spec.folder.as_ref().and_then(|folder| folder.usable_by(&self.runtime));
        let output =
            folder.map_or(Output::Forbidden(Leftovers::default()), |folder| output::in_subfolder(folder, name, false));
        let mut job = spec.into_contract(name, tenant, self.job_defaults, self.container_memory).map_err(invalid)?;
        self.check_grants(&job.template)?;

        output::attach(&mut job.template, Files::new(), output, &self.runtime);
        self.fit_to_pools(&job.template, false, &mut job.placement).map_err(invalid)?;
        Ok(job)
    }

    pub(crate) async fn request_of_job(&self, store: &EventReader, name: &str) -> Result<JobSpec, Error> {
        let tenant = Some(self.job(name).await?.tenant);
        Ok(JobSpec { tenant, ..requests::find(store, "job", name).await? })
    }
}

fn entry(command: &'static str, did: &str, job: &str, tenant: &str) -> AuditEntry {
    AuditEntry::in_cluster(command, format!("{did} job {job}"), format!("{CLUSTER_PREFIX}{job}"), tenant.to_owned())
}
