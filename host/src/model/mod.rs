//! Plain data: the types of the WIT, specs, views, units and errors.

pub mod attachments;
pub mod calls;
pub mod clock;
pub mod contract;
pub mod disruption;
pub mod effect;
pub mod error;
pub mod exec;
pub mod file_name;
pub mod file_names;
pub mod fleet;
pub mod mask;
pub mod names;
pub mod output;
pub mod pools;
pub mod ranking;
pub mod secrets;
pub mod spec;
pub mod table;
pub mod timetable;
pub mod units;
pub mod views;
pub mod webhook;
