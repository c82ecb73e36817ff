//! Random values from the operating system.

use anyhow::{Result, anyhow};

pub fn bytes<const COUNT: usize>() -> Result<[u8; COUNT]> {
    let mut bytes = [0; COUNT];
    getrandom::fill(&mut bytes).map_err(|error| anyhow!("cannot get random numbers: {error}"))?;
    Ok(bytes)
}

pub fn hex<const BYTES: usize>() -> Result<String> {
    Ok(hex::encode(bytes::<BYTES>()?))
}
