//! The latest restore from a backup that the journal has been through.

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Restore {
    pub id: String,
    /// An operator has resumed everything.
    pub is_accepted: bool,
}
