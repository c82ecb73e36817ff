//! Which machines there are, and which instance each one is lent to. One small file, replaced whole.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::contract::Millis;
use crate::model::spec::Arch;
use crate::model::units::Resources;
use crate::util::files;

/// How long a token is remembered after its instance has ended, or its launch was refused.
const TOKEN_MEMORY: Millis = 24 * 3_600_000;

/// The whole file is written at each change.
const MOST_MACHINES: usize = 10_000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Machine {
    /// Over HTTP the path gives it.
    #[serde(default)]
    pub name: String,
    pub address: String,
    pub resources: Resources,
    /// Its container engine, if the runtime's `endpoint` does not lead there.
    pub endpoint: Option<String>,
    pub zone: Option<String>,
    pub arch: Option<Arch>,
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    #[serde(default)]
    pub taints: Vec<String>,
    /// Per hour, while it is an instance.
    pub price: Option<f64>,
}

impl Machine {
    pub fn site(&self) -> Site {
        Site { address: self.address.clone(), endpoint: self.endpoint.clone() }
    }

    fn check(&self) -> Result<()> {
        let Self { name, address, .. } = self;
        let is_word = |text: &str, others: &str| {
            let allowed = |character: char| character.is_ascii_alphanumeric() || others.contains(character);
            text.len() <= 253 && !text.is_empty() && !text.starts_with(['-', '.']) && text.chars().all(allowed)
        };
        ensure!(is_word(name, "-_."), "{name:?} is not a valid machine name: use letters, digits, '-', '_' and '.'");
        ensure!(is_word(address, "-_.:"), "machine {name}: {address:?} is not a host name or an IP address");
        ensure!(
            self.resources.memory().is_some_and(|memory| memory.0 > 0),
            "machine {name} needs memory, such as \"64GiB\""
        );
        ensure!(!self.resources.0.contains_key(""), "machine {name} has a resource with no name");
        ensure!(self.zone.as_deref() != Some(""), "machine {name}: its zone is empty; give it a name, or leave it out");
        if let Some(label) = ["type", "zone", "market"].into_iter().find(|label| self.labels.contains_key(*label)) {
            bail!("machine {name}: the label {label} is Berth's own; take it out of `labels`");
        }
        ensure!(
            self.price.is_none_or(|price| (0.0..=1e6).contains(&price)),
            "machine {name}: its price must be between 0 and a million an hour"
        );
        Ok(())
    }
}

/// How a machine is reached.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Site {
    pub address: String,
    pub endpoint: Option<String>,
}

impl Site {
    /// Two machines never share an engine, or each would clear away the other's containers.
    pub fn engine(&self) -> String {
        self.endpoint.as_deref().unwrap_or("{address}").replace("{address}", &self.address)
    }
}

/// One use of a machine, from its launch on. It outlives a change to the machine, or its removal.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lease {
    pub token: String,
    pub owner: String,
    pub site: Site,
    pub ended_at: Option<Millis>,
    /// Whether its containers are known to be gone. A machine that was lost may come back with them.
    pub is_cleared: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Stored {
    /// While the server ran. These override the configuration's machines of the same name.
    added: BTreeMap<String, Machine>,
    /// The configuration's machines that were removed while the server ran.
    removed: BTreeSet<String>,
    pub serial: u64,
    /// By instance id.
    pub leases: BTreeMap<String, Lease>,
    /// Tokens that got no machine, with when and why.
    pub refused: BTreeMap<String, (Millis, String)>,
}

impl Stored {
    fn read(path: &Path) -> Result<Self> {
        Ok(files::read_stored(path, |json| Ok(serde_json::from_slice(&json)?))?.unwrap_or_default())
    }
}

pub(crate) fn check_inventory(path: &Path) -> Result<()> {
    Stored::read(path).map(drop)
}

pub struct Inventory {
    path: PathBuf,
    configured: BTreeMap<String, Machine>,
    stored: Stored,
}

impl Inventory {
    pub fn open(path: &Path, machines: &[Machine]) -> Result<Self> {
        let mut stored = Stored::read(path)?;
        let mut configured = BTreeMap::new();
        for machine in machines {
            ensure!(
                configured.insert(machine.name.clone(), machine.clone()).is_none(),
                "two machines are named {:?}",
                machine.name
            );
        }
        stored.removed.retain(|name| configured.contains_key(name));
        let inventory = Self { path: path.to_owned(), configured, stored };
        check_all(inventory.machines())?;
        Ok(inventory)
    }

    pub fn stored(&self) -> &Stored {
        &self.stored
    }

    pub fn machines(&self) -> impl Iterator<Item = &Machine> {
        let Stored { added, removed, .. } = &self.stored;
        let stands = |machine: &&Machine| !removed.contains(&machine.name) && !added.contains_key(&machine.name);
        self.configured.values().filter(stands).chain(added.values())
    }

    pub fn machine(&self, name: &str) -> Option<&Machine> {
        let configured = || self.configured.get(name).filter(|_| !self.stored.removed.contains(name));
        self.stored.added.get(name).or_else(configured)
    }

    pub fn check_addition(&self, machine: &Machine) -> Result<()> {
        check_all(self.machines().filter(|other| other.name != machine.name).chain([machine]))
    }

    pub fn add(&mut self, now: Millis, machine: Machine) -> Result<()> {
        self.change(now, |stored| drop(stored.added.insert(machine.name.clone(), machine)))
    }

    pub fn remove(&mut self, now: Millis, name: &str) -> Result<()> {
        let configured = self.configured.contains_key(name).then(|| name.to_owned());
        self.change(now, |stored| {
            stored.added.remove(name);
            stored.removed.extend(configured);
        })
    }

    /// Takes effect only if it reaches the disk.
    pub fn change(&mut self, now: Millis, change: impl FnOnce(&mut Stored)) -> Result<()> {
        let mut stored = self.stored.clone();
        change(&mut stored);
        let is_recent = |at: Millis| now < at.saturating_add(TOKEN_MEMORY);
        stored.refused.retain(|_, (at, _)| is_recent(*at));
        // A lost machine is waited for, to clear it, only while it is on the list.
        let engines: BTreeSet<_> = self.machines().map(|machine| machine.site().engine()).collect();
        stored.leases.retain(|_, lease| {
            lease.ended_at.is_none_or(is_recent) || !lease.is_cleared && engines.contains(&lease.site.engine())
        });
        files::replace_durably(&self.path, &serde_json::to_vec(&stored)?)
            .with_context(|| format!("cannot write {}", self.path.display()))?;
        self.stored = stored;
        Ok(())
    }
}

fn check_all<'a>(machines: impl Iterator<Item = &'a Machine>) -> Result<()> {
    let mut sites = BTreeMap::new();
    for machine in machines {
        machine.check()?;
        ensure!(sites.len() < MOST_MACHINES, "there can be {MOST_MACHINES} machines");
        if let Some(other) = sites.insert(machine.site().engine(), &machine.name) {
            bail!("machines {other} and {} have the same address or endpoint, so they are one machine", machine.name);
        }
    }
    Ok(())
}
