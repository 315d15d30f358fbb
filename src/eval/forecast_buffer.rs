//! Buffers forecasts for a recording's later frames until their target frames are reached.

use anyhow::{Result, ensure};

use crate::{
    bag::Recording,
    types::{Frame, FrameSignature, MAX_HORIZON},
};

/// Lets 5 frames of a camera slightly slower than 10 Hz count as a 0.5 s horizon.
const HORIZON_TOLERANCE: f64 = 1.1;

pub struct ForecastBuffer<'r, T> {
    recording: &'r Recording,
    /// The forecast horizon, in frames.
    frames_ahead: usize,
    last_view: Option<FrameSignature>,
    /// Each forecast with its target frame's index.
    pending: Vec<(usize, T)>,
}

impl<'r, T> ForecastBuffer<'r, T> {
    pub fn new(recording: &'r Recording, frames_ahead: usize) -> Result<Self> {
        let buffer = Self { recording, frames_ahead, last_view: None, pending: Vec::new() };
        ensure!(
            (0..recording.frame_count()).any(|index| buffer.get_target(index).is_some()),
            "no two frames of {} are {frames_ahead} apart in one continuous sequence and within \
             {MAX_HORIZON} s, the maximum forecast horizon",
            recording.path().display()
        );
        Ok(buffer)
    }

    /// The target frame's index and the horizon in seconds, for a forecast from frame `index`.
    pub fn get_target(&self, index: usize) -> Option<(usize, f64)> {
        let stamp = |index| self.recording.get_stamp(index);
        let target =
            index.checked_add(self.frames_ahead).filter(|&i| i < self.recording.frame_count())?;
        let seconds = stamp(target).seconds_since(stamp(index));
        (seconds <= MAX_HORIZON * HORIZON_TOLERANCE && self.recording.is_continuous(index, target))
            .then_some((target, seconds))
    }

    pub fn push(&mut self, target: usize, forecast: T) {
        self.pending.push((target, forecast));
    }

    /// Advances to frame `index` and returns its forecast. A discontinuity clears the buffer.
    pub fn advance_to(&mut self, index: usize, frame: &Frame) -> Option<T> {
        let current = FrameSignature::from_frame(frame);
        let is_continuous =
            self.last_view.as_ref().and_then(|last| current.seconds_since(last)).is_some();
        self.last_view = Some(current);
        self.pending.retain(|(target, _)| is_continuous && *target >= index);
        let is_due = self.pending.first().is_some_and(|(target, _)| *target == index);
        is_due.then(|| self.pending.remove(0).1)
    }
}
