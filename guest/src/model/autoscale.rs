//! A group's autoscaling settings.

use serde::{Deserialize, Serialize};

use super::refusal::invalid;
use super::wit;
use super::wit::Refusal;
use crate::base::{LONGEST_DURATION, Millis};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Autoscale {
    pub min: u32,
    pub max: u32,
    pub target: u64,
    pub tolerance: u32,
    pub up_window: Millis,
    pub down_window: Millis,
}

impl TryFrom<wit::Autoscale> for Autoscale {
    type Error = Refusal;

    fn try_from(given: wit::Autoscale) -> Result<Self, Refusal> {
        let wit::Autoscale { min, max, target, tolerance, up_window, down_window } = given;
        if min > max {
            return Err(invalid(format!("autoscale: min ({min}) must not be above max ({max})")));
        }
        if target == 0 || tolerance >= 1000 {
            return Err(invalid("autoscale: target must be above 0, and tolerance a fraction below 1, such as 0.1"));
        }
        let [up_window, down_window] = [up_window, down_window].map(|window| window.min(LONGEST_DURATION));
        Ok(Self { min, max, target, tolerance, up_window, down_window })
    }
}

impl Autoscale {
    pub fn check_count(&self, count: u32) -> Result<(), Refusal> {
        let Self { min, max, .. } = *self;
        if (min..=max).contains(&count) {
            return Ok(());
        }
        Err(invalid(format!("the group autoscales from {min} to {max}, so its count cannot be {count}")))
    }
}

impl From<Autoscale> for wit::Autoscale {
    fn from(Autoscale { min, max, target, tolerance, up_window, down_window }: Autoscale) -> Self {
        Self { min, max, target, tolerance, up_window, down_window }
    }
}
