//! Gives out ports by address, not by instance, because several instances may be slices of one machine.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use super::PortNumbers;
use crate::ids::Name;

pub struct Ports {
    range: RangeInclusive<u16>,
    used: BTreeMap<Name, BTreeSet<u16>>,
    /// Starts at random and keeps turning, so that a port which another program holds is not tried again soon.
    cursor: u16,
}

impl Ports {
    pub fn new(range: RangeInclusive<u16>, random: u64) -> Self {
        let cursor = range.start() + (random % range.len() as u64) as u16;
        Self { range, used: BTreeMap::new(), cursor }
    }

    /// A port for every name, the preferred one if it is free, or `None` with nothing taken.
    pub fn allocate(&mut self, address: &Name, names: &[String], preferred: &PortNumbers) -> Option<PortNumbers> {
        // Counted first, so that a full address costs no search.
        if !names.is_empty() && self.used.get(address).map_or(0, BTreeSet::len) + names.len() > self.range.len() {
            return None;
        }
        let allocate = |name: &String| {
            let kept = preferred.get(name).copied().filter(|port| self.take(address, *port));
            Some((name.clone(), kept.or_else(|| self.take_next(address))?))
        };
        names.iter().map(allocate).collect()
    }

    pub fn mark_used(&mut self, address: &Name, ports: &PortNumbers) {
        for port in ports.values() {
            self.take(address, *port);
        }
    }

    pub fn release(&mut self, address: &Name, ports: &PortNumbers) {
        let Some(used) = self.used.get_mut(address) else { return };
        for port in ports.values() {
            used.remove(port);
        }
        if used.is_empty() {
            self.used.remove(address);
        }
    }

    fn take(&mut self, address: &Name, port: u16) -> bool {
        self.used.entry(address.clone()).or_default().insert(port)
    }

    fn take_next(&mut self, address: &Name) -> Option<u16> {
        (0..self.range.len()).find_map(|_| {
            self.cursor = if self.cursor < *self.range.end() { self.cursor + 1 } else { *self.range.start() };
            self.take(address, self.cursor).then_some(self.cursor)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allocate(ports: &mut Ports, address: &str, count: usize) -> Option<Vec<u16>> {
        let names: Vec<String> = (0..count).map(|index| format!("p{index}")).collect();
        Some(ports.allocate(&address.into(), &names, &PortNumbers::new())?.into_values().collect())
    }

    #[test]
    fn an_address_never_has_a_port_twice_and_a_refusal_takes_none() {
        let mut ports = Ports::new(65533..=65535, 1);
        assert_eq!(allocate(&mut ports, "a", 2), Some(vec![65535, 65533]));
        assert_eq!(allocate(&mut ports, "a", 2), None);
        assert_eq!(allocate(&mut ports, "a", 1), Some(vec![65534]));
        assert_eq!(allocate(&mut ports, "b", 3).map(|ports| ports.len()), Some(3));
    }

    #[test]
    fn a_preferred_port_is_given_only_while_it_is_free() {
        let mut ports = Ports::new(10..=20, 0);
        let preferred = PortNumbers::from([("ui".to_owned(), 17)]);
        let mut next = || ports.allocate(&"a".into(), &["ui".to_owned()], &preferred).unwrap()["ui"];
        assert_eq!([next(), next()], [17, 11]);
    }
}
