//! Numbered devices, such as GPUs. A container takes whole ones, or a fraction of a single one.

use std::collections::BTreeMap;

use super::resources::Resources;

const WHOLE: u64 = 1000;

/// What one container needs of one resource, in thousandths.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DeviceNeed {
    pub resource: String,
    pub amount: u64,
}

/// A need that has been met.
#[derive(Clone)]
pub struct DeviceGrant {
    pub need: DeviceNeed,
    pub numbers: Vec<u32>,
}

/// How much of each of an instance's devices is in use.
#[derive(Clone, Default)]
pub struct DeviceLoads {
    capacity: Resources,
    /// By resource and number.
    loads: BTreeMap<String, BTreeMap<u32, u64>>,
}

impl DeviceLoads {
    pub fn new(capacity: Resources) -> Self {
        Self { capacity, loads: BTreeMap::new() }
    }

    pub fn add(&mut self, grants: &[DeviceGrant]) {
        self.change(grants, u64::saturating_add);
    }

    pub fn remove(&mut self, grants: &[DeviceGrant]) {
        self.change(grants, u64::saturating_sub);
    }

    fn change(&mut self, grants: &[DeviceGrant], change: fn(u64, u64) -> u64) {
        for DeviceGrant { need, numbers } in grants {
            let loads = self.loads.entry(need.resource.clone()).or_default();
            for number in numbers {
                let load = loads.entry(*number).or_default();
                *load = change(*load, need.amount.min(WHOLE));
            }
        }
    }

    /// Whether these very devices are free enough.
    pub fn can_hold(&self, grants: &[DeviceGrant]) -> bool {
        let mut after = self.clone();
        after.add(grants);
        grants.iter().all(|grant| grant.numbers.iter().all(|number| after.load(&grant.need, *number) <= WHOLE))
    }

    /// Devices for all of the needs, or the first that cannot be met.
    pub fn choose<'a>(&self, needs: &'a [DeviceNeed]) -> Result<Vec<DeviceGrant>, &'a DeviceNeed> {
        let (mut after, mut grants) = (self.clone(), Vec::new());
        for need in needs {
            grants.push(DeviceGrant { need: need.clone(), numbers: after.numbers_for(need).ok_or(need)? });
            after.add(&grants[grants.len() - 1..]);
        }
        Ok(grants)
    }

    /// A fraction takes the fullest device that holds it, which keeps others whole.
    fn numbers_for(&self, need: &DeviceNeed) -> Option<Vec<u32>> {
        let present = u32::try_from(self.capacity.get(&need.resource).div_ceil(WHOLE)).unwrap_or(u32::MAX);
        let used = self.loads.get(&need.resource).into_iter().flatten();
        let shared = used.filter(|(number, load)| **number < present && **load > 0 && **load + need.amount <= WHOLE);
        let fullest = shared.max_by_key(|(_, load)| **load).map(|(number, _)| *number);
        let free = (0..present).filter(|number| self.load(need, *number) == 0);
        let wanted = need.amount.div_ceil(WHOLE) as usize;
        Some(fullest.into_iter().chain(free).take(wanted).collect::<Vec<_>>()).filter(|found| found.len() == wanted)
    }

    fn load(&self, need: &DeviceNeed, number: u32) -> u64 {
        self.loads.get(&need.resource).and_then(|loads| loads.get(&number)).copied().unwrap_or(0)
    }
}

/// The most pods with these needs that an empty instance can hold, where the sum of its devices may promise more.
/// With several needs it is only an upper bound.
pub fn most_pods(needs: &[DeviceNeed], capacity: &Resources) -> u32 {
    if needs.iter().all(|need| need.amount.is_multiple_of(WHOLE)) {
        return u32::MAX;
    }
    if needs.len() > 1 && DeviceLoads::new(capacity.clone()).choose(needs).is_err() {
        return 0;
    }
    let most = |DeviceNeed { resource, amount }: &DeviceNeed| match capacity.get(resource).div_ceil(WHOLE) {
        present if *amount < WHOLE => present.saturating_mul(WHOLE / amount),
        present => present / amount.div_ceil(WHOLE),
    };
    needs.iter().map(most).min().map_or(u32::MAX, |most| most.try_into().unwrap_or(u32::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::resources::tests::amounts;

    fn gpus(count: u64) -> Resources {
        Resources::from_amounts(&amounts(&[("gpus", count * WHOLE)])).unwrap()
    }

    fn needs(amounts: &[u64]) -> Vec<DeviceNeed> {
        amounts.iter().map(|&amount| DeviceNeed { resource: "gpus".into(), amount }).collect()
    }

    #[test]
    fn whole_devices_are_free_ones_and_fractions_share() {
        let mut loads = DeviceLoads::new(gpus(5));
        let held = needs(&[1000, 300, 600]).into_iter().zip([0, 2, 3]);
        loads.add(&held.map(|(need, number)| DeviceGrant { need, numbers: vec![number] }).collect::<Vec<_>>());
        let numbers = |amount| loads.choose(&needs(&[amount])).ok().map(|grants| grants[0].numbers.clone());
        assert_eq!([2000, 3000].map(numbers), [Some(vec![1, 4]), None]);
        assert_eq!([400, 700, 800].map(numbers), [3, 2, 1].map(|number| Some(vec![number])));
    }

    #[test]
    fn what_is_left_of_two_devices_does_not_add_up() {
        let most = |amounts: &[u64]| most_pods(&needs(amounts), &gpus(2));
        assert_eq!([most(&[600]), most(&[300]), most(&[1500]), most(&[600, 600, 600])], [2, 6, 1, 0]);
    }
}
