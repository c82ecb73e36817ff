//! The one owner of all capacity: who claims what, and an index of what is free.
//!
//! It is rebuilt from the instance and container records at each start, so the two cannot disagree.

mod account;
mod book;
mod feed;
mod free;
mod tenure;

pub use account::{Claim, ClaimState, Eligibility, InstanceInfo};
pub use book::{Gains, Ledger};
pub use feed::Feed;
pub use free::{Class, Classes, Free, Outlook, Tier, first_of};
pub use tenure::{SERVICE_HEAD_START, Tenure};
