//! Connects the WIT's exports and imports to a [`Manager`]. Nothing is decided here.

use std::cell::RefCell;

use super::manager::{Journal, Manager};
use crate::base::Millis;
use crate::model::wit::generated::berth::manager::{cloud_provider, instance_container, journal};
use crate::model::wit::generated::exports::berth::manager as exports;
use crate::model::wit::{
    Amount, Bill, CallError, Census, Changes, CheckResult, ClusterSpec, ClusterStatus, Config, ContainerStatus,
    DueInstance, Exit, Explanation, FleetStatus, FrameworkSpec, FrameworkStatus, Goal, HistoryEntry, InstanceStatus,
    JobSpec, JobStatus, ListedContainer, ListedInstance, Measurement, Offer, Offering, Plan, Recommendation, Refusal,
    RunSpec, RunStatus, Sample, SizingEvidence, StoredRecord, Survey, TaskStatus, TenantStatus, Transaction, Trial,
    Verdict, WatchedGroup,
};
use crate::model::{Answer, Output, Request};

/// Implements the `manager` world.
#[cfg_attr(not(target_arch = "wasm32"), allow(dead_code))]
struct Component;

#[cfg(target_arch = "wasm32")]
#[allow(unsafe_code)]
const _: () = {
    crate::model::wit::generated::export!(Component with_types_in crate::model::wit::generated);
};

/// Faster than the default, and most of the manager's work is small allocations.
#[cfg(target_arch = "wasm32")]
#[global_allocator]
static ALLOCATOR: talc::wasm::WasmDynamicTalc = talc::wasm::new_wasm_dynamic_allocator();

thread_local! {
    static JOURNAL: RefCell<Journal> = RefCell::default();
    static MANAGER: RefCell<Option<Manager>> = const { RefCell::new(None) };
}

fn with<T>(call: impl FnOnce(&mut Manager) -> T) -> T {
    MANAGER.with_borrow_mut(|manager| call(manager.as_mut().expect("`start` comes first")))
}

fn send(output: Output) {
    match output {
        Output::Put(key, value) => journal::put(key, value),
        Output::Delete(key) => journal::delete(key),
        Output::Event(event) => journal::append(&event),
        Output::Call(call, request) => match request {
            Request::Launch(request) => cloud_provider::launch(call, request),
            Request::AwaitInstance(id) => cloud_provider::await_instance(call, id),
            Request::Terminate(id) => cloud_provider::terminate(call, id),
            Request::ListInstances { owner } => cloud_provider::list_instances(call, owner),
            Request::Place(instance, container) => instance_container::place(call, instance, container),
            Request::AwaitReady(instance, id, probe) => instance_container::await_ready(call, instance, id, probe),
            Request::CheckLiveness(instance, id, probe, timeout) => {
                instance_container::check_liveness(call, instance, id, probe, *timeout)
            }
            Request::Signal(instance, id, signal) => instance_container::signal(call, instance, id, signal),
            Request::Unplace(instance, id) => instance_container::unplace(call, instance, id),
            Request::Inspect { instance, owner } => instance_container::inspect(call, instance, owner),
        },
    }
}

impl exports::control::Guest for Component {
    fn restore(records: Vec<StoredRecord>) -> Result<(), Refusal> {
        JOURNAL.with_borrow_mut(|journal| journal.restore(&records))
    }

    fn start(now: Millis, nonce: u64, config: Config) -> Result<(), Refusal> {
        assert!(MANAGER.with_borrow(Option::is_none), "`start` is called once");
        MANAGER.set(Some(Manager::start(JOURNAL.take(), now, nonce, config)?));
        Ok(())
    }

    fn advance(now: Millis) -> Millis {
        with(|manager| manager.advance(now, &mut send))
    }
}

impl exports::clusters::Guest for Component {
    fn apply(now: Millis, spec: ClusterSpec, replace: bool) -> Result<(), Refusal> {
        with(|manager| manager.apply(now, spec, replace))
    }

    fn resize(now: Millis, cluster: String, group: String, count: u32) -> Result<(), Refusal> {
        with(|manager| manager.resize(now, &cluster, &group, count))
    }

    fn stop(now: Millis, cluster: String) -> Result<(), Refusal> {
        with(|manager| manager.stop(now, &cluster))
    }

    fn get_cluster(name: String) -> Option<ClusterStatus> {
        with(|manager| manager.get_cluster(&name))
    }

    fn list_clusters(tenant: Option<String>, after: Option<String>, limit: u32) -> Vec<ClusterStatus> {
        with(|manager| manager.list_clusters(tenant.as_deref(), after.as_deref(), limit))
    }

    fn get_container(id: String) -> Option<ContainerStatus> {
        with(|manager| manager.get_container(&id))
    }

    fn list_containers(
        tenant: Option<String>,
        cluster: Option<String>,
        after: Option<String>,
        limit: u32,
    ) -> Result<Vec<ContainerStatus>, Refusal> {
        with(|manager| manager.list_containers(tenant.as_deref(), cluster.as_deref(), after.as_deref(), limit))
    }
}

impl exports::fleet::Guest for Component {
    fn get_fleet() -> FleetStatus {
        with(|manager| manager.get_fleet())
    }

    fn get_census() -> Census {
        with(|manager| manager.get_census())
    }

    fn list_instances(after: Option<String>, limit: u32) -> Result<Vec<InstanceStatus>, Refusal> {
        with(|manager| manager.list_instances(after.as_deref(), limit))
    }
}

impl exports::results::Guest for Component {
    fn launched(now: Millis, call: u64, ids: Vec<String>) {
        with(|manager| manager.succeeded(now, call, Answer::Launched(ids)));
    }

    fn booted(now: Millis, call: u64, address: String, measured: Vec<Amount>) {
        with(|manager| manager.succeeded(now, call, Answer::Booted(address, measured)));
    }

    fn listed(now: Millis, call: u64, instances: Vec<ListedInstance>) {
        with(|manager| manager.succeeded(now, call, Answer::Listed(instances)));
    }

    fn inspected(now: Millis, call: u64, containers: Vec<ListedContainer>) {
        with(|manager| manager.succeeded(now, call, Answer::Inspected(containers)));
    }

    fn checked(now: Millis, call: u64, outcome: CheckResult) {
        with(|manager| manager.succeeded(now, call, Answer::Checked(outcome)));
    }

    fn done(now: Millis, call: u64) {
        with(|manager| manager.succeeded(now, call, Answer::Done));
    }

    fn failed(now: Millis, call: u64, error: CallError) {
        with(|manager| manager.failed(now, call, error));
    }

    fn container_exited(now: Millis, container_id: String, exit: Exit) {
        with(|manager| manager.container_exited(now, &container_id, exit));
    }
}

impl exports::operator::Guest for Component {
    fn drain(now: Millis, id: String) -> Result<(), Refusal> {
        with(|manager| manager.drain(now, &id))
    }

    fn undrain(now: Millis, id: String) -> Result<(), Refusal> {
        with(|manager| manager.undrain(now, &id))
    }

    fn release(now: Millis, id: String, drain: bool) -> Result<(), Refusal> {
        with(|manager| manager.release(now, &id, drain))
    }

    fn resume_launches(now: Millis) -> Vec<String> {
        with(|manager| manager.resume_launches(now))
    }

    fn resume_paused(now: Millis, name: Option<String>) -> Result<Vec<String>, Refusal> {
        with(|manager| manager.resume_paused(now, name.as_deref()))
    }
}

impl exports::planning::Guest for Component {
    fn begin_plan(now: Millis, spec: ClusterSpec, replace: bool) -> Result<u64, Refusal> {
        with(|manager| manager.begin_plan(now, spec, replace))
    }

    fn continue_plan(ticket: u64) -> Result<Option<Plan>, Refusal> {
        with(|manager| manager.continue_plan(ticket))
    }

    fn explain(name: String) -> Result<Vec<Explanation>, Refusal> {
        with(|manager| manager.explain(&name))
    }
}

impl exports::runs::Guest for Component {
    fn submit_run(now: Millis, spec: RunSpec) -> Result<(), Refusal> {
        with(|manager| manager.submit_run(now, spec))
    }

    fn cancel_run(now: Millis, name: String) -> Result<(), Refusal> {
        with(|manager| manager.cancel_run(now, &name))
    }

    fn get_run(name: String) -> Option<RunStatus> {
        with(|manager| manager.get_run(&name))
    }

    fn list_runs(
        tenant: Option<String>,
        cluster: Option<String>,
        ended: Option<bool>,
        after: Option<String>,
        limit: u32,
    ) -> Vec<RunStatus> {
        with(|manager| manager.list_runs(tenant.as_deref(), cluster.as_deref(), ended, after.as_deref(), limit))
    }
}

impl exports::elasticity::Guest for Component {
    fn list_watched() -> Vec<WatchedGroup> {
        with(|manager| manager.list_watched())
    }

    fn report_sample(now: Millis, cluster: String, group: String, sample: Sample) -> Result<(), Refusal> {
        with(|manager| manager.report_sample(now, &cluster, &group, sample))
    }

    fn interrupt(now: Millis, id: String, notice: Millis) -> Result<(), Refusal> {
        with(|manager| manager.interrupt(now, &id, notice))
    }
}

impl exports::costs::Guest for Component {
    fn get_bill(now: Millis) -> Bill {
        with(|manager| manager.get_bill(now))
    }
}

impl exports::consolidation::Guest for Component {
    fn get_survey(now: Millis) -> Survey {
        with(|manager| manager.get_survey(now))
    }

    fn consolidate(now: Millis) -> Result<(), Refusal> {
        with(|manager| manager.consolidate(now))
    }

    fn report_pinned(now: Millis, cluster: String, containers: Vec<String>) -> Result<(), Refusal> {
        with(|manager| manager.report_pinned(now, &cluster, &containers))
    }
}

impl exports::inspection::Guest for Component {
    fn get_instance(id: String) -> Result<(InstanceStatus, Vec<ContainerStatus>), Refusal> {
        with(|manager| manager.get_instance(&id))
    }

    fn begin_resize_plan(now: Millis, cluster: String, group: String, count: u32) -> Result<u64, Refusal> {
        with(|manager| manager.begin_resize_plan(now, &cluster, &group, count))
    }
}

impl exports::sharing::Guest for Component {
    fn list_tenants(now: Millis, name: Option<String>) -> Vec<TenantStatus> {
        with(|manager| manager.list_tenants(now, name.as_deref()))
    }
}

impl exports::usage::Guest for Component {
    fn take_due(now: Millis) -> Vec<DueInstance> {
        with(|manager| manager.take_due(now))
    }

    fn report_usage(now: Millis, measurements: Vec<Measurement>) {
        with(|manager| manager.report_usage(now, measurements));
    }
}

impl exports::jobs::Guest for Component {
    fn submit_job(now: Millis, spec: JobSpec) -> Result<(), Refusal> {
        with(|manager| manager.submit_job(now, spec))
    }

    fn cancel_job(now: Millis, name: String) -> Result<(), Refusal> {
        with(|manager| manager.cancel_job(now, &name))
    }

    fn get_job(name: String) -> Option<JobStatus> {
        with(|manager| manager.get_job(&name))
    }

    fn list_jobs(tenant: Option<String>, ended: Option<bool>, after: Option<String>, limit: u32) -> Vec<JobStatus> {
        with(|manager| manager.list_jobs(tenant.as_deref(), ended, after.as_deref(), limit))
    }

    fn list_tasks(job: String, first: u32, limit: u32) -> Result<Vec<TaskStatus>, Refusal> {
        with(|manager| manager.list_tasks(&job, first, limit))
    }
}

impl exports::shared_state::Guest for Component {
    fn read_changes(tenant: Option<String>, since: Option<String>, limit: u32) -> Result<Changes, Refusal> {
        with(|manager| manager.read_changes(tenant.as_deref(), since.as_deref(), limit))
    }

    fn commit(now: Millis, transaction: Transaction) -> Result<Vec<Verdict>, Refusal> {
        with(|manager| manager.commit(now, transaction))
    }
}

impl exports::offers::Guest for Component {
    fn register(now: Millis, spec: FrameworkSpec) -> Result<(), Refusal> {
        with(|manager| manager.register(now, spec))
    }

    fn unregister(now: Millis, name: String) -> Result<(), Refusal> {
        with(|manager| manager.unregister(now, &name))
    }

    fn list_frameworks(tenant: Option<String>) -> Vec<FrameworkStatus> {
        with(|manager| manager.list_frameworks(tenant.as_deref()))
    }

    fn take_offers(now: Millis, framework: String, after: Option<String>, limit: u32) -> Result<Vec<Offer>, Refusal> {
        with(|manager| manager.take_offers(now, &framework, after.as_deref(), limit))
    }

    fn decline(now: Millis, framework: String, offers: Vec<String>, filter: Millis) -> Result<(), Refusal> {
        with(|manager| manager.decline(now, &framework, &offers, filter))
    }
}

impl exports::sizing::Guest for Component {
    fn recommend(history: Vec<Trial>, catalog: Vec<Offering>, goal: Goal) -> Result<Recommendation, Refusal> {
        Manager::recommend(&history, catalog, &goal)
    }
}

impl exports::history::Guest for Component {
    fn import_trials(now: Millis, tenant: Option<String>, trials: Vec<Trial>) -> Result<u32, Refusal> {
        with(|manager| manager.import_trials(now, tenant.as_deref(), trials))
    }

    fn forget_workload(now: Millis, tenant: Option<String>, workload: String) -> Result<u32, Refusal> {
        with(|manager| manager.forget_workload(now, tenant.as_deref(), &workload))
    }

    fn list_history(tenant: Option<String>, workload: Option<String>, after: u64, limit: u32) -> Vec<HistoryEntry> {
        with(|manager| manager.list_history(tenant.as_deref(), workload.as_deref(), after, limit))
    }

    fn get_evidence(tenant: Option<String>) -> Result<SizingEvidence, Refusal> {
        with(|manager| manager.get_evidence(tenant.as_deref()))
    }
}
