//! Free room, and the order in which it is searched.

use crate::resources::Resources;

/// How near at hand an instance's room is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    /// Some of it can be used at once.
    Ready,
    /// All of it is still booting or being freed.
    Later,
    /// The instance exists only in a draft.
    Drafted,
}

/// What an instance has left. Instances with equal room form one class, and are interchangeable.
///
/// Within a tier it sorts by memory, so the first that fits is the tightest.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Room {
    pub tier: Tier,
    /// Free once the instance has booted and its unplaces are confirmed.
    pub soon: Resources,
    /// The part of that which is free now.
    pub now: Resources,
}

impl Room {
    pub fn existing(soon: Resources, now: Resources) -> Self {
        Self { tier: if now.memory > 0 { Tier::Ready } else { Tier::Later }, soon, now }
    }

    pub fn drafted(capacity: Resources) -> Self {
        Self { tier: Tier::Drafted, soon: capacity, now: Resources::default() }
    }

    pub fn without(&self, size: &Resources, count: u32) -> Self {
        let (mut soon, mut now) = (self.soon.clone(), self.now.clone());
        soon.subtract(size, count);
        now.subtract(size, count);
        if self.tier == Tier::Drafted { Self::drafted(soon) } else { Self::existing(soon, now) }
    }
}

/// One pass of the search for room.
#[derive(Clone, Copy)]
pub struct Search {
    tier: Tier,
    at_once: bool,
}

impl Search {
    pub const READY: Self = Self { tier: Tier::Ready, at_once: true };

    /// Room is used before it is bought: ready room, then room being freed or booting, then what a draft has added.
    pub const IN_ORDER: [Self; 4] = [
        Self::READY,
        Self { tier: Tier::Ready, at_once: false },
        Self { tier: Tier::Later, at_once: false },
        Self { tier: Tier::Drafted, at_once: false },
    ];

    /// No room that sorts before this one can hold `size`.
    pub fn floor(self, size: &Resources) -> Room {
        Room { tier: self.tier, soon: Resources::of_memory(size.memory), now: Resources::default() }
    }

    pub fn covers(self, room: &Room) -> bool {
        room.tier == self.tier
    }

    /// How many containers of `size` this pass may put in `room`.
    pub fn count_in(self, room: &Room, size: &Resources) -> u32 {
        if self.at_once { room.now.count_of(size) } else { room.soon.count_of(size) }
    }
}
