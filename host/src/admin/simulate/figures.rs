//! The units of a report.

pub const HOUR: f64 = 3_600_000.0;

pub fn hours(time: u128) -> f64 {
    rounded(time as f64 / HOUR)
}

/// To six places, which hides the noise of floating point.
pub fn rounded(number: f64) -> f64 {
    (number * 1e6).round() / 1e6
}
