//! The flags that say where containers go.

use clap::Args;

use crate::model::spec::{PlacementSpec, Selectors};

type Selector = (String, Vec<String>);

#[derive(Args)]
pub struct Placement {
    /// Only on instances with this label; several values are separated by commas
    #[arg(long, group = "flags", help_heading = "Placement", value_name = "LABEL[=VALUES]", value_parser = selector)]
    require: Vec<Selector>,
    /// Never on instances with this label
    #[arg(long, group = "flags", help_heading = "Placement", value_name = "LABEL[=VALUES]", value_parser = selector)]
    exclude: Vec<Selector>,
    /// Rather on instances with this label
    #[arg(long, group = "flags", help_heading = "Placement", value_name = "LABEL[=VALUES]", value_parser = selector)]
    prefer: Vec<Selector>,
    /// Also on instances with this taint
    #[arg(long, group = "flags", help_heading = "Placement", value_name = "TAINT")]
    tolerate: Vec<String>,
    /// Only on this CPU architecture, such as x86_64 or arm64
    #[arg(long, group = "flags", help_heading = "Placement")]
    arch: Option<String>,
    /// At most this many on one instance
    #[arg(long, group = "flags", help_heading = "Placement", value_name = "N")]
    max_per_instance: Option<u32>,
    /// Rather on instances that have none of them yet
    #[arg(long, group = "flags", help_heading = "Placement")]
    spread: bool,
}

impl Placement {
    pub fn to_spec(&self) -> PlacementSpec {
        let selectors = |given: &[Selector]| {
            let mut selectors = Selectors::default();
            for (label, values) in given {
                selectors.0.entry(label.clone()).or_default().extend(values.iter().cloned());
            }
            selectors
        };
        PlacementSpec {
            require: selectors(&self.require),
            exclude: selectors(&self.exclude),
            prefer: selectors(&self.prefer),
            tolerate: self.tolerate.clone(),
            arch: self.arch.clone().map(Into::into),
            max_per_instance: self.max_per_instance,
            spread: self.spread,
        }
    }
}

fn selector(text: &str) -> Result<Selector, &'static str> {
    let (label, values) = match text.split_once('=') {
        Some((label, values)) => (label.trim(), values.split(',').map(|value| value.trim().to_owned()).collect()),
        None => (text.trim(), Vec::new()),
    };
    if label.is_empty() || label.ends_with('!') {
        return Err("write it as LABEL=VALUE, or LABEL for any value; --exclude is the opposite of --require");
    }
    Ok((label.to_owned(), values))
}
