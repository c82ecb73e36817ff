//! The one door to the component: every command and query goes through a [`Session`], which the kernel hands out.

use super::guest::{Guest, Refusable, Trap};
use crate::model::contract::{
    Bill, Census, ClusterSpec, ClusterStatus, ContainerStatus, DueInstance, Event, Explanation, FleetStatus,
    InstanceStatus, Measurement, Millis, Plan, Refusal, RunSpec, RunStatus, Sample, Survey, TenantStatus, WatchedGroup,
};

/// The component at one instant. It has a method for each export, which the WIT documents.
pub struct Session<'a> {
    pub(super) guest: &'a mut Guest,
    pub(super) now: Millis,
}

impl<'a> Session<'a> {
    pub(in crate::engine) fn new(guest: &'a mut Guest, now: Millis) -> Self {
        Self { guest, now }
    }

    pub fn now(&self) -> Millis {
        self.now
    }

    /// A guest never gives memory back, so this is also its peak.
    pub fn memory_bytes(&self) -> usize {
        self.guest.memory_bytes()
    }

    /// Adds an event of the host's own to what the present command commits.
    pub(crate) fn record(&mut self, event: Event) {
        self.guest.writes().events.push(event);
    }

    /// Stores one of the host's own facts with the present command, or deletes it.
    pub(crate) fn set_fact(&mut self, name: String, value: Option<String>) {
        self.guest.writes().facts.push((name, value));
    }

    pub fn apply(&mut self, spec: &ClusterSpec, replace: bool) -> Refusable<()> {
        self.guest.call(|exports, store| exports.berth_manager_clusters().call_apply(store, self.now, spec, replace))
    }

    pub fn resize(&mut self, cluster: &str, group: &str, count: u32) -> Refusable<()> {
        self.guest
            .call(|exports, store| exports.berth_manager_clusters().call_resize(store, self.now, cluster, group, count))
    }

    pub fn stop(&mut self, cluster: &str) -> Refusable<()> {
        self.guest.call(|exports, store| exports.berth_manager_clusters().call_stop(store, self.now, cluster))
    }

    pub fn drain(&mut self, id: &str) -> Refusable<()> {
        self.guest.call(|exports, store| exports.berth_manager_operator().call_drain(store, self.now, id))
    }

    pub fn undrain(&mut self, id: &str) -> Refusable<()> {
        self.guest.call(|exports, store| exports.berth_manager_operator().call_undrain(store, self.now, id))
    }

    pub fn release(&mut self, id: &str, drain: bool) -> Refusable<()> {
        self.guest.call(|exports, store| exports.berth_manager_operator().call_release(store, self.now, id, drain))
    }

    pub fn resume_launches(&mut self) -> Result<Vec<String>, Trap> {
        self.guest.call(|exports, store| exports.berth_manager_operator().call_resume_launches(store, self.now))
    }

    pub fn resume_paused(&mut self, name: Option<&str>) -> Result<Result<Vec<String>, Refusal>, Trap> {
        self.guest.call(|exports, store| exports.berth_manager_operator().call_resume_paused(store, self.now, name))
    }

    pub fn get_cluster(&mut self, name: &str) -> Result<Option<ClusterStatus>, Trap> {
        self.guest.call(|exports, store| exports.berth_manager_clusters().call_get_cluster(store, name))
    }

    pub fn list_clusters(
        &mut self,
        tenant: Option<&str>,
        after: Option<&str>,
        limit: u32,
    ) -> Result<Vec<ClusterStatus>, Trap> {
        self.guest
            .call(|exports, store| exports.berth_manager_clusters().call_list_clusters(store, tenant, after, limit))
    }

    pub fn get_container(&mut self, id: &str) -> Result<Option<ContainerStatus>, Trap> {
        self.guest.call(|exports, store| exports.berth_manager_clusters().call_get_container(store, id))
    }

    pub fn list_containers(
        &mut self,
        tenant: Option<&str>,
        cluster: Option<&str>,
        after: Option<&str>,
        limit: u32,
    ) -> Refusable<Vec<ContainerStatus>> {
        self.guest.call(|exports, store| {
            exports.berth_manager_clusters().call_list_containers(store, tenant, cluster, after, limit)
        })
    }

    pub fn get_fleet(&mut self) -> Result<FleetStatus, Trap> {
        self.guest.call(|exports, store| exports.berth_manager_fleet().call_get_fleet(store))
    }

    pub fn get_census(&mut self) -> Result<Census, Trap> {
        self.guest.call(|exports, store| exports.berth_manager_fleet().call_get_census(store))
    }

    pub fn list_instances(&mut self, after: Option<&str>, limit: u32) -> Refusable<Vec<InstanceStatus>> {
        self.guest.call(|exports, store| exports.berth_manager_fleet().call_list_instances(store, after, limit))
    }

    pub fn begin_plan(&mut self, spec: &ClusterSpec, replace: bool) -> Refusable<u64> {
        self.guest
            .call(|exports, store| exports.berth_manager_planning().call_begin_plan(store, self.now, spec, replace))
    }

    pub fn get_instance(&mut self, id: &str) -> Refusable<(InstanceStatus, Vec<ContainerStatus>)> {
        self.guest.call(|exports, store| exports.berth_manager_inspection().call_get_instance(store, id))
    }

    pub fn begin_resize_plan(&mut self, cluster: &str, group: &str, count: u32) -> Refusable<u64> {
        self.guest.call(|exports, store| {
            exports.berth_manager_inspection().call_begin_resize_plan(store, self.now, cluster, group, count)
        })
    }

    pub fn continue_plan(&mut self, ticket: u64) -> Refusable<Option<Plan>> {
        self.guest.call(|exports, store| exports.berth_manager_planning().call_continue_plan(store, ticket))
    }

    pub fn explain(&mut self, name: &str) -> Refusable<Vec<Explanation>> {
        self.guest.call(|exports, store| exports.berth_manager_planning().call_explain(store, name))
    }

    pub fn submit_run(&mut self, spec: &RunSpec) -> Refusable<()> {
        self.guest.call(|exports, store| exports.berth_manager_runs().call_submit_run(store, self.now, spec))
    }

    pub fn cancel_run(&mut self, name: &str) -> Refusable<()> {
        self.guest.call(|exports, store| exports.berth_manager_runs().call_cancel_run(store, self.now, name))
    }

    pub fn get_run(&mut self, name: &str) -> Result<Option<RunStatus>, Trap> {
        self.guest.call(|exports, store| exports.berth_manager_runs().call_get_run(store, name))
    }

    pub fn list_runs(
        &mut self,
        tenant: Option<&str>,
        cluster: Option<&str>,
        ended: Option<bool>,
        after: Option<&str>,
        limit: u32,
    ) -> Result<Vec<RunStatus>, Trap> {
        self.guest.call(|exports, store| {
            exports.berth_manager_runs().call_list_runs(store, tenant, cluster, ended, after, limit)
        })
    }

    pub fn list_watched(&mut self) -> Result<Vec<WatchedGroup>, Trap> {
        self.guest.call(|exports, store| exports.berth_manager_elasticity().call_list_watched(store))
    }

    pub fn report_sample(&mut self, cluster: &str, group: &str, sample: &Sample) -> Refusable<()> {
        self.guest.call(|exports, store| {
            exports.berth_manager_elasticity().call_report_sample(store, self.now, cluster, group, sample)
        })
    }

    pub fn interrupt(&mut self, id: &str, notice: Millis) -> Refusable<()> {
        self.guest.call(|exports, store| exports.berth_manager_elasticity().call_interrupt(store, self.now, id, notice))
    }

    pub fn get_bill(&mut self) -> Result<Bill, Trap> {
        self.guest.call(|exports, store| exports.berth_manager_costs().call_get_bill(store, self.now))
    }

    pub fn get_survey(&mut self) -> Result<Survey, Trap> {
        self.guest.call(|exports, store| exports.berth_manager_consolidation().call_get_survey(store, self.now))
    }

    pub fn consolidate(&mut self) -> Refusable<()> {
        self.guest.call(|exports, store| exports.berth_manager_consolidation().call_consolidate(store, self.now))
    }

    pub fn report_pinned(&mut self, cluster: &str, containers: &[String]) -> Refusable<()> {
        self.guest.call(|exports, store| {
            exports.berth_manager_consolidation().call_report_pinned(store, self.now, cluster, containers)
        })
    }

    pub fn list_tenants(&mut self, name: Option<&str>) -> Result<Vec<TenantStatus>, Trap> {
        self.guest.call(|exports, store| exports.berth_manager_sharing().call_list_tenants(store, self.now, name))
    }

    pub fn take_due(&mut self) -> Result<Vec<DueInstance>, Trap> {
        self.guest.call(|exports, store| exports.berth_manager_usage().call_take_due(store, self.now))
    }

    pub fn report_usage(&mut self, measurements: &[Measurement]) -> Result<(), Trap> {
        self.guest.call(|exports, store| exports.berth_manager_usage().call_report_usage(store, self.now, measurements))
    }
}
