//! Counts instances and offerings by the first test that a pod fails there.

use std::collections::BTreeMap;

use super::filter::{Candidate, Exclusion, Mismatch};
use super::{catalog, filter};
use crate::model::Ask;
use crate::model::wit::Tally;
use crate::state::State;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Finding<'a> {
    Mismatch(Mismatch<'a>),
    Unavailable,
    MaxInstances(u32),
    Fits,
}

impl Finding<'_> {
    fn describe(&self) -> (&'static str, String) {
        match self {
            Self::Mismatch(Mismatch::Closed) => ("closed", "closed to new containers".to_owned()),
            Self::Mismatch(Mismatch::Excluded(exclusion)) => {
                let code = match exclusion {
                    Exclusion::SetAside => "set-aside",
                    Exclusion::Selector(_) => "selector",
                    Exclusion::Taint(_) => "taint",
                    Exclusion::Zone(zone) => zone.kind(),
                };
                (code, exclusion.to_string())
            }
            Self::Mismatch(Mismatch::Crowded(most)) => ("max-per-instance", format!("at max_per_instance = {most}")),
            Self::Mismatch(Mismatch::Lacks(resource)) => ("resource", format!("short of {resource}")),
            Self::Unavailable => ("unavailable", "sold out, halted or at its limit".to_owned()),
            Self::MaxInstances(limit) => ("max-instances", format!("held back by max_instances = {limit}")),
            Self::Fits => ("fits", "able to take one more".to_owned()),
        }
    }
}

pub fn count_instances(state: &State, ask: &Ask) -> Vec<Tally> {
    count(state.instances().iter().map(|(id, _)| {
        let fit = Candidate::instance(state, id).and_then(|candidate| filter::check(ask, &candidate));
        fit.map_or_else(Finding::Mismatch, |_| Finding::Fits)
    }))
}

pub fn count_offerings(state: &State, ask: &Ask) -> Vec<Tally> {
    let catalog = catalog::catalog(state);
    count(catalog.offerings.iter().enumerate().map(|(index, offering)| {
        match filter::check(ask, &Candidate::launch(offering)) {
            Err(mismatch) => Finding::Mismatch(mismatch),
            Ok(_) if catalog.stock.available(index) == 0 => Finding::Unavailable,
            Ok(_) if catalog.headroom == 0 => Finding::MaxInstances(state.config().max_instances.unwrap_or(0)),
            Ok(_) => Finding::Fits,
        }
    }))
}

fn count<'a>(findings: impl Iterator<Item = Finding<'a>>) -> Vec<Tally> {
    let mut counts = BTreeMap::new();
    findings.for_each(|finding| *counts.entry(finding).or_default() += 1);
    let tally = |(finding, count): (Finding, u32)| {
        let (code, message) = finding.describe();
        Tally { code: code.to_owned(), message, count }
    };
    counts.into_iter().map(tally).collect()
}
