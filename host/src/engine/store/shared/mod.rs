//! A fleet that is kept in PostgreSQL, for any number of servers.
//!
//! Each server works on a [`Replica`], which is an ordinary data directory, so all reading is as without PostgreSQL. The
//! database holds its rows and files as encrypted items, each with the number of the commit that last changed it. The
//! leader commits there first, within its [`Term`]. The others read what has a higher number than they have seen.

mod access;
mod card;
mod cipher;
mod connection;
mod files;
mod item;
mod member;
mod replica;
mod rows;
mod schema;
mod seen;
mod servers;
mod term;
mod transfer;
mod watcher;

pub use access::{Access, KEY_VARIABLE};
pub use card::Card;
pub use member::{CannotLead, Lease, Member, Progress};
pub use replica::Replica;
pub use term::{Capture, Term, as_leader, commit};
pub use transfer::{mark_as_moved, replace_all};
