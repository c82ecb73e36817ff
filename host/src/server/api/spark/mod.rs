//! Spark's pages and Spark Connect, reached through this server with its tokens.

pub mod connect;
pub mod pages;
pub mod relay;
