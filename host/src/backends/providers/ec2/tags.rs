//! The tags that mark an instance as Berth's.

pub const OWNER_TAG: &str = "berth:owner";
pub const TOKEN_TAG: &str = "berth:token";
