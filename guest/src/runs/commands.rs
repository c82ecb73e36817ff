//! What users can ask of a run.

use std::collections::BTreeSet;

use super::{Outcome, Run, group_of};
use crate::clusters::internal::refuse_internal;
use crate::clusters::{self, Group, Groups, Proposal, align_with_runs};
use crate::config::LONGEST_DURATION;
use crate::constraints::Placement;
use crate::contract::{Home, Millis, Property, Refusal, RunSpec, from_properties};
use crate::ids::Name;
use crate::manager::Manager;
use crate::{extensions, history, refusal};

const MOST_IN_A_CLUSTER: usize = 1000;
const AFTER_OWN_GROUPS: u64 = 1 << 32;

impl Manager {
    pub fn submit_run(&mut self, mut spec: RunSpec) -> Result<(), Refusal> {
        let needs = extensions::take_text(&mut spec.extensions, "needs-group").map(Name::from);
        clusters::check_name("run", &spec.name)?;
        extensions::refuse_any(&spec.extensions)?;
        history::check_workload(&spec.annotations)?;
        let name = Name::from(spec.name);
        if self.records.runs.contains(&name) {
            return Ok(());
        }
        let is_ephemeral = matches!(spec.home, Home::Ephemeral(_));
        let mut home = self.check_home(spec.home)?;
        let template = clusters::template(spec.template, &home.groups, None)?;
        if template.drain.is_some() {
            return Err(refusal::invalid("a run is never drained, so its template must have no `drain`"));
        }
        if template.after.as_deref().is_some_and(|leader| super::run_of(leader).is_some()) {
            return Err(refusal::invalid(
                "after: a run can start after a group of its cluster, but not after another run",
            ));
        }
        let placement = Placement::try_from(spec.placement)?.into();
        if let Some(needed) =
            needs.as_ref().filter(|needed| !home.groups.contains_key(*needed) || super::run_of(needed).is_some())
        {
            return Err(refusal::invalid(format!("it needs the group {needed:?}, which its cluster does not have")));
        }
        let mut group = Group { count: 1, asked: 1, template, placement, needs, ..Group::default() };
        self.check_allotment(&home.terms.tenant, 0, 1, group.template.bytes() + group.placement.bytes())?;
        // It may have to wait for other runs, but it must fit beside the cluster.
        let own = home.groups.iter().filter(|(name, _)| super::run_of(name).is_none());
        let mut together: Groups =
            own.map(|(name, group)| (name.clone(), group.clone())).chain([(group_of(&name), group.clone())]).collect();
        align_with_runs(&mut together);
        self.check_can_ever_fit(&home.name, &together, &home.terms, self.zone_of(&home.name))?;
        group.position = AFTER_OWN_GROUPS + self.records.next_serial(|serials| &mut serials.arrival);

        self.record_run(&name, &home, is_ephemeral, spec.timeout, spec.annotations);
        if is_ephemeral {
            home.groups.insert(group_of(&name), group);
            align_with_runs(&mut home.groups);
            self.enact(home);
        } else {
            // The cluster's admission does not wait for it, and a plan under way stays valid.
            group.min_count = Some(0);
            let groups = &mut self.records.clusters.edit(&home.name).groups;
            groups.insert(group_of(&name), group);
            align_with_runs(groups);
            self.unannounced.insert(home.name.clone());
            self.roster_mut(&home.name).gauges.values_mut().for_each(|gauge| gauge.idle_since = None);
            self.weigh(&home.name);
            self.spare_run_a_bad_instance(&home.name);
            self.note_shortfall(&home.name);
        }
        Ok(())
    }

    pub fn record_run(
        &mut self,
        name: &Name,
        home: &Proposal,
        is_ephemeral: bool,
        timeout: Option<Millis>,
        annotations: Vec<Property>,
    ) {
        let run = Run {
            cluster: home.name.clone(),
            tenant: home.terms.tenant.clone(),
            is_ephemeral,
            timeout: timeout.map(|timeout| timeout.min(LONGEST_DURATION)),
            annotations: from_properties(annotations),
            created_at: self.now,
            started: None,
            ended: None,
            is_over: false,
            announced: "",
        };
        self.records.runs.insert(name.clone(), run);
        self.track_run(name.clone());
    }

    fn check_home(&self, home: Home) -> Result<Proposal, Refusal> {
        let name = match home {
            Home::Ephemeral(spec)
                if self.records.clusters.get(&*spec.name).is_some_and(|cluster| cluster.is_live()) =>
            {
                let message =
                    format!("there is already a cluster named {}; an ephemeral one needs a name of its own", spec.name);
                return Err(refusal::in_use(message));
            }
            Home::Ephemeral(spec) => return self.check_proposal(spec, false),
            Home::Shared(name) => name,
        };
        refuse_internal(&name)?;
        let cluster = self.records.clusters.get(&*name).ok_or_else(|| clusters::unknown(&name))?;
        if !cluster.is_live() {
            return Err(refusal::stopping(format!("cluster {name} has been stopped; bring it up again first")));
        }
        if cluster.runs().len() >= MOST_IN_A_CLUSTER {
            return Err(refusal::limit(format!("cluster {name} already has {MOST_IN_A_CLUSTER} runs under way")));
        }
        Ok(Proposal {
            name: name.into(),
            groups: cluster.groups.clone(),
            terms: cluster.terms.clone(),
            outdated: BTreeSet::new(),
        })
    }

    pub fn cancel_run(&mut self, name: &str) -> Result<(), Refusal> {
        self.records.runs.get(name).ok_or_else(|| refusal::not_found(format!("there is no run named {name:?}")))?;
        self.conclude_run(&name.into(), Outcome::cancelled());
        Ok(())
    }
}
