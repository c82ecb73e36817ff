//! Identifiers, and the nonce that keeps them unique when a journal is restored from a backup.

use std::fmt;
use std::hash::Hash;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

/// A string that many records share.
pub type Name = Rc<str>;

/// How many ids make a page. It is part of the journal's format.
pub const PAGE_SIZE: usize = u64::BITS as usize;

/// An id that is given out in order. Collections keep those of one page together.
pub trait SerialId: Copy + Ord {
    fn page(self) -> u64;

    /// Its place in its page.
    fn slot(self) -> usize;

    fn at(page: u64, slot: usize) -> Self;

    fn bit(self) -> u64 {
        1 << self.slot()
    }

    /// Those of the page whose bits are set.
    fn all_in(page: u64, bits: u64) -> impl DoubleEndedIterator<Item = Self> {
        let slots = bits.trailing_zeros() as usize..PAGE_SIZE - bits.leading_zeros() as usize;
        slots.filter(move |slot| bits >> slot & 1 == 1).map(move |slot| Self::at(page, slot))
    }
}

macro_rules! serial_ids {
    ($($id:ident),*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $id(pub u64);

        impl SerialId for $id {
            fn page(self) -> u64 {
                self.0 / PAGE_SIZE as u64
            }

            fn slot(self) -> usize {
                (self.0 % PAGE_SIZE as u64) as usize
            }

            fn at(page: u64, slot: usize) -> Self {
                Self(page * PAGE_SIZE as u64 + slot as u64)
            }
        }


    )*};
}

serial_ids!(InstanceId, ContainerId, LaunchId, EntryId);

impl fmt::Display for InstanceId {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "node-{}", self.0)
    }
}

impl InstanceId {
    pub fn parse(text: &str) -> Option<Self> {
        text.strip_prefix("node-")?.parse().ok().map(Self)
    }
}

impl ContainerId {
    /// The serial number within a name that [`Nonce::container_name`] made.
    pub fn parse(name: &str) -> Option<Self> {
        name.rsplit('-').nth(1)?.parse().ok().map(Self)
    }

    /// Its name, which ends in a nonce's tag.
    pub fn name(self, cluster: &str, group: &str, tag: &str) -> String {
        let mut digits = itoa::Buffer::new();
        let parts = [cluster, "-", group, "-", digits.format(self.0), "-", tag];
        let mut name = String::with_capacity(parts.iter().map(|part| part.len()).sum());
        name.extend(parts);
        name
    }
}

/// The last serial number given out, of each kind.
#[derive(Default, Serialize, Deserialize)]
pub struct Serials {
    pub instance: u64,
    pub container: u64,
    pub launch: u64,
    pub arrival: u64,
}

/// Random, and new at each start.
pub struct Nonce {
    pub value: u64,
    tag: String,
}

impl Nonce {
    const TAG_LENGTH: usize = 10;

    pub fn new(seed: u64) -> Self {
        const DIGITS: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
        let value = scramble(seed);
        let tag = (0..Self::TAG_LENGTH).map(|place| DIGITS[(value >> (5 * place)) as usize % 32] as char).collect();
        Self { value, tag }
    }

    pub fn token(&self, launch: LaunchId) -> Name {
        format!("berth-{:016x}-{}", self.value, launch.0).into()
    }

    /// The tag within a name that [`Self::container_name`] made.
    pub fn tag_of(name: &str) -> &str {
        name.get(name.len().saturating_sub(Self::TAG_LENGTH)..).unwrap_or_default()
    }

    pub fn container_name(&self, cluster: &str, group: &str, id: ContainerId) -> String {
        id.name(cluster, group, &self.tag)
    }
}

/// Maps neighbouring numbers to distant ones, one to one, so that even nonces of 1 and 2 keep call ids apart.
pub fn scramble(value: u64) -> u64 {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    let mixed = value.wrapping_add(1).wrapping_mul(GOLDEN_RATIO);
    (mixed ^ (mixed >> 29)).wrapping_mul(GOLDEN_RATIO).rotate_left(32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_container_name_gives_back_its_serial_whatever_the_cluster_is_called() {
        let name = Nonce::new(7).container_name("etl-1-2", "worker-3", ContainerId(42));
        assert_eq!(ContainerId::parse(&name), Some(ContainerId(42)));
    }

    #[test]
    fn a_serial_that_is_used_again_after_a_restore_gives_new_names() {
        let (first, second) = (Nonce::new(1), Nonce::new(2));
        assert_ne!(first.token(LaunchId(1)), second.token(LaunchId(1)));
        assert_ne!(first.container_name("a", "w", ContainerId(1)), second.container_name("a", "w", ContainerId(1)));
    }

    #[test]
    fn the_longest_token_suits_ec2() {
        assert!(Nonce::new(u64::MAX).token(LaunchId(u64::MAX)).len() <= 64);
    }
}
