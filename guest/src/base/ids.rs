//! Identifiers, and the nonce that keeps them unique when a journal is restored from a backup.

use std::fmt;
use std::hash::Hash;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

/// A string that many records share.
pub type Name = Rc<str>;

macro_rules! serial_ids {
    ($($id:ident),*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $id(pub u64);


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
    pub fn new(seed: u64) -> Self {
        const DIGITS: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
        let value = scramble(seed);
        let tag = (0..10).map(|place| DIGITS[(value >> (5 * place)) as usize % 32] as char).collect();
        Self { value, tag }
    }

    pub fn token(&self, launch: LaunchId) -> Name {
        format!("berth-{:016x}-{}", self.value, launch.0).into()
    }

    pub fn container_name(&self, cluster: &str, group: &str, id: ContainerId) -> String {
        [cluster, group, itoa::Buffer::new().format(id.0), &self.tag].join("-")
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
