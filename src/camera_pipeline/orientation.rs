//! Keeps a camera's frames upright when TF and the IMU are absent or wrong.

use std::sync::Arc;

use crate::{
    diagnostics::RotationCheck,
    model::Model,
    pipeline::ProbabilityMap,
    types::{Diagnostic, DiagnosticCheck, Frame, Remedy, Rotation90, Size, is_blank},
};

/// Frames between checks: normally; after a drop in confidence; and while a result is unconfirmed.
const STEADY_INTERVAL: u32 = 300;
const TRIGGERED_INTERVAL: u32 = 30;
const CONFIRMING_INTERVAL: u32 = 3;
/// After the first frame, the rotation changes only if this many checks in a row agree.
const CONFIRMATION_COUNT: u32 = 3;
/// A frame whose confidence is below this fraction of the recent mean triggers a check.
const CONFIDENCE_DROP: f32 = 0.9;
const CONFIDENCE_SMOOTHING: f32 = 0.02;
/// A camera whose gravity has a larger z component looks straight down, and has no upright.
const MAX_GRAVITY_Z: f32 = 0.9;

pub struct OrientationTracker {
    model: Arc<Model>,
    /// Applied after the decoder's rotation. `None` until a frame has been checked.
    correction: Option<Rotation90>,
    /// The decoder's rotation of the last frame, and whether any frame has had gravity.
    decoder_state: (Rotation90, bool),
    running_check: Option<RotationCheck>,
    /// The last check's result, relative to the current correction, and how often it has recurred.
    streak: (Rotation90, u32),
    frames_since_check: u32,
    frames_since_trigger: u32,
    mean_confidence: Option<f32>,
}

fn is_checkable(frame: &Frame) -> bool {
    frame.source.as_ref().is_some_and(|source| !source.is_rotation_configured)
        && frame.ground_prior.gravity.is_none_or(|gravity| gravity.z < MAX_GRAVITY_Z)
        && !is_blank(&frame.colour)
}

impl OrientationTracker {
    pub fn new(model: &Arc<Model>) -> Self {
        Self {
            model: model.clone(),
            correction: None,
            decoder_state: Default::default(),
            running_check: None,
            streak: (Rotation90::IDENTITY, CONFIRMATION_COUNT),
            frames_since_check: 0,
            frames_since_trigger: TRIGGERED_INTERVAL,
            mean_confidence: None,
        }
    }

    /// Rotates `frame` upright. The first frame is checked here, so that its mask is right too.
    pub fn correct_frame(&mut self, frame: Frame) -> (Frame, Option<Diagnostic>) {
        let gravity = frame.ground_prior.gravity;
        let state = (frame.rotation(), self.decoder_state.1 || gravity.is_some());
        let previous = std::mem::replace(&mut self.decoder_state, state);
        if state != previous {
            // A correction is relative to the decoder's rotation, which TF may only now provide.
            let is_valid =
                |correction: &Rotation90| *correction == Rotation90::IDENTITY && previous.1;
            (self.correction, self.running_check) = (self.correction.filter(is_valid), None);
        }
        if self.correction.is_none() && is_checkable(&frame) {
            self.correction = RotationCheck::new(&frame).run_steps(&self.model, || true);
            if self.correction != Some(Rotation90::IDENTITY) {
                self.streak = (Rotation90::IDENTITY, 1);
            }
        }
        let correction = self.correction.unwrap_or_default();
        let mut frame = frame.rotated(correction);
        // The image was rotated relative to its TF frame, and is now aligned with it.
        frame.ground_prior.gravity = gravity;
        let diagnostic =
            (correction != Rotation90::IDENTITY).then(|| describe_correction(&frame, state.0));
        (frame, diagnostic)
    }

    /// Starts or advances a recheck, given a corrected frame and its class probabilities.
    /// Returns whether the correction has changed.
    pub fn recheck(
        &mut self,
        frame: &Frame,
        probabilities: &ProbabilityMap,
        has_time: impl Fn() -> bool,
    ) -> bool {
        let Some(correction) = self.correction.filter(|_| is_checkable(frame)) else {
            return false;
        };
        if self.is_check_due(compute_mean_confidence(probabilities)) && self.running_check.is_none()
        {
            self.running_check = Some(RotationCheck::new(frame));
        }
        let Some(mut check) = self.running_check.take() else { return false };
        self.frames_since_check = 0;
        let Some(rotation) = check.run_steps(&self.model, has_time) else {
            self.running_check = Some(check);
            return false;
        };
        let count = if self.streak.0 == rotation { self.streak.1.saturating_add(1) } else { 1 };
        let has_changed = rotation != Rotation90::IDENTITY && count >= CONFIRMATION_COUNT;
        self.streak = (rotation, count);
        if has_changed {
            self.correction = Some(correction.compose(rotation));
            (self.streak, self.mean_confidence) = ((Rotation90::IDENTITY, 1), None);
        }
        has_changed
    }

    fn is_check_due(&mut self, confidence: f32) -> bool {
        self.frames_since_check += 1;
        self.frames_since_trigger = self.frames_since_trigger.saturating_add(1);
        let mean = self.mean_confidence.get_or_insert(confidence);
        *mean += CONFIDENCE_SMOOTHING * (confidence - *mean);
        if confidence < CONFIDENCE_DROP * *mean && self.frames_since_trigger >= TRIGGERED_INTERVAL {
            self.frames_since_trigger = 0;
            return true;
        }
        let is_confirmed = self.streak.1 >= CONFIRMATION_COUNT;
        self.frames_since_check >= if is_confirmed { STEADY_INTERVAL } else { CONFIRMING_INTERVAL }
    }
}

/// The mean probability of each pixel's class.
fn compute_mean_confidence(probabilities: &ProbabilityMap) -> f32 {
    let levels = probabilities.compute_class_confidence(Size::new(24, 24));
    levels.iter().map(|&level| f32::from(level)).sum::<f32>() / (255 * levels.len()) as f32
}

fn describe_correction(frame: &Frame, decoder_rotation: Rotation90) -> Diagnostic {
    let degrees = frame.rotation();
    let cause = match frame.ground_prior.gravity {
        Some(_) => {
            format!("the rotation of {decoder_rotation} degrees from TF or the IMU is overruled")
        }
        None => "the camera is sideways or upside down".into(),
    };
    let text = format!(
        "{cause}: the network finds the image upright at {degrees} degrees clockwise, and uses \
         that; set rotation to {degrees} to confirm it"
    );
    Diagnostic {
        remedy: Some(Remedy::Rotation(degrees)),
        ..DiagnosticCheck::Rotation.warning(text)
    }
}
