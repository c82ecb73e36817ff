//! The arguments of `berth run`.

use anyhow::Result;
use clap::{ArgGroup, Args};

use crate::cli::args::{Container, Placement, ServiceFlags};
use crate::cli::schedules::ScheduleFlags;
use crate::manager::jobs::JobSpec;
use crate::model::ranking::Ranking;
use crate::model::spec::GroupSpec;
use crate::model::units::Span;

#[derive(Args)]
#[command(group = ArgGroup::new("flags").multiple(true))]
pub struct Run {
    /// What each task runs
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<String>,
    /// How many tasks [default: 1]
    #[arg(short = 'n', long, value_name = "N")]
    tasks: Option<u32>,
    /// Name the job; the same request with the same name finds it again, even once it has ended
    #[arg(long, visible_alias = "key", value_parser = crate::cli::args::names::name)]
    name: Option<String>,
    /// Wait until it has ended, and exit with its status; Ctrl-C leaves it running
    #[arg(long, conflicts_with = "schedule")]
    pub wait: bool,
    /// Wait, and print its tasks' output meanwhile
    #[arg(long, conflicts_with = "schedule")]
    pub logs: bool,
    /// Start a task that has failed again, up to this many times [default: 2]
    #[arg(long, value_name = "N")]
    retries: Option<u32>,
    /// Count an attempt at a task as failed once it has run for this long
    #[arg(long, value_name = "TIME")]
    task_timeout: Option<Span>,
    /// End the job after this long, counted from now
    #[arg(long, value_name = "TIME")]
    timeout: Option<Span>,
    /// Record its runtime and use under this name, for right-sizing
    #[arg(long, value_name = "NAME")]
    workload: Option<String>,
    #[command(flatten)]
    pub schedule: ScheduleFlags,
    #[command(flatten)]
    container: Container,
    #[command(flatten)]
    service: ServiceFlags,
    /// Launch at most this many instances for it; it uses any other capacity too
    #[arg(long, help_heading = "Placement", value_name = "N")]
    max_instances: Option<u32>,
    /// Which of the instances that have capacity a task gets [default: the server's setting]
    #[arg(long, help_heading = "Placement", value_enum)]
    ranking: Option<Ranking>,
    #[command(flatten)]
    placement: Placement,
}

impl Run {
    pub fn to_spec(&self) -> Result<JobSpec> {
        let Self { tasks, retries, task_timeout, timeout, max_instances, ranking, .. } = *self;
        let GroupSpec { resources, limits, best_effort, env, options, .. } = self.container.to_spec();
        let mut spec = JobSpec {
            tenant: self.container.tenant.clone(),
            priority: self.container.priority.unwrap_or(0),
            tasks,
            command: self.command.clone(),
            resources,
            limits,
            best_effort,
            env,
            secret_env: self.container.secrets()?,
            options,
            placement: self.placement.to_spec(),
            ports: self.service.ports.clone(),
            scratch: self.service.scratch(),
            liveness: self.service.liveness(),
            ranking,
            retries,
            task_timeout,
            timeout,
            max_instances,
            workload: self.workload.clone(),
            ..JobSpec::default()
        };
        // Named here, so that a request whose answer is lost can be repeated.
        spec.name = Some(self.name.clone().map_or_else(|| spec.fresh_name(), Ok)?);
        Ok(spec)
    }
}
