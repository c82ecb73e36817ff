//! Settings that several of a cluster's parts are given.

use super::private::PLACEHOLDER;

/// Spark's pages ask for no secret, so whoever may look at them must not be able to end work there.
pub(super) const NO_KILL_LINKS: (&str, &str) = ("spark.ui.killEnabled", "false");
pub(super) const PYTHON: &str = "spark.pyspark.python";
pub(super) const PYTHON_VARIABLE: &str = "PYSPARK_PYTHON";

/// A file that was written for another cluster has these.
pub(super) fn is_foreign(key: &str, has_own_master: bool) -> bool {
    matches!(key, "spark.master" | "spark.submit.deployMode" | AUTHENTICATE | SECRET)
        || key == "spark.shuffle.service.enabled" && has_own_master
}

pub const AUTHENTICATE: &str = "spark.authenticate";
pub const SECRET: &str = PLACEHOLDER.0;
