//! Pairs colour and secondary images by receive time, for cameras whose stamps are unusable.

use std::collections::VecDeque;

use super::{ImageTiming, Pairing};
use crate::types::Stamp;

/// In seconds. Bounds the pairing tolerance after a pause.
const MAX_TOLERANCE: f64 = 1.0;
/// The period is the median of this many intervals, so that lost images do not inflate it.
const INTERVAL_COUNT: usize = 8;

/// Detects zero and repeated stamps in one stream.
#[derive(Default)]
pub struct StampHistory {
    last_stamp: Option<Stamp>,
    pub last_timing: Option<ImageTiming>,
    /// Seconds between the last two receive times.
    pub interval: Option<f64>,
}

impl StampHistory {
    /// Replaces an unusable `stamp` with `receive_time`.
    pub fn repair_stamp(&mut self, stamp: &mut Stamp, mut receive_time: Stamp) -> ImageTiming {
        if let Some(ImageTiming { receive_time: last, .. }) = self.last_timing {
            // A coarse or paused clock must still give each image a time of its own.
            if (0..1000).contains(&(last.0 - receive_time.0)) {
                receive_time = Stamp(last.0 + 1);
            }
            self.interval = Some(receive_time.seconds_since(last));
        }
        let is_unusable = self.last_stamp.replace(*stamp) == Some(*stamp) || stamp.0 == 0;
        let replaced_stamp =
            (is_unusable && *stamp != receive_time).then(|| std::mem::replace(stamp, receive_time));
        *self.last_timing.insert(ImageTiming { receive_time, replaced_stamp })
    }
}

/// Holds each stream's newest unpaired image. Each image is in at most one pair.
pub struct ArrivalMatcher<T> {
    colour: Option<(Stamp, T)>,
    secondary: Option<(Stamp, T)>,
    /// The maximum seconds between the receive times of a pair.
    tolerance: f64,
    intervals: VecDeque<f64>,
    /// The receive time of the last secondary image.
    secondary_time: Option<Stamp>,
}

impl<T> ArrivalMatcher<T> {
    /// `tolerance` applies until the period is known.
    pub fn new(tolerance: f64) -> Self {
        let intervals = VecDeque::new();
        Self { colour: None, secondary: None, tolerance, intervals, secondary_time: None }
    }

    /// Images that arrive within half a period of each other are nearer than any other two.
    pub fn add_interval(&mut self, seconds: f64) {
        self.intervals.push_front(seconds);
        self.intervals.truncate(INTERVAL_COUNT);
        let mut sorted = Vec::from(self.intervals.clone());
        sorted.sort_by(f64::total_cmp);
        self.tolerance = (sorted[(sorted.len() - 1) / 2] / 2.0).min(MAX_TOLERANCE);
    }

    /// Call [`Self::flush`] first.
    pub fn push_colour(&mut self, time: Stamp, image: T) -> Option<Pairing<T>> {
        self.colour = Some((time, image));
        self.match_pending()
    }

    pub fn push_secondary(&mut self, time: Stamp, image: T) -> Option<Pairing<T>> {
        (self.secondary, self.secondary_time) = (Some((time, image)), Some(time));
        self.match_pending()
    }

    /// Drops the pending colour image, if any.
    pub fn flush(&mut self) -> Option<Pairing<T>> {
        let (time, _) = self.colour.take()?;
        let skew = self.secondary_time.map(|other| other.seconds_since(time).abs());
        Some(Pairing::Unpaired { skew })
    }

    fn match_pending(&mut self) -> Option<Pairing<T>> {
        let (time, _) = self.colour.as_ref()?;
        let is_near =
            |(other, _): &mut (Stamp, T)| other.seconds_since(*time).abs() <= self.tolerance;
        let (_, secondary) = self.secondary.take_if(is_near)?;
        Some(Pairing::Paired { colour: self.colour.take()?.1, secondary })
    }
}
