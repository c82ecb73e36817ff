//! One instance's capacity, and what is claimed of it.

use super::free::{Free, Outlook, Tier};
use super::tenure::Tenure;
use crate::base::Name;
use crate::model::{Resources, Tallies};

/// Which containers an instance takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Eligibility {
    /// Any that suit this offering.
    Eligible(usize),
    /// Only those that already are bound to it.
    BoundOnly,
    #[default]
    Ineligible,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct InstanceInfo {
    /// The [`Sum`] that it counts towards.
    pub category: Option<usize>,
    /// What containers can use.
    pub capacity: Resources,
    pub has_booted: bool,
    pub eligibility: Eligibility,
    /// It is being consolidated, so it is the last choice.
    pub is_emptying: bool,
    /// While it is empty, it counts towards the warm pool.
    pub can_be_warm: bool,
    /// Per hour, while it is being paid for.
    pub price: u64,
}

/// Of the instances in one category.
#[derive(Default)]
pub struct Sum {
    pub count: u32,
    pub capacity: Resources,
    pub used: Resources,
}

/// How a container has its capacity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClaimState {
    /// It will use the capacity, and nothing else may be planned there.
    Bound,
    /// It may be using the capacity.
    InUse,
    /// It may be using the capacity, but is leaving, so others can be bound there.
    Freeing,
}

#[derive(Clone, PartialEq)]
pub struct Claim {
    pub size: Resources,
    pub tag: Option<Name>,
    pub state: ClaimState,
    pub tenure: Tenure,
}

#[derive(Clone, Default)]
pub struct Account {
    pub info: InstanceInfo,
    /// The sum of the claims, by [`ClaimState`].
    totals: [Resources; 3],
    /// Of the claims that are not freeing.
    pub tallies: Tallies,
    /// Of those that are.
    leaving: Tallies,
    /// Capacity that seems free, and that a container has turned out unable to use.
    pub stranded: Option<Box<Resources>>,
    /// A claim that yields to any other, so planning takes no notice of it.
    pub offered: Option<Resources>,
    /// Where the index has it: its class, and its turn within that.
    pub filed: Option<(Free, u64)>,
}

impl Account {
    pub fn total(&self, state: ClaimState) -> &Resources {
        &self.totals[state as usize]
    }

    pub fn add(&mut self, claim: &Claim) {
        self.totals[claim.state as usize].add(&claim.size, 1);
        if let Some(tag) = &claim.tag {
            *self.tallies_for(claim).entry(tag.clone()).or_default() += 1;
        }
    }

    pub fn remove(&mut self, claim: &Claim) {
        self.totals[claim.state as usize].subtract(&claim.size, 1);
        if let Some(tag) = &claim.tag
            && let Some(tally) = self.tallies_for(claim).remove(tag).filter(|tally| *tally > 1)
        {
            self.tallies_for(claim).insert(tag.clone(), tally - 1);
        }
    }

    fn tallies_for(&mut self, claim: &Claim) -> &mut Tallies {
        if claim.state == ClaimState::Freeing { &mut self.leaving } else { &mut self.tallies }
    }

    /// Or about to be.
    pub fn is_empty(&self) -> bool {
        self.total(ClaimState::Bound).memory == 0 && self.total(ClaimState::InUse).memory == 0
    }

    /// What is in use or bound, without counting capacity twice while it changes hands.
    pub fn used(&self) -> Resources {
        let mut used = self.total(ClaimState::Bound).clone();
        used.cover(self.total(ClaimState::Freeing));
        used.plus(self.total(ClaimState::InUse), 1)
    }

    pub fn outlook<'a>(&self, claims: impl Iterator<Item = &'a Claim>) -> Outlook {
        // The oldest come first, so the rest would seldom change the answer.
        const MOST_CLAIMS: usize = 128;
        let staying = claims.take(MOST_CLAIMS).filter(|claim| claim.state != ClaimState::Freeing);
        let tenure = staying.fold(Tenure::NONE, |tenure, claim| tenure.and(claim.tenure));
        Outlook { tenure, is_empty: self.is_empty() }
    }

    pub fn is_warm(&self) -> bool {
        self.info.can_be_warm && self.is_empty()
    }

    /// What is neither in use, bound nor stranded.
    pub fn free_soon(&self) -> Resources {
        let free = self.info.capacity.clone().minus(self.total(ClaimState::Bound)).minus(self.total(ClaimState::InUse));
        self.stranded.iter().fold(free, |free, stranded| free.minus(stranded))
    }

    /// `None` when nothing more fits, since every container needs memory.
    pub fn free(&self) -> Option<Free> {
        let Eligibility::Eligible(offering) = self.info.eligibility else { return None };
        let soon = Some(self.free_soon()).filter(|soon| soon.memory > 0)?;
        let now = if self.info.has_booted {
            soon.clone().minus(self.total(ClaimState::Freeing))
        } else {
            Resources::default()
        };
        let tier = if now.memory > 0 { Tier::Ready } else { Tier::Later };
        let (tallies, leaving) = (self.tallies.clone(), self.leaving.clone());
        Some(Free { tier, offering, soon, tallies, is_emptying: self.info.is_emptying, now, leaving })
    }
}
