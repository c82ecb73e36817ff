//! What is observed of a container.

use crate::base::Millis;
use crate::model::{MEASURED, Resources};

#[derive(Clone, Default)]
pub struct ContainerTransient {
    pub usage: Option<Box<Usage>>,
    /// From its first liveness check on.
    pub health: Option<Box<Health>>,
    /// The last call made before the runtime confirmed it.
    pub confirmed: u64,
    /// While it drains. After a restart it is signalled again.
    pub is_signalled: bool,
    /// While it is a replacement that waits: nothing but its fellows keeps it from starting.
    pub can_start: bool,
}

#[derive(Clone, Default)]
pub struct Health {
    /// When its latest check ended.
    pub checked_at: Millis,
    /// The latest call that nothing answered, unless a check has passed since.
    pub last_silence: Option<u64>,
    /// In a row, and each confirmed.
    pub failures: u32,
    pub unconfirmed: Option<FailedCheck>,
}

/// It counts once a later listing has shown that the instance can be reached.
#[derive(Clone)]
pub struct FailedCheck {
    /// The last call made before the check failed.
    pub serial: u64,
    pub cause: String,
}

/// A peak is forgotten over about this long.
const PEAK_FADES_OVER: Millis = 300_000;

#[derive(Clone, Default)]
pub struct Usage {
    pub at: Millis,
    pub latest: Resources,
    /// It follows a rise at once, and a fall slowly.
    pub recent_peak: Resources,
}

impl Usage {
    pub fn add(&mut self, now: Millis, used: Resources) {
        let passed = u128::from(now - self.at);
        for name in MEASURED {
            let excess = u128::from(self.recent_peak.get(name).saturating_sub(used.get(name)));
            let kept = excess * u128::from(PEAK_FADES_OVER) / (u128::from(PEAK_FADES_OVER) + passed);
            self.recent_peak.set(name, used.get(name) + kept as u64);
        }
        (self.at, self.latest) = (now, used);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_peak_is_taken_up_at_once_and_given_up_slowly() {
        let mut usage = Usage::default();
        let peaks = [(0, 100), (1, 900), (1 + PEAK_FADES_OVER, 100)].map(|(at, memory)| {
            usage.add(at, Resources::of_memory(memory));
            usage.recent_peak.memory
        });
        assert_eq!(peaks, [100, 900, 500]);
    }
}
