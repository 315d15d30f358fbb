//! Holds out contiguous time ranges for validation, because adjacent frames are nearly identical.

use std::ops::RangeInclusive;

use crate::types::Stamp;

/// Frames within this many seconds of a held-out time range are excluded from training.
const MARGIN_SECONDS: f64 = 1.5;
const MAX_TIME_RANGES: usize = 4;
const MIN_FRAMES_PER_RANGE: usize = 5;

/// The held-out time ranges of one bag.
#[derive(Debug, Default)]
pub struct ValidationSplit(Vec<RangeInclusive<Stamp>>);

impl ValidationSplit {
    /// Holds out `fraction` of `stamps`, or none if fewer than half would remain for training.
    pub fn new(mut stamps: Vec<Stamp>, fraction: f64) -> Self {
        stamps.sort_unstable();
        let (count, held_out) = (stamps.len(), (fraction * stamps.len() as f64).round() as usize);
        let range_count = (held_out / MIN_FRAMES_PER_RANGE).clamp(held_out.min(1), MAX_TIME_RANGES);
        let time_range = |index: usize| {
            let end = index * count / range_count;
            stamps[end - held_out / range_count]..=stamps[end - 1]
        };
        let split = Self((1..=range_count).map(time_range).collect());
        let remaining = stamps.iter().filter(|&&stamp| split.is_for_training(stamp)).count();
        if 2 * remaining >= count { split } else { Self::default() }
    }

    pub fn is_held_out(&self, stamp: Stamp) -> bool {
        self.0.iter().any(|time_range| time_range.contains(&stamp))
    }

    pub fn is_for_training(&self, stamp: Stamp) -> bool {
        self.0.iter().all(|range| {
            stamp < range.start().add_seconds(-MARGIN_SECONDS)
                || stamp > range.end().add_seconds(MARGIN_SECONDS)
        })
    }
}
