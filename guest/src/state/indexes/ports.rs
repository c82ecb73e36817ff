//! Gives out ports. Instances that have one address may be slices of one machine, so they get different ones.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use crate::base::{InstanceId, Name};
use crate::state::records::PortNumbers;

type Used = BTreeSet<(u16, InstanceId)>;

pub struct Ports {
    range: RangeInclusive<u16>,
    /// Otherwise each instance has the whole range, once its address has no other ports left.
    are_shared: bool,
    used: BTreeMap<Name, Used>,
    /// Starts at random and keeps turning, so that a port which another program holds is not tried again soon.
    cursor: u16,
}

impl Ports {
    pub fn new(range: RangeInclusive<u16>, are_shared: bool, random: u64) -> Self {
        let cursor = range.start() + (random % range.len() as u64) as u16;
        Self { range, are_shared, used: BTreeMap::new(), cursor }
    }

    /// A port for every name, the preferred one if it is free, or `None` with nothing taken.
    pub fn allocate(
        &mut self,
        address: &Name,
        instance: InstanceId,
        names: &[String],
        preferred: &PortNumbers,
    ) -> Option<PortNumbers> {
        let mut ports = PortNumbers::new();
        if names.is_empty() {
            return Some(ports);
        }
        let used = self.used.entry(address.clone()).or_default();
        let is_full = used.len() + names.len() > self.range.len();
        if is_full && self.are_shared {
            return None;
        }
        let rivals = if is_full { (instance, instance) } else { (InstanceId(0), InstanceId(u64::MAX)) };
        for name in names {
            let turning = (0..self.range.len()).map(|_| {
                self.cursor = if self.cursor < *self.range.end() { self.cursor + 1 } else { *self.range.start() };
                self.cursor
            });
            let mut candidates = preferred.get(name).copied().into_iter().chain(turning);
            let Some(port) = candidates.find(|port| used.range((*port, rivals.0)..=(*port, rivals.1)).next().is_none())
            else {
                self.release(address, instance, &ports);
                return None;
            };
            used.insert((port, instance));
            ports.insert(name.clone(), port);
        }
        Some(ports)
    }

    pub fn mark_used(&mut self, address: &Name, instance: InstanceId, ports: &PortNumbers) {
        for port in ports.values() {
            self.used.entry(address.clone()).or_default().insert((*port, instance));
        }
    }

    pub fn release(&mut self, address: &Name, instance: InstanceId, ports: &PortNumbers) {
        let Some(used) = self.used.get_mut(address) else { return };
        for port in ports.values() {
            used.remove(&(*port, instance));
        }
        if used.is_empty() {
            self.used.remove(address);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allocate(ports: &mut Ports, address: &str, instance: u64, count: usize) -> Option<Vec<u16>> {
        let names: Vec<String> = (0..count).map(|index| format!("p{index}")).collect();
        Some(
            ports.allocate(&address.into(), InstanceId(instance), &names, &PortNumbers::new())?.into_values().collect(),
        )
    }

    #[test]
    fn a_shared_address_never_has_a_port_twice_and_a_refusal_takes_none() {
        let mut ports = Ports::new(65533..=65535, true, 1);
        assert_eq!(allocate(&mut ports, "a", 1, 2), Some(vec![65535, 65533]));
        assert_eq!(allocate(&mut ports, "a", 2, 2), None);
        assert_eq!(allocate(&mut ports, "a", 2, 1), Some(vec![65534]));
        assert_eq!(allocate(&mut ports, "b", 3, 3).map(|ports| ports.len()), Some(3));
    }

    #[test]
    fn other_instances_repeat_a_port_only_when_their_address_has_none_left() {
        let mut ports = Ports::new(10..=12, false, 2);
        assert_eq!(allocate(&mut ports, "a", 1, 2), Some(vec![10, 11]));
        assert_eq!(allocate(&mut ports, "a", 2, 1), Some(vec![12]));
        assert_eq!(allocate(&mut ports, "a", 2, 3), None);
        assert_eq!(allocate(&mut ports, "a", 2, 2).map(|ports| ports.contains(&12)), Some(false));
    }

    #[test]
    fn a_preferred_port_is_given_only_while_it_is_free() {
        let mut ports = Ports::new(10..=20, true, 0);
        let preferred = PortNumbers::from([("ui".to_owned(), 17)]);
        let mut next = || ports.allocate(&"a".into(), InstanceId(1), &["ui".to_owned()], &preferred).unwrap()["ui"];
        assert_eq!([next(), next()], [17, 11]);
    }
}
