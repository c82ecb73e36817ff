//! A set of metrics, whose names all begin with `berth_`.

use prometheus::core::Collector;
use prometheus::proto::MetricFamily;
use prometheus::{CounterVec, GaugeVec, Opts, Registry, Result};

#[derive(Default)]
pub struct MetricSet(Registry);

pub fn options(name: &str, help: &str) -> Opts {
    Opts::new(name, help).namespace("berth")
}

impl MetricSet {
    pub fn add<T: Collector + Clone + 'static>(&self, metric: T) -> Result<T> {
        self.0.register(Box::new(metric.clone())).map(|()| metric)
    }

    pub fn gauge(&self, name: &str, help: &str, value: f64) -> Result<()> {
        self.gauges(name, help, [], [([], value)])
    }

    /// Rows with the same labels are added up.
    pub fn gauges<'a, const N: usize>(
        &self,
        name: &str,
        help: &str,
        labels: [&str; N],
        rows: impl IntoIterator<Item = ([&'a str; N], f64)>,
    ) -> Result<()> {
        let family = self.add(GaugeVec::new(options(name, help), &labels)?)?;
        rows.into_iter().for_each(|(values, value)| family.with_label_values(&values).add(value));
        Ok(())
    }

    /// For totals that are kept elsewhere.
    pub fn counters<'a, const N: usize>(
        &self,
        name: &str,
        help: &str,
        labels: [&str; N],
        rows: impl IntoIterator<Item = ([&'a str; N], f64)>,
    ) -> Result<()> {
        let family = self.add(CounterVec::new(options(name, help), &labels)?)?;
        rows.into_iter().for_each(|(values, value)| family.with_label_values(&values).inc_by(value));
        Ok(())
    }

    pub fn gather(&self) -> Vec<MetricFamily> {
        self.0.gather()
    }
}
