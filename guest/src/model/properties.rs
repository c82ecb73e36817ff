//! Lists of names and values.

use std::collections::BTreeMap;

use super::wit::Property;

/// How a list of properties is stored: their order carries no meaning.
pub type Properties = BTreeMap<String, String>;

pub fn from_properties(list: Vec<Property>) -> Properties {
    list.into_iter().map(|property| (property.name, property.value)).collect()
}

pub fn to_properties(map: Properties) -> Vec<Property> {
    map.into_iter().map(|(name, value)| Property { name, value }).collect()
}
