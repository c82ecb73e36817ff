//! The flags that describe one container, whether it is a cluster's or a job's.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use clap::Args;

use crate::cli::global::variable;
use crate::model::spec::GroupSpec;
use crate::model::units::{Quantity, Resources, Size};

#[derive(Args)]
pub struct Container {
    /// Memory of each, such as 2g [default: the server's setting]
    #[arg(short, long, group = "flags", value_name = "SIZE")]
    memory: Option<Size>,
    /// CPUs of each
    #[arg(long, group = "flags", value_name = "N")]
    cpus: Option<Quantity>,
    /// Another resource of each, such as gpus=1 or disk=100g
    #[arg(long, group = "flags", value_name = "NAME=AMOUNT", value_parser = Resources::parse_entry)]
    resource: Vec<(String, u64)>,
    /// Set an environment variable
    #[arg(short, long, group = "flags", value_name = "NAME=VALUE", value_parser = variable)]
    env: Vec<(String, String)>,
    /// Pass on a variable of this shell, and hide its value in all output
    #[arg(long, value_name = "NAME")]
    secret_env: Vec<String>,
    /// The container image, for a runtime that has images
    #[arg(long, group = "flags")]
    image: Option<String>,
    /// Set an option of the runtime, such as mounts=/data:/data:ro
    #[arg(long, group = "flags", value_name = "NAME=VALUE", value_parser = variable)]
    option: Vec<(String, String)>,
    /// Whose it is [default: the token's tenant]
    #[arg(long, help_heading = "Sharing", value_name = "NAME")]
    pub tenant: Option<String>,
    /// A higher one goes first, and may preempt a lower one [default: 0]
    #[arg(long, help_heading = "Sharing", value_name = "N", allow_negative_numbers = true)]
    pub priority: Option<i32>,
    /// Let each use up to this much memory, while its instance has it to spare [default: --memory]
    #[arg(long, group = "flags", help_heading = "Sharing", value_name = "SIZE")]
    memory_limit: Option<Size>,
    /// The same for CPUs [default: --cpus]
    #[arg(long, group = "flags", help_heading = "Sharing", value_name = "N")]
    cpus_limit: Option<Quantity>,
    /// Run only in capacity that others leave unused, and give way when they need it
    #[arg(long, group = "flags", help_heading = "Sharing", conflicts_with_all = ["memory_limit", "cpus_limit"])]
    best_effort: bool,
}

impl Container {
    /// All but its secrets, with no name, count or command.
    pub fn to_spec(&self) -> GroupSpec {
        let image = self.image.clone().map(|image| ("image".to_owned(), image));
        GroupSpec {
            resources: Resources::from_flags(self.memory, self.cpus, &self.resource),
            limits: Resources::from_flags(self.memory_limit, self.cpus_limit, &[]),
            best_effort: self.best_effort,
            env: self.env.iter().cloned().collect(),
            options: self.option.iter().cloned().chain(image).collect(),
            ..GroupSpec::default()
        }
    }

    pub fn secrets(&self) -> Result<BTreeMap<String, String>> {
        let read = |name: &String| {
            ensure!(
                !name.contains('='),
                "--secret-env takes only a name, since others can read a command line; export the value first"
            );
            let value = std::env::var(name).ok().with_context(|| format!("--secret-env {name}: export it first"))?;
            Ok((name.clone(), value))
        };
        self.secret_env.iter().map(read).collect()
    }
}
