//! Validates one camera's decoded frames, and removes the inputs that must not be used.

use super::{
    camera_height::CameraHeightCheck,
    depth_samples::DepthSamples,
    depth_units::DepthUnitsCheck,
    frozen_streams::{FrozenStream, FrozenStreamCheck},
};
use crate::{
    sensor::CameraExtrinsics,
    types::{Diagnostic, DiagnosticCheck, Frame, is_blank},
};

/// The minimum fraction of pixels that a correctly configured stereo pair matches.
const MIN_MATCH_FRACTION: f32 = 0.2;

#[derive(Default)]
pub struct FrameValidator {
    frozen_streams: FrozenStreamCheck,
    depth_units: DepthUnitsCheck,
    camera_height: CameraHeightCheck,
}

impl FrameValidator {
    /// Returns the frame's faults, and removes a faulty depth or right image from it. Fails if the
    /// frame must not be segmented.
    pub fn validate_frame(
        &mut self,
        frame: &mut Frame,
        extrinsics: &CameraExtrinsics,
        has_depth_fallback: bool,
    ) -> Result<Vec<Diagnostic>, Diagnostic> {
        let samples = frame.depth.as_ref().map(DepthSamples::new);
        let (mut diagnostics, mut secondary_fault) = (Vec::new(), None);
        let is_blank = is_blank(&frame.colour);
        match self.frozen_streams.check_frame(frame, samples.as_ref(), extrinsics.odometry) {
            Some(FrozenStream::Secondary(fault)) => secondary_fault = Some(fault),
            // A blank image may repeat exactly, however the camera moves.
            Some(FrozenStream::Colour(fault)) if !is_blank => return Err(fault),
            Some(FrozenStream::Suspected(warning)) if !is_blank => diagnostics.push(warning),
            _ => {}
        }
        let usable = samples.as_ref().filter(|_| secondary_fault.is_none() && !is_blank);
        diagnostics.extend(usable.and_then(|samples| check_coverage(frame, samples)));
        let has_units = frame.right.is_none()
            && frame.source.as_ref().is_none_or(|source| source.check_depth_range);
        let units_fault = samples.filter(|_| has_units).and_then(|samples| {
            self.depth_units.check_depth(&samples, frame.header.stamp, frame.ground_prior.height)
        });
        for fault in secondary_fault.into_iter().chain(units_fault) {
            (frame.depth, frame.right) = (None, None);
            diagnostics.push(fault);
        }
        diagnostics.extend(is_blank.then(|| describe_blank_image(frame, has_depth_fallback)));
        Ok(diagnostics)
    }

    /// Reports the camera's height, the source of gravity, and what the decoder found and did.
    pub fn describe_frame(
        &mut self,
        frame: &Frame,
        extrinsics: &CameraExtrinsics,
    ) -> Vec<Diagnostic> {
        let mut diagnostics = vec![extrinsics.to_diagnostic(&frame.header.frame_id)];
        diagnostics.extend(self.camera_height.check_frame(frame));
        if let Some(source) = &frame.source {
            diagnostics.extend(source.diagnostics.iter().cloned());
            diagnostics.extend(
                source.preprocessing.iter().map(|text| DiagnosticCheck::Calibration.ok(text)),
            );
        }
        diagnostics
    }
}

fn describe_blank_image(frame: &Frame, has_depth_fallback: bool) -> Diagnostic {
    let has_depth = frame.depth.as_ref().is_some_and(|depth| depth.iter().any(|&z| z > 0.0));
    if has_depth_fallback && has_depth && frame.right.is_none() {
        let text = "the image is blank, so the mask is computed from depth alone, and is less accurate: is the room unlit, or the lens covered?";
        return DiagnosticCheck::Picture.warning(text);
    }
    DiagnosticCheck::Picture
        .error("the image is blank: is the lens covered, or the room unlit? Every mask pixel is 255, unless the model can segment from depth alone")
}

fn check_coverage(frame: &Frame, samples: &DepthSamples) -> Option<Diagnostic> {
    let (fraction, check) = (samples.get_valid_fraction(), DiagnosticCheck::Depth);
    if frame.right.is_some() {
        return (fraction < MIN_MATCH_FRACTION).then(|| check.warning(format!(
            "only {:.0}% of the stereo pair matches: check for swapped topics, and the parameter rectified",
            100.0 * fraction
        )));
    }
    let text = "the depth image has almost no valid pixels: segmenting from colour alone";
    (fraction == 0.0).then(|| check.warning(text))
}
