//! The flags that only Spark clusters have.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::cli::global::variable;
use crate::cli::print;
use crate::model::units::{Size, Span};
use crate::spark::{Conf, Profile, SparkSpec, read_properties};

/// Spark's own settings.
#[derive(Args)]
pub struct SparkSettings {
    /// Set one of Spark's settings, such as spark.executor.memory=8g
    #[arg(short, long, help_heading = "Spark", value_name = "KEY=VALUE", value_parser = variable)]
    pub conf: Vec<(String, String)>,
    /// Read Spark's settings from a spark-defaults.conf; --conf wins over it
    #[arg(long, help_heading = "Spark", value_name = "FILE")]
    pub properties_file: Option<PathBuf>,
    /// Count spark.executor.pyspark.memory, as for an application in Python
    #[arg(long, help_heading = "Spark")]
    pub python: bool,
}

impl SparkSettings {
    pub fn read(&self) -> Result<Conf> {
        let from_file = self.properties_file.as_deref().map(read_properties).transpose()?;
        Ok(Conf(from_file.into_iter().flatten().chain(self.conf.iter().cloned()).collect()))
    }

    pub fn are_given(&self) -> bool {
        !self.conf.is_empty() || self.properties_file.is_some() || self.python
    }

    /// They win over those that the spec has.
    pub fn add_to(&self, spec: &mut SparkSpec) -> Result<()> {
        spec.conf.0.extend(self.read()?.0);
        spec.python |= self.python;
        // The server refuses what is wrong, and may give an executor more cores than a profile has by default.
        if let Ok(profile) = Profile::of(&spec.conf, spec.python) {
            profile.doubts(&spec.conf).iter().for_each(|doubt| print::note(&format!("warning: {doubt}")));
        }
        Ok(())
    }
}

#[derive(Args)]
pub struct SparkFlags {
    /// Run a standalone Spark Master and Workers; the other flags here imply it
    #[arg(long, group = "flags", help_heading = "Spark")]
    pub spark: bool,
    /// Add Spark Workers to this existing Master
    #[arg(long, group = "flags", help_heading = "Spark", value_name = "URL")]
    pub master: Option<String>,
    /// Give the Spark Master memory of its own
    #[arg(long, group = "flags", help_heading = "Spark", conflicts_with = "master", value_name = "SIZE")]
    pub master_memory: Option<Size>,
    /// Add a Spark Connect server, for notebooks
    #[arg(long, group = "flags", help_heading = "Spark")]
    pub connect: bool,
    /// With =false, switch Spark's RPC authentication and encryption off
    #[arg(long, group = "flags", help_heading = "Spark", value_name = "BOOL")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub authenticate: Option<bool>,
    /// Have applications write their event logs to this folder or URL
    #[arg(long, group = "flags", help_heading = "Spark", value_name = "URL")]
    pub event_log: Option<String>,
    /// How long a Worker that is to go may take to hand over its work [default: 10m]
    #[arg(long, group = "flags", help_heading = "Spark", value_name = "TIME")]
    pub grace: Option<Span>,
    /// Python packages for the driver and the executors: a requirements.txt, or a wheel
    #[arg(long, group = "flags", help_heading = "Spark", value_name = "FILE")]
    pub requirements: Vec<PathBuf>,
}

impl SparkFlags {
    /// `None` if no flag was given.
    pub fn to_spec(&self) -> Option<SparkSpec> {
        let Self { master_memory, connect, authenticate, grace, .. } = *self;
        let (master, event_log) = (self.master.clone(), self.event_log.clone());
        let spec = SparkSpec { master, master_memory, connect, authenticate, event_log, grace, ..SparkSpec::default() };
        (self.spark || !self.requirements.is_empty() || spec != SparkSpec::default()).then_some(spec)
    }
}
