//! Commits a scheduler's placements. An assignment conflicts only if it could not stand as the fleet is now.

use std::collections::{BTreeMap, BTreeSet};

use super::{check_scheduler_name, hard_constraints};
use crate::clusters::internal::cluster_of_placement;
use crate::clusters::{self, Group, Groups, Proposal};
use crate::containers::Choice;
use crate::contract::{Assignment, Millis, Property, Reason, Refusal, Transaction, Verdict};
use crate::extensions;
use crate::ids::{InstanceId, Name};
use crate::ledger::Intake;
use crate::manager::Manager;
use crate::refusal::{self, invalid};
use crate::resources::{Resources, describe_amount};
use crate::runs::{Outcome, group_of};
use crate::sharing::Tenant;

const MOST_ASSIGNMENTS: usize = 10_000;

/// An assignment that is well formed.
struct Request {
    name: String,
    run: Name,
    instance: String,
    offer: Option<String>,
    group: Group,
    timeout: Option<Millis>,
    annotations: Vec<Property>,
}

/// What the assignments so far would take.
struct Tentative {
    scheduler: Name,
    tenant: Tenant,
    is_tenant_named: bool,
    priority: i32,
    used: Resources,
    /// By instance: of its room, and of its offer.
    claimed: BTreeMap<InstanceId, [Resources; 2]>,
}

impl Request {
    fn new(scheduler: &str, given: Assignment) -> Result<Self, Refusal> {
        extensions::refuse_any(&given.extensions)?;
        let run = format!("{scheduler}.{}", given.name);
        clusters::check_name("placement", &given.name)?;
        clusters::check_name("run", &run)?;
        let template = clusters::lone_template("a placement", given.template)?;
        if template.is_best_effort {
            return Err(invalid("a placement holds room, so it cannot be best_effort"));
        }
        let placement = hard_constraints(given.placement)?.into();
        let group = Group { count: 1, asked: 1, template, placement, ..Group::default() };
        let Assignment { name, instance, offer, timeout, annotations, .. } = given;
        Ok(Self { name, run: run.into(), instance, offer, group, timeout, annotations })
    }
}

impl Manager {
    pub fn commit(&mut self, transaction: Transaction) -> Result<Vec<Verdict>, Refusal> {
        extensions::refuse_any(&transaction.extensions)?;
        let scheduler = check_scheduler_name(&transaction.scheduler)?;
        let tenant = self.tenant_of_scheduler(&scheduler, transaction.tenant.as_deref())?;
        if transaction.assignments.len() > MOST_ASSIGNMENTS {
            return Err(refusal::limit(format!("a transaction can have {MOST_ASSIGNMENTS} placements")));
        }
        let (mut requests, mut names) = (Vec::new(), BTreeSet::new());
        for (index, given) in transaction.assignments.into_iter().enumerate() {
            let request =
                Request::new(&scheduler, given).map_err(|refusal| refusal.within(format_args!("placement {index}")))?;
            if !names.insert(request.run.clone()) {
                return Err(invalid(format!("two placements are named {}; give each a name of its own", request.name)));
            }
            requests.push(request);
        }
        let new = requests.iter().filter(|request| !self.records.runs.contains(&request.run));
        let bytes = new.clone().map(|request| request.group.template.bytes() + request.group.placement.bytes()).sum();
        self.check_allotment(&tenant, new.clone().count(), new.count(), bytes)?;

        self.end_withdrawn_offers();
        let used = self.tenancy.used(&tenant);
        let mut tentative = Tentative {
            is_tenant_named: transaction.tenant.is_some(),
            scheduler,
            tenant,
            priority: transaction.priority,
            used,
            claimed: BTreeMap::new(),
        };
        let findings: Vec<_> = requests.iter().map(|request| self.examine(request, &mut tentative)).collect();
        let is_aborted = transaction.is_atomic && findings.iter().any(Result::is_err);
        let verdict = |(request, finding): (Request, Result<Option<InstanceId>, Reason>)| {
            let (name, run) = (request.name.clone(), request.run.to_string());
            let outcome = match finding {
                Err(_) => "conflict",
                Ok(None) => "already-placed",
                Ok(Some(_)) if is_aborted => "aborted",
                Ok(Some(instance)) => {
                    self.assign(request, instance, &tentative);
                    "placed"
                }
            };
            Verdict { name, run, outcome: outcome.to_owned(), conflict: finding.err(), extensions: Vec::new() }
        };
        Ok(requests.into_iter().zip(findings).map(verdict).collect())
    }

    /// Its instance, or `None` if it has been placed before.
    fn examine(&self, request: &Request, tentative: &mut Tentative) -> Result<Option<InstanceId>, Reason> {
        let Request { run, instance: label, group, .. } = request;
        let (cluster, tenant) = (cluster_of_placement(run), &tentative.tenant);
        match self.records.runs.get(run) {
            Some(known) if known.cluster == cluster && (known.tenant == *tenant || !tentative.is_tenant_named) => {
                return Ok(None);
            }
            Some(_) => {
                return Err(Reason::new("name-taken", format!("another's run is named {run}; choose another name")));
            }
            None => {}
        }
        let known = InstanceId::parse(label).and_then(|id| Some((id, self.ledger.standing(id)?)));
        let (id, standing) = known.ok_or_else(|| Reason::new("gone", format!("there is no instance {label:?}")))?;
        let Intake::Any(offering) = standing.intake else {
            return Err(Reason::new("closed", format!("instance {id} takes no new containers")));
        };
        let want = group.want(&Groups::new(), &cluster, &group_of(run), self.tenant_scope(tenant));
        if let Some(objection) = want.rule.objection(&self.config.offerings[offering]) {
            return Err(Reason::new("constraint", format!("instance {id} is {objection}")));
        }
        let [claimed, accepted] = tentative.claimed.get(&id).cloned().unwrap_or_default();
        let check = |code, place: String, left: Resources| {
            let Some(name) = left.lack(&want.size) else { return Ok(()) };
            let [needed, left] = [&want.size, &left].map(|amounts| describe_amount(name, amounts.get(name)));
            Err(Reason::new(code, format!("it needs {name} = {needed}, and {place} has {left} left")))
        };
        if let Some(offer) = &request.offer {
            let gone = || {
                Reason::new(
                    "offer-gone",
                    format!("offer {offer:?} is not open on instance {id}; it may have expired, or been withdrawn"),
                )
            };
            let offered = self.offered_as(tenant, &tentative.scheduler, offer, id).ok_or_else(gone)?;
            check("beyond-offer", format!("offer {offer}"), offered.clone().minus(&accepted))?;
        }
        check("overcommit", format!("instance {id}"), self.ledger.left_on(id).0.minus(&claimed))?;
        let quota = &self.config.tenants.of(tenant).quota;
        if let Some(name) = quota.lack(&tentative.used, &want.size) {
            return Err(Reason::new(
                "quota",
                format!("it would take tenant {tenant} past its quota of {}", quota.describe(name)),
            ));
        }
        if self.is_held(offering, tentative.priority) {
            return Err(self.held_reason());
        }
        tentative.used.add(&want.size, 1);
        tentative
            .claimed
            .insert(id, [claimed.plus(&want.size, 1), accepted.plus(&want.size, request.offer.is_some().into())]);
        Ok(Some(id))
    }

    fn assign(&mut self, request: Request, instance: InstanceId, tentative: &Tentative) {
        if request.offer.is_some() {
            self.end_offer(instance, 0);
        }
        let (cluster, group) = (cluster_of_placement(&request.run), group_of(&request.run));
        let groups = Groups::from([(group.clone(), request.group)]);
        let home = Proposal::internal(cluster.clone(), tentative.tenant.clone(), tentative.priority, groups);
        self.record_run(&request.run, &home, true, request.timeout, request.annotations);
        self.enact(home);
        self.admit(&cluster);
        self.reserve(&cluster, &group, instance, Choice::Assigned);
    }

    /// Its reservation is gone, and only its scheduler can say where else it should go.
    pub fn give_up_placement(&mut self, cluster: &Name) {
        let outcome =
            Outcome::failed("room-lost", "it lost its room before it started; place it again under a new name");
        self.records.clusters[cluster].runs().iter().for_each(|run| self.conclude_run(run, outcome.clone()));
    }
}
