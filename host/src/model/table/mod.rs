//! Reads CSV files as people and spreadsheets save them. What cannot be read for sure is refused, with its line.

mod columns;
mod number;
mod reader;
mod records;
mod resources;
mod row;
#[cfg(test)]
mod tests;

pub use columns::{Column, column_name};
pub use reader::Table;
pub use resources::ResourceColumns;
pub use row::Row;
