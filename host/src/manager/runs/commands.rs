//! Submitting and cancelling a run.

use std::collections::BTreeMap;

use super::again::KeptRun;
use super::queries::Runs;
use super::spec::RunSpec;
use super::view::Run;
use crate::manager::access::{AuditEntry, Caller};
use crate::manager::annotations::{APPLICATION, REQUEST, RUN_ALONE, SIZING, WORKLOAD, annotation};
use crate::manager::clusters::spec::ClusterSpec;
use crate::manager::output;
use crate::manager::requests;
use crate::model::attachments::Attachments;
use crate::model::contract::{
    self, ClusterStatus, DEFAULT_TENANT, Extension, Home, Property, Refusal, RunStatus, to_properties,
};
use crate::model::error::{Error, invalid, refused};
use crate::model::file_name::Files;
use crate::model::output::{Leftovers, Output};
use crate::model::spec::GroupSpec;
use crate::model::views::Plan;
use crate::spark::{SparkState, WORKER};
use crate::util::digest::Digest;

impl Runs {
    /// Queues a run, or finds the one that the same request has queued before.
    pub async fn submit(&self, mut spec: RunSpec) -> Result<Run, Error> {
        let name = match spec.name.take() {
            Some(name) => name,
            None => spec.fresh_name().map_err(|error| invalid(error.to_string()))?,
        };
        let (request, caller) = (spec.fingerprint(), &self.manager.caller);
        // First, because by now its cluster and its files may be gone.
        let (run, home) = (name.clone(), spec.cluster.clone());
        let known = self.manager.handle.read(move |session| Ok((session.get_run(&run)?, session.get_cluster(&home)?)));
        let (mut status, cluster) = known.await?;
        let cluster = cluster.filter(|cluster| caller.sees(&cluster.tenant));
        let tenant = self.settle_tenant(&mut spec, cluster.as_ref())?;
        if status.is_none() {
            let kept = requests::fact("run", &name, &KeptRun { spec: spec.clone(), uploader: self.uploader.clone() });
            let prepared = self.prepare(&name, &request.stored, spec, cluster).await?;
            self.enqueue(prepared, tenant.clone().unwrap_or_default(), kept).await?;
            status = self.manager.handle.run(&name).await?;
        }

        if status.as_ref().is_some_and(|run| !caller.sees(&run.tenant) || tenant.is_some_and(|own| own != run.tenant)) {
            return Err(Caller::taken::<RunStatus>(&name).into());
        }
        let status = caller.own(&name, status)?;
        if !request.matches(annotation(&status, REQUEST)) {
            let advice = "repeat that request exactly, files included, or choose another name or key";
            return Err(refused("in-use", format!("the run {name} was submitted with a different request; {advice}")));
        }
        Ok(self.view(status).await)
    }

    /// Refuses what the host can tell is wrong with a run. Returns its tenant, and what its uploads are stored under.
    pub async fn check(&self, name: &str, mut spec: RunSpec) -> Result<(String, Vec<Digest>), Error> {
        let cluster = self.manager.handle.cluster(&spec.cluster).await?;
        let cluster = cluster.filter(|cluster| self.manager.caller.sees(&cluster.tenant));
        let tenant = self.settle_tenant(&mut spec, cluster.as_ref())?.unwrap_or_default();
        let mut run = self.prepare(name, "", spec, cluster).await?;
        let uploads = Attachments::take(&mut run.template.extensions).map_err(invalid)?.uploads;
        Ok((tenant, uploads.into_values().collect()))
    }

    /// What submitting it would reuse and launch.
    pub async fn plan(&self, mut spec: RunSpec) -> Result<Plan, Error> {
        let cluster = self.manager.handle.cluster(&spec.cluster).await?;
        let cluster = cluster.filter(|cluster| self.manager.caller.sees(&cluster.tenant) && !cluster.has_ended());
        let tenant = self.settle_tenant(&mut spec, cluster.as_ref())?.unwrap_or_default();
        let priority = cluster.as_ref().map_or(0, |cluster| cluster.priority);
        let name = spec.fresh_name().map_err(|error| invalid(error.to_string()))?;
        let run = self.prepare(&name, "", spec, cluster).await?;
        let home = match run.home {
            Home::Ephemeral(cluster) => cluster,
            Home::Shared(_) => ClusterSpec::empty(tenant, priority).map_err(invalid)?,
        };
        self.manager.plan_work(home, 1, run.template, run.placement).await
    }

    /// `None` if it is for a cluster that does not exist.
    fn settle_tenant(&self, spec: &mut RunSpec, cluster: Option<&ClusterStatus>) -> Result<Option<String>, Refusal> {
        let Some(new) = &mut spec.ephemeral else { return Ok(cluster.map(|cluster| cluster.tenant.clone())) };
        let tenant = self.manager.caller.claim(new.tenant.take())?.unwrap_or_else(|| DEFAULT_TENANT.to_owned());
        Ok(Some(new.tenant.insert(tenant).clone()))
    }

    /// Does nothing if there is a run of that name by now.
    async fn enqueue(
        &self,
        run: contract::RunSpec,
        tenant: String,
        kept: (String, Option<String>),
    ) -> Result<(), Error> {
        let caller = self.manager.caller.clone();
        let submitted = self.manager.handle.write(move |session| {
            if session.get_run(&run.name)?.is_some() {
                return Ok(Ok(()));
            }
            let (Home::Shared(home) | Home::Ephemeral(contract::ClusterSpec { name: home, .. })) = &run.home;
            let allowed = match (&run.home, session.get_cluster(home)?) {
                (Home::Ephemeral(_), holder) => caller.check_name_is_free(holder.as_ref()),
                (Home::Shared(_), Some(cluster)) if cluster.tenant == tenant => caller.check_priority(cluster.priority),
                // It has ended since the run was fitted to it.
                (Home::Shared(_), _) => Err(no_cluster(&run.name, home)),
            };
            if allowed.is_err() {
                return Ok(allowed);
            }
            let outcome = session.submit_run(&run)?;
            Ok(outcome.inspect(|()| {
                session.set_fact(kept.0.clone(), kept.1.clone());
                let what = format!("submitted run {} to cluster {home}", run.name);
                caller.audit(session, AuditEntry::in_cluster("submit", what, home.clone(), tenant.clone()));
            }))
        });
        Ok(submitted.await??)
    }

    pub async fn cancel(&self, name: &str) -> Result<Run, Error> {
        let (caller, wanted) = (self.manager.caller.clone(), name.to_owned());
        let handle = self.manager.handle.ending(true);
        let cancelled = handle.write(move |session| {
            let run = match caller.own(&wanted, session.get_run(&wanted)?) {
                Ok(run) => run,
                Err(refusal) => return Ok(Err(refusal)),
            };
            let outcome = session.cancel_run(&wanted)?;
            if outcome.is_ok() && run.ended_at.is_none() {
                let entry =
                    AuditEntry::in_cluster("cancel", format!("cancelled run {wanted}"), run.cluster, run.tenant);
                caller.audit(session, entry);
            }
            Ok(outcome)
        });
        cancelled.await??;
        self.get(name).await
    }

    async fn prepare(
        &self,
        name: &str,
        request: &str,
        mut spec: RunSpec,
        shared: Option<ClusterStatus>,
    ) -> Result<contract::RunSpec, Error> {
        let manager = &self.manager;
        spec.inherit();
        let output = tokio::task::block_in_place(|| self.output_of(name, &spec));
        let application = spec.application().map_err(invalid)?.to_owned();
        let mut annotations = BTreeMap::from([(REQUEST.into(), request.into()), (APPLICATION.into(), application)]);
        annotations.extend(spec.workload.clone().map(|workload| (WORKLOAD.into(), workload)));
        annotations.extend(self.size_cluster(&mut spec).await?.map(|chosen| (SIZING.into(), chosen)));
        let (home, cluster_annotations) = self.home(name, &mut spec, shared).await?;
        let state = SparkState::of(&cluster_annotations);
        if let Some(state) = state.as_ref().filter(|_| spec.spark.is_some()) {
            annotations.extend(state.installation().to_annotations().map_err(invalid)?);
        }
        let base = match &spec.spark {
            Some(application) => manager.spark.driver(state.as_ref(), application, &spec.files, &spec.env, &output),
            None => Ok(state.unwrap_or_default().plain_group()),
        };
        let within = |cause: String| invalid(format!("cluster {}: {cause}", spec.cluster));
        let group = spec.container(base.map_err(within)?).into_contract(manager.container_memory).map_err(invalid)?;
        let contract::GroupSpec { mut template, mut placement, .. } = group;
        manager.check_grants(&template)?;

        output::attach(&mut template, self.stored_uploads(&spec.files)?, output, &manager.runtime);
        manager.fit_to_pools(&template, false, &mut placement).map_err(invalid)?;
        let (timeout, annotations) = (spec.timeout.map(|span| span.millis()), to_properties(&annotations));
        // A driver that has taken a Worker's capacity would wait for it for ever.
        let needs = spec.spark.is_some().then(|| Extension::text("needs-group", WORKER));
        let retries = spec.retries.map(|count| Extension::integer("retries", count.into()));
        Ok(contract::RunSpec {
            name: name.to_owned(),
            home,
            template,
            placement,
            timeout,
            annotations,
            extensions: needs.into_iter().chain(retries).collect(),
        })
    }

    /// What each is stored under. They must all be there.
    fn stored_uploads(&self, files: &Files) -> Result<Files, Error> {
        if !files.is_empty() {
            self.check_takes_files()?;
        }
        let stored = files.iter().map(|(name, digest)| {
            let key = self.upload_key(digest);
            let missing = || {
                invalid(format!(
                    "files: {name} has not been uploaded, or is no longer kept; PUT it to /v1/uploads/{digest}"
                ))
            };
            self.uploads.renew(&key).map(|_| (name.clone(), key)).ok_or_else(missing)
        });
        stored.collect()
    }

    fn output_of(&self, name: &str, spec: &RunSpec) -> Output {
        match spec.folder.as_ref().and_then(|folder| folder.usable_by(&self.manager.runtime)) {
            Some(folder) if spec.spark.is_some() || spec.files.is_empty() => Output::InFolder(folder.to_owned()),
            // A command finds its uploads in its working folder, as they were when it was submitted.
            Some(folder) => output::in_subfolder(folder, name, true),
            None => {
                let uploads = spec.files.keys().map(ToString::to_string).collect();
                Output::Forbidden(Leftovers { uploads, counts_folders: spec.spark.is_some() })
            }
        }
    }

    /// With that cluster's annotations.
    async fn home(
        &self,
        name: &str,
        spec: &mut RunSpec,
        shared: Option<ClusterStatus>,
    ) -> Result<(Home, Vec<Property>), Error> {
        let Some(mut cluster) = spec.ephemeral.take() else {
            let status = shared.ok_or_else(|| no_cluster(name, &spec.cluster))?;
            return Ok((Home::Shared(status.name), status.annotations));
        };
        let is_alone = cluster.groups.is_empty() && cluster.spark.is_none() && spec.spark.is_none();
        if is_alone {
            // The run is all that it holds, but a cluster must have a group.
            cluster.groups.push(spec.container(GroupSpec { count: Some(0), ..GroupSpec::default() }));
        }
        let mut cluster = self.manager.prepare(&spec.cluster, cluster).await?;
        cluster.annotations.extend(is_alone.then(|| Property { name: RUN_ALONE.to_owned(), value: String::new() }));
        let annotations = cluster.annotations.clone();
        Ok((Home::Ephemeral(cluster), annotations))
    }
}

fn no_cluster(run: &str, cluster: &str) -> Refusal {
    let advice = "create it first, or ask for an ephemeral one";
    Refusal::new("not-found", format!("there is no cluster named {cluster:?} for run {run}; {advice}"))
}
