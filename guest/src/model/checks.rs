//! The parts of a template that probe a container.

use serde::{Deserialize, Serialize};

use super::properties::Properties;
use super::refusal::invalid;
use super::wit::{DrainStep, Refusal};
use super::{extensions, variables, wit};
use crate::base::{LONGEST_DURATION, Millis};

const SHORTEST_PERIOD: Millis = 1000;

const LONGEST_TIMEOUT: Millis = 600_000;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Probe {
    pub url: String,
    pub contains: Option<String>,
}

impl Probe {
    /// `known` are the variables that it may use.
    pub fn new(wit::Probe { url, contains, extensions }: wit::Probe, known: &Properties) -> Result<Self, Refusal> {
        extensions::refuse_any(&extensions)?;
        if !url.starts_with("tcp://") && !url.starts_with("http://") {
            return Err(invalid(format!("the url {url:?} must start with tcp:// or http://")));
        }
        if variables::fill(&url, known).contains("${") {
            let names = known.keys().cloned().collect::<Vec<_>>().join(", ");
            return Err(invalid(format!("the url {url:?} has an unknown variable; this group has {names}")));
        }
        Ok(Self { url, contains })
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Liveness {
    pub probe: Probe,
    pub period: Millis,
    pub timeout: Millis,
    pub failures: u32,
    pub grace: Millis,
}

impl Liveness {
    pub fn new(given: wit::Liveness, known: &Properties) -> Result<Self, Refusal> {
        let wit::Liveness { probe, period, timeout, failures, grace } = given;
        if period < SHORTEST_PERIOD {
            return Err(invalid("period must be at least 1s"));
        }
        if !(1..=LONGEST_TIMEOUT).contains(&timeout) {
            return Err(invalid("timeout must be from 1ms to 10m"));
        }
        if failures == 0 {
            return Err(invalid("failures must be at least 1"));
        }
        let [period, grace] = [period, grace].map(|time| time.min(LONGEST_DURATION));
        Ok(Self { probe: Probe::new(probe, known)?, period, timeout, failures, grace })
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Drain {
    pub signal: String,
    pub until: Probe,
    pub grace: Millis,
}

impl Drain {
    pub fn new(DrainStep { signal, until, grace }: DrainStep, known: &Properties) -> Result<Self, Refusal> {
        if signal.is_empty() || !signal.chars().all(|letter| letter.is_ascii_uppercase() || letter.is_ascii_digit()) {
            return Err(invalid(format!("{signal:?} is not the name of a signal, such as TERM or USR1")));
        }
        Ok(Self { signal, until: Probe::new(until, known)?, grace: grace.min(LONGEST_DURATION) })
    }
}
