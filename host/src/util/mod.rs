//! What any program needs: files, text, TLS and time. It knows nothing of clusters.

pub mod damage;
pub mod digest;
pub mod fan_out;
pub mod files;
#[cfg(test)]
pub mod fuzz;
pub mod http;
pub mod logging;
pub mod metrics;
pub mod random;
pub mod shell;
pub mod sync;
pub mod text;
pub mod tls;
