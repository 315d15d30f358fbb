//! Parses dataset timestamps, and synthesizes them for datasets that have none.

use std::time::UNIX_EPOCH;

use crate::types::Stamp;

/// Exceeds the gap that resets a camera's temporal state, so that stills are independent.
const STILL_INTERVAL: i64 = 2 * Stamp::NANOS_PER_SECOND;

pub fn get_still_stamp(index: usize) -> Stamp {
    Stamp((index as i64 + 1) * STILL_INTERVAL)
}

/// Returns the stamp of frame `index` in a video that starts at `start`.
pub fn get_video_stamp(start: Stamp, index: usize, frames_per_second: f64) -> Stamp {
    let nanoseconds = index as f64 * Stamp::NANOS_PER_SECOND as f64 / frames_per_second;
    Stamp(start.0 + nanoseconds.round() as i64)
}

/// Parses a UTC time such as `2011-09-26 13:02:25.961661696` with nanosecond precision.
pub fn parse_date(text: &str) -> Option<Stamp> {
    let since_epoch = humantime::parse_rfc3339_weak(text).ok()?.duration_since(UNIX_EPOCH).ok()?;
    Some(Stamp::from_parts(since_epoch.as_secs().try_into().ok()?, since_epoch.subsec_nanos()))
}

/// Parses `1305031229.528748` or `1.041284e-01` without the rounding error of `f64`.
/// Digits beyond the nanosecond are dropped.
pub fn parse_seconds(text: &str) -> Option<Stamp> {
    let (decimal, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (integer, fraction) = decimal.split_once('.').unwrap_or((decimal, ""));
    let digits = format!("{integer}{fraction}");
    if digits.is_empty() || !digits.bytes().all(|digit| digit.is_ascii_digit()) {
        return None;
    }
    let digit_count =
        (integer.len() + 9).saturating_add_signed(exponent.parse::<i8>().ok()?.into());
    let mut kept_digits = digits.bytes().chain(std::iter::repeat(b'0')).take(digit_count);
    let nanoseconds = kept_digits
        .try_fold(0i64, |sum, digit| sum.checked_mul(10)?.checked_add((digit - b'0').into()))?;
    i32::try_from(nanoseconds / Stamp::NANOS_PER_SECOND).is_ok().then_some(Stamp(nanoseconds))
}
