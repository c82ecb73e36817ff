//! Where a group's containers may go.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::contract;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PlacementSpec {
    /// Labels that an instance must have.
    pub require: Selectors,
    /// Labels that it must not have.
    pub exclude: Selectors,
    /// The more of these it has, the better.
    pub prefer: Selectors,
    /// Taints that do not keep the containers away.
    pub tolerate: Vec<String>,
    pub arch: Option<Arch>,
    pub max_per_instance: Option<u32>,
    /// Chooses the instance that has the fewest of the group.
    pub spread: bool,
}

/// By label: the values that match. With none, any value does.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "BTreeMap<String, Values>")]
pub struct Selectors(pub BTreeMap<String, Vec<String>>);

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a label's value in quotes, or a list of them")]
#[schemars(inline)]
enum Values {
    One(String),
    Any(Vec<String>),
}

impl From<BTreeMap<String, Values>> for Selectors {
    fn from(given: BTreeMap<String, Values>) -> Self {
        let list = |values| match values {
            Values::One(value) => vec![value],
            Values::Any(values) => values,
        };
        Self(given.into_iter().map(|(label, values)| (label, list(values))).collect())
    }
}

impl Selectors {
    fn into_contract(self, negated: bool) -> impl Iterator<Item = contract::Selector> {
        self.0.into_iter().map(move |(label, mut values)| {
            if label == Arch::LABEL {
                values = values.into_iter().map(|value| Arch::from(value).0).collect();
            }
            contract::Selector { label, values, negated }
        })
    }
}

impl From<PlacementSpec> for contract::Placement {
    fn from(spec: PlacementSpec) -> Self {
        let arch = Selectors(spec.arch.into_iter().map(|arch| (Arch::LABEL.to_owned(), vec![arch.0])).collect());
        let require = arch.into_contract(false).chain(spec.require.into_contract(false));
        Self {
            require: require.chain(spec.exclude.into_contract(true)).collect(),
            prefer: spec.prefer.into_contract(false).collect(),
            tolerate: spec.tolerate,
            max_per_instance: spec.max_per_instance,
            spread: spec.spread,
            extensions: Vec::new(),
        }
    }
}

/// A CPU architecture, under one of its names: clouds, kernels and image registries each have their own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "String")]
#[schemars(inline)]
pub struct Arch(String);

impl Arch {
    pub const LABEL: &str = "arch";

    pub fn of_this_machine() -> Self {
        std::env::consts::ARCH.to_owned().into()
    }
}

impl From<String> for Arch {
    fn from(name: String) -> Self {
        Self(match name.trim().to_ascii_lowercase().as_str() {
            "amd64" | "x64" | "x86-64" => "x86_64".to_owned(),
            "aarch64" => "arm64".to_owned(),
            other => other.to_owned(),
        })
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_to_write_a_selector_becomes_the_same_kind() {
        let text = "arch = 'AMD64'\nrequire = { disk = 'ssd', rack = [] }\nexclude = { arch = ['aarch64', 'riscv64'] }";
        let placement = contract::Placement::from(toml::from_str::<PlacementSpec>(text).unwrap());
        let written =
            |selector: &contract::Selector| (selector.label.clone(), selector.values.join("|"), selector.negated);
        let expected =
            [("arch", "x86_64", false), ("disk", "ssd", false), ("rack", "", false), ("arch", "arm64|riscv64", true)];
        assert_eq!(
            placement.require.iter().map(written).collect::<Vec<_>>(),
            expected.map(|(label, values, negated)| (label.to_owned(), values.to_owned(), negated))
        );
        let error = toml::from_str::<PlacementSpec>("require = { rack = 7 }").unwrap_err();
        assert!(error.to_string().contains("in quotes"), "{error}");
    }
}
