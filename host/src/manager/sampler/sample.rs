//! What every kind of sample is made from.

use crate::model::contract::{Consumer, Sample};

/// A load that is one number.
pub fn total(name: &str, wanted: u64, is_complete: bool) -> Sample {
    let consumers =
        vec![Consumer { name: name.to_owned(), wanted, granted: None, needs: Vec::new(), extensions: Vec::new() }];
    Sample { consumers, offer: Vec::new(), is_complete, idle: Vec::new(), extensions: Vec::new() }
}
