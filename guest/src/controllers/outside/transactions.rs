//! Commits the placements that an outside scheduler has chosen. Each becomes a run in a cluster of its own.

use std::collections::BTreeSet;

use super::frameworks;
use super::offers::Offers;
use crate::base::{InstanceId, Millis, Name};
use crate::controllers::applier;
use crate::controllers::workloads::{clusters, runs, validation};
use crate::model::wit::{Assignment, Property, Reason, Refusal, Transaction};
use crate::model::{
    CheckedSpec, Group, Groups, Placement, Role, Tenant, WorkloadKind, check_name, check_scheduler_name,
    cluster_of_placement, extensions, group_of_run, invalid, refusal, template_spec, wit,
};
use crate::scheduler::{Proposal, Review};
use crate::state::{Choice, ClusterChange, State};

const MOST_ASSIGNMENTS: usize = 10_000;

/// An assignment that is well formed.
struct Placing {
    name: String,
    run: Name,
    instance: String,
    offer: Option<String>,
    group: Group,
    timeout: Option<Millis>,
    annotations: Vec<Property>,
}

impl Placing {
    fn new(scheduler: &str, given: Assignment) -> Result<Self, Refusal> {
        extensions::refuse_any(&given.extensions)?;
        let run = format!("{scheduler}.{}", given.name);
        check_name("placement", &given.name)?;
        check_name("run", &run)?;
        let template = template_spec::lone_template("a placement", given.template)?;
        if template.is_best_effort {
            return Err(invalid("a placement holds capacity, so it cannot be best_effort"));
        }
        let placement = Placement::without_ranking(given.placement)?.into();
        let group =
            Group { role: Role::Run(run.as_str().into()), count: 1, asked: 1, template, placement, ..Group::default() };
        let Assignment { name, instance, offer, timeout, annotations, .. } = given;
        Ok(Self { name, run: run.into(), instance, offer, group, timeout, annotations })
    }
}

/// Whose transaction it is.
struct Author {
    scheduler: Name,
    tenant: Tenant,
    is_tenant_named: bool,
    priority: i32,
}

pub fn commit(state: &mut State, offers: &mut Offers, transaction: Transaction) -> Result<Vec<wit::Verdict>, Refusal> {
    extensions::refuse_any(&transaction.extensions)?;
    let scheduler = check_scheduler_name(&transaction.scheduler)?;
    let tenant = frameworks::tenant_of_scheduler(state, &scheduler, transaction.tenant.as_deref())?;
    let author =
        Author { scheduler, tenant, is_tenant_named: transaction.tenant.is_some(), priority: transaction.priority };
    let placings = check_assignments(state, &author, transaction.assignments)?;

    offers.end_withdrawn(state);
    let mut review = Review::new(state, &author.tenant, author.priority);
    let findings: Vec<_> =
        placings.iter().map(|placing| examine(state, offers, &author, placing, &mut review)).collect();
    let is_aborted = transaction.is_atomic && findings.iter().any(Result::is_err);
    let verdict = |(placing, finding): (Placing, Result<Option<InstanceId>, Reason>)| {
        let (name, run) = (placing.name.clone(), placing.run.to_string());
        let outcome = match finding {
            Err(_) => "conflict",
            Ok(None) => "already-placed",
            Ok(Some(_)) if is_aborted => "aborted",
            Ok(Some(instance)) => {
                assign(state, offers, &author, placing, instance);
                "placed"
            }
        };
        wit::Verdict { name, run, outcome: outcome.to_owned(), conflict: finding.err(), extensions: Vec::new() }
    };
    Ok(placings.into_iter().zip(findings).map(verdict).collect())
}

fn check_assignments(state: &State, author: &Author, assignments: Vec<Assignment>) -> Result<Vec<Placing>, Refusal> {
    if assignments.len() > MOST_ASSIGNMENTS {
        return Err(refusal::limit(format!("a transaction can have {MOST_ASSIGNMENTS} placements")));
    }
    let (mut placings, mut names) = (Vec::new(), BTreeSet::new());
    for (index, given) in assignments.into_iter().enumerate() {
        let placing = Placing::new(&author.scheduler, given)
            .map_err(|refusal| refusal.within(format_args!("placement {index}")))?;
        if !names.insert(placing.run.clone()) {
            return Err(invalid(format!("two placements are named {}; give each a name of its own", placing.name)));
        }
        placings.push(placing);
    }
    let new = placings.iter().filter(|placing| !state.runs().contains(&placing.run));
    let (count, bytes) = (new.clone().count(), new.map(|placing| placing.group.bytes()).sum());
    validation::check_allotment(state, &author.tenant, count, count, bytes)?;
    Ok(placings)
}

/// Its instance, or `None` if it has been placed before.
fn examine(
    state: &State,
    offers: &Offers,
    author: &Author,
    placing: &Placing,
    review: &mut Review,
) -> Result<Option<InstanceId>, Reason> {
    let Placing { run, instance: label, group, .. } = placing;
    let (cluster, tenant) = (cluster_of_placement(run), &author.tenant);
    match state.runs().get(run) {
        Some(known) if known.cluster == cluster && (known.tenant == *tenant || !author.is_tenant_named) => {
            return Ok(None);
        }
        Some(_) => return Err(Reason::new("name-taken", format!("another's run is named {run}; choose another name"))),
        None => {}
    }
    let id = InstanceId::parse(label).filter(|id| state.instances().contains(id));
    let id = id.ok_or_else(|| Reason::new("gone", format!("there is no instance {label:?}")))?;
    let ask = group.ask(&Groups::new(), &cluster, &group_of_run(run), state.tenant_scope(tenant));
    let offer =
        placing.offer.as_deref().map(|offer| (offer, offers.offered(state, tenant, &author.scheduler, offer, id)));
    review.add(&ask, id, offer).map(|()| Some(id))
}

fn assign(state: &mut State, offers: &mut Offers, author: &Author, placing: Placing, instance: InstanceId) {
    if placing.offer.is_some() {
        offers.end(state, instance, 0);
    }
    let (cluster, group) = (cluster_of_placement(&placing.run), group_of_run(&placing.run));
    let (kind, tenant) = (WorkloadKind::Placement(author.scheduler.clone()), author.tenant.clone());
    let home = CheckedSpec::lone_group(cluster.clone(), kind, tenant, author.priority, (group.clone(), placing.group));
    runs::add(state, &placing.run, &home, true, placing.timeout, None, placing.annotations);
    clusters::update(state, home);
    state.change_cluster(&cluster, ClusterChange::Admitted);
    applier::apply(state, Proposal::bind_one(state, &cluster, &group, instance, Choice::Assigned));
}
