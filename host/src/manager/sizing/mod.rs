//! Right-sizing: histories of runs, and the component's recommendations as users see them.

mod entry;
mod file;
mod service;
mod view;
mod words;

use std::path::Path;

use anyhow::Result;
pub use entry::{Entry, Import, Imported};
pub use file::read_history;
pub use view::{Advice, Estimate, PastRun, Question, Setup};
pub use words::time;

use crate::config::{Catalog, TypeDefaults};
use crate::model::contract::Offering;

pub fn read_catalog(path: &Path) -> Result<Vec<Offering>> {
    Ok(TypeDefaults::default().offerings(&Catalog::read(path)?).0)
}
