//! One instance's room, and what is claimed of it.

use super::{Past, Room, Tier};
use crate::constraints::Tallies;
use crate::contract::Millis;
use crate::ids::Name;
use crate::resources::Resources;

/// Which containers an instance takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Intake {
    /// Any that suit this offering.
    Any(usize),
    /// Only those that already have a reservation.
    Reserved,
    #[default]
    None,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Standing {
    /// What containers can use.
    pub capacity: Resources,
    pub has_booted: bool,
    pub intake: Intake,
    /// While it is empty, it counts towards the warm pool.
    pub can_be_warm: bool,
    /// Per hour, while it is being paid for.
    pub price: u64,
}

/// How a container has its room.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hold {
    /// It will use the room, and nothing else may be planned there.
    Reserved,
    /// It may be using the room.
    Taken,
    /// It may be using the room, but is leaving, so the room can be reserved.
    Freeing,
}

#[derive(Clone, PartialEq)]
pub struct Claim {
    pub size: Resources,
    pub tag: Option<Name>,
    pub hold: Hold,
}

#[derive(Clone, Default)]
pub struct Account {
    pub standing: Standing,
    born: Millis,
    /// The sum of the claims, by [`Hold`].
    totals: [Resources; 3],
    /// Of the claims that are not freeing.
    pub tallies: Tallies,
    /// Of those that are.
    leaving: Tallies,
    /// Room that seems free, and that a container has turned out unable to use.
    pub stranded: Option<Box<Resources>>,
    /// A claim that yields to any other, so planning takes no notice of it.
    pub offered: Option<Resources>,
    /// Where the index has it: its class, and its turn within that.
    pub filed: Option<(Room, u64)>,
}

impl Account {
    pub fn new(born: Millis) -> Self {
        Self { born, ..Self::default() }
    }

    pub fn total(&self, hold: Hold) -> &Resources {
        &self.totals[hold as usize]
    }

    pub fn add(&mut self, claim: &Claim) {
        self.totals[claim.hold as usize].add(&claim.size, 1);
        if let Some(tag) = &claim.tag {
            *self.tallies_for(claim).entry(tag.clone()).or_default() += 1;
        }
    }

    pub fn remove(&mut self, claim: &Claim) {
        self.totals[claim.hold as usize].subtract(&claim.size, 1);
        if let Some(tag) = &claim.tag
            && let Some(tally) = self.tallies_for(claim).remove(tag).filter(|tally| *tally > 1)
        {
            self.tallies_for(claim).insert(tag.clone(), tally - 1);
        }
    }

    fn tallies_for(&mut self, claim: &Claim) -> &mut Tallies {
        if claim.hold == Hold::Freeing { &mut self.leaving } else { &mut self.tallies }
    }

    /// Or about to be.
    pub fn is_empty(&self) -> bool {
        self.total(Hold::Reserved).memory == 0 && self.total(Hold::Taken).memory == 0
    }

    pub fn past(&self) -> Past {
        Past { born: self.born, is_empty: self.is_empty() }
    }

    pub fn is_warm(&self) -> bool {
        self.standing.can_be_warm && self.is_empty()
    }

    /// What is neither taken, reserved nor stranded.
    pub fn free_soon(&self) -> Resources {
        let free = self.standing.capacity.clone().minus(self.total(Hold::Reserved)).minus(self.total(Hold::Taken));
        self.stranded.iter().fold(free, |free, stranded| free.minus(stranded))
    }

    /// `None` when nothing more fits, since every container needs memory.
    pub fn room(&self) -> Option<Room> {
        let Intake::Any(offering) = self.standing.intake else { return None };
        let soon = Some(self.free_soon()).filter(|soon| soon.memory > 0)?;
        let now =
            if self.standing.has_booted { soon.clone().minus(self.total(Hold::Freeing)) } else { Resources::default() };
        let tier = if now.memory > 0 { Tier::Ready } else { Tier::Later };
        Some(Room { tier, offering, soon, tallies: self.tallies.clone(), now, leaving: self.leaving.clone() })
    }
}
