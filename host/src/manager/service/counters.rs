//! What is counted and timed as it happens. No label takes a user's text, so the code bounds the series.

use std::sync::LazyLock;
use std::time::Duration;

use prometheus::proto::MetricFamily;
use prometheus::{Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, Result};

use crate::model::contract::{CallResult, ErrorKind};
use crate::util::metrics::{MetricSet, options};

/// In seconds: from a commit on a fast disk to a boot.
const BUCKETS: [f64; 13] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0, 120.0, 600.0];
pub static COUNTED: LazyLock<Counted> = LazyLock::new(|| Counted::new().expect("the names are valid and distinct"));

pub struct Counted {
    metrics: MetricSet,
    requests: IntCounterVec,
    request_times: HistogramVec,
    calls: IntCounterVec,
    call_times: HistogramVec,
    commit_times: Histogram,
    failed_commits: IntCounter,
    events: IntCounterVec,
}

impl Counted {
    fn new() -> Result<Self> {
        let metrics = MetricSet::default();
        let counters = |name, help, labels: &[&str]| metrics.add(IntCounterVec::new(options(name, help), labels)?);
        let timed = |name, help| HistogramOpts::from(options(name, help)).buckets(BUCKETS.into());
        let times = |name, help, labels: &[&str]| metrics.add(HistogramVec::new(timed(name, help), labels)?);
        Ok(Self {
            requests: counters("http_requests_total", "Requests answered.", &["operation", "status"])?,
            request_times: times(
                "http_request_duration_seconds",
                "Until the answer begins, with any wait that was asked for.",
                &["operation"],
            )?,
            calls: counters(
                "calls_total",
                "Calls to the provider and the runtime.",
                &["backend", "method", "outcome"],
            )?,
            call_times: times(
                "call_duration_seconds",
                "Of calls to the provider and the runtime.",
                &["backend", "method"],
            )?,
            commit_times: metrics
                .add(Histogram::with_opts(timed("commit_duration_seconds", "Of the database's commits."))?)?,
            failed_commits: metrics
                .add(IntCounter::with_opts(options("commit_failures_total", "Commits that have failed."))?)?,
            events: counters("events_total", "Events that have become durable.", &["code"])?,
            metrics,
        })
    }

    pub fn request(&self, operation: &str, status: &str, took: Duration) {
        self.requests.with_label_values(&[operation, status]).inc();
        self.request_times.with_label_values(&[operation]).observe(took.as_secs_f64());
    }

    pub fn call<T>(&self, [backend, method]: [&str; 2], result: &CallResult<T>, took: Duration) {
        let outcome = match result.as_ref().map_err(|error| error.kind) {
            Ok(_) => "ok",
            Err(ErrorKind::Throttled) => "throttled",
            Err(ErrorKind::NoCapacity) => "no_capacity",
            Err(ErrorKind::NotFound) => "not_found",
            Err(ErrorKind::Fatal) => "fatal",
            Err(ErrorKind::Unknown) => "unknown",
        };
        self.calls.with_label_values(&[backend, method, outcome]).inc();
        self.call_times.with_label_values(&[backend, method]).observe(took.as_secs_f64());
    }

    pub fn commit(&self, has_failed: bool, took: Duration) {
        self.failed_commits.inc_by(has_failed.into());
        self.commit_times.observe(took.as_secs_f64());
    }

    pub fn event(&self, code: &str) {
        self.events.with_label_values(&[code]).inc();
    }

    pub fn gather(&self) -> Vec<MetricFamily> {
        self.metrics.gather()
    }
}
