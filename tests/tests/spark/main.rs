//! Real Spark on the `process` runtime. Needs Java, and a Python with `pyspark[connect]`, first in PATH or named by
//! `PYSPARK_PYTHON`. Run it with `cargo test --test spark`.

mod access;
mod door;
mod elasticity;
mod profiles;
mod recovery;
mod rig;
mod sharing;
