//! A bounded history of stamped samples, interpolated as in tf2.

use std::collections::BTreeMap;

use crate::types::Stamp;

/// In nanoseconds. tf2 also keeps 10 s by default.
const HISTORY_DURATION: i64 = 10 * Stamp::NANOS_PER_SECOND;
/// In nanoseconds: the maximum distance to the nearest sample, and the maximum reordering.
const MAX_TIME_OFFSET: i64 = Stamp::NANOS_PER_SECOND / 2;
/// Bounds memory if the publisher's clock has almost stopped.
const MAX_SAMPLE_COUNT: usize = 1 << 14;

#[derive(Default)]
pub struct TimeSeries<T>(BTreeMap<i64, T>);

impl<T: Copy> TimeSeries<T> {
    /// A backward jump of more than [`MAX_TIME_OFFSET`] (a looping bag) clears the history.
    pub fn insert(&mut self, Stamp(time): Stamp, value: T) {
        if self.0.last_key_value().is_some_and(|(newest, _)| newest - time > MAX_TIME_OFFSET) {
            self.0.clear();
        }
        self.0.insert(time, value);
        while let Some((oldest, _)) = self.0.first_key_value()
            && (time - oldest > HISTORY_DURATION || self.0.len() > MAX_SAMPLE_COUNT)
        {
            self.0.pop_first();
        }
    }

    /// Interpolates between the two samples around `time`. A node does not wait for later samples,
    /// so outside the history this returns the nearest sample within [`MAX_TIME_OFFSET`].
    pub fn lookup(&self, Stamp(time): Stamp, interpolate: fn(&T, &T, f32) -> T) -> Option<T> {
        match (self.0.range(..=time).next_back(), self.0.range(time..).next()) {
            (Some((start, before)), Some((end, after))) if start != end => {
                Some(interpolate(before, after, (time - start) as f32 / (end - start) as f32))
            }
            (before, after) => {
                let (nearest, value) = before.or(after)?;
                ((nearest - time).abs() <= MAX_TIME_OFFSET).then_some(*value)
            }
        }
    }

    /// The samples of the second up to and including `time`.
    pub fn iter_last_second(&self, Stamp(time): Stamp) -> impl Iterator<Item = &T> {
        self.0.range(time - Stamp::NANOS_PER_SECOND + 1..=time).map(|(_, value)| value)
    }
}
