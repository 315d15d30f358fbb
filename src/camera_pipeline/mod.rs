//! The per-frame loop behind every node and command: validate a decoded frame, then segment it.

mod offline;
mod orientation;
mod point_cloud;
mod recording_check;

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use anyhow::Result;

use self::orientation::OrientationTracker;
pub use self::{
    offline::{ReplayCounts, segment_frames, segment_recording},
    recording_check::{check_recording, log_frame_faults},
};
use crate::{
    diagnostics::FrameValidator,
    model::Model,
    pipeline::{SegmentationOutput, Segmenter, SegmenterConfig},
    sensor::CameraExtrinsics,
    types::{Diagnostic, DiagnosticCheck, Frame, Rotation90},
};

/// One camera's state between frames.
pub struct CameraPipeline<S = Segmenter> {
    validator: FrameValidator,
    pub segmenter: S,
    orientation: Option<OrientationTracker>,
}

pub struct ProcessedFrame<T = SegmentationOutput> {
    pub frame: Frame,
    pub diagnostics: Vec<Diagnostic>,
    pub output: T,
    extrinsics: CameraExtrinsics,
    /// From the optical axes of the image's `frame_id` to those of `frame`.
    to_upright: Rotation90,
}

/// The last stage of a [`CameraPipeline`].
pub trait SegmentationStage {
    type Output;
    fn segment(&mut self, frame: &Frame) -> Result<Self::Output>;
    /// Whether a blank colour image can be segmented from depth.
    fn has_depth_fallback(&self) -> bool;
}

impl SegmentationStage for Segmenter {
    type Output = SegmentationOutput;
    fn segment(&mut self, frame: &Frame) -> Result<SegmentationOutput> {
        self.segment_frame(frame)
    }
    fn has_depth_fallback(&self) -> bool {
        self.model().metadata.design.depth_fallback
    }
}

/// Runs no network, for checks of the input alone.
pub struct ValidateOnly;

impl SegmentationStage for ValidateOnly {
    type Output = ();
    fn segment(&mut self, _: &Frame) -> Result<()> {
        Ok(())
    }
    fn has_depth_fallback(&self) -> bool {
        false
    }
}

impl<S: SegmentationStage> CameraPipeline<S> {
    /// Keeps the decoder's rotation, without checking it.
    pub fn with_stage(segmenter: S) -> Self {
        Self { validator: FrameValidator::default(), segmenter, orientation: None }
    }

    /// Fails if inference does, or with a `Frozen` diagnostic if the frame's mask is withheld.
    pub fn process_frame(
        &mut self,
        mut frame: Frame,
        extrinsics: &CameraExtrinsics,
    ) -> Result<ProcessedFrame<S::Output>, Diagnostic> {
        let has_fallback = self.segmenter.has_depth_fallback();
        let mut diagnostics =
            self.validator.validate_frame(&mut frame, extrinsics, has_fallback)?;
        let mut to_upright = frame.rotation();
        if let Some(orientation) = &mut self.orientation {
            let (corrected, diagnostic) =
                catch_inference_error(|| Ok(orientation.correct_frame(frame)))?;
            frame = corrected;
            diagnostics.extend(diagnostic);
            // Without gravity, nothing says that the image is rotated relative to its `frame_id`.
            if frame.ground_prior.gravity.is_none() {
                to_upright = frame.rotation();
            }
        }
        diagnostics.extend(self.validator.describe_frame(&frame, extrinsics));
        let output = catch_inference_error(|| self.segmenter.segment(&frame))?;
        let mut processed =
            ProcessedFrame { frame, diagnostics, output, extrinsics: *extrinsics, to_upright };
        processed.diagnostics.extend(processed.describe_points());
        Ok(processed)
    }
}

impl CameraPipeline {
    pub fn new(model: &Arc<Model>, config: SegmenterConfig) -> Result<Self> {
        let orientation = Some(OrientationTracker::new(model));
        Ok(Self { orientation, ..Self::with_stage(Segmenter::new(model, config)?) })
    }

    /// Call this after each frame. It is separate from `process_frame` so that a node can publish
    /// first, and scores more than one rotation only while `has_time` returns true.
    pub fn recheck_rotation(&mut self, processed: &ProcessedFrame, has_time: impl Fn() -> bool) {
        let Some(orientation) = &mut self.orientation else { return };
        let ProcessedFrame { frame, output, .. } = processed;
        let recheck = || Ok(orientation.recheck(frame, &output.probabilities, has_time));
        // A failed check is abandoned. If its cause persists, the next frame reports it.
        if catch_inference_error(recheck) == Ok(true) {
            self.segmenter.reset();
        }
    }
}

/// tch reports libtorch's errors, such as running out of GPU memory, as panics.
pub fn catch_inference_error<T>(run: impl FnOnce() -> Result<T>) -> Result<T, Diagnostic> {
    let panicked = |_| Err(anyhow::anyhow!("inference panicked; see the console for the cause"));
    let result = catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(panicked);
    result.map_err(|error| DiagnosticCheck::Device.diagnose_error(&error))
}
