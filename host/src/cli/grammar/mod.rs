//! The command line's grammar.

pub mod commands;
pub mod help;
#[cfg(test)]
mod reference;
#[cfg(test)]
mod released;
