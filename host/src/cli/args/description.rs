//! The flags that describe a cluster.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clap::{ArgGroup, Args};

use super::container::Container;
use super::placement::Placement;
use super::requirements;
use super::spark::{SparkFlags, SparkSettings};
use crate::config::read_toml;
use crate::manager::clusters::spec::ClusterSpec;
use crate::model::spec::{AutoscaleSpec, GroupSpec};
use crate::model::units::{Quantity, Span};
use crate::spark::{SparkSpec, WORKER};

#[derive(Args)]
#[command(group = ArgGroup::new("flags").multiple(true).conflicts_with("file"))]
pub struct Description {
    /// Read the cluster from a TOML file
    #[arg(short, long, value_name = "FILE")]
    pub file: Option<PathBuf>,
    /// How many containers, or Spark Workers [default: 1]
    #[arg(short = 'n', long, visible_alias = "workers", group = "flags", value_name = "N")]
    pub count: Option<u32>,
    /// Start once this many fit [default: all]
    #[arg(long, visible_alias = "min-workers", group = "flags", value_name = "N")]
    pub min_count: Option<u32>,
    #[command(flatten)]
    pub container: Container,
    #[command(flatten)]
    pub spark: SparkFlags,
    #[command(flatten)]
    pub settings: SparkSettings,
    #[command(flatten)]
    scaling: Scaling,
    #[command(flatten)]
    pub placement: Placement,
    /// Let the cluster span zones
    #[arg(long, group = "flags", help_heading = "Placement")]
    multi_zone: bool,
    /// Let the cluster span pools, and so zones
    #[arg(long, group = "flags", help_heading = "Placement")]
    multi_pool: bool,
    /// Let Berth replace its containers elsewhere, to save money [default: only Spark Workers]
    #[arg(long, group = "flags", help_heading = "Placement", value_name = "BOOL")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    movable: Option<bool>,
}

#[derive(Args)]
struct Scaling {
    /// Grow up to this many with the load, and shrink back to --min-count, or else --count
    #[arg(long, visible_alias = "max-workers", group = "flags", help_heading = "Autoscaling", value_name = "N")]
    max_count: Option<u32>,
    /// The load to follow: cpus, memory, backlog, or a name that you push [default for Spark: backlog]
    #[arg(long, group = "flags", requires = "max_count", help_heading = "Autoscaling", value_name = "NAME")]
    metric: Option<String>,
    /// The load that suits one container [default: 0.7 of its cpus or memory; 1 of its task slots]
    #[arg(long, group = "flags", requires = "max_count", help_heading = "Autoscaling", value_name = "N")]
    target: Option<Quantity>,
    /// Leave the count alone while the load is within this fraction of the target [default: 0.1]
    #[arg(long, group = "flags", requires = "max_count", help_heading = "Autoscaling", value_name = "N")]
    tolerance: Option<Quantity>,
    /// Grow only for a load that has lasted this long [default: 0s]
    #[arg(long, group = "flags", requires = "max_count", help_heading = "Autoscaling", value_name = "TIME")]
    up_window: Option<Span>,
    /// Shrink only once the load has been low for this long [default: 5m]
    #[arg(long, group = "flags", requires = "max_count", help_heading = "Autoscaling", value_name = "TIME")]
    down_window: Option<Span>,
    /// Stop the cluster once it has had no load for this long
    #[arg(long, group = "flags", help_heading = "Autoscaling", value_name = "TIME")]
    stop_after_idle: Option<Span>,
}

impl Scaling {
    fn to_spec(&self, min: u32) -> Option<AutoscaleSpec> {
        let Self { target, tolerance, up_window, down_window, .. } = *self;
        let metric = self.metric.clone().unwrap_or_default();
        Some(AutoscaleSpec { min, max: self.max_count?, metric, target, tolerance, up_window, down_window })
    }
}

impl Description {
    /// `command` is for a cluster that is not Spark's.
    pub fn to_spec(&self, command: &[String]) -> Result<ClusterSpec> {
        let mut spec = match &self.file {
            Some(path) => read_toml(path)?,
            None => self.spec_from_flags(command),
        };
        self.set_terms(&mut spec);
        match &mut spec.spark {
            Some(_) if !command.is_empty() => bail!("a Spark cluster takes no command; run one with `berth submit`"),
            Some(spark) => {
                self.settings.add_to(spark)?;
                spark.requirements.extend(requirements::read(&self.spark.requirements, &mut on_instances)?);
            }
            None => ensure!(!self.settings.are_given(), "Spark's settings need a [spark] table in the cluster's file"),
        }
        let secrets = self.container.secrets()?;
        let of_groups = spec.groups.iter_mut().map(|group| &mut group.secret_env);
        of_groups
            .chain(spec.spark.as_mut().map(|spark| &mut spark.secret_env))
            .for_each(|own| own.extend(secrets.clone()));
        Ok(spec)
    }

    /// The flags win over a file.
    pub fn set_terms(&self, spec: &mut ClusterSpec) {
        spec.tenant = self.container.tenant.clone().or(spec.tenant.take());
        spec.priority = self.container.priority.or(spec.priority);
    }

    fn spec_from_flags(&self, command: &[String]) -> ClusterSpec {
        let GroupSpec { resources, limits, best_effort, env, options, .. } = self.container.to_spec();
        let placement = self.placement.to_spec();
        let autoscale = self.scaling.to_spec(self.min_count.or(self.count).unwrap_or(1));
        let (count, min_count) = (self.count.or(autoscale.is_none().then_some(1)), self.min_count);

        let (multi_zone, movable, stop_after_idle) = (self.multi_zone, self.movable, self.scaling.stop_after_idle);
        let mut cluster =
            ClusterSpec { multi_zone, multi_pool: self.multi_pool, stop_after_idle, ..ClusterSpec::default() };
        if let Some(spark) = self.spark.to_spec().or_else(|| self.settings.are_given().then(SparkSpec::default)) {
            let (workers, min_workers, spark) = (count, min_count, SparkSpec { limits, best_effort, movable, ..spark });
            cluster.spark =
                Some(SparkSpec { workers, min_workers, resources, env, options, placement, autoscale, ..spark });
        } else {
            let (name, command) = (WORKER.to_owned(), command.to_vec());
            let plain = GroupSpec { name, command, limits, best_effort, movable, ..GroupSpec::default() };
            cluster.groups =
                vec![GroupSpec { count, min_count, resources, env, options, placement, autoscale, ..plain }];
        }
        cluster
    }
}

/// A cluster has no uploads.
fn on_instances(path: &Path) -> Result<String> {
    let advice = "give it to `berth submit`, or name it by a URL or by an absolute path that the instances have";
    ensure!(path.is_absolute(), "{} cannot be uploaded for a cluster; {advice}", path.display());
    Ok(path.display().to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_flags() {
        #[derive(clap::Parser)]
        struct Line {
            #[command(flatten)]
            description: Description,
        }
        let seeds = [
            "up -n 2 -m 2g --cpus 0.5 --resource disk=1g -e A=b --require disk=ssd,nvme --exclude gpu --priority -1",
            "up --spark --max-workers 4 --target 0.5 --down-window 5m --grace 10s --arch amd64",
        ];
        crate::util::fuzz::fuzz_cases(300, &seeds, |text| {
            let line = <Line as clap::Parser>::try_parse_from(text.split(' ')).ok();
            // A mutated name would lead to any file.
            let line =
                line.filter(|Line { description }| description.file.is_none() && !description.settings.are_given());
            let Some(Ok(spec)) = line.map(|line| line.description.to_spec(&[])) else { return false };
            assert_eq!(serde_json::from_value::<ClusterSpec>(serde_json::json!(spec)).unwrap(), spec);
            true
        });
    }
}
