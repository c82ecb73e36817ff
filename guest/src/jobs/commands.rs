//! What users can ask of a job.

use super::{GROUP, Job};
use crate::clusters::internal::cluster_of_job;
use crate::clusters::{self, Group, Groups, Proposal};
use crate::config::LONGEST_DURATION;
use crate::constraints::Placement;
use crate::contract::{JobSpec, Refusal, from_properties};
use crate::ids::Name;
use crate::manager::Manager;
use crate::refusal::{self, invalid};
use crate::runs::Outcome;
use crate::sharing::bytes_of;
use crate::work::Work;
use crate::{extensions, history};

const MOST_TASKS: u32 = 100_000;
const MOST_LIVE_TASKS: usize = 1_000_000;
const MOST_RETRIES: u32 = 100;

pub(super) fn unknown(name: &str) -> Refusal {
    refusal::not_found(format!("there is no job named {name:?}"))
}

impl Manager {
    pub fn submit_job(&mut self, spec: JobSpec) -> Result<(), Refusal> {
        clusters::check_name("job", &spec.name)?;
        extensions::refuse_any(&spec.extensions)?;
        history::check_workload(&spec.annotations)?;
        let (name, tenant) = (Name::from(spec.name), self.config.tenants.find(spec.tenant.as_deref())?);
        match self.records.jobs.get(&name) {
            Some(known) if known.tenant == tenant => return Ok(()),
            Some(_) => {
                return Err(refusal::in_use(format!("job {name} belongs to another tenant; choose another name")));
            }
            None => {}
        }
        if !(1..=MOST_TASKS).contains(&spec.tasks) {
            return Err(invalid(format!("a job can have from 1 to {MOST_TASKS} tasks, not {}", spec.tasks)));
        }
        if spec.retries > MOST_RETRIES {
            return Err(invalid(format!("retries can be at most {MOST_RETRIES}, not {}", spec.retries)));
        }
        let (live, more) = (&self.job_books.live_tasks, spec.tasks as usize);
        let own = live.get(&tenant).copied().unwrap_or(0);
        tenant.check_part(
            "tasks in jobs that are under way",
            MOST_LIVE_TASKS,
            own + more,
            live.values().sum::<usize>() + more,
        )?;
        let template = clusters::lone_template("a task", spec.template)?;
        let job = Job {
            tenant: tenant.clone(),
            priority: spec.priority,
            tasks: spec.tasks,
            size: template.resources.clone(),
            ranking: spec.ranking.parse()?,
            retries: spec.retries,
            task_timeout: spec.task_timeout.map(|limit| limit.min(LONGEST_DURATION)),
            timeout: spec.timeout.map(|limit| limit.min(LONGEST_DURATION)),
            max_instances: spec.max_instances,
            annotations: from_properties(spec.annotations),
            created_at: self.now,
            ..Job::default()
        };
        let (count, placement) = (spec.tasks, Placement::try_from(spec.placement)?.into());
        let group = Group { count, asked: count, min_count: Some(1), template, placement, ..Group::default() };
        let home =
            Proposal::internal(cluster_of_job(&name), tenant, spec.priority, Groups::from([(GROUP.into(), group)]));
        // Each task leaves a record, which takes less than a container does.
        self.check_allotment(&home.terms.tenant, 1, count.div_ceil(2) as usize, bytes_of(&home.groups))?;
        self.check_can_ever_fit(&home.name, &home.groups, &home.terms, None)?;

        self.job_books.count_live(&job.tenant, count as isize);
        self.records.jobs.insert(name.clone(), job);
        self.retention.jobs_under_way.insert(name.clone());
        self.agenda.push(Work::Job(name));
        self.enact(home);
        Ok(())
    }

    pub fn cancel_job(&mut self, name: &str) -> Result<(), Refusal> {
        self.records.jobs.get(name).ok_or_else(|| unknown(name))?;
        self.conclude_job(&name.into(), Outcome::cancelled());
        Ok(())
    }
}
