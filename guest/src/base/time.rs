//! Time, which only ever comes from the host.

/// A point in time or a length of time.
pub type Millis = u64;

/// About 35 years, which keeps deadlines from overflowing.
pub const LONGEST_DURATION: Millis = 1 << 40;

/// A length of time as a person would write it in the configuration.
pub fn describe_duration(length: Millis) -> String {
    let units = [(3_600_000, "h"), (60_000, "m"), (1000, "s")];
    let (size, unit) = units.into_iter().find(|(size, _)| length.is_multiple_of(*size)).unwrap_or((1, "ms"));
    format!("{}{unit}", length / size)
}
