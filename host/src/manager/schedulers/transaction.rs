//! Committing a scheduler's placements.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::engine::component::{Session, Trap};
use crate::manager::Manager;
use crate::manager::access::{AuditEntry, Caller};
use crate::manager::annotations::{APPLICATION, INSTANCE};
use crate::manager::runs::Run;
use crate::model::contract::{self, Assignment, Refusal, Transaction, to_properties};
use crate::model::error::Error;
use crate::model::spec::{GroupSpec, PlacementSpec};
use crate::model::units::{Resources, Span};
use crate::model::views::split;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("examples" = [{"scheduler": "crawl", "placements": [{"name": "a", "instance": "node-1"}]}]))]
pub struct TransactionSpec {
    scheduler: String,
    tenant: Option<String>,
    #[serde(default)]
    priority: i32,
    /// Unless it is false, so that a client which looks only at the status misses no conflict.
    atomic: Option<bool>,
    placements: Vec<AssignmentSpec>,
}

/// One container on one instance. Most fields mean what they do in a group.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct AssignmentSpec {
    /// Its idempotency key. It becomes the run `SCHEDULER.NAME`.
    name: String,
    instance: String,
    /// The id of the offer that it accepts part of.
    offer: Option<String>,
    #[serde(default)]
    command: Vec<String>,
    #[serde(default)]
    resources: Resources,
    #[serde(default)]
    limits: Resources,
    #[serde(default)]
    env: BTreeMap<String, String>,
    #[serde(default)]
    secret_env: BTreeMap<String, String>,
    #[serde(default)]
    ports: Vec<String>,
    #[serde(default)]
    devices: Vec<String>,
    #[serde(default)]
    options: BTreeMap<String, String>,
    #[serde(default)]
    placement: PlacementSpec,
    timeout: Option<Span>,
}

#[derive(Serialize, JsonSchema)]
pub struct Receipt {
    #[serde(skip)]
    is_atomic: bool,
    conflicts: usize,
    placements: Vec<Verdict>,
}

#[derive(Serialize, JsonSchema)]
struct Verdict {
    name: String,
    run: String,
    /// For one that was placed before, where that was.
    instance: String,
    /// `placed`, `already-placed`, `conflict` or `aborted`.
    outcome: String,
    reason: Option<String>,
    reason_code: Option<String>,
}

impl Receipt {
    /// Why nothing was placed, if an atomic transaction has fallen.
    pub fn abortion(&self) -> Option<String> {
        let mut conflicts =
            self.placements.iter().filter_map(|verdict| Some((&verdict.name, verdict.reason.as_ref()?)));
        let (name, reason) = conflicts.next().filter(|_| self.is_atomic)?;
        let others = if self.conflicts > 1 { format!(" (and {} more)", self.conflicts - 1) } else { String::new() };
        Some(format!("nothing was placed, because placement {name} conflicts{others}: {reason}"))
    }
}

impl Manager {
    pub(crate) async fn commit(&self, spec: TransactionSpec) -> Result<Receipt, Error> {
        let TransactionSpec { scheduler, tenant, priority, atomic, placements } = spec;
        let (tenant, is_atomic) = (self.caller.claim(tenant)?, atomic.unwrap_or(true));
        self.caller.check_runtime(&self.runtime)?;
        self.caller.check_priority(priority)?;
        let assignments = placements.into_iter().map(|spec| self.assignment(spec)).collect::<Result<_, _>>()?;
        let transaction = Transaction { scheduler, tenant, priority, is_atomic, assignments, extensions: Vec::new() };

        let (caller, _permit) = (self.caller.clone(), self.caller.lock_planning().await);
        let placements = self.handle.write(move |session| match session.commit(&transaction)? {
            Ok(verdicts) => {
                audit(&caller, session, &transaction.scheduler, &verdicts)?;
                let verdicts = verdicts.into_iter().zip(&transaction.assignments);
                verdicts.map(|(verdict, asked)| locate(session, verdict, asked)).collect::<Result<Vec<_>, _>>().map(Ok)
            }
            Err(refusal) => Ok(Err(refusal)),
        });
        let placements = placements.await??;
        let conflicts = placements.iter().filter(|verdict| verdict.reason.is_some()).count();
        Ok(Receipt { is_atomic, conflicts, placements })
    }

    /// Checked as a cluster's group is.
    fn assignment(&self, spec: AssignmentSpec) -> Result<Assignment, Refusal> {
        let AssignmentSpec { name, instance, offer, timeout, .. } = spec;
        let annotations = annotations_of(&spec.command, &instance);
        let group = GroupSpec {
            name: name.clone(),
            count: Some(1),
            command: spec.command,
            resources: spec.resources,
            limits: spec.limits,
            env: spec.env,
            secret_env: spec.secret_env,
            ports: spec.ports,
            devices: spec.devices,
            options: spec.options,
            placement: spec.placement,
            ..GroupSpec::default()
        };
        let within = |code: &str, cause: &str| Refusal::new(code, format!("placement {name}: {cause}"));
        let contract::GroupSpec { template, mut placement, .. } = group
            .into_contract(self.container_memory)
            .map_err(|cause| within("invalid", cause.trim_start_matches(&format!("group {name}: "))))?;
        let granted = self.check_grants(&template);
        granted.map_err(|refusal| within(&refusal.code, &refusal.message))?;
        self.fit_to_pools(&template, false, &mut placement).map_err(|cause| within("invalid", &cause))?;
        let (timeout, annotations) = (timeout.map(Span::millis), to_properties(&annotations));
        Ok(Assignment { name, instance, offer, template, placement, timeout, annotations, extensions: Vec::new() })
    }
}

/// One event for a transaction, and none for one that placed nothing.
fn audit(caller: &Caller, session: &mut Session, scheduler: &str, verdicts: &[contract::Verdict]) -> Result<(), Trap> {
    let mut placed = verdicts.iter().filter(|verdict| caller.is_audited() && verdict.outcome == "placed");
    let Some(first) = placed.next() else { return Ok(()) };
    let others = Some(placed.count()).filter(|count| *count > 0).map(|count| format!(" and {count} more"));
    let what = format!("placed run {}{}, as scheduler {scheduler}", first.run, others.unwrap_or_default());
    let tenant = session.get_run(&first.run)?.map(|run| run.tenant);
    caller.audit(session, AuditEntry { command: "place", what, cluster: None, tenant });
    Ok(())
}

fn locate(session: &mut Session, verdict: contract::Verdict, asked: &Assignment) -> Result<Verdict, Trap> {
    let contract::Verdict { name, run, outcome, conflict, .. } = verdict;
    let earlier = if outcome == "already-placed" { session.get_run(&run)? } else { None };
    let instance = earlier.and_then(|run| Run::from(run).instance).unwrap_or_else(|| asked.instance.clone());
    let (reason, reason_code) = split(conflict);
    Ok(Verdict { name, run, instance, outcome, reason, reason_code })
}

/// The annotations of an outside scheduler's run.
pub(crate) fn annotations_of(command: &[String], instance: &str) -> BTreeMap<String, String> {
    let application = crate::manager::naming::program_name(command.first().map_or("", String::as_str));
    BTreeMap::from([(APPLICATION.into(), application.into()), (INSTANCE.into(), instance.into())])
}
