//! The refusal of what a later release has stored. A restore looks for it, since that is the way back from an upgrade.

#[derive(Debug, thiserror::Error)]
#[error("a newer version of Berth wrote it (format {found}, and this one reads {latest}); upgrade Berth")]
pub struct NewerFormat {
    found: u64,
    latest: u64,
}

impl NewerFormat {
    pub fn refuse(found: u64, latest: u64) -> Result<(), Self> {
        if found > latest { Err(Self { found, latest }) } else { Ok(()) }
    }

    pub fn is_cause_of<T>(outcome: anyhow::Result<T>) -> bool {
        outcome.is_err_and(|error| error.is::<Self>())
    }
}
