//! What a client or the host asks of the manager. Each command is a batch of its own.

use berth_guest::Manager;
use berth_guest::wit::{
    Amount, FrameworkSpec, JobSpec, Measurement, Offer, Plan, Refusal, RunSpec, Sample, Survey, Transaction, Trial,
    Verdict,
};
use serde_json::Value;

use super::{Millis, SECOND, World, spec, workers};

/// Methods that pass their arguments on to the manager's methods of the same names.
macro_rules! forward {
    ($($name:ident($($argument:ident: $type:ty),*) -> $reply:ty;)*) => {$(
        pub fn $name(&mut self, $($argument: $type),*) -> $reply {
            self.batch(|manager, now| manager.$name(now, $($argument),*))
        }
    )*};
}

impl World {
    forward! {
        resize(cluster: &str, group: &str, count: u32) -> Result<(), Refusal>;
        stop(cluster: &str) -> Result<(), Refusal>;
        drain(instance: &str) -> Result<(), Refusal>;
        undrain(instance: &str) -> Result<(), Refusal>;
        release(instance: &str, drain: bool) -> Result<(), Refusal>;
        interrupt(instance: &str, notice: Millis) -> Result<(), Refusal>;
        resume_launches() -> Vec<String>;
        consolidate() -> Result<(), Refusal>;
        get_survey() -> Survey;
        report_pinned(cluster: &str, containers: &[String]) -> Result<(), Refusal>;
        resume_paused(name: Option<&str>) -> Result<Vec<String>, Refusal>;
        submit_run(spec: RunSpec) -> Result<(), Refusal>;
        cancel_run(name: &str) -> Result<(), Refusal>;
        submit_job(spec: JobSpec) -> Result<(), Refusal>;
        cancel_job(name: &str) -> Result<(), Refusal>;
        import_trials(tenant: Option<&str>, trials: Vec<Trial>) -> Result<u32, Refusal>;
        forget_workload(tenant: Option<&str>, workload: &str) -> Result<u32, Refusal>;
        commit(transaction: Transaction) -> Result<Vec<Verdict>, Refusal>;
        register(spec: FrameworkSpec) -> Result<(), Refusal>;
        unregister(name: &str) -> Result<(), Refusal>;
    }

    pub fn apply(&mut self, name: &str, body: Value, replace: bool) -> Result<(), Refusal> {
        self.batch(|manager, now| manager.apply(now, spec(name, body), replace))
    }

    #[track_caller]
    pub fn put(&mut self, name: &str, body: Value) {
        self.apply(name, body, false).unwrap();
    }

    /// Asks for `count` containers of 30 GiB.
    #[track_caller]
    pub fn up(&mut self, name: &str, count: u32) {
        self.put(name, workers(count));
    }

    #[track_caller]
    pub fn up_and_running(&mut self, name: &str, count: u32) {
        self.up(name, count);
        self.wait(name, "running");
    }

    #[track_caller]
    pub fn down(&mut self, name: &str) {
        self.stop(name).unwrap();
    }

    /// With no `advance`, since a plan changes nothing.
    pub fn plan(&mut self, name: &str, body: Value, replace: bool) -> Result<Plan, Refusal> {
        let (now, manager) = (self.now, self.manager_mut());
        let ticket = manager.begin_plan(now, spec(name, body), replace)?;
        loop {
            if let Some(plan) = manager.continue_plan(ticket)? {
                return Ok(plan);
            }
        }
    }

    /// For the group `worker`.
    #[track_caller]
    pub fn report(&mut self, cluster: &str, sample: Sample) {
        self.batch(|manager, now| manager.report_sample(now, cluster, "worker", sample)).unwrap();
    }

    /// Plays the host's sampler for a while. `gibibytes` says what a cluster's containers each use.
    pub fn measure_for(&mut self, time: Millis, gibibytes: impl Fn(&str) -> u64) {
        for _ in 0..time / SECOND {
            let due = self.batch(Manager::take_due);
            let measure = |container: String| {
                let value = gibibytes(&self.network.started[&container].1.cluster) << 10;
                let used = vec![Amount { name: "memory".to_owned(), value }];
                Measurement { container, used, extensions: Vec::new() }
            };
            let measured = due.into_iter().flat_map(|due| due.containers).map(measure).collect();
            self.batch(|manager, now| manager.report_usage(now, measured));
            self.run_for(SECOND);
        }
    }

    /// Those that were open before this call's own `advance`.
    #[track_caller]
    pub fn offers(&mut self, framework: &str) -> Vec<Offer> {
        self.batch(|manager, now| manager.take_offers(now, framework, None, u32::MAX)).unwrap()
    }

    #[track_caller]
    pub fn decline(&mut self, framework: &str, offers: &[Offer], filter: Millis) {
        let ids: Vec<_> = offers.iter().map(|offer| offer.id.clone()).collect();
        self.batch(|manager, now| manager.decline(now, framework, &ids, filter)).unwrap();
    }
}
