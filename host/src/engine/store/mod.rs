//! Where the component's records and events are kept.

mod checks;
mod damage;
pub mod database;
mod journal;
mod newer;
mod reader;
mod reserve;
pub mod shared;
mod sqlite;
pub mod watermark;

pub use journal::{EventQuery, Store, Writes};
pub use newer::NewerFormat;
pub(crate) use reader::EventReader;
pub use reserve::Reserve;
pub use sqlite::SqliteStore;
